"""The learned correction to retrieval's scores: small networks that are cross-fitted on held-out queries."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgc.budget import Budget
from kgc.candidates import Candidates, Floats
from kgc.graph import Adjacency, Ints
from kgc.losses import ranking_losses
from kgc.optimizer import Optimizer

MEMBERS = 4
HIDDEN = 64
BATCH = 32
ANSWERING_BATCH = {"cpu": 32, "cuda": 512}
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.7
EPOCHS = 8
FEWEST_STEPS = 400
SAMPLED_QUERIES = 2000  # for the features' means and spreads
CONTEXT_SCALE = 0.3  # a query's context could tell it from all others, so it is learned slowly


class Member(nn.Module):
    def __init__(self, features: int, directed_relations: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(features, HIDDEN), nn.Linear(2 * features, HIDDEN, bias=False)
        self.relations = nn.Parameter(torch.zeros(directed_relations, HIDDEN))
        self.second, self.output = nn.Linear(HIDDEN, HIDDEN // 2), nn.Linear(HIDDEN // 2, 1, bias=False)
        self.shortcut = nn.Parameter(torch.zeros(features))
        nn.init.zeros_(self.output.weight)

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        """Each candidate is judged beside its query's best and mean of every feature."""
        context = CONTEXT_SCALE * self.context(torch.cat([features.amax(1), features.mean(1)], 1))
        hidden = (self.own(features) + (context + self.relations.index_select(0, relations))[:, None]).relu_()
        return self.output(self.second(hidden).relu_())[..., 0] + features @ self.shortcut


class Refiner(nn.Module):
    """Each member was trained without one part of the held-out queries, and can judge that part fairly."""

    def __init__(self, features: int, directed_relations: int) -> None:
        super().__init__()
        self.centres, self.spreads = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        self.members = nn.ModuleList(Member(features, directed_relations) for _ in range(MEMBERS))

    @torch.no_grad()
    def corrections(self, features: Floats, queries: Ints, parts: Ints | None = None) -> Floats:
        """[queries, places]: the members' mean, or for held-out queries, given their `parts`, the fair member's."""
        size = ANSWERING_BATCH[self.centres.device.type]
        batches = zip(*(torch.from_numpy(rows).split(size) for rows in (features, queries[:, 1].copy())), strict=True)
        each = torch.cat([self._each(*batch) for batch in batches], 1).cpu().numpy()
        return each.mean(0) if parts is None else each[parts, np.arange(len(queries))]

    def standardized(self, features: Tensor) -> Tensor:
        return ((features - self.centres) / self.spreads).clamp_(-8, 8)

    def _each(self, features: Tensor, relations: Tensor) -> Tensor:
        inputs, relations = self.standardized(features.to(self.centres.device)), relations.to(self.centres.device)
        return torch.stack([member(inputs, relations) for member in self.members])


def part_of(entities: Ints) -> Ints:
    """By the numbers that they have in training."""
    return entities % MEMBERS


class Examples(NamedTuple):
    candidates: Candidates
    features: Floats


def train_refiner(examples: Examples, answers: Adjacency, budget: Budget, seed: int, device: torch.device) -> Refiner:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    torch.manual_seed(seed)
    candidates, features = examples.candidates, tensor(examples.features)
    refiner = Refiner(features.shape[2], answers.directed_relations).to(device)
    sample = features[:SAMPLED_QUERIES].flatten(0, 1)
    refiner.centres.copy_(sample.mean(0))
    refiner.spreads.copy_(sample.std(0) + 1e-3)

    right = answers.holds(candidates.queries, candidates.entities)
    weights, wrong = tensor(right).float(), tensor(candidates.present & ~right)
    scores = tensor(np.where(candidates.present, candidates.scores, 0)).float()
    relations, parts = tensor(candidates.queries[:, 1].copy()), part_of(candidates.queries[:, 0])

    seen = [tensor(np.flatnonzero(right.any(1) & (parts != part))) for part in range(MEMBERS)]
    optimizer = Optimizer(refiner.parameters(), LEARNING_RATE, WEIGHT_DECAY)
    steps = max(EPOCHS * max(map(len, seen)) // BATCH, FEWEST_STEPS)
    for done in budget.steps(steps, "Training refinement"):
        for member, own in zip(refiner.members, seen, strict=True):
            if len(own):
                rows = own[torch.randint(len(own), (BATCH,), device=device)]
                corrected = scores[rows] + member(refiner.standardized(features[rows]), relations[rows])
                ranking_losses(corrected, weights[rows], wrong[rows]).mean().backward()
        optimizer.step(done)
    return refiner.eval()
