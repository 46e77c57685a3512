"""Load a base model, and give it new tokens and a LoRA adapter."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from torch import Tensor

from kgc.errors import InputError
from kgc.hardware import free_memory, language_model_dtype
from kgc.hub import cap_hub_timeout

LARGE_BASE, SMALL_BASE = "meta-llama/Llama-3.1-8B-Instruct", "HuggingFaceTB/SmolLM2-135M"
BYTES_FOR_LARGE_BASE = 30 << 30
LORA_RANK = 16


def default_base(device: torch.device) -> str:
    roomy = device.type == "cuda" and free_memory(device) >= BYTES_FOR_LARGE_BASE
    return LARGE_BASE if roomy else SMALL_BASE


def read_config(base: str, revision: str | None = None) -> Any:
    """The configuration of a Llama-architecture model, from a folder or the Hugging Face Hub."""
    with _loading(base):
        config = transformers.AutoConfig.from_pretrained(base, revision=revision, trust_remote_code=False)
    if config.model_type != "llama":
        raise InputError(f"{base} is a {config.model_type} model; the base must have the Llama architecture")
    return config


def load_base(
    base: str, device: torch.device, revision: str | None = None, layers: int | None = None
) -> tuple[Any, Any]:
    """The network, cut after its first `layers`, and the tokenizer."""
    config = read_config(base, revision)
    config.num_hidden_layers = layers or config.num_hidden_layers
    dtype = language_model_dtype(device)
    with _loading(base):
        network = transformers.AutoModelForCausalLM.from_pretrained(
            base, revision=revision, config=config, dtype=dtype, device_map=device, use_safetensors=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, revision=revision, trust_remote_code=False)
    network.generation_config = transformers.GenerationConfig()  # the makers' sampling settings do not apply
    return network, tokenizer


def add_adapter(network: Any, new_tokens: list[int], embeddings: Tensor | None = None) -> Any:
    """Make room for the new tokens, which start from `embeddings`, and train only them and the adapter."""
    network.resize_token_embeddings(max(new_tokens[-1] + 1, network.config.vocab_size), mean_resizing=False)
    tables = {"embed_tokens": network.get_input_embeddings()}
    if not network.config.tie_word_embeddings:
        tables["lm_head"] = network.get_output_embeddings()
    if embeddings is not None:
        for table in tables.values():
            table.weight.data[new_tokens] = embeddings.to(network.device, network.dtype)
    return get_peft_model(network, lora_config(trainable_token_indices=dict.fromkeys(tables, new_tokens)))


def lora_config(**options: Any) -> LoraConfig:
    projections = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
    return LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules=projections, **options)


def restore_adapter(network: Any, new_tokens: list[int], weights: dict[str, Tensor]) -> Any:
    adapted = add_adapter(network, new_tokens)
    set_peft_model_state_dict(adapted, weights)
    return adapted.eval()


@contextmanager
def _loading(base: str) -> Iterator[None]:
    if not Path(base).is_dir() and (Path(base).is_absolute() or base.startswith(".")):
        raise InputError(f"the base model {base} cannot be loaded: there is no such folder")
    cap_hub_timeout()
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        remedy = (
            f" Check the name and the network. If the model is gated, accept its licence at "
            f"https://huggingface.co/{base} and run `hf auth login`."
        )
        raise InputError(
            f"the base model {base} cannot be loaded: {str(error).splitlines()[0].rstrip('.')}."
            f"{'' if Path(base).is_dir() else remedy} "
            f"`kgc finetune --base` takes a folder too, or an open model such as {SMALL_BASE}"
        ) from error
