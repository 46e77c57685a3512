"""RREA (Mao et al., 2020) with self-training, on the quicker loss of Dual-AMN (Mao et al., 2021)."""

from collections.abc import Callable
from dataclasses import replace

import faiss
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc.encoders import RREA, Links
from kgc.encoders.sparse import Pattern
from kgc.graph import Ints
from kgc.matching.assignment import beliefs, mutually_best
from kgc.matching.embedding import as_one_graph, compared, view_of
from kgc.matching.task import Task
from kgc.matching.views import View
from kgc.progress import batches

WIDTH, FIRST_STEPS, LATER_STEPS, TURNS = 200, 48, 15, 5
LEARNING_RATE, DROPOUT, SHARPNESS = 0.005, 0.3, 30.0
RIVALS, STEPS_BETWEEN_SEARCHES, SEARCH_WIDTH, SAMPLED = 12, 3, 128, 128
AVERAGED_SHARE = 0.5  # of a turn's steps
WHITENING_FLOOR = 5.0  # in mean variances
CANDIDATES, ODDS_PER_CONTRAST, EVEN_LOG_ODDS = 10, 30.0, 5.0
LEAST_CHANCES = (0.95, 0.9, 0.7, 0.2)  # a wrong seed stays wrong, so the doubtful wait for better vectors


def rrea_view(task: Task, device: torch.device, report: Callable[[View], None] | None = None) -> View:
    """Between turns, mutual nearest neighbours among the rest become seeds, the surest first."""
    relations = 2 * (len(task.left.graph.relations) + len(task.right.graph.relations))
    model, seeds = _Reflection(as_one_graph(task, device), relations).to(device), task.seeds
    optimizer = torch.optim.RMSprop(model.parameters(), LEARNING_RATE, alpha=0.9, eps=1e-7)
    for turn in range(TURNS):
        vectors = _train(model, optimizer, seeds + np.array([0, len(task.left)]), LATER_STEPS if turn else FIRST_STEPS)
        view = view_of(_whitened(vectors), task)
        if report:
            report(view)
        if turn < TURNS - 1:
            pairs, _, contrasts = compared(view, replace(task, seeds=seeds), CANDIDATES)
            chances = beliefs(pairs, ODDS_PER_CONTRAST * contrasts + EVEN_LOG_ODDS).chances
            likely = (task.pools[0][pairs.lefts] == bool(task.partnered)) & (chances > LEAST_CHANCES[turn])
            seeds = np.concatenate([seeds, pairs.rows[likely & mutually_best(pairs, chances)]])
    return view


class _Reflection(nn.Module):
    """One encoder reads the mean of an entity's neighbours, and the mean of its relations."""

    def __init__(self, links: Links, directed_relations: int) -> None:
        super().__init__()
        self.links, self.encoder = links, RREA(directed_relations, WIDTH)
        self.entities = nn.Parameter(0.02 * torch.randn(len(links.degrees), WIDTH))
        nn.init.uniform_(self.encoder.relations, -0.05, 0.05)

    def forward(self) -> Tensor:
        senders, groups, shares = self.links.senders, self.links.groups, 1 / (self.links.degrees + 1)
        of_neighbours = senders.weighted_sum(shares[senders.rows], self.entities) + shares[:, None] * self.entities
        of_relations = groups.weighted_sum(1 / groups.starts.diff()[groups.rows], self.encoder.relations)
        inputs = of_neighbours.relu(), of_relations.relu()
        return torch.cat([layer for each in inputs for layer in (each, *self.encoder(self.links, each))], 1)


def _train(model: _Reflection, optimizer: torch.optim.Optimizer, links: Ints, steps: int) -> Tensor:
    """The sum of the vectors of its last steps, with each layer at unit length."""
    anchors, partners = np.concatenate([links, links[:, ::-1]]).T
    total = model.entities.new_zeros(())
    for step in batches(steps + 1, 1, "Training RREA"):
        vectors = model()
        if step.start % STEPS_BETWEEN_SEARCHES == 0:
            centred = vectors.detach() - vectors.detach().mean(0)
            if step.start >= (1 - AVERAGED_SHARE) * steps:
                total = total + F.normalize(centred.unflatten(1, (-1, WIDTH)), dim=2).flatten(1)
            if step.start == steps:
                break
            rivals = _nearest(centred, anchors)
        kept = torch.randint_like(vectors, 256, dtype=torch.uint8) >= 256 * DROPOUT  # much faster than F.dropout
        optimizer.zero_grad()
        hardest_rival_loss(vectors * kept, anchors, partners, rivals).backward()
        optimizer.step()
    return total


def hardest_rival_loss(vectors: Tensor, anchors: Ints, partners: Ints, rivals: Ints) -> Tensor:
    """A log-sum-exp over standardised distances. Only the nearest entities sway it, so only those are summed."""
    others, device = np.column_stack([partners, rivals]), vectors.device
    pattern = Pattern(np.arange(0, others.size + 1, others.shape[1]), others.ravel(), len(vectors), device)
    own, norms = vectors.index_select(0, torch.tensor(anchors, device=device)), vectors.square().sum(1)
    closeness = (2 * pattern.dots(own, vectors) - norms.index_select(0, pattern.columns)).view(others.shape)
    with torch.no_grad():
        sample = torch.randint(len(vectors), (SAMPLED,), device=device)
        spreads = (2 * own @ vectors[sample].T - norms[sample]).std(1, keepdim=True) + 1e-9
    linked = torch.from_numpy((rivals == anchors[:, None]) | (rivals == partners[:, None])).to(device)
    margins = SHARPNESS * (closeness[:, 1:] - closeness[:, :1]) / spreads
    return margins.masked_fill(linked, -1e9).logsumexp(1).mean()


def _nearest(vectors: Tensor, anchors: Ints) -> Ints:
    projection = torch.linalg.qr(torch.randn(vectors.shape[1], SEARCH_WIDTH, device=vectors.device)).Q
    table = (vectors @ projection).cpu().numpy()
    return faiss.knn(table[anchors], table, min(RIVALS, len(table)))[1]


def _whitened(vectors: Tensor) -> Tensor:
    """The few directions of the most variance tell kinds of entity apart, and would drown what tells two of a kind."""
    variances, axes = torch.linalg.eigh(vectors.T @ vectors)
    return vectors @ (axes * (variances + WHITENING_FLOOR * variances.mean() + 1e-9).rsqrt())
