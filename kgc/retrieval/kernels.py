"""The operations of plain.py as fused numba loops: the CPU path.

No per-edge array is built, and a query touches only the edges of its kept nodes. Each thread owns whole
queries, so nothing is shared and results do not depend on the number of threads.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from kgc.compiled import dot, kernel, routine
from kgc.graph import Adjacency
from kgc.retrieval.plain import Chosen, Received, Sampler


class FusedOperations:
    def __init__(self, adjacency: Adjacency) -> None:
        self.adjacency = adjacency

    def select(
        self,
        kept: Tensor,
        senders: Tensor,
        relations: Tensor,
        sampler: Sampler,
        offered: Tensor,
        count: int,
    ) -> Chosen:
        frontier = _arrays(kept, senders.detach() * sampler.probe.detach(), relations, offered)
        prior = _arrays(sampler.priors, sampler.kinds)
        return Chosen(*map(torch.from_numpy, _select(self.adjacency, *frontier, *prior, count, _threads(kept))))

    def message_pass(self, kept: Tensor, senders: Tensor, relations: Tensor, probe: Tensor) -> Received:
        return Received(*_MessagePass.apply(self.adjacency, kept, senders, relations, probe))


class _MessagePass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, *inputs: Tensor) -> tuple[Tensor, ...]:
        kept, senders = inputs[:2]
        scaled, sizes, evidence = torch.empty(*kept.shape, senders.shape[2]), *torch.empty(2, *kept.shape)
        _forward(adjacency, *_arrays(*inputs, scaled, sizes, evidence), _threads(kept))
        ctx.adjacency = adjacency
        ctx.save_for_backward(*inputs, scaled, sizes)
        return scaled, sizes.log(), evidence.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        kept, senders, relations = ctx.saved_tensors[:3]
        for_senders, for_relations = torch.zeros(senders.shape), torch.zeros(relations.shape)
        for_probe = torch.zeros(len(kept), senders.shape[2])
        arrays = _arrays(*ctx.saved_tensors, *gradients, for_senders, for_relations, for_probe)
        _backward(ctx.adjacency, *arrays, _threads(kept))
        return None, None, for_senders, for_relations, for_probe.sum(0)


def _arrays(*tensors: Tensor) -> list[NDArray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _threads(kept: Tensor) -> int:
    return min(torch.get_num_threads(), len(kept))


@kernel
def _select(
    adjacency: Adjacency,
    kept: NDArray,
    probed_senders: NDArray,
    relations: NDArray,
    offered: NDArray,
    priors: NDArray,
    kinds: NDArray,
    count: int,
    threads: int,
) -> tuple[NDArray, NDArray]:
    chosen, chosen_scores = np.full((len(kept), count), -1), np.zeros((len(kept), count), np.float32)
    for thread in prange(threads):
        evidence = np.zeros(len(adjacency.group_starts), np.float32)
        seen = np.zeros(len(evidence), np.uint8)
        scratch = np.empty(len(evidence), np.uint32)
        for query in range(thread, len(kept), threads):
            frontier = kept[query], probed_senders[query], relations[query], offered[query]
            reached = _reach(adjacency, *frontier, evidence, seen, scratch)
            scores = _sampler_scores(reached, evidence, priors, query, kinds)
            _keep_best(reached, scores, chosen[query], chosen_scores[query])
    return chosen, chosen_scores


@routine
def _reach(
    adjacency: Adjacency,
    kept: NDArray,
    probed_senders: NDArray,
    relations: NDArray,
    offered: NDArray,
    evidence: NDArray,
    seen: NDArray,
    reached: NDArray,
) -> NDArray:
    """List the new nodes and sum their evidence. It is linear in the messages, so an edge costs one addition."""
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    count = np.uint64(0)
    for node in kept:
        if node >= 0:
            seen[node] = 1
    for slot, node in enumerate(kept):
        if node < 0:
            continue
        for group in range(group_starts[node], group_starts[node + 1]):
            amount = dot(probed_senders, slot, relations, group_relations[group])
            for edge in range(edge_starts[group], edge_starts[group + 1]):
                target = targets[edge]
                evidence[target] += amount
                reached[count] = target  # always written, seldom kept: a branch here would be unpredictable
                count += np.uint64(seen[target] == 0)
                seen[target] = 1
    for node in offered:
        if node >= 0 and not seen[node]:
            reached[count] = node
            count += np.uint64(1)
    for node in kept:
        if node >= 0:
            seen[node] = evidence[node] = 0
    for node in reached[:count]:
        seen[node] = 0
    return reached[:count]


@routine
def _sampler_scores(nodes: NDArray, evidence: NDArray, priors: NDArray, query: int, kinds: NDArray) -> NDArray:
    """It gathers first, so that the roots and divisions vectorise."""
    sums, scores = np.empty((2, len(nodes)), np.float32)
    for place, node in enumerate(nodes):
        sums[place], scores[place] = evidence[node], priors[query, np.uint64(kinds[node])] if len(kinds) else 0
        evidence[node] = 0
    for place in range(len(nodes)):
        scores[place] += sums[place] / np.sqrt(np.float32(1) + abs(sums[place]))
    return scores


@routine
def _keep_best(nodes: NDArray, scores: NDArray, chosen: NDArray, chosen_scores: NDArray) -> None:
    cut = _kth_largest(scores, len(chosen)) if len(nodes) > len(chosen) else -np.inf
    count = 0
    for ties in (False, True):
        for place, score in enumerate(scores):
            if count == len(chosen):
                return
            if score == cut if ties else score > cut:
                chosen[count], chosen_scores[count] = nodes[place], score
                count += 1


@routine
def _kth_largest(scores: NDArray, k: int) -> np.float32:
    """Count into bins, and sort only the bin that holds it: quickselect's branches cost several times as much."""
    bins = np.empty(len(scores), np.uint16)
    for place in range(len(scores)):
        size = np.float32(1023) - np.float32(4092) / (np.float32(4) + abs(scores[place]))  # rounding keeps its order
        falling = np.float32(1024) - np.copysign(size, scores[place])
        bins[place] = np.int32(falling) & 2047
    sizes = np.zeros(2048, np.int32)
    for bin_ in bins:
        sizes[bin_] += 1
    holder = 0
    while sizes[holder] < k:
        k -= sizes[holder]
        holder += 1
    return np.sort(scores[bins == holder])[-k]


