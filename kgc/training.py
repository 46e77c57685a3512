"""Train every stage but the language model."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from kgc.budget import Budget
from kgc.calibration import Calibration
from kgc.candidates import Candidates
from kgc.codes import Quantizer, describe_codes, train_quantizer
from kgc.encoders import Embedder, EncoderName, Links, train_embedder
from kgc.errors import InputError
from kgc.graph import Fold, Ints, Split
from kgc.io.benchmarks import locate
from kgc.io.graphs import Source, number_facts
from kgc.model import Model, Weights
from kgc.pipeline import CANDIDATES, Pipeline, weighed
from kgc.progress import log
from kgc.refine import Judge
from kgc.refine.weights import FEWEST_QUERIES
from kgc.retrieval import Retriever, train_network

# Shares of the time that is left when each starts.
EMBEDDER_SHARE, CODES_SHARE = 0.12, 0.02
TUNING_SHARE, MOST_TUNING_SECONDS = 0.2, 30.0

ALPHAS = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
UNTUNED_WEIGHTS = Weights(alpha=0.5, calibration=Calibration.of_log_probabilities())
MOST_ESTIMATE_QUERIES = 2000


def read_split(graph: str | Path, seed: int, budget: Budget) -> Split:
    """The test split is never opened here."""
    with budget.paused():
        path = locate(graph)
    source = Source.read(path, "train", ["valid"])
    for note in source.notes:
        log.warning(note)
    numbered = source.graph()
    if len(numbered.entities) < 2:
        raise InputError(f"{source.path} names only one entity, so there is nothing to predict")
    validation = None
    if "valid" in source.splits:
        validation = number_facts(source.splits["valid"], numbered.entities.ids, numbered.relations.ids)
    split = Split.of(numbered, validation, seed)
    sizes = len(numbered.facts), len(numbered.entities), len(numbered.relations), len(split.held_out)
    log.info("Read {:,} facts, {:,} entities and {:,} relations; {:,} facts are held out.".format(*sizes))
    return split


def train_model(split: Split, encoder: EncoderName, budget: Budget, seed: int, device: torch.device) -> Model:
    embedder, quantizer, codes, validation = train_structure(split, encoder, budget, seed, device)
    reserved = min(TUNING_SHARE * budget.remaining, MOST_TUNING_SECONDS)
    network = train_network(split, budget.less(reserved), seed, device)

    pipeline = Pipeline(Retriever(network, split.adjacency(split.fitting_facts)), UNTUNED_WEIGHTS)
    weights = _tuned_weights(pipeline, split, budget.share(0.5))
    validation |= _estimate(Pipeline(pipeline.retriever, weights), split, budget.share(0.5))
    return Model(split, network, embedder, quantizer, codes, weights, {"seed": seed, "encoder": encoder}, validation)


def train_structure(
    split: Split, encoder: EncoderName, budget: Budget, seed: int, device: torch.device
) -> tuple[Embedder, Quantizer, Ints, dict[str, Any]]:
    """The embedder, the RQ-VAE, each entity's code, and figures on them."""
    embedder = train_embedder(split, encoder, budget.share(EMBEDDER_SHARE), seed, device)
    adjacency = split.adjacency(split.fitting_facts)
    with torch.no_grad():
        vectors = embedder(Links(adjacency, device))
    importance = torch.from_numpy(adjacency.degrees + 1.0)  # an entity is an answer about as often as it has facts
    quantizer = train_quantizer(vectors, importance, budget.share(CODES_SHARE), seed)
    codes = quantizer.unique_codes(vectors)

    figures: dict[str, Any] = {"codes": describe_codes(quantizer, vectors, codes)}
    message = "Codes: {0:.0%} of the codebooks in use, reconstruction error {reconstruction_error:.3f}, "
    message += "{collisions_resolved:,} collisions resolved."
    log.info(message.format(np.mean(figures["codes"]["codebook_use"]), **figures["codes"]))
    if len(queries := split.queries(Fold.ESTIMATE)[:MOST_ESTIMATE_QUERIES]):
        judge, parts = Judge(split), np.array_split(queries, len(queries) // 128 + 1)
        for name, table in ("embeddings", vectors), ("rebuilt_embeddings", quantizer.decode(codes)):
            found = Candidates.join([embedder.retrieve(table, part, adjacency, CANDIDATES) for part in parts])
            figures[f"{name}_mrr"] = judge.mrr(found)
        message = "Held-out MRR: embeddings {embeddings_mrr:.3f}, rebuilt from codes {rebuilt_embeddings_mrr:.3f}."
        log.info(message.format(**figures))
    return embedder, quantizer, codes, figures


def _tuned_weights(pipeline: Pipeline, split: Split, budget: Budget) -> Weights:
    queries = split.queries(Fold.WEIGHTS)
    if len(queries) < FEWEST_QUERIES:
        log.warning("Too few facts are held out to tune on: alpha is fixed, and confidences are not calibrated.")
        return UNTUNED_WEIGHTS
    parts = budget.batches(len(queries), pipeline.batch_size, "Tuning alpha")
    found = Candidates.join([pipeline.retriever.retrieve(queries[rows], CANDIDATES) for rows in parts])
    judge, shares = Judge(split), pipeline.support(found).shares
    alpha = judge.best_weight(ALPHAS, lambda alpha: weighed(found, alpha, shares))
    return Weights(alpha, judge.calibration(weighed(found, alpha, shares)))


def _estimate(pipeline: Pipeline, split: Split, budget: Budget) -> dict[str, Any]:
    queries = split.queries(Fold.ESTIMATE)[:MOST_ESTIMATE_QUERIES]
    if not len(queries):
        return {}
    runs = [pipeline.run(queries[rows]) for rows in budget.batches(len(queries), pipeline.batch_size, "Estimating")]
    retrieved, refined = (Candidates.join([stage.candidates for stage in same]) for same in zip(*runs, strict=True))
    judge = Judge(split)
    figures = {"queries": len(refined), "retrieval_mrr": judge.mrr(retrieved), "refine_mrr": judge.mrr(refined)}
    message = (
        "Held-out MRR on {queries:,} queries: retrieval {retrieval_mrr:.3f}, refined {refine_mrr:.3f} (alpha {0:g})."
    )
    log.info(message.format(pipeline.weights.alpha, **figures))
    return figures
