"""An entity's relation profile: how often it has each directed relation. It needs no per-entity weight."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from kgc.encoders.sparse import Pattern, entries_of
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
        self._distinct = counts[first].astype(np.float32)
        self.kinds = torch.from_numpy(kinds).to(device)  # [entities]: the row of each entity's profile

    def rows(self, kinds: Tensor | None = None) -> tuple[Pattern, Tensor]:
        """The places and the log-counts of these profiles, or of all."""
        return self._all if kinds is None else self._on_device(self._distinct[kinds.cpu().numpy()])

    def log_counts_of(self, relations: Tensor) -> Tensor:
        """[*relations.shape, distinct profiles]: log(1 + how often a profile has each of these)."""
        pattern, log_counts = self._by_relation
        places, entries = entries_of(pattern.starts, relations.flatten())
        table = log_counts.new_zeros(relations.numel(), self._distinct.shape[0])
        table[places, pattern.columns[entries]] = log_counts[entries]
        return table.unflatten(0, relations.shape)

    @cached_property
    def _all(self) -> tuple[Pattern, Tensor]:
        return self._on_device(self._distinct)

    @cached_property
    def _by_relation(self) -> tuple[Pattern, Tensor]:
        return self._on_device(self._distinct.T.tocsr())

    def _on_device(self, rows: csr_array) -> tuple[Pattern, Tensor]:
        device = self.kinds.device
        return Pattern(rows.indptr, rows.indices, rows.shape[1], device), torch.from_numpy(rows.data).to(device)


class ProfileEncoder(nn.Module):
    def __init__(self, directed_relations: int, width: int, hidden: int = 64) -> None:
        super().__init__()
        self.relations = nn.Parameter(0.2 * torch.randn(directed_relations, hidden))
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.output = nn.Linear(hidden, width)

    def forward(self, profiles: Profiles, kinds: Tensor | None = None) -> Tensor:
        """One vector for each of these distinct profiles, or for all."""
        pattern, log_counts = profiles.rows(kinds)
        return self.output((pattern.weighted_sum(log_counts, self.relations) + self.bias).relu())
