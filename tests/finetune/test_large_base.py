"""The 8B path: its memory from its real configuration, and the rest on a tiny model of the same kind."""

import json

import pytest
import safetensors.torch
import torch
from peft import PeftModel
from support import save_tiny_llama, scores_of
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

import kgc
from kgc.demo import QUESTIONS
from kgc.finetune import Fit, fit_to_memory
from kgc.rerank.local import LocalModel

LLAMA_8B = LlamaConfig(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    tie_word_embeddings=False,
)


def test_training_is_fitted_to_the_card():
    fits = [fit_to_memory(LLAMA_8B, torch.bfloat16, "cuda", gigabytes * 10**9) for gigabytes in (140, 40, 23)]
    assert [fit.checkpointing for fit in fits] == [False, True, True]
    assert fits[0].at_once == fits[1].at_once == fits[2].batch > fits[2].at_once
    assert fits[2].bytes > 2 * 8.03e9
    with pytest.raises(kgc.InputError, match=r"needs 2\d\.\d GB.*has 16.0 GB"):
        fit_to_memory(LLAMA_8B, torch.bfloat16, "cuda", 16 * 10**9)


def test_saving_memory_changes_nothing_that_is_learned(trained, tiny_llama, monkeypatch):
    monkeypatch.setattr("kgc.finetune.training.EPOCHS", 1)
    answers = []
    for fit in Fit(8, 8, False, 0), Fit(8, 3, True, 0):
        monkeypatch.setattr("kgc.finetuning.fit_to_memory", lambda *_, fit=fit: fit)
        answers.append(scores_of(kgc.load(trained).finetune(tiny_llama, beta=1).complete_many(QUESTIONS)))
    assert answers[0] == pytest.approx(answers[1], abs=2e-3)
    assert answers[0] != pytest.approx(scores_of(kgc.load(trained).complete_many(QUESTIONS)), abs=2e-2)


def test_from_tuning_to_both_exports_in_bfloat16_with_untied_embeddings(trained, tmp_path, monkeypatch):
    base = save_tiny_llama(tmp_path / "base", tied=False)
    with monkeypatch.context() as patch:
        patch.setattr("kgc.rerank.base.language_model_dtype", lambda device: torch.bfloat16)
        patch.setattr("kgc.finetuning.fit_to_memory", lambda *_: Fit(2, 1, True, 0))
        kgc.load(trained).finetune(base, beta=0.5).save(tmp_path / "model")
        model = kgc.load(tmp_path / "model")
        assert "rerank" in model.complete("Portugal", relation="borders").stages
        assert "--dtype bfloat16" in model.export(tmp_path / "merged")
        assert "--lora-modules" in model.export(tmp_path / "parts", adapter=True)
    kgc.load(tmp_path / "model").connect()  # the probes allow for another number type

    config = json.loads((tmp_path / "parts/adapter/adapter_config.json").read_text())
    assert not (config["trainable_token_indices"] or config["modules_to_save"])  # vLLM refuses both
    assert all(
        ".lora_" in name for name in safetensors.torch.load_file(tmp_path / "parts/adapter/adapter_model.safetensors")
    )
    prompts = model.pipeline.reader.prompts
    assert AutoTokenizer.from_pretrained(tmp_path / "merged").convert_tokens_to_ids("<|yes|>") == prompts.yes_and_no[0]

    def recognised(network):
        return not any(probe.miss(LocalModel(network)) for probe in model.model.reranker.probes)

    merged, bare = (AutoModelForCausalLM.from_pretrained(tmp_path / name) for name in ("merged", "parts"))
    assert recognised(merged)
    assert not recognised(bare)  # an adapter that loads and does nothing
    assert recognised(PeftModel.from_pretrained(bare, tmp_path / "parts/adapter").get_base_model())


def test_a_base_that_has_changed_is_refused(trained, tmp_path):
    base = save_tiny_llama(tmp_path, tied=True)
    model = kgc.load(trained).finetune(base, beta=0.5, time="2s")
    weights = safetensors.torch.load_file(base / "model.safetensors")
    safetensors.torch.save_file({name: each.roll(1, 0) for name, each in weights.items()}, base / "other")
    (base / "other").replace(base / "model.safetensors")
    with pytest.raises(kgc.InputError, match="has changed since"):
        model.connect()
