"""Short lists to learn from, drawn from long ones."""

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Candidates

RIVALS = 4


def contrasts(candidates: Candidates, right: NDArray[np.bool_], shortlist: int, rng: np.random.Generator) -> Candidates:
    """For each query, one of its answers and then a few wrong candidates that stand for all.

    The rivals are a priority sample (Duffield et al., 2007), whose probabilities add up, on average, to those of
    all wrong candidates. An answer behind the shortlist teaches most, and is scored as the shortlist's last.
    """
    rows, scores = np.arange(len(candidates))[:, None], candidates.scores
    answers = (right * (1 + rng.random(right.shape))).argmax(1, keepdims=True)
    priorities = np.where(right, -np.inf, scores) + rng.exponential(size=right.shape)
    rivals, first_left_out = np.hsplit(np.argsort(-priorities, axis=1)[:, : RIVALS + 1], [RIVALS])
    drawn = np.isfinite(priorities[rows, rivals])
    rival_scores = np.where(drawn, np.maximum(scores[rows, rivals], priorities[rows, first_left_out]), -np.inf)
    return Candidates(
        candidates.queries,
        np.hstack([candidates.entities[rows, answers], np.where(drawn, candidates.entities[rows, rivals], -1)]),
        np.hstack([scores[rows, np.minimum(answers, shortlist - 1)], rival_scores]),
    )
