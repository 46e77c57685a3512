"""The network's graph operations in plain PyTorch: the path for any device, and the kernels' oracle.

Each query keeps its nodes in the *slots* of one row of `kept` [queries, slots]. An empty slot holds -1.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgc.encoders.sparse import entries_of
from kgc.graph import Adjacency


class Sampler(NamedTuple):
    """One layer's score for a node: squash(message . probe) + the prior of its profile."""

    probe: Tensor  # [width]
    priors: Tensor = torch.empty(0, 0)  # [queries, distinct profiles], or none
    kinds: Tensor = torch.empty(0, dtype=torch.long)  # [entities]: each one's profile


class Chosen(NamedTuple):
    nodes: Tensor  # [queries, count]
    scores: Tensor  # the sampler's, except in empty slots


class Received(NamedTuple):
    """A sum of thousands of messages is scaled down, and its size is passed on apart."""

    scaled: Tensor  # [queries, slots, width]: message / size, where size = sqrt(1 + its mean square)
    log_sizes: Tensor  # [queries, slots]
    evidence: Tensor  # [queries, slots]: message . probe


def squash(evidence: Tensor) -> Tensor:
    return evidence * (1 + evidence.abs()).rsqrt()


class PlainOperations:
    def __init__(self, adjacency: Adjacency, device: torch.device) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array.astype(np.int64)).to(device)

        self.entities = adjacency.entities
        self.starts = tensor(adjacency.edge_starts[adjacency.group_starts])
        self.relations = tensor(np.repeat(adjacency.group_relations, adjacency.group_sizes))
        self.targets = tensor(adjacency.targets)

    @torch.no_grad()
    def select(
        self,
        kept: Tensor,
        senders: Tensor,
        relations: Tensor,
        sampler: Sampler,
        offered: Tensor,
        count: int,
    ) -> Chosen:
        """The `count` best nodes that are not kept yet, of those that a message reaches or that are offered."""
        evidence, eligible = self._summed_evidence(kept, senders * sampler.probe, relations)
        eligible.scatter_(1, offered % (self.entities + 1), True).scatter_(1, kept % (self.entities + 1), False)
        scores = squash(evidence[:, :-1]) + (sampler.priors[:, sampler.kinds] if len(sampler.kinds) else 0)
        best = scores.masked_fill(~eligible[:, :-1], -torch.inf).topk(min(count, self.entities))
        return Chosen(best.indices.masked_fill(best.values.isinf(), -1), best.values)

    def message_pass(self, kept: Tensor, senders: Tensor, relations: Tensor, probe: Tensor) -> Received:
        """Sum sender * relation over each kept node's incoming edges. `senders` fill the first slots."""
        received = self._summed_messages(kept, senders, relations)
        sizes = (1 + received.square().mean(-1)).sqrt()
        return Received(received / sizes[..., None], sizes.log(), received @ probe)

    def _summed_evidence(self, kept: Tensor, probed_senders: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        """[queries, entities + 1]: the evidence, and whether any came. The last column is for the empty slots."""
        query, target, messages = self._messages(kept, probed_senders, relations)
        evidence = relations.new_zeros(len(kept), self.entities + 1)
        reached = torch.zeros_like(evidence, dtype=torch.bool)
        reached[query, target] = True
        return evidence.index_put_((query, target), messages.sum(1), accumulate=True), reached

    def _summed_messages(self, kept: Tensor, senders: Tensor, relations: Tensor) -> Tensor:
        query, target, messages = self._messages(kept[:, : senders.shape[1]], senders, relations)
        slots = kept.shape[1] + 1  # the first takes what reaches no kept node
        received = senders.new_zeros(len(kept) * slots, senders.shape[2])
        received = received.index_add(0, query * slots + self._slots(kept)[query, target], messages)
        return received.unflatten(0, (len(kept), slots))[:, 1:]

    def _slots(self, kept: Tensor) -> Tensor:
        """[queries, entities + 1]: each kept node's slot plus one, and else zero."""
        numbers = torch.arange(1, kept.shape[1] + 1, dtype=torch.int32, device=kept.device).expand_as(kept)
        return numbers.new_zeros(len(kept), self.entities + 1).scatter_(1, kept % (self.entities + 1), numbers)

    def _messages(self, kept: Tensor, senders: Tensor, relations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, slot = (kept >= 0).nonzero(as_tuple=True)
        sender, edge = entries_of(self.starts, kept[query, slot])
        query, slot = query[sender], slot[sender]
        return query, self.targets[edge], senders[query, slot] * relations[query, self.relations[edge]]
