"""Train the stages that learn from the fitting graph, and hand them on to be tuned."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from kgc.budget import Budget
from kgc.codes import Quantizer, describe_codes, train_quantizer
from kgc.encoders import Embedder, EncoderName, Space, TextModel, encode_entities, train_embedder, train_text_model
from kgc.encoders.sentences import ENCODER
from kgc.errors import InputError
from kgc.graph import Fold, Ints, Split
from kgc.io.benchmarks import locate
from kgc.io.graphs import Source, number_facts
from kgc.model import Model
from kgc.pipeline import REFINED_PLACES
from kgc.plan import Plan
from kgc.progress import log
from kgc.refine import Judge
from kgc.retrieval import train_network
from kgc.tuning import tune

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


def train_model(
    split: Split, encoder: EncoderName, text: bool, budget: Budget, seed: int, device: torch.device
) -> Model:
    plan = Plan.of(split)
    log.info("The network's %d layers add %s nodes.", len(plan.shape.new_nodes), plan.shape.new_nodes)
    text_model = _train_on_text(split, plan, budget, seed, device) if text else None
    embedder, quantizer, codes, figures = train_structure(split, encoder, plan, budget, seed, device)
    network = train_network(split, plan.shape, budget.less(plan.tuning_seconds(budget.remaining)), seed, device)
    settings = {"seed": seed, "encoder": encoder, "text": text, "sentence_encoder": ENCODER if text_model else None}
    return tune(Model(split, network, embedder, quantizer, codes, settings, figures, text_model), budget, seed)


def train_structure(
    split: Split, encoder: EncoderName, plan: Plan, budget: Budget, seed: int, device: torch.device
) -> tuple[Embedder, Quantizer, Ints, dict[str, Any]]:
    """The embedder, the RQ-VAE, each entity's code, and figures on them."""
    embedder = train_embedder(split, encoder, budget.share(plan.embedder_share), seed, device)
    adjacency = split.adjacency(split.fitting_facts)
    space = embedder.space(adjacency)
    importance = torch.from_numpy(adjacency.degrees + 1.0)  # an entity is an answer about as often as it has facts
    quantizer = train_quantizer(space.vectors, importance, budget.share(plan.codes_share), seed)
    codes = quantizer.unique_codes(space.vectors)

    figures: dict[str, Any] = {"codes": describe_codes(quantizer, space.vectors, codes)}
    message = "Codes: {0:.0%} of the codebooks in use, reconstruction error {reconstruction_error:.3f}, "
    message += "{collisions_resolved:,} collisions resolved."
    log.info(message.format(np.mean(figures["codes"]["codebook_use"]), **figures["codes"]))
    if len(queries := split.queries(Fold.ESTIMATE)[:MOST_ESTIMATE_QUERIES]):
        judge, rebuilt = Judge(split), Space(quantizer.decode(codes), embedder.decode)
        for name, each in ("embeddings", space), ("rebuilt_embeddings", rebuilt):
            figures[f"{name}_mrr"] = judge.mrr(each.nearest(queries, adjacency, REFINED_PLACES))
        message = "Held-out MRR: embeddings {embeddings_mrr:.3f}, rebuilt from codes {rebuilt_embeddings_mrr:.3f}."
        log.info(message.format(**figures))
    return embedder, quantizer, codes, figures


def _train_on_text(split: Split, plan: Plan, budget: Budget, seed: int, device: torch.device) -> TextModel | None:
    sentences = encode_entities(split.graph, budget.share(plan.sentences_share), device)
    if sentences is None:
        return None
    return train_text_model(sentences, split, budget.share(plan.text_share), seed, device)
