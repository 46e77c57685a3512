"""An entity's relation profile: how often it has each directed relation. It needs no per-entity weight."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from kgc.encoders.sparse import Pattern
from kgc.graph import Adjacency


class Profiles:
    """The distinct profiles of a graph. In a sparse graph, thousands of entities share each."""

    def __init__(self, adjacency: Adjacency, device: torch.device) -> None:
        counts = csr_array(
            (np.log1p(adjacency.group_sizes), adjacency.group_relations, adjacency.group_starts),
            (adjacency.entities, adjacency.directed_relations),
        )
        fingerprints = counts @ np.random.default_rng(0).standard_normal(adjacency.directed_relations)
        _, first, kinds = np.unique(fingerprints, return_index=True, return_inverse=True)
        distinct = counts[first]
        self.kinds = torch.from_numpy(kinds).to(device)  # [entities]: the row of each entity's profile
        self.pattern = Pattern(distinct.indptr, distinct.indices, adjacency.directed_relations, device)
        self.log_counts = torch.from_numpy(distinct.data).float().to(device)
        self._by_relation = distinct.T.tocsr().astype(np.float32)

    def log_counts_of(self, relations: Tensor) -> Tensor:
        """[*relations.shape, distinct profiles]: log(1 + how often a profile has each of these)."""
        rows = self._by_relation[relations.flatten().cpu().numpy()].toarray()
        return torch.from_numpy(rows).to(relations.device).unflatten(0, relations.shape)


class ProfileEncoder(nn.Module):
    def __init__(self, directed_relations: int, width: int, hidden: int = 64) -> None:
        super().__init__()
        self.relations = nn.Parameter(0.2 * torch.randn(directed_relations, hidden))
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.output = nn.Linear(hidden, width)

    def forward(self, profiles: Profiles) -> Tensor:
        """One vector for each distinct profile."""
        return self.output((profiles.pattern.weighted_sum(profiles.log_counts, self.relations) + self.bias).relu())
