"""Everything that training produces. storage.py saves it, and pipeline.py answers with it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from kgc.calibration import Calibration
from kgc.codes import Quantizer
from kgc.encoders import Embedder, TextModel
from kgc.graph import Ints, Split
from kgc.io.numbering import number_facts
from kgc.io.stored_graphs import Remarks
from kgc.prompts import Layout
from kgc.refine import PathRules, Refiner
from kgc.rerank import Method
from kgc.rerank.probes import Probe
from kgc.retrieval import Blend, Network


@dataclass(frozen=True)
class Weights:
    """score = retrieval + alpha * refine + beta * rerank. CoSC has no beta, and an alpha on its own scale."""

    alpha: float
    calibration: Calibration
    beta: float = 0.0
    least_doubt: float = 0.0  # the language model is asked only above it
    least_share: float = 0.0  # and reads only the candidates that are this share as likely as the first


UNTUNED_WEIGHTS = Weights(alpha=0.5, calibration=Calibration.of_log_probabilities())


@dataclass(frozen=True)
class Refinement:
    rules: PathRules
    refiner: Refiner
    parts: Ints  # [entities]: the member that never saw an entity's held-out queries


@dataclass(frozen=True)
class Base:
    """The language model that an adapter belongs to."""

    name: str
    revision: str | None
    start_tokens: list[int]
    stop_token: int
    layers: int | None = None  # how many of its first layers are used, if not all


@dataclass(frozen=True)
class Reranker:
    method: Method
    base: Base
    tokenizer: str  # as JSON, so that the client of an endpoint needs nothing of the base
    layout: Layout
    adapter: dict[str, Tensor]
    weights: Weights
    probes: list[Probe]

    @property
    def is_used(self) -> bool:
        return self.method == "cosc" or self.weights.beta > 0

    @cached_property
    def name(self) -> str:
        """What a server must call it. No other adapter has this name."""
        return "kgc-" + hashlib.sha256(safetensors.torch.save(self.adapter)).hexdigest()[:12]


@dataclass(frozen=True)
class Model:
    split: Split
    network: Network
    embedder: Embedder
    quantizer: Quantizer
    codes: Ints  # [entities, levels]
    settings: dict[str, Any]
    validation: dict[str, Any]
    text: TextModel | None = None
    blend: Blend = field(default_factory=Blend)
    refinement: Refinement | None = None  # without it, refinement is the similar entities' share of votes
    weights: Weights = UNTUNED_WEIGHTS  # for answering without the language model
    reranker: Reranker | None = None
    remarks: Remarks = field(default_factory=Remarks)
    drift: dict[str, int] = field(default_factory=dict)  # `changed_facts` of `trained_facts`, after an update

    @property
    def device(self) -> torch.device:
        return self.network.queries.device

    @cached_property
    def rejected(self) -> Ints:
        return number_facts(self.remarks.rejected, self.split.graph.entities.ids, self.split.graph.relations.ids)
