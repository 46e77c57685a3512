"""The ranking losses that the stages share."""

import torch
import torch.nn.functional as F
from torch import Tensor

ANSWER_COUNT_POWER = -0.3  # so that the few queries with hundreds of answers do not drown the others


def ranking_losses(scores: Tensor, weights: Tensor, wrong: Tensor) -> Tensor:
    """[queries]. Each answer, at its weight, competes by softmax with the wrong candidates, never with answers."""
    rivals = scores.masked_fill(~wrong, -1e4).logsumexp(-1, keepdim=True)
    return (weights * F.softplus(rivals - scores)).sum(-1)


def answer_weights(right: Tensor, answer_counts: Tensor) -> Tensor:
    return right * answer_counts[:, None] ** ANSWER_COUNT_POWER


def sampled_softmax(queries: Tensor, answers: Tensor, vectors: Tensor, degrees: Tensor, count: int) -> Tensor:
    """About `count` negatives are drawn by degree, since hubs are the likeliest mistakes, and stand for all."""
    chances = (count * (degrees + 1) / (degrees + 1).sum()).clamp(max=1.0)
    if len(vectors) <= count:
        chances = torch.ones_like(chances)
    negatives = chances.bernoulli().nonzero()[:, 0]
    logits = torch.addmm(-chances[negatives].log(), queries, vectors.index_select(0, negatives).T)
    places = torch.searchsorted(negatives, answers.contiguous()).clamp(max=len(negatives) - 1)
    drawn = (negatives[places] == answers).nonzero()[:, 0]
    logits.data[drawn, places[drawn]] = -1e4  # an answer is not its own negative; no gradient reaches this far
    own = (queries * vectors.index_select(0, answers)).sum(1, keepdim=True)
    return F.cross_entropy(torch.cat([own, logits], 1), torch.zeros_like(answers))
