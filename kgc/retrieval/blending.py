"""Weigh the network against the neighbour searches, on held-out queries."""

import torch
from torch import Tensor

from kgc.budget import Budget
from kgc.graph import Adjacency, Ints
from kgc.losses import answer_weights, ranking_losses
from kgc.retrieval.retriever import Blend, Retriever

BATCH = 256
PULL_TO_START = 0.002  # keeps the weights finite where a few easy queries would drive them up


def fit_blend(retriever: Retriever, queries: Ints, answers: Adjacency, budget: Budget) -> Blend:
    lessons = []
    for rows in budget.batches(len(queries), BATCH, "Weighing the sources"):
        entities, opinions = retriever.pool(queries[rows])
        right = torch.from_numpy(answers.holds(queries[rows], entities.numpy()))
        counts = torch.from_numpy(answers.answer_counts(queries[rows]))
        lessons.append((opinions, answer_weights(right, counts), (entities >= 0) & ~right))

    start = retriever.blend.weights
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=20, tolerance_change=1e-5, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = torch.cat([ranking_losses(opinions @ weights, *labels) for opinions, *labels in lessons])
        total = losses.mean() + PULL_TO_START * (weights - start).square().sum()
        total.backward()
        return total.detach()

    optimizer.step(loss)
    network, sampled, *of_spaces = weights.tolist()
    return Blend(network, sampled, dict(zip(retriever.blend.spaces, of_spaces, strict=True)))