@kernel
def _forward(
    adjacency: Adjacency,
    kept: NDArray,
    senders: NDArray,
    relations: NDArray,
    probe: NDArray,
    scaled: NDArray,
    sizes: NDArray,
    evidence: NDArray,
    threads: int,
) -> None:
    for thread in prange(threads):
        slots = np.zeros(len(adjacency.group_starts), np.uint32)
        receivers = np.empty(kept.shape[1] + 1, np.uint32)
        for query in range(thread, len(kept), threads):
            _mark_slots(kept[query], slots, True)
            _send(adjacency, kept[query], senders[query], relations[query], scaled[query], slots, receivers)
            _mark_slots(kept[query], slots, False)
            _scale(scaled[query], probe, sizes[query], evidence[query])


@routine
def _scale(received: NDArray, probe: NDArray, sizes: NDArray, evidence: NDArray) -> None:
    probes = probe[None]
    for slot in range(len(received)):
        evidence[slot] = dot(received, slot, probes, 0)
        sizes[slot] = np.sqrt(np.float32(1) + dot(received, slot, received, slot) / np.float32(len(probe)))
        shrink = np.float32(1) / sizes[slot]
        for channel in range(len(probe)):
            received[slot, channel] *= shrink


@routine
def _scale_back(
    scaled: NDArray,
    sizes: NDArray,
    probe: NDArray,
    for_scaled: NDArray,
    for_log_sizes: NDArray,
    for_evidence: NDArray,
    for_received: NDArray,
    for_probe: NDArray,
) -> None:
    for slot in range(len(scaled)):
        shrink, along_probe = np.float32(1) / sizes[slot], for_evidence[slot]
        radial = (for_log_sizes[slot] - dot(for_scaled, slot, scaled, slot)) / np.float32(len(probe))
        for channel in range(len(probe)):
            through_size = (for_scaled[slot, channel] + radial * scaled[slot, channel]) * shrink
            for_received[slot, channel] = through_size + along_probe * probe[channel]
        along_message = along_probe * sizes[slot]
        for channel in range(len(probe)):
            for_probe[channel] += along_message * scaled[slot, channel]


