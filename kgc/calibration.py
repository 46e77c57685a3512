"""Scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Floats
from kgc.graph import Ints

LIFTS = (0.0, 0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Calibration:
    """A rising map from an answer's score to the chance that it is a held-out fact, linear in log-odds.

    Scores share out one answer among the candidates, but a query with many known answers is missing many too.
    Each score is therefore first raised in proportion to log(1 + that number).
    """

    scores: list[float]
    chances: list[float]
    lift: float = 0.0

    @classmethod
    def of_log_probabilities(cls) -> Calibration:
        """Take the scores at their word, when there is too little data to check them."""
        scores = np.linspace(-20, 0, 201)
        return cls(scores.tolist(), np.exp(scores).tolist())

    @classmethod
    def fit(cls, scores: Floats, right: NDArray[np.bool_], known: Ints) -> Calibration:
        """With the lift of the least Brier score. `known` counts each row's known answers."""
        fits = (cls._isotonic(scores, right, known, lift) for lift in LIFTS)
        return min(fits, key=lambda fit: np.square(fit(scores, known) - right).sum())

    @classmethod
    def _isotonic(cls, scores: Floats, right: NDArray[np.bool_], known: Ints, lift: float) -> Calibration:
        """One knot at the middle of each step."""
        from scipy.optimize import isotonic_regression

        present = np.isfinite(scores)
        scores, right = _raised(scores, known, lift)[present].round(2), right[present]
        distinct, places, sizes = np.unique(scores, return_inverse=True, return_counts=True)
        fit = isotonic_regression(np.bincount(places, right) / sizes, weights=sizes)
        starts = fit.blocks[:-1]
        knots = np.add.reduceat(distinct * sizes, starts) / fit.weights
        # One more case at the base rate keeps a step of a few cases from claiming certainty.
        chances = (fit.x[starts] * fit.weights + right.mean()) / (fit.weights + 1)
        return cls(knots.tolist(), np.maximum.accumulate(chances).tolist(), lift)

    def __call__(self, scores: Floats, known: Ints) -> Floats:
        chances = np.clip(self.chances, 1e-9, 1 - 1e-4)
        scores = _raised(scores, known, self.lift)
        return 1 / (1 + np.exp(np.interp(scores, self.scores, np.log(1 / chances - 1))))


def _raised(scores: Floats, known: Ints, lift: float) -> Floats:
    return scores + lift * np.log1p(known)[:, None]
