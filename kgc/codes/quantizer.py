"""A trained RQ-VAE. A code has one digit a level, and each level quantises what the earlier ones left over."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from kgc.graph import Ints

LEVELS = 4


class _Mapping(nn.Module):
    """It starts as the identity, so that training starts from residual k-means."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, 2 * width)
        self.output = nn.Linear(2 * width, width, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + self.output(self.hidden(vectors).relu())


class Quantizer(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.encoder, self.decoder = _Mapping(width), _Mapping(width)
        self.codebooks = nn.Buffer(torch.zeros(LEVELS, size, width))
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(()))

    @classmethod
    def like(cls, state: dict[str, Tensor]) -> Self:
        _, size, width = state["codebooks"].shape
        return cls(width, size)

    def to_latents(self, vectors: Tensor) -> Tensor:
        return self.encoder((vectors - self.centre) / self.spread)

    def from_latents(self, latents: Tensor) -> Tensor:
        return self.decoder(latents) * self.spread + self.centre

    @torch.no_grad()
    def nearest_codes(self, vectors: Tensor) -> Ints:
        residuals, digits = self.to_latents(vectors), []
        for codebook in self.codebooks:
            digits.append(torch.cat([torch.cdist(part, codebook).argmin(1) for part in residuals.split(8192)]))
            residuals = residuals - codebook[digits[-1]]
        return torch.stack(digits, 1).cpu().numpy()

    @torch.no_grad()
    def unique_codes(self, vectors: Tensor, taken: Ints | None = None) -> Ints:
        """Of the vectors that share a nearest code, the first keeps it, and the others take the next free ones.

        Codes repeat only when none is free, which takes a tiny graph that has grown a lot.
        """
        earlier = np.empty((0, LEVELS), np.int64) if taken is None else taken
        codes = self.nearest_codes(vectors)
        distinct, keepers = np.unique(np.vstack([earlier, codes]), axis=0, return_index=True)
        used = set(map(tuple, distinct.tolist()))
        latents, codebooks = self.to_latents(vectors).cpu().numpy(), self.codebooks.cpu().numpy()
        # Equal vectors, which may be thousands, share one search.
        searches = lru_cache(1024)(lambda latent: _codes_by_closeness(np.frombuffer(latent, np.float32), codebooks))
        for row in np.setdiff1d(np.arange(len(codes)), keepers - len(earlier)):
            if len(used) < codebooks.shape[1] ** LEVELS:
                codes[row] = free = next(code for code in searches(latents[row].tobytes()) if code not in used)
                used.add(free)
        return codes

    @torch.no_grad()
    def decode(self, codes: Ints) -> Tensor:
        return self.from_latents(self.codebooks[range(LEVELS), torch.tensor(codes)].sum(1))


def _codes_by_closeness(residual: np.ndarray, codebooks: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Every code, changing the last digits first, since they say least."""
    for digit in np.square(residual - codebooks[0]).sum(1).argsort(kind="stable").tolist():
        rests = _codes_by_closeness(residual - codebooks[0, digit], codebooks[1:]) if len(codebooks) > 1 else [()]
        for rest in rests:
            yield digit, *rest
