"""The sums of plain.py as Triton kernels: the GPU path. Like the numba loops, they build no per-edge tensor.

One program takes one sender of one query, and walks its edges a block at a time. Forward sums are in fixed point:
integers add up the same in any order, so a query always gets the same answer.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kgc.retrieval.plain import PlainOperations

EDGES = tl.constexpr(32)  # in a block
ONE = tl.constexpr(2.0**28)  # in fixed point
EVIDENCE, MESSAGES, GRADIENTS = map(tl.constexpr, range(3))


class TritonOperations(PlainOperations):
    def _summed_evidence(self, kept: Tensor, probed_senders: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        sums = kept.new_zeros(len(kept), self.entities + 1)
        reached = torch.zeros_like(sums, dtype=torch.int8)
        self.walk(EVIDENCE, kept, reached, probed_senders, relations, sums)
        return sums / ONE.value, reached.view(torch.bool)

    def _summed_messages(self, kept: Tensor, senders: Tensor, relations: Tensor) -> Tensor:
        return _MessagePass.apply(self, kept, self._slots(kept), senders, relations)

    def walk(self, task: tl.constexpr, *tensors: Tensor, gradients: tuple[Tensor | None, ...] = (None, None)) -> None:
        kept, _, senders, relations, _ = tensors
        queries, count, width = senders.shape
        _walk[count, queries](
            *(self.starts, self.relations, self.targets),
            *(tensor.contiguous() for tensor in tensors),
            *gradients,
            *(kept.shape[1], self.entities + 1, relations.shape[1]),
            *(width, triton.next_power_of_2(width), task),
            num_warps=2,
        )


class _MessagePass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operations: TritonOperations, *inputs: Tensor) -> Tensor:
        kept, _, senders, _ = inputs
        sums = kept.new_zeros(*kept.shape, senders.shape[2])
        operations.walk(MESSAGES, *inputs, sums)
        ctx.operations = operations
        ctx.save_for_backward(*inputs)
        return sums / ONE.value

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = tuple(tensor.new_zeros(tensor.shape) for tensor in ctx.saved_tensors[2:])
        ctx.operations.walk(GRADIENTS, *ctx.saved_tensors, *upstream, gradients=gradients)
        return None, None, None, *gradients


@triton.jit(do_not_specialize=["kept_count", "marks_stride", "relation_count"])
def _walk(
    starts: tl.tensor,
    edge_relations: tl.tensor,
    targets: tl.tensor,
    kept: tl.tensor,
    marks: tl.tensor,  # [queries, entities + 1]: for evidence, which are reached; else their slots plus one
    senders: tl.tensor,
    relations: tl.tensor,
    sums: tl.tensor,  # on the way back, their gradients
    for_senders: tl.tensor,
    for_relations: tl.tensor,
    kept_count: int,
    marks_stride: int,
    relation_count: int,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TASK: tl.constexpr,
) -> None:
    slot, query = tl.program_id(0), tl.program_id(1).to(tl.int64)
    node, channels = tl.load(kept + query * kept_count + slot), tl.arange(0, CHANNELS)
    edge = tl.load(starts + node, node >= 0, 0)
    end = tl.load(starts + node + 1, node >= 0, 0)
    own, used = (query * tl.num_programs(0) + slot) * WIDTH + channels, channels < WIDTH
    sender = tl.load(senders + own, used, 0.0)[None, :]
    total = tl.zeros((EDGES, CHANNELS), tl.float32)
    while edge < end:
        edges = edge + tl.arange(0, EDGES)
        present = edges < end
        at_target = query * marks_stride + tl.load(targets + edges, present, 0)
        relation = tl.load(edge_relations + edges, present, 0)
        at_relation = (query * relation_count + relation)[:, None] * WIDTH + channels[None, :]
        if TASK == EVIDENCE:
            amounts = tl.sum(tl.load(relations + at_relation, present[:, None] & used[None, :], 0.0) * sender, 1)
            tl.atomic_add(sums + at_target, (amounts * ONE).to(tl.int64), present, "relaxed")
            tl.store(marks + at_target, 1, present)
        else:
            receiver = tl.load(marks + at_target, present, 0) - 1
            live = (receiver >= 0)[:, None] & used[None, :]
            at_receiver = (query * kept_count + receiver)[:, None] * WIDTH + channels[None, :]
            vectors = tl.load(relations + at_relation, live, 0.0)
            if TASK == MESSAGES:
                tl.atomic_add(sums + at_receiver, (vectors * sender * ONE).to(tl.int64), live, "relaxed")
            else:
                gradients = tl.load(sums + at_receiver, live, 0.0)
                total += gradients * vectors
                tl.atomic_add(for_relations + at_relation, gradients * sender, live, "relaxed")
        edge += EDGES
    if TASK == GRADIENTS:
        tl.store(for_senders + own, tl.sum(total, 0), used)
