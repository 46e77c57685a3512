"""Train the network: hide some facts, ask for them, and repeat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgc.budget import Budget
from kgc.graph import Adjacency, Ints, Split, both_directions, distinct_queries
from kgc.losses import answer_weights, ranking_loss
from kgc.optimizer import Optimizer
from kgc.retrieval.network import Network, Scored
from kgc.retrieval.shape import Shape
from kgc.retrieval.terrain import Terrain

HIDDEN_SHARE = 0.04
QUERIES_PER_ROUND = 8192
BATCH = 32
LEARNING_RATE = 8e-3
SAMPLER_LOSS_WEIGHT = 0.3
MOST_REQUIRED_ANSWERS = 16
EPOCHS = 8
FEWEST_STEPS, MOST_STEPS_WITHOUT_TIME_LIMIT = 150, 15_000


class Lesson(NamedTuple):
    terrain: Terrain  # the graph without the hidden facts
    hidden: Adjacency
    queries: Ints


def train_network(split: Split, shape: Shape, budget: Budget, seed: int, device: torch.device) -> Network:
    torch.manual_seed(seed)
    adjacency = split.adjacency(split.fitting_facts)
    network = Network(shape).to(device)
    optimizer = Optimizer(network.parameters(), LEARNING_RATE)
    lessons = _lessons(split, np.random.default_rng(seed), device)
    steps = max(EPOCHS * len(adjacency.targets) // BATCH, FEWEST_STEPS)
    if not budget.limited:
        steps = min(steps, MOST_STEPS_WITHOUT_TIME_LIMIT)
    for done in budget.steps(steps, "Training retrieval"):
        optimizer.minimize(_loss(network, next(lessons), device), done)
    return network.eval()


def _lessons(split: Split, rng: np.random.Generator, device: torch.device) -> Iterator[Lesson]:
    share = max(HIDDEN_SHARE, min(BATCH / len(split.fitting_facts), 0.2))  # a tiny graph hides more
    while True:
        shown, hidden = split.hide(share, rng)
        asked = split.like_held_out(hidden, shown)
        if len(asked):
            terrain, answers = Terrain(split.adjacency(shown), device), split.adjacency(asked)
            queries = rng.permutation(distinct_queries(both_directions(asked))[0])[:QUERIES_PER_ROUND]
            for batch in np.array_split(queries, max(len(queries) // BATCH, 1)):
                yield Lesson(terrain, answers, batch)


def _loss(network: Network, lesson: Lesson, device: torch.device) -> Tensor:
    terrain, hidden, queries = lesson

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    required = tensor(hidden.answers(queries, MOST_REQUIRED_ANSWERS))
    scored: Scored = network(terrain, network.profile_encoder(terrain.profiles), tensor(queries), required)
    nodes = scored.nodes.cpu().numpy()
    answers = tensor(hidden.holds(queries, nodes))
    wrong = scored.sampled & ~answers & ~tensor(terrain.adjacency.holds(queries, nodes))
    weights = answer_weights(answers, tensor(hidden.answer_counts(queries)))
    sampling = ranking_loss(scored.sampler_scores, weights, wrong)
    return ranking_loss(scored.scores, weights * scored.sampled, wrong) + SAMPLER_LOSS_WEIGHT * sampling
