"""A model as the files of a model folder: JSON, safetensors and Parquet, and no pickle."""

from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor

from kgc.calibration import Calibration
from kgc.checkpoint import restored
from kgc.codes import Quantizer
from kgc.encoders import Embedder, TextModel
from kgc.io.folders import VERSION, read_folder, write_folder
from kgc.io.stored_graphs import data_hash, graph_files, numbers, numbers_parquet, stored_graph
from kgc.model import Base, Model, Refinement, Reranker, Weights
from kgc.prompts import Layout
from kgc.refine import PathRules, Refiner, part_of
from kgc.rerank.probes import Probe
from kgc.retrieval import Blend, Network, Shape

LIBRARIES = ("kgc-agent", "torch", "numba", "transformers", "peft")
FORMAT_1_LAYOUT = Layout(
    name=12, query_description=24, candidate_description=8, digits=4, facts=0, shortlist=10, learned_verdict=False
)


def save_model(model: Model, folder: Path) -> None:
    write_folder(folder, *files_of(model))


def load_model(folder: Path, device: torch.device) -> Model:
    return model_of(*read_folder(folder), device)


def files_of(model: Model) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Its manifest, and the other files by name."""
    split, reranker = model.split, model.reranker
    files = graph_files(split, model.remarks) | {
        "codes.parquet": numbers_parquet(model.codes, [f"level_{level}" for level in range(model.codes.shape[1])]),
        "retrieval.safetensors": _safetensors(model.network.state_dict()),
        "embedder.safetensors": _safetensors(model.embedder.state_dict()),
        "quantizer.safetensors": _safetensors(model.quantizer.state_dict()),
    }
    manifest: dict[str, Any] = {
        "libraries": {library: version(library) for library in LIBRARIES},
        "data_hash": data_hash(split),
        "settings": model.settings,
        "retrieval": asdict(model.network.shape),
        "blend": asdict(model.blend),
        "weights": asdict(model.weights),
        "validation": model.validation,
        "drift": model.drift,
    }
    if model.text:
        files["text.safetensors"] = _safetensors(model.text.state_dict())
    if model.refinement:
        files["rules.safetensors"] = safetensors.numpy.save(model.refinement.rules._asdict())
        files["refiner.safetensors"] = _safetensors(model.refinement.refiner.state_dict())
        files["parts.parquet"] = numbers_parquet(model.refinement.parts[:, None], ["part"])
    if reranker:
        files |= {"adapter.safetensors": _safetensors(reranker.adapter), "tokenizer.json": reranker.tokenizer.encode()}
        manifest["reranker"] = {
            "method": reranker.method,
            "base": asdict(reranker.base),
            "layout": asdict(reranker.layout),
            "weights": asdict(reranker.weights),
            "probes": list(map(asdict, reranker.probes)),
        }
    return manifest, files


def model_of(manifest: dict[str, Any], files: dict[str, bytes], device: torch.device) -> Model:
    manifest = _migrated({"version": VERSION} | manifest)

    def tensors(name: str) -> dict[str, Tensor]:
        return safetensors.torch.load(files[f"{name}.safetensors"])

    def module(kind: Any, name: str) -> Any:
        return restored(kind.like(state := tensors(name)), state, device)

    split, remarks = stored_graph(files)
    refinement = reranker = None
    if "refiner.safetensors" in files:
        state = tensors("refiner")
        refiner = restored(Refiner(len(state["centres"]), 2 * len(split.graph.relations)), state, device)
        as_trained = manifest["version"] < 3  # nothing could renumber the entities then
        parts = part_of(np.arange(len(split.graph.entities))) if as_trained else numbers(files["parts.parquet"])[:, 0]
        refinement = Refinement(PathRules(**safetensors.numpy.load(files["rules.safetensors"])), refiner, parts)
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
        split,
        restored(Network(Shape(**manifest["retrieval"])), tensors("retrieval"), device),
        module(Embedder, "embedder"),
        module(Quantizer, "quantizer"),
        numbers(files["codes.parquet"]),
        manifest["settings"],
        manifest["validation"],
        module(TextModel, "text") if "text.safetensors" in files else None,
        Blend(**manifest["blend"]),
        refinement,
        _weights(manifest["weights"]),
        reranker,
        remarks,
        manifest.get("drift", {}),
    )


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["version"] == 1:  # the network alone retrieves, and no text is read
        manifest |= {"blend": asdict(Blend()), "settings": manifest["settings"] | {"text": False}}
        if "reranker" in manifest:
            manifest["reranker"] |= {"layout": asdict(FORMAT_1_LAYOUT), "probes": []}
    return manifest


def _weights(stored: dict[str, Any]) -> Weights:
    return replace(Weights(**stored), calibration=Calibration(**stored["calibration"]))


def _safetensors(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
