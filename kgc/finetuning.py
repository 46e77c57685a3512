"""Give a model its language model: train it on one fold, weigh it on a second, and judge it on a third."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from transformers.utils.hub import resolve_revision

from kgc import cluster
from kgc.budget import Budget
from kgc.checkpoint import Checkpoint
from kgc.errors import InputError
from kgc.finetune import OBJECTIVES, Fit, fit_to_memory, initial_embeddings, train_adapter
from kgc.hardware import flushing_denormals, free_memory, language_model_dtype, reusing_freed_memory
from kgc.io.stored_graphs import data_hash
from kgc.language_models import prompts_for
from kgc.model import Base, Model, Reranker
from kgc.pipeline import Reader
from kgc.progress import log
from kgc.prompts import Layout
from kgc.rehearsal import Rehearsal
from kgc.rerank import Method
from kgc.rerank.base import add_adapter, default_base, load_base, read_config
from kgc.rerank.local import LocalModel
from kgc.rerank.probes import take_probes

# Shares of the time that is left when each starts.
RETRIEVAL_SHARE, TRAINING_SHARE, WEIGHING_SHARE, ESTIMATE_SHARE = 0.1, 0.72, 0.6, 0.85
DEFAULT_TIME_ON_CPU = "30m"
MOST_LAYERS_ON_CPU = 12
SHORTLIST_WITHOUT_THRESHOLDS = 10  # on a small graph, every candidate of every query is read


@dataclass(frozen=True)
class Recipe:
    """What is left open is chosen by the hardware."""

    base: str | None = None
    method: Method = "verdict"
    layers: int | None = None
    seed: int = 0
    layout: Layout = field(default_factory=Layout)


def finetune_model(model: Model, recipe: Recipe, beta: float | None, budget: Budget, checkpoint: Path | None) -> Model:
    device, method, layout = model.device, recipe.method, recipe.layout
    if device.type == "cpu" and not budget.limited:
        log.info("No time limit was given, so it is %s.", DEFAULT_TIME_ON_CPU)
        budget = Budget.parse(DEFAULT_TIME_ON_CPU)
    with budget.paused():  # it may be a first download
        network, base, tokenizer, fit = _load(recipe, device)
    rehearsal = Rehearsal(model, method, layout.shortlist)
    examples, right, least_doubt = cluster.from_main(lambda: rehearsal.examples(budget.share(RETRIEVAL_SHARE)))
    if not least_doubt:
        layout = replace(layout, shortlist=min(layout.shortlist, SHORTLIST_WITHOUT_THRESHOLDS))
    prompts = prompts_for(model, rehearsal.graph, base, tokenizer, layout)

    torch.manual_seed(recipe.seed)
    embeddings = initial_embeddings(network.get_input_embeddings().weight, model.quantizer.codebooks, prompts)
    adapted = add_adapter(network, prompts.new_tokens, embeddings)
    objective = OBJECTIVES[method](prompts, examples, right)
    progress = Checkpoint(checkpoint, _fingerprint(model, recipe, base))
    with flushing_denormals(), reusing_freed_memory():
        adapter = train_adapter(adapted, objective, fit, budget.share(TRAINING_SHARE), recipe.seed, progress)

    def judged() -> tuple[Reranker, dict[str, float]]:
        reader = Reader(method, LocalModel(adapted.merge_and_unload().eval()), prompts)
        probe = prompts.branches(examples.queries[0], examples.entities[0, : layout.shortlist])
        probes = take_probes(reader.language_model, prompts, probe)
        weights = rehearsal.weights(reader, examples, least_doubt, beta, budget.share(WEIGHING_SHARE))
        figures = rehearsal.estimate(reader, weights, budget.share(ESTIMATE_SHARE))
        return Reranker(method, base, tokenizer, layout, adapter, weights, probes), figures

    reranker, figures = cluster.from_main(judged)
    return replace(model, reranker=reranker, validation=model.validation | {"reranker": figures})


def _load(recipe: Recipe, device: torch.device) -> tuple[Any, Base, str, Fit]:
    name = recipe.base or default_base(device)
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    config = read_config(name)
    depth = config.num_hidden_layers
    # A verdict can be read from the middle of a model. Writing takes all of it.
    usual = min(depth, MOST_LAYERS_ON_CPU) if device.type == "cpu" and recipe.method == "verdict" else depth
    config.num_hidden_layers = layers = usual if recipe.layers is None else recipe.layers
    if not 1 <= layers <= depth:
        raise InputError(f"{name} has {depth} layers, so it cannot be cut to {layers}")
    log.info("The base model is %s, with %d of its %d layers.", name, layers, depth)

    free = free_memory(device)
    fit = fit_to_memory(config, language_model_dtype(device), device.type, free)
    how = f"{fit.at_once} examples at once" + ", with gradient checkpointing" * fit.checkpointing
    log.info("Tuning it takes about %.1f GB more, of the %.1f GB free: %s.", fit.bytes / 1e9, free / 1e9, how)
    network, tokenizer = load_base(name, device, layers=layers)
    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    revision = getattr(resolve_revision(name), "resolved", None)  # the adapter fits this commit alone
    base = Base(name, revision, start, tokenizer.eos_token_id, layers)
    return network, base, tokenizer.backend_tokenizer.to_str(), fit


def _fingerprint(model: Model, recipe: Recipe, base: Base) -> str:
    """The trained query vectors stand for the model: no other training gives the same."""
    settings = repr((recipe.method, recipe.seed, recipe.layout, base, data_hash(model.split))).encode()
    return hashlib.sha256(settings + model.network.queries.numpy(force=True).tobytes()).hexdigest()
