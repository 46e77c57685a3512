"""Load a base model, and give it code tokens and a LoRA adapter."""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from torch import Tensor

from kgc.errors import InputError
from kgc.hardware import language_model_dtype

LARGE_BASE, SMALL_BASE = "meta-llama/Llama-3.1-8B-Instruct", "HuggingFaceTB/SmolLM2-135M"
BYTES_FOR_LARGE_BASE = 30 << 30
LORA_RANK = 16


def default_base(device: torch.device) -> str:
    roomy = device.type == "cuda" and torch.cuda.mem_get_info(device)[0] >= BYTES_FOR_LARGE_BASE
    return LARGE_BASE if roomy else SMALL_BASE


def load_base(base: str, device: torch.device, revision: str | None = None) -> tuple[Any, Any]:
    """The network and the tokenizer of a Llama-architecture model, from a folder or the Hugging Face Hub."""
    if not Path(base).is_dir() and (Path(base).is_absolute() or base.startswith(".")):
        raise InputError(f"the base model {base} cannot be loaded: there is no such folder")
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(base, revision=revision, trust_remote_code=False)
        if config.model_type != "llama":
            raise InputError(f"{base} is a {config.model_type} model; the base must have the Llama architecture")
        network = transformers.AutoModelForCausalLM.from_pretrained(
            base, revision=revision, dtype=language_model_dtype(device), device_map=device, use_safetensors=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        remedy = (
            ""
            if Path(base).is_dir()
            else (
                f" Check the name and the network. If the model is gated, accept its licence at "
                f"https://huggingface.co/{base} and run `hf auth login`."
            )
        )
        raise InputError(
            f"the base model {base} cannot be loaded: {str(error).splitlines()[0].rstrip('.')}.{remedy} "
            f"`kgc finetune --base` takes a folder too, or an open model such as {SMALL_BASE}"
        ) from error
    network.generation_config = transformers.GenerationConfig()  # the makers' sampling settings do not apply
    return network, tokenizer


def add_adapter(network: Any, code_tokens: list[int], embeddings: Tensor | None = None) -> Any:
    """Make room for the code tokens, which start from `embeddings`, and train only them and the adapter."""
    network.resize_token_embeddings(max(code_tokens[-1] + 1, network.config.vocab_size), mean_resizing=False)
    if embeddings is not None:
        network.get_input_embeddings().weight.data[code_tokens] = embeddings.to(network.device, network.dtype)
    tables = ["embed_tokens"] if network.config.tie_word_embeddings else ["embed_tokens", "lm_head"]
    config = LoraConfig(
        r=LORA_RANK,
        lora_alpha=2 * LORA_RANK,
        target_modules=["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"],
        trainable_token_indices=dict.fromkeys(tables, code_tokens),
    )
    return get_peft_model(network, config)


def merge_adapter(network: Any, code_tokens: list[int], weights: dict[str, Tensor]) -> Any:
    """A plain Llama with the trained adapter and code tokens written into its weights."""
    adapted = add_adapter(network, code_tokens)
    set_peft_model_state_dict(adapted, weights)
    return adapted.merge_and_unload().eval()
