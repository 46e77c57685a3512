"""The message pass as Triton kernels, for a GPU. Like the numba loops, they build no per-edge tensor.

One program takes one sender of one query, and walks its edges a block at a time.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kgc.retrieval.plain import PlainOperations

EDGES_AT_ONCE = 64


class TritonOperations(PlainOperations):
    def _summed_messages(self, kept: Tensor, senders: Tensor, relations: Tensor) -> Tensor:
        graph = self.starts, self.relations, self.targets, kept.contiguous(), self._slots(kept)
        return _MessagePass.apply(graph, senders.contiguous(), relations.contiguous())


class _MessagePass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: tuple[Tensor, ...], senders: Tensor, relations: Tensor) -> Tensor:
        received = senders.new_zeros(*graph[3].shape, senders.shape[2])
        _launch(graph, senders, relations, received, senders, relations, backward=False)
        ctx.graph = graph
        ctx.save_for_backward(senders, relations)
        return received

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        senders, relations = ctx.saved_tensors
        for_senders, for_relations = torch.zeros_like(senders), torch.zeros_like(relations)
        _launch(ctx.graph, senders, relations, gradients[0].contiguous(), for_senders, for_relations, backward=True)
        return None, for_senders, for_relations


def _launch(graph: tuple[Tensor, ...], senders: Tensor, relations: Tensor, *rest: Tensor, backward: bool) -> None:
    (queries, count, width), (*_, kept, slots) = senders.shape, graph
    sizes = kept.shape[1], slots.shape[1], relations.shape[1], width
    blocks = triton.next_power_of_2(width), EDGES_AT_ONCE
    _walk[count, queries](*graph, senders, relations, *rest, *sizes, *blocks, backward)


@triton.jit
def _walk(
    starts: tl.tensor,
    edge_relations: tl.tensor,
    targets: tl.tensor,
    kept: tl.tensor,
    slots: tl.tensor,
    senders: tl.tensor,
    relations: tl.tensor,
    received: tl.tensor,  # on the way back, its gradient
    for_senders: tl.tensor,
    for_relations: tl.tensor,
    kept_count: int,
    slots_stride: int,
    relation_count: int,
    width: int,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
    BACKWARD: tl.constexpr,
) -> None:
    slot, query = tl.program_id(0), tl.program_id(1).to(tl.int64)
    node, channels = tl.load(kept + query * kept_count + slot), tl.arange(0, CHANNELS)
    edge = tl.load(starts + node, node >= 0, 0)
    end = tl.load(starts + node + 1, node >= 0, 0)
    own = (query * tl.num_programs(0) + slot) * width + channels
    sender = tl.load(senders + own, channels < width, 0.0)[None, :]
    total = tl.zeros((CHANNELS,), tl.float32)
    while edge < end:
        edges = edge + tl.arange(0, EDGES)
        target, relation = tl.load(targets + edges, edges < end, 0), tl.load(edge_relations + edges, edges < end, 0)
        receiver = tl.load(slots + query * slots_stride + target, edges < end, 0) - 1
        live = (receiver >= 0)[:, None] & (channels < width)[None, :]
        at_relation = (query * relation_count + relation)[:, None] * width + channels[None, :]
        at_receiver = (query * kept_count + receiver)[:, None] * width + channels[None, :]
        vectors = tl.load(relations + at_relation, live, 0.0)
        if BACKWARD:
            gradients = tl.load(received + at_receiver, live, 0.0)
            total += tl.sum(gradients * vectors, 0)
            tl.atomic_add(for_relations + at_relation, gradients * sender, live, "relaxed")
        else:
            tl.atomic_add(received + at_receiver, vectors * sender, live, "relaxed")
        edge += EDGES
    if BACKWARD:
        tl.store(for_senders + own, total, channels < width)
