"""Fit what learns from held-out queries: retrieval's blend, refinement, its weight, and the confidence."""

from dataclasses import replace

import numpy as np

from kgc.budget import Budget
from kgc.candidates import Candidates, Floats
from kgc.graph import Fold, Split, among
from kgc.model import Model, Refinement, Weights
from kgc.pipeline import CANDIDATES, REFINED_PLACES, Sources, weighed
from kgc.plan import MOST_HELD_OUT_QUERIES
from kgc.progress import log
from kgc.refine import Evidence, Examples, Judge, PathRules, part_of, train_refiner
from kgc.refine.weights import FEWEST_QUERIES
from kgc.retrieval import Blend, Retriever, fit_blend

# Shares of the time that is left when each starts.
BLEND_SHARE, EXAMPLES_SHARE, REFINER_SHARE = 0.08, 0.65, 0.7
MOST_BLEND_QUERIES, MOST_ALPHA_QUERIES = 1500, 8000
BATCH = 512
ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


def tune(model: Model, budget: Budget, seed: int) -> Model:
    split = model.split
    if len(split.queries(Fold.WEIGHTS)) < FEWEST_QUERIES:
        log.warning("Too few facts are held out to tune on: alpha is fixed, and confidences are not calibrated.")
        return model
    sources = Sources(model, split.fitting_facts)
    blend = tune_blend(sources, list(sources.spaces), budget.share(BLEND_SHARE))
    shares = ", ".join(f"{name} {weight:.2f}" for name, weight in blend.spaces.items())
    log.info("Retrieval's weights: network %.2f, %s.", blend.network, shares)
    rules = PathRules.mine(sources.adjacency, seed)
    candidates, features = gather(
        split, sources.retriever(blend), sources.evidence(rules), budget.share(EXAMPLES_SHARE)
    )

    examples = Examples(candidates.top(REFINED_PLACES), features)
    refiner = train_refiner(examples, split.held_out_adjacency, budget.share(REFINER_SHARE), seed, model.device)
    corrections = refiner.corrections(features, candidates.queries, part_of(candidates.queries[:, 0]))
    estimating = among(candidates.queries, split.queries(Fold.ESTIMATE))
    weighing = np.flatnonzero(~estimating)[:MOST_ALPHA_QUERIES]
    weights = tune_weights(split, candidates[weighing], corrections[weighing])

    figures = _estimate(split, candidates[estimating], corrections[estimating], weights) if estimating.any() else {}
    refinement = Refinement(rules, refiner, part_of(np.arange(len(split.graph.entities))))
    return replace(model, blend=blend, refinement=refinement, weights=weights, validation=model.validation | figures)


def tune_blend(sources: Sources, spaces: list[str], budget: Budget) -> Blend:
    split, untuned = sources.model.split, sources.retriever(Blend(spaces=dict.fromkeys(spaces, 0.0)))
    return fit_blend(untuned, split.queries(Fold.RERANKER)[:MOST_BLEND_QUERIES], split.held_out_adjacency, budget)


def gather(split: Split, retriever: Retriever, evidence: Evidence, budget: Budget) -> tuple[Candidates, Floats]:
    """The candidates and features of as many held-out queries as there is time for."""
    queries, found = split.queries()[:MOST_HELD_OUT_QUERIES], []
    for rows in budget.batches(len(queries), BATCH, "Answering held-out queries"):
        found.append(retriever.retrieve(queries[rows], CANDIDATES))
        part = evidence(found[-1].top(REFINED_PLACES))
        if not rows.start:  # filled in place, since it is the largest array of all training
            features = np.empty((len(queries), *part.shape[1:]), part.dtype)
        features[rows] = part
    return Candidates.join(found), features[: rows.stop]


def tune_weights(split: Split, candidates: Candidates, corrections: Floats) -> Weights:
    judge = Judge(split)
    alpha = judge.best_weight(ALPHAS, lambda alpha: weighed(candidates.top(REFINED_PLACES), alpha, corrections))
    return Weights(alpha, judge.calibration(weighed(candidates, alpha, corrections)))


def _estimate(split: Split, candidates: Candidates, corrections: Floats, weights: Weights) -> dict[str, float]:
    judge, refined = Judge(split), weighed(candidates, weights.alpha, corrections)
    figures = {"queries": len(refined), "retrieval_mrr": judge.mrr(candidates), "refine_mrr": judge.mrr(refined)}
    message = "Held-out MRR on {queries:,} queries: retrieval {retrieval_mrr:.3f}, refined {refine_mrr:.3f}"
    log.info("%s (alpha %g).", message.format(**figures), weights.alpha)
    return figures
