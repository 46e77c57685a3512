"""A model as the files of a model folder: JSON, safetensors and Parquet, and no pickle."""

import hashlib
import io
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor, nn

from kgc.calibration import Calibration
from kgc.codes import Quantizer
from kgc.encoders import Embedder, TextModel
from kgc.graph import Graph, Ints, Split, Vocabulary
from kgc.io.folders import read_folder, write_folder
from kgc.model import Base, Model, Refinement, Reranker, Weights
from kgc.prompts import Layout
from kgc.refine import PathRules, Refiner
from kgc.rerank.probes import Probe
from kgc.retrieval import Blend, Network, Shape

LIBRARIES = ("kgc-agent", "torch", "numba", "transformers", "peft")
FACT_COLUMNS = ["head", "relation", "tail"]
FOLD_COLUMNS = ["tail_query_fold", "head_query_fold"]
FORMAT_1_LAYOUT = Layout(
    name=12, query_description=24, candidate_description=8, digits=4, facts=0, shortlist=10, learned_verdict=False
)

Module = TypeVar("Module", bound=nn.Module)


def save_model(model: Model, folder: Path) -> None:
    split, graph, reranker = model.split, model.split.graph, model.reranker
    files = {
        "entities.parquet": _parquet(pl.DataFrame(asdict(graph.entities))),
        "relations.parquet": _parquet(pl.DataFrame(asdict(graph.relations))),
        "facts.parquet": _numbers_parquet(graph.facts, FACT_COLUMNS),
        "held_out.parquet": _numbers_parquet(np.hstack([split.held_out, split.folds]), FACT_COLUMNS + FOLD_COLUMNS),
        "codes.parquet": _numbers_parquet(model.codes, [f"level_{level}" for level in range(model.codes.shape[1])]),
        "retrieval.safetensors": _safetensors(model.network.state_dict()),
        "embedder.safetensors": _safetensors(model.embedder.state_dict()),
        "quantizer.safetensors": _safetensors(model.quantizer.state_dict()),
    }
    manifest: dict[str, Any] = {
        "libraries": {library: version(library) for library in LIBRARIES},
        "data_hash": _data_hash(split),
        "settings": model.settings,
        "retrieval": asdict(model.network.shape),
        "blend": asdict(model.blend),
        "weights": asdict(model.weights),
        "validation": model.validation,
    }
    if len(graph.types):
        files["types.parquet"] = _parquet(pl.DataFrame(asdict(graph.types)))
        files["typings.parquet"] = _numbers_parquet(graph.typings, ["entity", "type"])
    if model.text:
        files["text.safetensors"] = _safetensors(model.text.state_dict())
    if model.refinement:
        files["rules.safetensors"] = safetensors.numpy.save(model.refinement.rules._asdict())
        files["refiner.safetensors"] = _safetensors(model.refinement.refiner.state_dict())
    if reranker:
        files |= {"adapter.safetensors": _safetensors(reranker.adapter), "tokenizer.json": reranker.tokenizer.encode()}
        manifest["reranker"] = {
            "method": reranker.method,
            "base": asdict(reranker.base),
            "layout": asdict(reranker.layout),
            "weights": asdict(reranker.weights),
            "probes": list(map(asdict, reranker.probes)),
        }
    write_folder(folder, manifest, files)


def load_model(folder: Path, device: torch.device) -> Model:
    manifest, files = read_folder(folder)
    manifest = _migrated(manifest)

    def vocabulary(name: str) -> Vocabulary:
        return Vocabulary(**pl.read_parquet(files[f"{name}.parquet"]).to_dict(as_series=False))

    def numbers(name: str) -> Ints:
        return np.ascontiguousarray(pl.read_parquet(files[f"{name}.parquet"]).to_numpy(), np.int64)

    def tensors(name: str) -> dict[str, Tensor]:
        return safetensors.torch.load(files[f"{name}.safetensors"])

    def restored(module: Module, name: str, device: torch.device = device) -> Module:
        module.load_state_dict(tensors(name))
        return module.to(device).eval()

    graph = Graph(vocabulary("entities"), vocabulary("relations"), numbers("facts"))
    if "types.parquet" in files:
        graph = replace(graph, types=vocabulary("types"), typings=numbers("typings"))
    held_out, folds = np.hsplit(numbers("held_out"), [len(FACT_COLUMNS)])
    relations = 2 * len(graph.relations)
    embedder = Embedder(len(graph.entities), relations, manifest["settings"]["encoder"])
    _, size, width = tensors("quantizer")["codebooks"].shape
    text = refinement = reranker = None
    if "text.safetensors" in files:
        text = restored(TextModel(tensors("text")["sentences"], relations), "text")
    if "refiner.safetensors" in files:
        refiner = restored(Refiner(len(tensors("refiner")["centres"]), relations), "refiner", torch.device("cpu"))
        refinement = Refinement(PathRules(**safetensors.numpy.load(files["rules.safetensors"])), refiner)
    if stored := manifest.get("reranker"):
        reranker = Reranker(
            stored["method"],
            Base(**stored["base"]),
            files["tokenizer.json"].decode(),
            Layout(**stored["layout"]),
            tensors("adapter"),
            _weights(stored["weights"]),
            [Probe(**probe) for probe in stored["probes"]],
        )
    return Model(
        Split(graph, held_out, folds),
        restored(Network(Shape(**manifest["retrieval"])), "retrieval"),
        restored(embedder, "embedder"),
        restored(Quantizer(width, size), "quantizer"),
        numbers("codes"),
        manifest["settings"],
        manifest["validation"],
        text,
        Blend(**manifest["blend"]),
        refinement,
        _weights(manifest["weights"]),
        reranker,
    )


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["version"] == 1:  # the network alone retrieves, and no text is read
        manifest |= {"blend": asdict(Blend()), "settings": manifest["settings"] | {"text": False}}
        if "reranker" in manifest:
            manifest["reranker"] |= {"layout": asdict(FORMAT_1_LAYOUT), "probes": []}
    return manifest


def _weights(stored: dict[str, Any]) -> Weights:
    return Weights(**stored | {"calibration": Calibration(**stored["calibration"])})


def _data_hash(split: Split) -> str:
    ids = repr((split.graph.entities.ids, split.graph.relations.ids)).encode()
    return hashlib.sha256(ids + split.graph.facts.tobytes() + split.held_out.tobytes()).hexdigest()


def _numbers_parquet(numbers: Ints, columns: list[str]) -> bytes:
    return _parquet(pl.DataFrame(dict(zip(columns, numbers.T.astype(np.int32), strict=True))))


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _safetensors(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
