"""Train an embedder for link prediction: first its free vectors alone, and then its encoder around them.

A step of the encoder passes over the whole graph, and costs as much as ten steps without it.
"""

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

BATCH = 2048
ENTITIES_PER_BATCH_ROW = 20  # a step updates all vectors, so a larger graph takes larger batches
NEGATIVES = 384
WEIGHT_DECAY = 0.3
N3_WEIGHT = 0.008
FREE_VECTORS_SHARE, FREE_VECTORS_RATE, EPOCHS, FEWEST_STEPS = 0.75, 0.03, 24, 200
ENCODER_RATE, ENCODER_STEPS, HIDDEN_SHARE = 0.015, 200, 0.08


def train_embedder(split: Split, encoder: EncoderName, budget: Budget, seed: int, device: torch.device) -> Embedder:
    torch.manual_seed(seed)
    embedder = Embedder(len(split.graph.entities), 2 * len(split.graph.relations), encoder).to(device)
    _train_free_vectors(embedder, split, budget.share(FREE_VECTORS_SHARE))
    embedder.free_vectors.requires_grad = embedder.relations.requires_grad = False
    optimizer = Optimizer(embedder.parameters(), ENCODER_RATE, WEIGHT_DECAY)
    lessons = _lessons(split, np.random.default_rng(seed), device)
    for done in budget.steps(ENCODER_STEPS, "Training the encoder"):
        links, edges = next(lessons)
        optimizer.minimize(_loss(embedder, embedder(links), edges, links.degrees), done)
    return embedder.eval()


def _train_free_vectors(embedder: Embedder, split: Split, budget: Budget) -> None:
    vectors = embedder.free_vectors
    edges = torch.from_numpy(both_directions(split.fitting_facts)).to(vectors.device)
    degrees, size = edges[:, 2].bincount(minlength=len(vectors)), min(_batch(split), len(edges))
    optimizer = Optimizer([vectors, embedder.relations], FREE_VECTORS_RATE, WEIGHT_DECAY)
    for done in budget.steps(max(EPOCHS * len(edges) // size, FEWEST_STEPS), "Training embeddings"):
        optimizer.minimize(_loss(embedder, vectors, edges[torch.randint(len(edges), (size,))], degrees), done)


def _lessons(split: Split, rng: np.random.Generator, device: torch.device) -> Iterator[tuple[Links, Tensor]]:
    """The facts that a step asks for are hidden from the encoder."""
    while True:
        shown, hidden = split.hide(HIDDEN_SHARE, rng)
        links = Links(split.adjacency(shown), device)
        edges = rng.permutation(both_directions(hidden))
        for batch in np.array_split(edges, max(round(len(edges) / _batch(split)), 1)):
            yield links, torch.from_numpy(batch).to(device)


def _batch(split: Split) -> int:
    return max(BATCH, len(split.graph.entities) // ENTITIES_PER_BATCH_ROW)


def _loss(embedder: Embedder, vectors: Tensor, edges: Tensor, degrees: Tensor) -> Tensor:
    ends, relations = vectors.index_select(0, edges[:, ::2].T.flatten()), edges[:, 1]
    entities, answers = ends.chunk(2)
    ranking = sampled_softmax(embedder.decode(entities, relations), edges[:, 2], vectors, degrees, NEGATIVES)
    penalty = 2 * _n3(answers) + _n3(embedder.relations.index_select(0, relations))
    return ranking + N3_WEIGHT * penalty


def _n3(vectors: Tensor) -> Tensor:
    """Lacroix et al.'s regulariser: the cubed moduli of the complex components."""
    squares = vectors.square()
    moduli = squares[:, ::2] + squares[:, 1::2] + 1e-12
    return (moduli * moduli.sqrt()).sum() / len(vectors)