@routine
def _send(
    adjacency: Adjacency,
    kept: NDArray,
    senders: NDArray,
    relations: NDArray,
    received: NDArray,
    slots: NDArray,
    receivers: NDArray,
) -> None:
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    received[:] = 0
    for slot, node in enumerate(kept[: len(senders)]):
        if node < 0:
            continue
        for group in range(group_starts[node], group_starts[node + 1]):
            relation = group_relations[group]
            for place in range(_list_receivers(edge_starts, targets, group, slots, receivers)):
                receiver = receivers[place]
                for channel in range(senders.shape[1]):
                    received[receiver, channel] += senders[slot, channel] * relations[relation, channel]


@kernel
def _backward(
    adjacency: Adjacency,
    kept: NDArray,
    senders: NDArray,
    relations: NDArray,
    probe: NDArray,
    scaled: NDArray,
    sizes: NDArray,
    for_scaled: NDArray,
    for_log_sizes: NDArray,
    for_evidence: NDArray,
    for_senders: NDArray,
    for_relations: NDArray,
    for_probe: NDArray,
    threads: int,
) -> None:
    for thread in prange(threads):
        slots = np.zeros(len(adjacency.group_starts), np.uint32)
        receivers = np.empty(kept.shape[1] + 1, np.uint32)
        for_received = np.empty_like(scaled[0])
        for query in range(thread, len(kept), threads):
            gradients = for_scaled[query], for_log_sizes[query], for_evidence[query]
            _scale_back(scaled[query], sizes[query], probe, *gradients, for_received, for_probe[query])
            inputs = kept[query], senders[query], relations[query], for_received
            _mark_slots(kept[query], slots, True)
            _send_back(adjacency, *inputs, for_senders[query], for_relations[query], slots, receivers)
            _mark_slots(kept[query], slots, False)


@routine
def _send_back(
    adjacency: Adjacency,
    kept: NDArray,
    senders: NDArray,
    relations: NDArray,
    gradient: NDArray,
    for_senders: NDArray,
    for_relations: NDArray,
    slots: NDArray,
    receivers: NDArray,
) -> None:
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    total = np.zeros(senders.shape[1], np.float32)
    for slot, node in enumerate(kept[: len(senders)]):
        if node < 0:
            continue
        for group in range(group_starts[node], group_starts[node + 1]):
            count = _list_receivers(edge_starts, targets, group, slots, receivers)
            if not count:
                continue
            for place in range(count):
                receiver = receivers[place]
                for channel in range(len(total)):
                    total[channel] += gradient[receiver, channel]
            relation = group_relations[group]
            for channel in range(len(total)):
                for_senders[slot, channel] += total[channel] * relations[relation, channel]
                for_relations[relation, channel] += total[channel] * senders[slot, channel]
                total[channel] = 0


@routine
def _mark_slots(kept: NDArray, slots: NDArray, marked: bool) -> None:
    """Map each kept node to its slot plus one, or back to zero."""
    for slot, node in enumerate(kept):
        if node >= 0:
            slots[node] = (slot + 1) * marked


@routine
def _list_receivers(edge_starts: NDArray, targets: NDArray, group: int, slots: NDArray, receivers: NDArray) -> int:
    count = 0
    for edge in range(edge_starts[group], edge_starts[group + 1]):
        slot = slots[targets[edge]]
        receivers[np.uint64(count)] = slot - 1
        count += slot > 0
    return count
