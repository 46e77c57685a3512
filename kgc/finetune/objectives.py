"""Each method's training examples, and its loss on a batch of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from kgc.candidates import Candidates
from kgc.prompts import Branches, Prompts
from kgc.rerank import Method
from kgc.rerank.local import LocalModel

Columns: TypeAlias = dict[str, list[Any]]


class Objective(NamedTuple):
    examples: Callable[[Prompts, Candidates, NDArray[np.bool_]], Columns]
    loss: Callable[[LocalModel, Prompts, Columns], Tensor]


def _verdict_examples(prompts: Prompts, shortlists: Candidates, right: NDArray[np.bool_]) -> Columns:
    branches = list(map(prompts.branches, shortlists.queries, shortlists.entities))
    return {
        "prefix": [prompt.prefix for prompt in branches],
        "continuations": [prompt.continuations for prompt in branches],
        "scores": [row[present] for row, present in zip(shortlists.scores, shortlists.present, strict=True)],
        "right": [row[present] for row, present in zip(right, shortlists.present, strict=True)],
    }


def _verdict_loss(model: LocalModel, prompts: Prompts, batch: Columns) -> Tensor:
    """A softmax over the earlier stages' score plus the model's, so that it learns only what they lack."""
    odds = model.branch_odds(list(map(Branches, batch["prefix"], batch["continuations"])), prompts.yes_and_no)
    losses = []
    for corrections, earlier, right in zip(odds, batch["scores"], batch["right"], strict=True):
        scores, answers = corrections + corrections.new_tensor(earlier), torch.tensor(right)
        losses.append(F.softplus(scores[~answers].logsumexp(0) - scores[answers]).mean())
    return torch.stack(losses).mean()


def _cosc_examples(prompts: Prompts, shortlists: Candidates, right: NDArray[np.bool_]) -> Columns:
    return {
        "listing": list(map(prompts.listing, shortlists.queries, shortlists.entities)),
        "reply": [prompts.reply(row[answers]) for row, answers in zip(shortlists.entities, right, strict=True)],
    }


def _cosc_loss(model: LocalModel, prompts: Prompts, batch: Columns) -> Tensor:
    """Cross-entropy of the reply, among the tokens that the model may write."""
    allowed = [*prompts.code_tokens, prompts.stop]
    logits = model.reply_logits(batch["listing"], batch["reply"], allowed)
    targets = [allowed.index(token) for reply in batch["reply"] for token in reply]
    return F.cross_entropy(logits, torch.tensor(targets, device=logits.device))


OBJECTIVES: dict[Method, Objective] = {
    "verdict": Objective(_verdict_examples, _verdict_loss),
    "cosc": Objective(_cosc_examples, _cosc_loss),
}
