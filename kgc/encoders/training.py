"""Train an embedder for link prediction. The facts that a step asks for are hidden from its encoder."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from kgc.budget import Budget
from kgc.encoders.embedder import Embedder, EncoderName
from kgc.encoders.links import Links
from kgc.graph import Split, both_directions
from kgc.losses import sampled_softmax
from kgc.optimizer import Optimizer

HIDDEN_SHARE = 0.08
BATCH = 4096
NEGATIVES = 384
LEARNING_RATE = 0.03
N3_WEIGHT = 0.02
WEIGHT_DECAY = 0.3
EPOCHS = 16
FEWEST_STEPS = 400


def train_embedder(split: Split, encoder: EncoderName, budget: Budget, seed: int, device: torch.device) -> Embedder:
    torch.manual_seed(seed)
    embedder = Embedder(len(split.graph.entities), 2 * len(split.graph.relations), encoder).to(device)
    optimizer = Optimizer(embedder.parameters(), LEARNING_RATE, WEIGHT_DECAY)
    lessons = _lessons(split, np.random.default_rng(seed), device)
    steps = max(EPOCHS * 2 * len(split.fitting_facts) // BATCH, FEWEST_STEPS)
    for done in budget.steps(steps, "Training embeddings"):
        optimizer.minimize(_loss(embedder, *next(lessons)), done)
    return embedder.eval()


def _lessons(split: Split, rng: np.random.Generator, device: torch.device) -> Iterator[tuple[Links, Tensor]]:
    while True:
        shown, hidden = split.hide(HIDDEN_SHARE, rng)
        links = Links(split.adjacency(shown), device)
        edges = rng.permutation(both_directions(hidden))
        for batch in np.array_split(edges, max(round(len(edges) / BATCH), 1)):
            yield links, torch.from_numpy(batch).to(device)


def _loss(embedder: Embedder, links: Links, edges: Tensor) -> Tensor:
    vectors = embedder(links)
    answers, relations = vectors.index_select(0, edges[:, 2]), embedder.relations.index_select(0, edges[:, 1])
    queries = embedder.decode(vectors.index_select(0, edges[:, 0]), edges[:, 1])
    ranking = sampled_softmax(queries, edges[:, 2], vectors, links.degrees, NEGATIVES)
    return ranking + N3_WEIGHT * (2 * _n3(answers) + _n3(relations))


def _n3(vectors: Tensor) -> Tensor:
    """Lacroix et al.'s regulariser: the cubed moduli of the complex components."""
    squares = vectors.square()
    moduli = squares[:, ::2] + squares[:, 1::2] + 1e-12
    return (moduli * moduli.sqrt()).sum() / len(vectors)
