"""Each method's training examples, and its loss on a batch of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from kgc.candidates import Candidates
from kgc.finetune.contrasts import contrasts
from kgc.prompts import Branches, Prompts
from kgc.rerank import Method
from kgc.rerank.local import LocalModel

type Columns = dict[str, list[Any]]


class Objective(NamedTuple):
    examples: Callable[[np.random.Generator], Columns]  # for one pass
    losses: Callable[[LocalModel, Columns], Tensor]  # one for each example of a batch


def _verdict(prompts: Prompts, candidates: Candidates, right: NDArray[np.bool_]) -> Objective:
    """A softmax over the earlier stages' score plus the model's, so that it learns only what they lack."""

    def examples(rng: np.random.Generator) -> Columns:
        drawn = contrasts(candidates, right, prompts.layout.shortlist, rng)
        branches = list(map(prompts.branches, drawn.queries, drawn.entities, strict=True))
        return {
            "prefix": [prompt.prefix for prompt in branches],
            "continuations": [prompt.continuations for prompt in branches],
            "scores": [row[present] for row, present in zip(drawn.scores, drawn.present, strict=True)],
        }

    def losses(model: LocalModel, batch: Columns) -> Tensor:
        branches = list(map(Branches, batch["prefix"], batch["continuations"], strict=True))
        odds = model.branch_odds(branches, prompts.yes_and_no)
        sums = (own + own.new_tensor(earlier) for own, earlier in zip(odds, batch["scores"], strict=True))
        return torch.stack([-scores.log_softmax(0)[0] for scores in sums])

    return Objective(examples, losses)


def _cosc(prompts: Prompts, shortlists: Candidates, right: NDArray[np.bool_]) -> Objective:
    """Cross-entropy of the reply, among the tokens that the model may write."""
    allowed = [*prompts.code_tokens, prompts.stop]
    examples: Columns = {
        "listing": list(map(prompts.listing, shortlists.queries, shortlists.entities, strict=True)),
        "reply": [prompts.reply(row[answers]) for row, answers in zip(shortlists.entities, right, strict=True)],
    }

    def losses(model: LocalModel, batch: Columns) -> Tensor:
        logits = model.reply_logits(batch["listing"], batch["reply"], allowed)
        targets = [allowed.index(token) for reply in batch["reply"] for token in reply]
        by_token = F.cross_entropy(logits, torch.tensor(targets, device=logits.device), reduction="none")
        return torch.stack([reply.mean() for reply in by_token.split(list(map(len, batch["reply"])))])

    return Objective(lambda _: examples, losses)


OBJECTIVES: dict[Method, Callable[[Prompts, Candidates, NDArray[np.bool_]], Objective]] = {
    "verdict": _verdict,
    "cosc": _cosc,
}
