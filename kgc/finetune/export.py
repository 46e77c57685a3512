"""Write a folder that stock vLLM serves. Its adapters may not add tokens, so those are written into the base."""

import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
from peft import get_peft_model_state_dict

from kgc.errors import InputError
from kgc.rerank.base import LORA_RANK, lora_config

MARKER, ADAPTER = "kgc-serve.txt", "adapter"


def export_for_vllm(adapted: Any, tokenizer: Any, name: str, folder: Path, merged: bool) -> str:
    """Returns the command that serves the folder. Only an earlier export is ever replaced."""
    if folder.exists() and not (folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))):
        raise InputError(f"{folder} exists and is not an exported model; it is left alone, so choose another")
    command = _command(adapted, name, folder, merged)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.resolve().parent, prefix=".kgc-export-") as staging:
            network = adapted.merge_and_unload() if merged else _split_off_adapter(adapted, Path(staging, ADAPTER))
            network.save_pretrained(staging)
            tokenizer.save_pretrained(staging)
            (folder / MARKER).write_text(command + "\n", encoding="utf-8")
            for stale in folder.glob("model*.safetensors*"):
                stale.unlink()
            shutil.rmtree(folder / ADAPTER, ignore_errors=True)
            for file in Path(staging).iterdir():
                shutil.move(file, folder / file.name)
    except OSError as error:
        raise InputError(f"{folder} could not be written: {error}") from error
    return command


def _split_off_adapter(adapted: Any, folder: Path) -> Any:
    """Save LoRA's matrices alone, and return the base with the learned rows of its tables."""
    weights = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    lora_config(task_type="CAUSAL_LM").save_pretrained(str(folder))
    matrices = {name: weight.cpu() for name, weight in weights.items() if ".lora_" in name}
    safetensors.torch.save_file(matrices, folder / "adapter_model.safetensors")
    for name, weight in adapted.named_parameters():
        if ".lora_B." in name:
            weight.data = weight.data * 0  # merging then writes only the rows
    return adapted.merge_and_unload()


def _command(adapted: Any, name: str, folder: Path, merged: bool) -> str:
    words = ["vllm", "serve", str(folder), "--served-model-name", name if merged else f"{name}-base"]
    if not merged:
        words += ["--enable-lora", "--max-lora-rank", str(LORA_RANK), "--lora-modules", f"{name}={folder / ADAPTER}"]
    words += ["--host", "127.0.0.1", "--port", "8001", "--dtype", str(adapted.dtype).removeprefix("torch.")]
    words += ["--max-model-len", "2048", "--hf-overrides", '{"head_dtype":"float32"}']
    if adapted.device.type == "cpu":
        words += ["--block-size", "32"]  # the prefix cache holds whole blocks, and a CPU's default is 128 tokens
    return shlex.join(words)
