"""Everything that training produces. storage.py saves it, and pipeline.py answers with it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import safetensors.torch
from torch import Tensor

from kgc.calibration import Calibration
from kgc.codes import Quantizer
from kgc.encoders import Embedder
from kgc.graph import Ints, Split
from kgc.rerank import Method
from kgc.retrieval import Network


@dataclass(frozen=True)
class Weights:
    """score = retrieval + alpha * refine + beta * rerank. CoSC has no beta, and an alpha on its own scale."""

    alpha: float
    calibration: Calibration
    beta: float = 0.0
    least_doubt: float = 0.0  # the language model is asked only above it


@dataclass(frozen=True)
class Base:
    """The language model that an adapter belongs to."""

    name: str
    revision: str | None
    start_tokens: list[int]
    stop_token: int


@dataclass(frozen=True)
class Reranker:
    method: Method
    base: Base
    tokenizer: str  # as JSON, so that the client of an endpoint needs nothing of the base
    adapter: dict[str, Tensor]
    weights: Weights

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
    weights: Weights  # for answering without the language model
    settings: dict[str, Any]
    validation: dict[str, Any]
    reranker: Reranker | None = None
