"""Held-out queries, answered from the fitting graph: a reranker's examples, its weights, and its gain."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.errors import InputError
from kgc.graph import Fold, Ints
from kgc.model import Model, Weights
from kgc.pipeline import Pipeline, Reader, weighed
from kgc.progress import log
from kgc.refine import Judge, cosc_scores
from kgc.refine.weights import FEWEST_QUERIES
from kgc.rerank import COSC_SHORTLIST, Method, doubt, move_written_to_front, verdicts

QUERIES_PER_BATCH = 8  # seconds of work on a CPU, and the clock is read only between batches
MOST_SCORED_QUERIES = 4000
BETAS = (0.25, 0.5, 0.75, 1.0, 1.25)
COSC_ALPHAS = (0.0, 0.05, 0.15, 0.25, 0.4, 0.6, 1.0, 2.0)
UNTUNED_BETA, UNTUNED_COSC_ALPHA = 0.25, 0.15
REACHABLE_GAIN_KEPT = 0.9
LEAST_SHARE = 0.04  # a verdict seldom makes up for more


class Rehearsal:
    """Neither the earlier stages nor `graph`, which prompts quote, have seen an answer to these queries."""

    def __init__(self, model: Model, method: Method, shortlist: int) -> None:
        self.split, self.method, self.judge = model.split, method, Judge(model.split)
        self.shortlist = COSC_SHORTLIST if method == "cosc" else shortlist
        self.graph = replace(self.split.graph, facts=self.split.fitting_facts)
        self.earlier = Pipeline.of(model, held_out=True)
        # A language model that has learned a fact from one end remembers it from the other.
        self.fair_judge = Judge(self.split, self.split.held_out[(self.split.folds != Fold.RERANKER).all(1)])

    def examples(self, budget: Budget) -> tuple[Candidates, NDArray[np.bool_], float]:
        """Candidates to learn from, which of their places are right, and the doubt above which they were taken."""
        queries = self.split.queries(Fold.RERANKER)
        if len(queries):
            # An answer that retrieval misses still teaches what answers look like.
            answers = self.judge.answers.answers(queries, 1)[:, 0]
            parts = budget.batches(len(queries), self.earlier.batch_size, "Retrieving examples")
            found = Candidates.join([self._before_reranking(queries[rows], answers[rows]) for rows in parts])
            shortlists = found.top(self.shortlist)
            found = shortlists if self.method == "cosc" else found
            right = self.judge.right(found)
            least_doubt = _least_doubt(shortlists, right[:, : self.shortlist]) if self.method == "verdict" else 0.0
            useful = right.any(1) & (found.present & ~right).any(1) & (doubt(shortlists) > least_doubt)
            if useful.any():
                return found[useful], right[useful], least_doubt
        raise InputError(
            f"the graph is too small to fine-tune on: its {len(self.split.held_out)} held-out facts "
            "give no shortlist with both a right and a wrong answer"
        )

    def weights(
        self, reader: Reader, examples: Candidates, least_doubt: float, beta: float | None, budget: Budget
    ) -> Weights:
        if len(self.split.queries(Fold.WEIGHTS)) >= FEWEST_QUERIES and len(self._queries(Fold.WEIGHTS)):
            if self.method == "cosc":
                return self._cosc_weights(reader, budget)
            return self._verdict_weights(reader, least_doubt, beta, budget)
        log.warning("Too few facts are held out to tune on: the reranker's weight is fixed, and its gain unknown.")
        if self.method == "verdict":
            return replace(self.earlier.weights, beta=beta or UNTUNED_BETA, least_doubt=least_doubt)
        # CoSC's scores are places, not log-probabilities, so even a rough confidence needs a fit.
        placed = examples.rescored(cosc_scores(self.earlier.support(examples), UNTUNED_COSC_ALPHA))
        return Weights(UNTUNED_COSC_ALPHA, self.judge.calibration(placed))

    def estimate(self, reader: Reader, weights: Weights, budget: Budget) -> dict[str, float]:
        if len(self._queries(Fold.ESTIMATE)) < FEWEST_QUERIES / 2 or not (weights.beta or self.method == "cosc"):
            return {}
        whole = replace(self.earlier, weights=weights, reader=reader)
        parts = self._batches(Fold.ESTIMATE, budget, "Estimating the gain")
        after = Candidates.join([whole.run(queries)[-1].candidates for queries in parts])
        if len(after) < FEWEST_QUERIES / 2:
            log.warning("The time limit left too few held-out queries to estimate the gain on.")
            return {}
        gain = self.fair_judge.gain(self.earlier.run(after.queries)[-1].candidates, after)
        log.info("The reranker changes MRR by %s (paired, 95%%) on %d other held-out queries.", gain, len(after))
        return {"queries": len(after), "mrr": self.fair_judge.mrr(after), "gain": gain.mrr, "margin": gain.margin}

    def _verdict_weights(self, reader: Reader, least_doubt: float, beta: float | None, budget: Budget) -> Weights:
        least_share = LEAST_SHARE if least_doubt else 0.0  # with too few queries for a threshold, all is read
        parts, verdict_parts = [], []
        for queries in self._batches(Fold.WEIGHTS, budget, "Tuning beta"):
            parts.append(self._before_reranking(queries))
            verdict_parts.append(verdicts(reader.language_model, reader.prompts, parts[-1], least_doubt, least_share))
        before, corrections = Candidates.join(parts), np.vstack(verdict_parts)
        if beta is None:
            beta = self.fair_judge.best_weight(BETAS, lambda beta: weighed(before, beta, corrections))
            gain = self.fair_judge.gain(before, weighed(before, beta, corrections))
            log.info("The best beta is %g: MRR %s (paired, 95%%) on %d held-out queries.", beta, gain, len(before))
            if not gain.is_clear:
                log.warning("The reranker shows no clear gain, so it gets weight zero and will not be asked.")
                if len(before) < len(self._queries(Fold.WEIGHTS)):
                    log.warning("The time limit cut that check short; a longer one may show a gain.")
                return self.earlier.weights
        weights = replace(self.earlier.weights, beta=beta, least_doubt=least_doubt, least_share=least_share)
        if len(before) < FEWEST_QUERIES:
            return weights
        return replace(weights, calibration=self.judge.calibration(weighed(before, beta, corrections)))

    def _cosc_weights(self, reader: Reader, budget: Budget) -> Weights:
        moved = Candidates.join(
            [
                move_written_to_front(reader.language_model, reader.prompts, self._before_reranking(queries))
                for queries in self._batches(Fold.WEIGHTS, budget, "Tuning alpha")
            ]
        )
        support = self.earlier.support(moved)
        alpha = self.fair_judge.best_weight(COSC_ALPHAS, lambda alpha: moved.rescored(cosc_scores(support, alpha)))
        log.info("CoSC's alpha is %g, on %d held-out queries.", alpha, len(moved))
        return Weights(alpha, self.judge.calibration(moved.rescored(cosc_scores(support, alpha))))

    def _before_reranking(self, queries: Ints, admitted: Ints | None = None) -> Candidates:
        retrieved, refined = self.earlier.run(queries, admitted=admitted)
        return retrieved.candidates if self.method == "cosc" else refined.candidates

    def _queries(self, fold: Fold) -> Ints:
        queries = self.split.queries(fold)
        return queries[self.fair_judge.answers.answer_counts(queries) > 0][:MOST_SCORED_QUERIES]

    def _batches(self, fold: Fold, budget: Budget, title: str) -> Iterator[Ints]:
        queries = self._queries(fold)
        return (queries[rows] for rows in budget.batches(len(queries), QUERIES_PER_BATCH, title))


def _least_doubt(shortlists: Candidates, right: NDArray[np.bool_]) -> float:
    """The highest threshold that keeps most of what a perfect reranker could gain."""
    reachable = (right * (1 - 1 / (1 + (~right).cumsum(1)))).sum(1)
    if np.count_nonzero(reachable) < FEWEST_QUERIES:
        return 0.0
    return float(np.quantile(doubt(shortlists), 1 - REACHABLE_GAIN_KEPT, weights=reachable, method="inverted_cdf"))
