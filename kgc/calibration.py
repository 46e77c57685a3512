"""Scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Floats


@dataclass(frozen=True)
class Calibration:
    """A rising map from an answer's score to the chance that it is a held-out fact, linear in log-odds."""

    scores: list[float]
    chances: list[float]

    @classmethod
    def of_log_probabilities(cls) -> "Calibration":
        """Take the scores at their word, when there is too little data to check them."""
        scores = np.linspace(-20, 0, 201)
        return cls(scores.tolist(), np.exp(scores).tolist())

    @classmethod
    def fit(cls, scores: Floats, right: NDArray[np.bool_]) -> "Calibration":
        """Isotonic regression, with one knot at the middle of each step."""
        from scipy.optimize import isotonic_regression

        distinct, places, sizes = np.unique(scores, return_inverse=True, return_counts=True)
        fit = isotonic_regression(np.bincount(places, right) / sizes, weights=sizes)
        starts = fit.blocks[:-1]
        knots = np.add.reduceat(distinct * sizes, starts) / fit.weights
        # One more case at the base rate keeps a step of a few cases from claiming certainty.
        chances = (fit.x[starts] * fit.weights + right.mean()) / (fit.weights + 1)
        return cls(knots.tolist(), np.maximum.accumulate(chances).tolist())

    def __call__(self, scores: Floats) -> Floats:
        chances = np.clip(self.chances, 1e-9, 1 - 1e-4)
        return 1 / (1 + np.exp(np.interp(scores, self.scores, np.log(1 / chances - 1))))
