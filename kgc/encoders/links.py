"""One graph as the sparse matrices that the encoders multiply by."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kgc.encoders.profiles import Profiles
from kgc.encoders.sparse import Pattern
from kgc.graph import Adjacency

LOWEST_EDGE_WEIGHT = 0.3


class Links:
    """Everything per edge is in the order of `senders`: by the entity that receives."""

    def __init__(self, adjacency: Adjacency, device: torch.device) -> None:
        self.profiles = Profiles(adjacency, device)
        self.groups = Pattern(adjacency.group_starts, adjacency.group_relations, adjacency.directed_relations, device)
        starts = adjacency.edge_starts[adjacency.group_starts]
        self.senders, order = Pattern(starts, adjacency.targets, adjacency.entities, device).transposed
        edge_groups = np.repeat(np.arange(len(adjacency.group_relations)), adjacency.group_sizes)[order.cpu().numpy()]
        self.relations = Pattern(starts, adjacency.group_relations[edge_groups], adjacency.directed_relations, device)
        self.edge_groups = torch.from_numpy(edge_groups).to(device)  # the (sender, relation) group of each edge
        self.degrees = self.senders.starts.diff()

    @cached_property
    def normalized_weights(self) -> tuple[Tensor, Tensor]:
        """GCN-Align's D^-1/2 (A + I) D^-1/2, as the weights of the edges and of the self-loops.

        An edge of A weighs its relation's functionality: distinct senders / edges.
        """
        relations, receivers = self.relations.columns, self.senders.rows
        weights = (self.groups.columns.bincount() / relations.bincount())[relations].clamp(min=LOWEST_EDGE_WEIGHT)
        scales = weights.new_ones(len(self.degrees)).index_add(0, receivers, weights).rsqrt()
        return scales[receivers] * weights * scales[self.senders.columns], scales.square()
