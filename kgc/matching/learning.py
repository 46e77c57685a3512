"""Train an encoder of both graphs so that linked entities come together."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc.graph import Ints
from kgc.progress import batches

SEED_SCALE, UNSEEDED_SCALE = 0.2, 0.002
LEARNING_RATE = 0.01
ASKED_SHARE, MOST_ASKED, RANDOM_RIVALS = 0.25, 1500, 3000
SHARPNESS = 15.0


def starting_vectors(shape: tuple[int, int], seeds: Ints, width: int) -> Tensor:
    """The two ends of a seed start equal and the others near zero, so that an untrained encoder spreads the seeds."""
    vectors = UNSEEDED_SCALE * torch.randn(sum(shape), width)
    vectors[seeds[:, 0]] = vectors[shape[0] + seeds[:, 1]] = SEED_SCALE * torch.randn(len(seeds), width)
    return vectors


def pull_together(
    model: nn.Module, embed: Callable[[Tensor], Tensor], links: Ints, shape: tuple[int, int], steps: int, title: str
) -> None:
    """`embed` is told which entities' own vectors it may use. Those of the links that a step asks for are hidden."""
    optimizer = torch.optim.RMSprop(model.parameters(), LEARNING_RATE, alpha=0.9, eps=1e-7)
    device = next(model.parameters()).device
    ends = torch.tensor(links + np.array([0, shape[0]]), device=device)
    model.train()
    for _ in batches(steps, 1, title):
        asked = ends[torch.randperm(len(ends))[: min(int(ASKED_SHARE * len(ends)) + 1, MOST_ASKED)]]
        shown = torch.ones(sum(shape), 1, device=device).index_fill(0, asked.flatten(), 0)
        optimizer.zero_grad()
        contrastive_loss(embed(shown), asked, shape).backward()
        optimizer.step()
    model.eval()


def contrastive_loss(vectors: Tensor, links: Tensor, shape: tuple[int, int]) -> Tensor:
    """Each end picks its partner by cosine, among the other links' ends and random entities of that graph."""
    rows = []
    for ends, first, size in zip(links.T, (0, shape[0]), shape, strict=True):
        drawn = first + torch.randperm(size, device=links.device)[:RANDOM_RIVALS]
        rows.append(torch.cat([ends, drawn[~torch.isin(drawn, ends)]]))
    left, right = F.normalize(vectors.index_select(0, torch.cat(rows)) - vectors.mean(0)).split(list(map(len, rows)))
    places = torch.arange(len(links), device=links.device)
    forwards, backwards = (SHARPNESS * own[: len(links)] @ other.T for own, other in ((left, right), (right, left)))
    return F.cross_entropy(forwards, places) + F.cross_entropy(backwards, places)
