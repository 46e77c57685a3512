"""Train the adapter and the code tokens."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from datasets import Dataset
from numpy.typing import NDArray
from peft import get_peft_model_state_dict
from torch import Tensor

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.finetune.objectives import OBJECTIVES, Columns
from kgc.optimizer import Optimizer
from kgc.progress import log
from kgc.prompts import Prompts
from kgc.rerank import Method
from kgc.rerank.local import LocalModel

BATCH = {"cpu": 2, "cuda": 8}
EPOCHS = 2
LEARNING_RATE_TIMES_WIDTH = 0.25  # 4e-4 for SmolLM2-135M, 6e-5 for an 8B Llama
CHECKPOINTED_FROM_PARAMETERS = 1e9


def initial_code_embeddings(vocabulary: Tensor, codebooks: Tensor) -> Tensor:
    """Each code token starts at the mean word, plus a random projection of its codeword: like codes start alike."""
    words, codewords = vocabulary.detach().float().cpu(), codebooks.flatten(0, 1).cpu()
    centre = words.mean(0)
    directions = F.normalize(codewords @ torch.randn(codewords.shape[1], len(centre)), dim=1)
    return centre + 0.5 * (words - centre).norm(dim=1).mean() * directions


def train_adapter(
    adapted: Any,
    prompts: Prompts,
    method: Method,
    shortlists: Candidates,
    right: NDArray[np.bool_],
    budget: Budget,
    seed: int,
) -> dict[str, Tensor]:
    """Train in place on shortlists that hold both right and wrong candidates, and return what was learned."""
    objective = OBJECTIVES[method]
    examples = Dataset.from_dict(objective.examples(prompts, shortlists, right))
    network = adapted.get_base_model()
    if network.num_parameters() >= CHECKPOINTED_FROM_PARAMETERS:
        network.activation_checkpointing_enable()
    model, accelerator = LocalModel(network.train()), Accelerator(cpu=network.device.type == "cpu")
    optimizer = Optimizer(adapted.parameters(), LEARNING_RATE_TIMES_WIDTH / network.config.hidden_size)

    size = min(BATCH[network.device.type], len(examples))
    batches = _batches(examples, size, seed)
    for done in budget.steps(EPOCHS * len(examples) // size, "Training the reranker"):
        accelerator.backward(objective.loss(model, prompts, next(batches)))
        optimizer.step(done)
    log.info("The reranker made %.1f passes over %d examples.", optimizer.steps * size / len(examples), len(examples))
    network.eval()
    weights = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    return {name: weight.detach().cpu().clone() for name, weight in weights.items()}


def _batches(examples: Dataset, size: int, seed: int) -> Iterator[Columns]:
    for epoch in count():
        yield from examples.shuffle(seed=seed + epoch).iter(size, drop_last_batch=True)
