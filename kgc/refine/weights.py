"""Choose weights on held-out queries."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from kgc.calibration import Calibration
from kgc.candidates import Candidates
from kgc.eval.ranks import Gain, Ranks, metrics, rank
from kgc.graph import Ints, Split

FEWEST_QUERIES = 50  # with fewer, a tuned weight is noise


class Judge:
    """Scores candidates by the held-out facts, or some of them. Only facts that the model holds are filtered out."""

    def __init__(self, split: Split, facts: Ints | None = None) -> None:
        self.answers = split.held_out_adjacency if facts is None else split.adjacency(facts)
        self.true = split.adjacency(np.concatenate([split.fitting_facts, split.held_out]))

    def right(self, candidates: Candidates) -> NDArray[np.bool_]:
        return self.answers.holds(candidates.queries, candidates.entities)

    def ranks(self, candidates: Candidates) -> Ranks:
        return rank(candidates, self.answers, self.true)

    def mrr(self, candidates: Candidates) -> float:
        return metrics(self.ranks(candidates).ranks)["mrr"]

    def best_weight(self, weights: Iterable[float], apply: Callable[[float], Candidates]) -> float:
        """The first of the weights with the highest MRR."""
        return max(weights, key=lambda weight: self.mrr(apply(weight)))

    def gain(self, before: Candidates, after: Candidates) -> Gain:
        return Gain.between(self.ranks(before), self.ranks(after))

    def calibration(self, candidates: Candidates) -> Calibration:
        if not candidates.present.any():
            return Calibration.of_log_probabilities()
        known = self.true.answer_counts(candidates.queries) - self.answers.answer_counts(candidates.queries)
        return Calibration.fit(candidates.scores, self.right(candidates), known)
