"""From a model's stored reranker to something that can be asked, or served."""

from pathlib import Path
from typing import Any

from kgc.errors import InputError, WrongModelError
from kgc.graph import Graph
from kgc.model import Base, Model, Reranker
from kgc.pipeline import Reader
from kgc.prompts import Layout, Prompts
from kgc.rerank import LanguageModel
from kgc.rerank.endpoint import Endpoint
from kgc.rerank.local import LocalModel


def prompts_for(model: Model, graph: Graph, base: Base, tokenizer: str, layout: Layout) -> Prompts:
    size = model.quantizer.codebooks.shape[1]
    return Prompts(tokenizer, graph, model.codes, size, base.start_tokens, base.stop_token, layout)


def open_reader(model: Model, url: str | None, timeout: float) -> Reader:
    """It is refused unless it gives the scores that it gave when it was tuned."""
    reranker, prompts = _reranker_of(model)
    language_model: LanguageModel = (
        Endpoint(url, reranker.name, timeout) if url else LocalModel(_adapted(model)[0].merge_and_unload())
    )
    for probe in reranker.probes:
        if miss := probe.miss(language_model):
            cause = f"its scores for a stored prompt are off by {miss:.2f}"
            if isinstance(language_model, Endpoint):
                raise WrongModelError(
                    f"the model at {language_model.url} has this reranker's name but not its weights: {cause}. "
                    "Run `kgc export` again, and start the server with the command that it prints"
                )
            raise InputError(
                f"the base model {reranker.base.name} has changed since this reranker was tuned: {cause}. "
                "Restore it, run `kgc finetune` again, or use --no-llm"
            )
    return Reader(reranker.method, language_model, prompts)


def export(model: Model, folder: Path, merged: bool) -> str:
    from kgc.finetune import export_for_vllm

    reranker, prompts = _reranker_of(model)
    adapted, tokenizer = _adapted(model)
    tokenizer.add_tokens(prompts.new_token_names)
    return export_for_vllm(adapted, tokenizer, reranker.name, folder, merged)


def _reranker_of(model: Model) -> tuple[Reranker, Prompts]:
    if (reranker := model.reranker) is None:
        raise InputError("this model has no language model yet; run `kgc finetune` on it first")
    return reranker, prompts_for(model, model.split.graph, reranker.base, reranker.tokenizer, reranker.layout)


def _adapted(model: Model) -> tuple[Any, Any]:
    from kgc.rerank.base import load_base, restore_adapter  # transformers takes seconds to import

    reranker, prompts = _reranker_of(model)
    base = reranker.base
    network, tokenizer = load_base(base.name, model.network.queries.device, base.revision, base.layers)
    return restore_adapter(network, prompts.new_tokens, reranker.adapter), tokenizer
