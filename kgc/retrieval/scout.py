"""What the network knows of a node before any message reaches it, and its choice of new nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from kgc.encoders.profiles import ProfileEncoder
from kgc.retrieval.plain import Sampler
from kgc.retrieval.terrain import Terrain

SHORTLISTED_PER_PLACE = 3


class Frontier(NamedTuple):
    kept: Tensor  # [queries, slots]
    senders: Tensor  # [queries, slots, width]
    relations: Tensor  # [queries, directed relations, width]
    probe: Tensor  # [width]


@dataclass(frozen=True)
class Scout:
    """For one batch of queries, in runs of one relation."""

    terrain: Terrain
    encoder: ProfileEncoder
    profile_table: Tensor | None  # [distinct profiles, width]
    runs: Tensor  # their relations
    run_of: Tensor  # [queries]
    tastes: Tensor  # [runs, layers + 1, width]
    count_weights: Tensor  # [runs, layers + 1, 2]

    def describe(self, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each node's profile; its log-degree and log-counts of the relation both ways; and its prior in each layer."""
        terrain, run_of, kinds = self.terrain, self.run_of, self.terrain.profiles.kinds[nodes]
        if self.profile_table is None:
            distinct, places = kinds.unique(return_inverse=True)
            profiles = self.encoder(terrain.profiles, distinct).index_select(0, places.flatten())
        else:
            profiles = self.profile_table.index_select(0, kinds.flatten())
        if terrain.adjacency.is_large:
            log_counts = terrain.log_counts(nodes, self.runs[run_of])
        else:
            log_counts = self._counts_by_kind[run_of[:, None], :, kinds]
        profiles = profiles.unflatten(0, nodes.shape)
        features = torch.cat([terrain.log_degrees[nodes, None], log_counts], -1)
        return profiles, features, profiles @ self.tastes[run_of].mT + log_counts @ self.count_weights[run_of].mT

    @torch.no_grad()
    def choose(self, frontier: Frontier, offered: Tensor, depth: int, count: int) -> Tensor:
        """The best new nodes by evidence and prior. On a large graph, evidence alone makes a shortlist first."""
        select, kinds, probe = self.terrain.operations.select, self.terrain.profiles.kinds, frontier.probe
        if self.profile_table is not None and not self.terrain.adjacency.is_large:
            priors = self._all_priors(self.profile_table, depth).index_select(0, self.run_of)
            return select(*frontier[:3], Sampler(probe, priors, kinds), offered, count).nodes
        nodes, scores = select(*frontier[:3], Sampler(probe), offered[:, :0], SHORTLISTED_PER_PLACE * count)
        offered = not_among(offered, torch.cat([frontier.kept, nodes], 1))
        nodes, scores = torch.cat([nodes, offered], 1), torch.cat([scores, scores.new_zeros(offered.shape)], 1)
        scores = (scores + self.describe(nodes)[2][..., depth]).masked_fill(nodes < 0, -torch.inf)
        return nodes.gather(1, scores.topk(min(count, nodes.shape[1])).indices)

    def _all_priors(self, profile_table: Tensor, depth: int) -> Tensor:
        """[runs, distinct profiles]. One matrix product is far cheaper than a dot product for each node reached."""
        priors, weights, counts = (
            self.tastes[:, depth] @ profile_table.T,
            self.count_weights[:, depth],
            self._counts_by_kind,
        )
        return priors.addcmul_(weights[:, :1], counts[:, 0]).addcmul_(weights[:, 1:], counts[:, 1])

    @cached_property
    def _counts_by_kind(self) -> Tensor:
        return self.terrain.profiles.log_counts_of(torch.stack([self.runs, self.runs ^ 1], 1))


def not_among(nodes: Tensor, kept: Tensor) -> Tensor:
    """Each query's nodes, with an empty slot in place of each that it has kept."""
    if not nodes.shape[1]:
        return nodes
    ordered = nodes.sort(1).values
    places = torch.searchsorted(ordered, kept.contiguous()).clamp(max=nodes.shape[1] - 1)
    hits = torch.zeros_like(ordered).scatter_add_(1, places, (ordered.gather(1, places) == kept).long())
    return ordered.masked_fill(hits > 0, -1)
