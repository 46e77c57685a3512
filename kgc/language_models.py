"""From a model's stored reranker to something that can be asked, or served."""

from pathlib import Path
from typing import Any

from kgc.errors import InputError
from kgc.model import Base, Model, Reranker
from kgc.pipeline import Reader
from kgc.prompts import Prompts, code_token_names
from kgc.rerank.endpoint import Endpoint
from kgc.rerank.local import LocalModel


def prompts_for(model: Model, base: Base, tokenizer: str) -> Prompts:
    size = model.quantizer.codebooks.shape[1]
    return Prompts(tokenizer, model.split.graph, model.codes, size, base.start_tokens, base.stop_token)


def open_reader(model: Model, url: str | None) -> Reader:
    reranker = _reranker_of(model)
    language_model = Endpoint(url, reranker.name) if url else LocalModel(_merged(model, reranker)[0])
    return Reader(reranker.method, language_model, prompts_for(model, reranker.base, reranker.tokenizer))


def export(model: Model, folder: Path) -> str:
    from kgc.finetune import export_merged

    reranker = _reranker_of(model)
    network, tokenizer = _merged(model, reranker)
    return export_merged(
        network, tokenizer, code_token_names(*model.quantizer.codebooks.shape[:2]), reranker.name, folder
    )


def _reranker_of(model: Model) -> Reranker:
    if model.reranker is None:
        raise InputError("this model has no language model yet; run `kgc finetune` on it first")
    return model.reranker


def _merged(model: Model, reranker: Reranker) -> tuple[Any, Any]:
    from kgc.rerank.base import load_base, merge_adapter  # transformers takes seconds to import

    network, tokenizer = load_base(reranker.base.name, model.network.queries.device, reranker.base.revision)
    code_tokens = prompts_for(model, reranker.base, reranker.tokenizer).code_tokens
    return merge_adapter(network, code_tokens, reranker.adapter), tokenizer
