"""Give a model its language model: train it on one fold, weigh it on a second, and judge it on a third."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers.utils.hub import resolve_revision

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.errors import InputError
from kgc.finetune import initial_code_embeddings, train_adapter
from kgc.graph import Fold, Ints
from kgc.language_models import prompts_for
from kgc.model import Base, Model, Reranker, Weights
from kgc.pipeline import Pipeline, Reader, weighed
from kgc.progress import log
from kgc.refine import Judge, cosc_scores
from kgc.refine.weights import FEWEST_QUERIES
from kgc.rerank import SHORTLISTS, Method, doubt, move_written_to_front, verdicts
from kgc.rerank.base import add_adapter, default_base, load_base
from kgc.rerank.local import LocalModel

# Shares of the time that is left when each starts.
RETRIEVAL_SHARE, TRAINING_SHARE, WEIGHING_SHARE, ESTIMATE_SHARE = 0.05, 0.72, 0.55, 0.85
DEFAULT_TIME_ON_CPU = "30m"

QUERIES_PER_BATCH = 8  # seconds of work on a CPU, and the clock is read only between batches
MOST_SCORED_QUERIES = 4000
BETAS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)
COSC_ALPHAS = (0.0, 0.05, 0.15, 0.25, 0.4, 0.6, 1.0, 2.0)
UNTUNED_BETA, UNTUNED_COSC_ALPHA = 0.25, 0.15
REACHABLE_GAIN_KEPT = 0.9


def finetune_model(
    model: Model, base_name: str | None, method: Method, beta: float | None, budget: Budget, seed: int
) -> Model:
    device, split = model.network.queries.device, model.split
    if device.type == "cpu" and not budget.limited:
        log.info("No time limit was given, so it is %s.", DEFAULT_TIME_ON_CPU)
        budget = Budget.parse(DEFAULT_TIME_ON_CPU)
    with budget.paused():  # it may be a first download
        network, base, tokenizer = _load(base_name or default_base(device), device)
    prompts = prompts_for(model, base, tokenizer)
    tuning = _Tuning(model, method)
    shortlists, right, least_doubt = tuning.examples(budget.share(RETRIEVAL_SHARE))

    torch.manual_seed(seed)
    embeddings = initial_code_embeddings(network.get_input_embeddings().weight, model.quantizer.codebooks)
    adapted = add_adapter(network, prompts.code_tokens, embeddings)
    adapter = train_adapter(adapted, prompts, method, shortlists, right, budget.share(TRAINING_SHARE), seed)
    reader = Reader(method, LocalModel(adapted.merge_and_unload().eval()), prompts)

    if len(split.queries(Fold.WEIGHTS)) < FEWEST_QUERIES:
        log.warning("Too few facts are held out to tune on: the reranker's weight is fixed, and its gain unknown.")
        weights = tuning.fixed_weights(shortlists, least_doubt, beta)
    elif method == "cosc":
        weights = tuning.cosc_weights(reader, budget.share(WEIGHING_SHARE))
    else:
        weights = tuning.verdict_weights(reader, least_doubt, beta, budget.share(WEIGHING_SHARE))
    reranker = Reranker(method, base, tokenizer, adapter, weights)
    figures = tuning.estimate(reader, weights, budget.share(ESTIMATE_SHARE)) if reranker.is_used else {}
    return replace(model, reranker=reranker, validation=model.validation | {"reranker": figures})


def _load(name: str, device: torch.device) -> tuple[Any, Base, str]:
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    log.info("The base model is %s.", name)
    network, tokenizer = load_base(name, device)
    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    revision = getattr(resolve_revision(name), "resolved", None)  # the adapter fits this commit alone
    return network, Base(name, revision, start, tokenizer.eos_token_id), tokenizer.backend_tokenizer.to_str()


class _Tuning:
    """Held-out queries, answered from the fitting graph: the earlier stages have seen none of their answers."""

    def __init__(self, model: Model, method: Method) -> None:
        self.split, self.method, self.judge = model.split, method, Judge(model.split)
        self.earlier = Pipeline.of(model, held_out=True)

    def examples(self, budget: Budget) -> tuple[Candidates, NDArray[np.bool_], float]:
        """Shortlists to learn from, which of their places are right, and the doubt above which they were taken."""
        queries = self.split.queries(Fold.RERANKER)
        if len(queries):
            parts = budget.batches(len(queries), self.earlier.batch_size, "Retrieving examples")
            found = Candidates.join([self._before_reranking(queries[rows]) for rows in parts])
            found = found.top(SHORTLISTS[self.method])
            right = self.judge.right(found)
            useful = right.any(1) & (found.present & ~right).any(1)
            least_doubt = _least_doubt(found, right) if self.method == "verdict" else 0.0
            useful &= doubt(found) > least_doubt
            if useful.any():
                return found[useful], right[useful], least_doubt
        raise InputError(
            f"the graph is too small to fine-tune on: its {len(self.split.held_out)} held-out facts "
            "give no shortlist with both a right and a wrong answer"
        )

    def fixed_weights(self, shortlists: Candidates, least_doubt: float, beta: float | None) -> Weights:
        if self.method == "verdict":
            return replace(self.earlier.weights, beta=beta or UNTUNED_BETA, least_doubt=least_doubt)
        # CoSC's scores are places, not log-probabilities, so even a rough confidence needs a fit.
        placed = shortlists.rescored(cosc_scores(self.earlier.support(shortlists), UNTUNED_COSC_ALPHA))
        return Weights(UNTUNED_COSC_ALPHA, self.judge.calibration(placed))

    def verdict_weights(self, reader: Reader, least_doubt: float, beta: float | None, budget: Budget) -> Weights:
        parts, verdict_parts = [], []
        for queries in self._batches(Fold.WEIGHTS, budget, "Tuning beta"):
            parts.append(self._before_reranking(queries))
            verdict_parts.append(verdicts(reader.language_model, reader.prompts, parts[-1], least_doubt))
        before, corrections = Candidates.join(parts), np.vstack(verdict_parts)
        if beta is None:
            beta = self.judge.best_weight(BETAS, lambda beta: weighed(before, beta, corrections))
            gain = self.judge.gain(before, weighed(before, beta, corrections))
            log.info("The best beta is %g: MRR %s on %d held-out queries.", beta, gain, len(before))
            if not gain.is_clear:
                log.warning("The reranker shows no clear gain, so it gets weight zero and will not be asked.")
                if len(before) < min(len(self.split.queries(Fold.WEIGHTS)), MOST_SCORED_QUERIES):
                    log.warning("The time limit cut that check short; a longer one may show a gain.")
                return self.earlier.weights
        weights = replace(self.earlier.weights, beta=beta, least_doubt=least_doubt)
        if len(before) < FEWEST_QUERIES:
            return weights
        return replace(weights, calibration=self.judge.calibration(weighed(before, beta, corrections)))

    def cosc_weights(self, reader: Reader, budget: Budget) -> Weights:
        moved = Candidates.join(
            [
                move_written_to_front(reader.language_model, reader.prompts, self._before_reranking(queries))
                for queries in self._batches(Fold.WEIGHTS, budget, "Tuning alpha")
            ]
        )
        support = self.earlier.support(moved)
        alpha = self.judge.best_weight(COSC_ALPHAS, lambda alpha: moved.rescored(cosc_scores(support, alpha)))
        log.info("CoSC's alpha is %g, on %d held-out queries.", alpha, len(moved))
        placed = moved.rescored(cosc_scores(support, alpha))
        return Weights(alpha, self.judge.calibration(placed))

    def estimate(self, reader: Reader, weights: Weights, budget: Budget) -> dict[str, float]:
        if len(self.split.queries(Fold.ESTIMATE)) < FEWEST_QUERIES / 2:
            return {}
        whole = replace(self.earlier, weights=weights, reader=reader)
        parts = self._batches(Fold.ESTIMATE, budget, "Estimating the gain")
        after = Candidates.join([whole.run(queries)[-1].candidates for queries in parts])
        gain = self.judge.gain(self.earlier.run(after.queries)[-1].candidates, after)
        log.info("The reranker changes MRR by %s (95%%) on %d other held-out queries.", gain, len(after))
        return {"queries": len(after), "mrr": self.judge.mrr(after), "gain": gain.mrr, "margin": gain.margin}

    def _before_reranking(self, queries: Ints) -> Candidates:
        retrieved, refined = self.earlier.run(queries)
        return retrieved.candidates if self.method == "cosc" else refined.candidates

    def _batches(self, fold: Fold, budget: Budget, title: str) -> Iterator[Ints]:
        queries = self.split.queries(fold)[:MOST_SCORED_QUERIES]
        return (queries[rows] for rows in budget.batches(len(queries), QUERIES_PER_BATCH, title))


def _least_doubt(shortlists: Candidates, right: NDArray[np.bool_]) -> float:
    """The highest threshold that keeps most of what a perfect reranker could gain."""
    reachable = (right * (1 - 1 / (1 + (~right).cumsum(1)))).sum(1)
    if np.count_nonzero(reachable) < FEWEST_QUERIES:
        return 0.0
    return float(np.quantile(doubt(shortlists), 1 - REACHABLE_GAIN_KEPT, weights=reachable, method="inverted_cdf"))
