"""Train the network: hide some facts, ask for them, and repeat."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgc import cluster
from kgc.budget import Budget
from kgc.candidates import Floats
from kgc.checkpoint import Checkpoint
from kgc.graph import Adjacency, Ints, Split, both_directions, distinct_queries
from kgc.losses import answer_weights, ranking_losses
from kgc.optimizer import Optimizer
from kgc.progress import log
from kgc.retrieval.network import Network, Scored
from kgc.retrieval.shape import Shape
from kgc.retrieval.terrain import BATCH, Terrain, largest_batch

HIDDEN_SHARE = 0.04
BATCHES_PER_ROUND = 256
MOST_BATCH, FEWEST_BATCHES_PER_EPOCH = 256, 1000
LEARNING_RATE = 8e-3
SAMPLER_LOSS_WEIGHT = 0.3
MOST_REQUIRED_ANSWERS = 16
SOLVED_LOSS, LEAST_CHANCE, FORGETTING = 2.0, 0.2, 0.01
EPOCHS = 6
FEWEST_STEPS, MOST_STEPS_WITHOUT_TIME_LIMIT = 150, 15_000


class Lesson(NamedTuple):
    terrain: Terrain  # the graph without the hidden facts
    hidden: Adjacency
    queries: Ints


def train_network(
    split: Split, shape: Shape, budget: Budget, seed: int, device: torch.device, checkpoint: Checkpoint | None = None
) -> Network:
    torch.manual_seed(seed)
    adjacency, checkpoint = split.adjacency(split.fitting_facts), checkpoint or Checkpoint()
    network, rng = Network(shape).to(device), np.random.default_rng(seed)
    optimizer = Optimizer(network.parameters(), LEARNING_RATE)
    resumed = checkpoint.restore(optimizer)
    rng.bit_generator.state = checkpoint.notes.get("rng", rng.bit_generator.state)
    recent_losses = np.array(checkpoint.notes.get("losses", [2 * SOLVED_LOSS] * shape.directed_relations))
    suiting_graph = max(len(adjacency.targets) // FEWEST_BATCHES_PER_EPOCH, BATCH)
    batch = min(suiting_graph, largest_batch(adjacency.entities, device), MOST_BATCH)
    steps = max(EPOCHS * len(adjacency.targets) // batch, FEWEST_STEPS)
    if not budget.limited:
        steps = min(steps, MOST_STEPS_WITHOUT_TIME_LIMIT)
    lessons: deque[Lesson] = deque()
    for done in (
        cluster.agreed(budget.steps(steps, "Training retrieval", optimizer.steps, resumed)) if resumed < 1 else ()
    ):
        if not lessons:  # between rounds, little else is to be kept
            checkpoint.save_if_due(optimizer, done, rng=rng.bit_generator.state, losses=recent_losses.tolist())
        while not lessons:
            lessons.extend(_round(split, recent_losses, batch, rng, device))
        lesson = lessons.popleft()
        losses, asked = _add_gradients(network, lesson, device), lesson.queries[:, 1]
        optimizer.step(done)
        np.add.at(recent_losses, asked, FORGETTING * (losses.numpy(force=True) - recent_losses[asked]))
    checkpoint.save_if_due(optimizer, 1.0)
    if optimizer.steps < min(steps, FEWEST_STEPS):
        log.warning("The time limit left retrieval only %d steps, so expect poor answers.", optimizer.steps)
    network.shape = shape.for_answering(adjacency)
    return network.eval()


def _round(
    split: Split, recent_losses: Floats, batch: int, rng: np.random.Generator, device: torch.device
) -> Iterator[Lesson]:
    """Relations that are nearly solved, such as symmetric ones, are asked less often."""
    share = max(HIDDEN_SHARE, min(batch / len(split.fitting_facts), 0.2))  # a tiny graph hides more
    shown, hidden = split.hide(share, rng)
    asked = split.like_held_out(hidden, shown)
    queries = rng.permutation(distinct_queries(both_directions(asked))[0])
    chances = np.maximum(recent_losses[queries[:, 1]] / min(SOLVED_LOSS, recent_losses.mean()), LEAST_CHANCE)
    queries = queries[rng.random(len(queries)) < chances][: BATCHES_PER_ROUND * batch]
    if len(queries):
        terrain, answers = Terrain(split.adjacency(shown), device), split.adjacency(asked)
        for some in np.array_split(queries, max(len(queries) // batch, 1)):
            yield Lesson(terrain, answers, some)


def _add_gradients(network: Network, lesson: Lesson, device: torch.device) -> Tensor:
    """Each process takes some of the batch. All end with the whole batch's gradients, and return its losses."""
    losses = torch.zeros(len(lesson.queries), device=device)
    if rows := list(cluster.own_rows(len(losses))):
        own = _losses(network, lesson._replace(queries=lesson.queries[rows]), device)
        (own.sum() / len(losses)).backward()
        losses[rows] = own.detach()
    cluster.sum_gradients(network.parameters())
    return cluster.summed(losses)


def _losses(network: Network, lesson: Lesson, device: torch.device) -> Tensor:
    terrain, hidden, queries = lesson

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    required = tensor(hidden.answers(queries, MOST_REQUIRED_ANSWERS))
    profile_table = None if terrain.adjacency.is_large else network.profile_encoder(terrain.profiles)
    scored: Scored = network(terrain, profile_table, tensor(queries), required)
    nodes = scored.nodes.cpu().numpy()
    answers = tensor(hidden.holds(queries, nodes))
    wrong = scored.sampled & ~answers & ~tensor(terrain.adjacency.holds(queries, nodes))
    weights = answer_weights(answers, tensor(hidden.answer_counts(queries)))
    sampling = ranking_losses(scored.sampler_scores, weights, wrong)
    return ranking_losses(scored.scores, weights * scored.sampled, wrong) + SAMPLER_LOSS_WEIGHT * sampling
