"""The learned correction to retrieval's scores: small networks that are cross-fitted on held-out queries."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc.budget import Budget
from kgc.candidates import Candidates, Floats
from kgc.graph import Adjacency, Ints
from kgc.losses import answer_weights, ranking_loss
from kgc.optimizer import Optimizer

MEMBERS = 4
HIDDEN = 64
BATCH = 32
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.1
EPOCHS = 6
FEWEST_STEPS = 100
DROPOUT = 0.0


class Member(nn.Module):
    def __init__(self, features: int, directed_relations: int) -> None:
        super().__init__()
        self.own, self.best = nn.Linear(features, HIDDEN), nn.Linear(2 * features, HIDDEN, bias=False)
        self.relations = nn.Parameter(torch.zeros(directed_relations, HIDDEN))
        self.second = nn.Linear(HIDDEN, HIDDEN // 2)
        self.output = nn.Linear(HIDDEN // 2, 1, bias=False)
        self.linear = nn.Parameter(torch.zeros(features))
        self.linears = nn.Parameter(torch.zeros(directed_relations, features))
        nn.init.zeros_(self.output.weight)

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        """Each candidate is judged beside its query's best and mean of every feature."""
        context = self.best(torch.cat([features.amax(1), features.mean(1)], 1)) * CONTEXT + self.relations[relations]
        hidden = (self.own(features) + F.dropout(context, DROPOUT, self.training)[:, None]).relu_()
        linear = self.linear + PER_RELATION * self.linears[relations]
        return self.output(self.second(hidden).relu_())[..., 0] + (features @ linear[..., None])[..., 0]


CONTEXT = 1.0
PER_RELATION = 0.3


class Refiner(nn.Module):
    """Each member was trained without one part of the held-out queries, and can judge that part fairly."""

    def __init__(self, features: int, directed_relations: int) -> None:
        super().__init__()
        self.centres, self.spreads = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        self.members = nn.ModuleList(Member(features, directed_relations) for _ in range(MEMBERS))

    @torch.no_grad()
    def corrections(self, features: Floats, queries: Ints, held_out: bool) -> Floats:
        """[queries, places]: the members' mean, or for `held_out` queries the word of the one that never saw it."""
        inputs, relations = self.standardized(torch.from_numpy(features)), torch.tensor(queries[:, 1])
        each = torch.stack([member(inputs, relations) for member in self.members]).numpy()
        return each[part_of(queries), np.arange(len(queries))] if held_out else each.mean(0)

    def standardized(self, features: Tensor) -> Tensor:
        return ((features - self.centres) / self.spreads).clamp_(-8, 8)


def part_of(queries: Ints) -> Ints:
    return queries[:, 0] % MEMBERS


class Examples(NamedTuple):
    candidates: Candidates
    features: Floats


def train_refiner(examples: Examples, answers: Adjacency, budget: Budget, seed: int) -> Refiner:
    torch.manual_seed(seed)
    candidates = examples.candidates
    refiner = Refiner(examples.features.shape[2], answers.directed_relations)
    sample = torch.from_numpy(examples.features[:2000]).flatten(0, 1)
    refiner.centres.copy_(sample.mean(0))
    refiner.spreads.copy_(sample.std(0) + 1e-3)
    features = refiner.standardized(torch.from_numpy(examples.features))

    right = answers.holds(candidates.queries, candidates.entities)
    wrong = torch.from_numpy(candidates.present & ~right)
    weights = answer_weights(torch.from_numpy(right), torch.from_numpy(answers.answer_counts(candidates.queries)))
    scores = torch.from_numpy(np.where(candidates.present, candidates.scores, 0)).float()
    relations = torch.tensor(candidates.queries[:, 1])

    useful = right.any(1)
    seen = [torch.from_numpy(np.flatnonzero(useful & (part_of(candidates.queries) != part))) for part in range(MEMBERS)]
    optimizer = Optimizer(refiner.parameters(), LEARNING_RATE, WEIGHT_DECAY)
    steps = max(EPOCHS * max(map(len, seen)) // BATCH, FEWEST_STEPS)
    for done in budget.steps(steps, "Training refinement"):
        for member, own in zip(refiner.members, seen, strict=True):
            if len(own):
                rows = own[torch.randint(len(own), (BATCH,))]
                corrected = scores[rows] + member(features[rows], relations[rows])
                ranking_loss(corrected, weights[rows], wrong[rows]).backward()
        optimizer.step(done)
    return refiner.eval()
