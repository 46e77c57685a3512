"""Sparse products with a fixed pattern and learned values. The two are each other's gradients."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from kgc.compiled import dot, kernel


def entries_of(starts: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """All entries of these rows of a sparse matrix: the place in `rows` that each belongs to, and its number."""
    ends = starts[rows + 1]
    sizes = ends - starts[rows]
    places = torch.repeat_interleave(sizes)
    return places, torch.arange(len(places), device=rows.device) + (ends - sizes.cumsum(0))[places]


class Pattern:
    """The places of a sparse matrix's entries, by row. Unlike in torch.sparse, a place may repeat."""

    def __init__(self, starts: NDArray, columns: NDArray, width: int, device: torch.device) -> None:
        self._matrix = csr_array((np.arange(len(columns)), columns, starts), (len(starts) - 1, width))
        self.starts = torch.from_numpy(starts.astype(np.int64)).to(device)
        self.columns = torch.from_numpy(columns.astype(np.int64)).to(device)

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff())

    @cached_property
    def transposed(self) -> tuple[Pattern, Tensor]:
        matrix, device = self._matrix.tocsc(), self.starts.device
        return Pattern(matrix.indptr, matrix.indices, matrix.shape[0], device), torch.tensor(matrix.data).to(device)

    def weighted_sum(self, values: Tensor, vectors: Tensor) -> Tensor:
        """For each row, the sum over its entries of value * vectors[column]."""
        return _WeightedSum.apply(self, values, vectors)

    def dots(self, row_vectors: Tensor, column_vectors: Tensor) -> Tensor:
        """For each entry, row_vectors[row] . column_vectors[column]."""
        return _Dots.apply(self, row_vectors, column_vectors)

    def softmax(self, logits: Tensor) -> Tensor:
        """Normalise the entries of each row."""
        peaks = torch.segment_reduce(logits.detach(), "max", offsets=self.starts)
        weights = (logits - peaks.index_select(0, self.rows)).exp()
        return weights / torch.zeros_like(peaks).index_add(0, self.rows, weights).index_select(0, self.rows)

    def sum_by_column(self, values: Tensor, vectors: Tensor) -> Tensor:
        transposed, order = self.transposed
        return transposed.weighted_sum(values.index_select(0, order), vectors)


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, vectors: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, vectors)
        return F.embedding_bag(
            pattern.columns,
            vectors.detach().contiguous(),
            pattern.starts,
            mode="sum",
            per_sample_weights=values.detach().contiguous(),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor | None, Tensor]:
        values, vectors = ctx.saved_tensors
        for_values = ctx.pattern.dots(gradients[0], vectors) if ctx.needs_input_grad[1] else None
        return None, for_values, ctx.pattern.sum_by_column(values, gradients[0])


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        if not left.is_cpu:
            return (left[pattern.rows] * right[pattern.columns]).sum(-1)
        arrays = (tensor.detach().contiguous().numpy() for tensor in (pattern.rows, pattern.columns, left, right))
        return torch.from_numpy(paired_dots(*arrays))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        left, right = ctx.saved_tensors
        return (None, ctx.pattern.weighted_sum(gradients[0], right), ctx.pattern.sum_by_column(gradients[0], left))


@kernel
def paired_dots(rows: NDArray, columns: NDArray, left: NDArray, right: NDArray) -> NDArray:
    dots = np.empty(len(rows), np.float32)
    for entry in prange(len(rows)):
        dots[entry] = dot(left, rows[entry], right, columns[entry])
    return dots
