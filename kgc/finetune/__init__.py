"""LoRA training on scored candidates, and export for vLLM."""

from kgc.finetune.export import export_for_vllm
from kgc.finetune.memory import Fit, fit_to_memory
from kgc.finetune.objectives import OBJECTIVES
from kgc.finetune.tokens import initial_embeddings
from kgc.finetune.training import train_adapter

__all__ = ["OBJECTIVES", "Fit", "export_for_vllm", "fit_to_memory", "initial_embeddings", "train_adapter"]
