"""The batch that passes between stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgc.graph import Ints

type Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Candidates:
    """Each query's candidates, best first. Unused places have entity -1 and score -inf."""

    queries: Ints  # [queries, 2]
    entities: Ints  # [queries, places]
    scores: Floats  # [queries, places]

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, rows: slice | Ints | NDArray[np.bool_]) -> Candidates:
        return Candidates(self.queries[rows], self.entities[rows], self.scores[rows])

    @classmethod
    def none_for(cls, queries: Ints, places: int) -> Candidates:
        return cls(queries, np.full((len(queries), places), -1), np.full((len(queries), places), -np.inf))

    @classmethod
    def join(cls, parts: Sequence[Candidates]) -> Candidates:
        return cls(
            np.concatenate([part.queries for part in parts]),
            np.concatenate([part.entities for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.entities >= 0

    def top(self, count: int) -> Candidates:
        return Candidates(self.queries, self.entities[:, :count], self.scores[:, :count])

    def rescored(self, scores: Floats) -> Candidates:
        """Sort by new scores. Those of the first places are enough: the rest then stays behind, in order."""
        width = scores.shape[1]
        scores = np.where(self.present[:, :width], scores, -np.inf)
        rest = self.scores[:, width:]
        if rest.size:
            with np.errstate(invalid="ignore"):  # -inf on both sides where a row has no rest
                overlap = np.nan_to_num(rest[:, :1] - scores.min(axis=1, keepdims=True), nan=-1.0)
            scores = np.hstack([scores, rest - np.where(overlap >= 0, overlap + 1e-3, 0)])
        order = np.argsort(-scores, axis=1, kind="stable")
        return Candidates(
            self.queries, np.take_along_axis(self.entities, order, 1), np.take_along_axis(scores, order, 1)
        )

    def corrected(self, correction: Floats) -> Candidates:
        """Add to the log-scores of the first places, which keep their joint probability."""
        before = self.scores[:, : correction.shape[1]]
        after = before + correction
        return self.rescored(after + (_log_mass(before) - _log_mass(after)))


class Stage(NamedTuple):
    name: str
    candidates: Candidates
    seconds: float
    asked: NDArray[np.bool_] | None = None  # the queries in which it had a say, if not all


def _log_mass(scores: Floats) -> Floats:
    """Log-sum-exp of each row, and zero for a row with no candidate."""
    return np.nan_to_num(np.logaddexp.reduce(scores, axis=1, keepdims=True), nan=np.nan, neginf=0.0)
