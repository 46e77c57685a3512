"""Filtered ranks. Ties get their mean rank, and an answer that is no candidate ties with all other such entities."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Candidates, Floats
from kgc.graph import Adjacency, Ints


@dataclass(frozen=True)
class Ranks:
    """One entry for each ranking, that is, for each answer of each query."""

    rows: Ints  # the query's row among the candidates, ascending
    ranks: Floats
    retrieved: NDArray[np.bool_]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Ranks:
        return Ranks(self.rows[chosen], self.ranks[chosen], self.retrieved[chosen])

    @classmethod
    def join(cls, parts: Sequence[Ranks]) -> Ranks:
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def best_per_query(self) -> Floats:
        return np.minimum.reduceat(self.ranks, np.flatnonzero(np.diff(self.rows, prepend=-1)))


class Gain(NamedTuple):
    mrr: float
    margin: float  # half the width of the paired 95% interval

    @classmethod
    def between(cls, before: Ranks, after: Ranks) -> Gain:
        """The answers of one query move together, so the interval counts queries."""
        counts, changes = np.bincount(after.rows), np.bincount(after.rows, 1 / after.ranks - 1 / before.ranks)
        mean = changes.sum() / counts.sum()
        return cls(float(mean), float(1.96 * np.linalg.norm(changes - mean * counts) / counts.sum()))

    @property
    def is_clear(self) -> bool:
        return self.mrr > self.margin

    def __str__(self) -> str:
        return f"{self.mrr:+.4f} ± {self.margin:.4f}"


def rank(candidates: Candidates, answers: Adjacency, true: Adjacency) -> Ranks:
    """Rank each of the `answers` against all entities, less those that are `true` for its query.

    `true` includes the answers themselves.
    """
    if np.isnan(candidates.scores).any():
        raise FloatingPointError("a score is NaN, so no rank can be given")
    queries, scores = candidates.queries, candidates.scores
    rivals = candidates.present & ~true.holds(queries, candidates.entities)
    found_rows, found_places = np.nonzero(answers.holds(queries, candidates.entities))
    own = scores[found_rows, found_places, None]
    above = (rivals[found_rows] & (scores[found_rows] > own)).sum(1)
    tied = (rivals[found_rows] & (scores[found_rows] == own)).sum(1)

    missed = answers.answer_counts(queries) - np.bincount(found_rows, minlength=len(queries))
    missed_rows = np.repeat(np.arange(len(queries)), missed)
    scored = rivals.sum(1)
    unscored = true.entities - true.answer_counts(queries) - scored

    rows = np.concatenate([found_rows, missed_rows])
    ranks = np.concatenate([1 + above + tied / 2, (1 + scored + unscored / 2)[missed_rows]], dtype=np.float64)
    order = np.argsort(rows, kind="stable")
    return Ranks(rows[order], ranks[order], order < len(found_rows))


def metrics(ranks: Floats) -> dict[str, float]:
    return {"mrr": float(np.mean(1 / ranks))} | {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
