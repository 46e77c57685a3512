"""Train the stages that learn from the fitting graph, and hand them on to be tuned."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kgc.budget import Budget
from kgc.checkpoint import Checkpoint, restored
from kgc.codes import Quantizer, describe_codes, train_quantizer
from kgc.encoders import Embedder, EncoderName, Space, TextModel, encode_entities, train_embedder, train_text_model
from kgc.encoders.sentences import ENCODER
from kgc.errors import InputError
from kgc.graph import Fold, Ints, Split
from kgc.io.benchmarks import locate
from kgc.io.formats import Tabular
from kgc.io.graphs import Columns, Source
from kgc.io.inspection import warnings
from kgc.io.numbering import number_facts
from kgc.io.stored_graphs import Remarks, data_hash
from kgc.model import Model
from kgc.pipeline import REFINED_PLACES
from kgc.plan import Plan
from kgc.progress import log
from kgc.refine import Judge
from kgc.retrieval import train_network
from kgc.tuning import tune

MOST_ESTIMATE_QUERIES = 2000


def read_split(
    graph: Tabular, seed: int, budget: Budget, columns: Columns = None, entities: Tabular | None = None
) -> tuple[Split, Remarks]:
    """The test split is never opened here."""
    with budget.paused():
        graph = locate(graph) if isinstance(graph, str | PathLike) else graph
    source = Source.read(graph, "train", ["valid"], columns=columns, entities=entities)
    source.required("train")
    for note in warnings(source):
        log.warning(note)
    numbered = source.graph()
    if len(numbered.entities) < 2:
        raise InputError(f"{source.name} names only one entity, so there is nothing to predict")
    validation = None
    if "valid" in source.splits:
        validation = number_facts(source.required("valid"), numbered.entities.ids, numbered.relations.ids)
    split = Split.of(numbered, validation, seed)
    sizes = len(numbered.facts), len(numbered.entities), len(numbered.relations), len(split.held_out)
    log.info("Read {:,} facts, {:,} entities and {:,} relations; {:,} facts are held out.".format(*sizes))
    return split, Remarks(rejected=source.rejected)


def train_model(
    split: Split, encoder: EncoderName, text: bool, budget: Budget, seed: int, device: torch.device, path: Path | None
) -> Model:
    """`path` is the checkpoint's."""
    plan = Plan.of(split)
    log.info("The network's %d layers add %s nodes.", len(plan.shape.new_nodes), plan.shape.new_nodes)
    checkpoint = Checkpoint(path, repr((data_hash(split), encoder, text, seed, budget.limit)), budget)
    if checkpoint.parts:
        log.info("Resuming the run that was stopped.")
    run = Run(split, plan, checkpoint, seed, device)
    text_model = run.text_model() if text else None
    embedder, quantizer, codes, figures = run.structure(encoder)
    network = train_network(
        split, plan.shape, budget.less(plan.tuning_seconds(budget.remaining)), seed, device, checkpoint
    )
    settings = {"seed": seed, "encoder": encoder, "text": text, "sentence_encoder": ENCODER if text_model else None}
    return tune(Model(split, network, embedder, quantizer, codes, settings, figures, text_model), budget, seed)


def help_to_train(split: Split, seed: int, device: torch.device) -> None:
    """What a process other than the main one does. The main one's clock and checkpoint count."""
    train_network(split, Plan.of(split).shape, Budget(), seed, device)


@dataclass(frozen=True)
class Run:
    """Each stage seeds itself, so one that is read from the checkpoint changes nothing after it."""

    split: Split
    plan: Plan
    checkpoint: Checkpoint
    seed: int
    device: torch.device

    def text_model(self) -> TextModel | None:
        budget, parts = self.checkpoint.budget, self.checkpoint.parts
        if not parts:
            vectors = encode_entities(self.split.graph, budget.share(self.plan.sentences_share), self.device)
            if vectors is not None:
                self.checkpoint.keep("sentences", {"vectors": vectors.half()})
        if "sentences" not in parts and "text" not in parts:
            return None

        def train() -> TextModel:
            vectors = parts.pop("sentences")["vectors"]
            return train_text_model(vectors, self.split, budget.share(self.plan.text_share), self.seed, self.device)

        return self._once("text", train, TextModel.like)

    def structure(self, encoder: EncoderName) -> tuple[Embedder, Quantizer, Ints, dict[str, Any]]:
        """The embedder, the RQ-VAE, each entity's code, and figures on them."""
        split, plan, budget = self.split, self.plan, self.checkpoint.budget
        embedder = self._once(
            "embedder",
            lambda: train_embedder(split, encoder, budget.share(plan.embedder_share), self.seed, self.device),
            Embedder.like,
        )
        adjacency = split.adjacency(split.fitting_facts)
        space = embedder.space(adjacency)
        importance = torch.from_numpy(adjacency.degrees + 1.0)  # an entity is an answer about as often as it has facts
        quantizer = self._once(
            "quantizer",
            lambda: train_quantizer(space.vectors, importance, budget.share(plan.codes_share), self.seed),
            Quantizer.like,
        )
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

    def _once[Module: nn.Module](
        self, stage: str, train: Callable[[], Module], like: Callable[[dict[str, Tensor]], Module]
    ) -> Module:
        if state := self.checkpoint.parts.get(stage):
            return restored(like(state), state, self.device)
        module = train()
        self.checkpoint.keep(stage, module.state_dict())
        return module
