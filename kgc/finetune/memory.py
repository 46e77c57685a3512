"""Fit training to the memory that is free, before any weight is loaded."""

from typing import Any, NamedTuple

import torch
import transformers

from kgc.errors import InputError
from kgc.rerank.base import LORA_RANK

BATCH = {"cpu": 2, "cuda": 8}
TOKENS_PER_EXAMPLE = 320  # of a long one
NEW_TOKENS = 1026
BYTES_PER_LEARNED_NUMBER = 16  # itself, its gradient and Adam's two moments, in float32
USABLE_SHARE = 0.85


class Fit(NamedTuple):
    batch: int
    at_once: int  # examples; the gradients of a batch's parts add up
    checkpointing: bool
    bytes: float


def fit_to_memory(config: Any, dtype: torch.dtype, device_type: str, free: int) -> Fit:
    """The quickest way that fits: the whole batch, then recomputed activations, then parts of the batch."""
    width, inner, layers = config.hidden_size, config.intermediate_size, config.num_hidden_layers
    with torch.device("meta"):
        frozen = transformers.AutoModelForCausalLM.from_config(config).num_parameters()
    frozen += config.vocab_size * width  # a table is copied when it grows
    learned = LORA_RANK * layers * (11 * width + 3 * inner) + 2 * NEW_TOKENS * width
    weights = frozen * dtype.itemsize + learned * BYTES_PER_LEARNED_NUMBER
    layer = TOKENS_PER_EXAMPLE * 4 * (14 * width + 4 * inner)  # what one example leaves in one layer for backward
    recomputed = layer + layers * TOKENS_PER_EXAMPLE * width * dtype.itemsize

    batch = BATCH[device_type]
    fits = [Fit(batch, batch, False, weights + batch * layers * layer)]
    fits += [Fit(batch, at_once, True, weights + at_once * recomputed) for at_once in range(batch, 0, -1)]
    for fit in fits:
        if fit.bytes <= USABLE_SHARE * free:
            return fit
    raise InputError(
        f"tuning this base needs {fits[-1].bytes / USABLE_SHARE / 1e9:.1f} GB of free memory on the {device_type} "
        f"device, which has {free / 1e9:.1f} GB; choose a smaller --base, or fewer --layers"
    )
