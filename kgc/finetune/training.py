"""Train the adapter and the new tokens."""

import time
from itertools import chain, count, islice
from typing import Any

import numpy as np
from datasets import Dataset
from peft import get_peft_model_state_dict
from torch import Tensor

from kgc import cluster
from kgc.budget import Budget
from kgc.checkpoint import Checkpoint
from kgc.finetune.memory import Fit
from kgc.finetune.objectives import Columns, Objective
from kgc.optimizer import Optimizer
from kgc.progress import log
from kgc.rerank.local import LocalModel

EPOCHS, FEWEST_STEPS = 2, 50
LEARNING_RATE_TIMES_WIDTH = 0.25  # 4e-4 for SmolLM2-135M, 6e-5 for an 8B Llama


def train_adapter(
    adapted: Any, objective: Objective, fit: Fit, budget: Budget, seed: int, checkpoint: Checkpoint
) -> dict[str, Tensor]:
    """Train in place, and return what was learned."""
    network, examples = adapted.get_base_model(), _pass(objective, seed, 0)
    if fit.checkpointing:
        network.activation_checkpointing_enable()
    model = LocalModel(network.train())
    optimizer = Optimizer(adapted.parameters(), LEARNING_RATE_TIMES_WIDTH / network.config.hidden_size)
    size = cluster.from_main(lambda: min(fit.batch, len(examples)))
    steps = EPOCHS * len(examples) // size

    def add_gradients(batch: Columns) -> None:
        own = cluster.own_rows(size)
        for start in range(0, len(own), fit.at_once):
            part = {name: [column[row] for row in own[start : start + fit.at_once]] for name, column in batch.items()}
            (objective.losses(model, part).sum() / size).backward()

    if (resumed := checkpoint.restore(optimizer)) < 1:
        budget, started = budget.share(1 - resumed), time.monotonic()
        add_gradients(examples[:size])  # a trial, for its time
        adapted.zero_grad()
        _announce(len(examples), (steps - optimizer.steps) * (time.monotonic() - started), budget)

        passes = chain([examples], (_pass(objective, seed, number) for number in count(1)))
        batches = islice((batch for each in passes for batch in each.iter(size, True)), optimizer.steps, None)
        for done in cluster.agreed(budget.steps(steps, "Training the reranker", optimizer.steps, resumed)):
            add_gradients(next(batches))
            cluster.sum_gradients(optimizer.parameters)
            optimizer.step(done)
            checkpoint.save_if_due(optimizer, done)
        checkpoint.save_if_due(optimizer, 1.0)
    log.info("The reranker made %.1f passes over %d examples.", optimizer.steps * size / len(examples), len(examples))
    if optimizer.steps < min(steps, FEWEST_STEPS):
        log.warning("The time limit left the reranker only %d steps, too few to learn much.", optimizer.steps)
    network.eval()
    weights = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    return {name: weight.detach().cpu().clone() for name, weight in weights.items()}


def _announce(examples: int, seconds: float, budget: Budget) -> None:
    message = f"Training on {examples:,} examples needs about {seconds / 60:.1f} minutes"
    if seconds > budget.remaining:
        message += f"; the time limit leaves it {budget.remaining / 60:.1f} minutes, so it will stop sooner"
    log.info("%s. Checks on held-out queries follow.", message)


def _pass(objective: Objective, seed: int, number: int) -> Dataset:
    rng = np.random.default_rng([seed, number])
    return Dataset.from_dict(objective.examples(rng)).shuffle(generator=rng)
