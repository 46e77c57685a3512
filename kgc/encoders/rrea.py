"""The relational reflection network of RREA (Mao et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc.encoders.links import Links


class RREA(nn.Module):
    def __init__(self, directed_relations: int, width: int) -> None:
        super().__init__()
        self.relations = nn.Parameter(0.1 * torch.randn(directed_relations, width))
        self.attention = nn.Parameter(torch.zeros(2, 2, width))  # [layer, (neighbour, relation), width]

    def forward(self, links: Links, vectors: Tensor) -> list[Tensor]:
        """The output of both layers."""
        normals = F.normalize(self.relations, dim=1)
        first = attend_to_reflections(links, vectors, normals, self.attention[0]).relu()
        return [first, attend_to_reflections(links, first, normals, self.attention[1]).relu()]


def attend_to_reflections(links: Links, vectors: Tensor, normals: Tensor, attention: Tensor) -> Tensor:
    """The attention-weighted sum of the neighbours h, each reflected across its relation r: h - 2 (h . r) r.

    Both steps are linear in the reflection, so it is never built. The paper's term for the receiving
    entity is the same for all its neighbours, and cancels in the softmax.
    """
    groups, (for_neighbour, for_relation) = links.groups, attention
    projections = groups.dots(vectors, normals)
    logits = (
        (vectors @ for_neighbour).index_select(0, groups.rows)
        - 2 * projections * (normals @ for_neighbour).index_select(0, groups.columns)
        + (normals @ for_relation).index_select(0, groups.columns)
    )
    weights = links.senders.softmax(logits.index_select(0, links.edge_groups))
    along_normals = links.relations.weighted_sum(weights * projections.index_select(0, links.edge_groups), normals)
    return links.senders.weighted_sum(weights, vectors) - 2 * along_normals
