"""LoRA training on scored candidates, and export for vLLM."""

from kgc.finetune.export import export_merged
from kgc.finetune.training import initial_code_embeddings, train_adapter

__all__ = ["export_merged", "initial_code_embeddings", "train_adapter"]
