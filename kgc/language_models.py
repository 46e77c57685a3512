"""From a model's stored reranker to something that can be asked, or served."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kgc.errors import EndpointError, InputError, WrongModelError
from kgc.graph import Graph
from kgc.model import Base, Model, Reranker
from kgc.pipeline import Reader
from kgc.progress import log
from kgc.prompts import Layout, Prompts
from kgc.rerank import LanguageModel
from kgc.rerank.endpoint import Endpoint
from kgc.rerank.local import LocalModel
from kgc.rerank.replicas import Replicas


def prompts_for(model: Model, graph: Graph, base: Base, tokenizer: str, layout: Layout) -> Prompts:
    size = model.quantizer.codebooks.shape[1]
    return Prompts(tokenizer, graph, model.codes, size, base.start_tokens, base.stop_token, layout)


def open_reader(model: Model, urls: Sequence[str], timeout: float) -> Reader:
    """With no URL it runs in process. A replica that cannot be reached is left out, if another can be."""
    reranker, prompts = _reranker_of(model)
    if not urls:
        return Reader(reranker.method, _checked(LocalModel(_adapted(model)[0].merge_and_unload()), reranker), prompts)
    endpoints, failures = [], []
    for url in urls:
        try:
            endpoints.append(_checked(Endpoint(url, reranker.name, timeout), reranker))
        except WrongModelError:
            raise
        except EndpointError as error:
            failures.append(error)
    if not endpoints:
        raise failures[0]
    for failure in failures:
        log.warning("A replica is left out: %s", failure)
    return Reader(reranker.method, Replicas(endpoints), prompts)


def _checked[Asked: LanguageModel](language_model: Asked, reranker: Reranker) -> Asked:
    """It is refused unless it gives the scores that it gave when it was tuned."""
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
    return language_model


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
    network, tokenizer = load_base(base.name, model.device, base.revision, base.layers)
    return restore_adapter(network, prompts.new_tokens, reranker.adapter), tokenizer
