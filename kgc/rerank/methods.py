"""The two ways of asking the language model."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Candidates, Floats
from kgc.prompts import Branches, Prompts

Method = Literal["verdict", "cosc"]
COSC_SHORTLIST = 20


class LanguageModel(Protocol):
    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        """For every continuation of every prompt in turn: the first token's logit less the second's."""

    def write(self, prompts: Sequence[list[int]], allowed: list[int], stop: int, limit: int) -> list[list[int]]:
        """Greedy continuations, made of the allowed tokens and without the one that stops them."""


def doubt(shortlist: Candidates) -> Floats:
    """The chance that the answer is on the shortlist but not first: only then can reranking help."""
    return np.exp(shortlist.scores[:, 1:]).sum(1)


def contenders(shortlist: Candidates, least_doubt: float, least_share: float) -> NDArray[np.bool_]:
    """The places that are worth reading: in doubtful queries, those not far less likely than the first."""
    near = shortlist.present & (np.exp(shortlist.scores) >= least_share * np.exp(shortlist.scores[:, :1]))
    return near & ((doubt(shortlist) > least_doubt) & (near.sum(1) > 1))[:, None]


def verdicts(
    model: LanguageModel, prompts: Prompts, candidates: Candidates, least_doubt: float, least_share: float
) -> Floats:
    """[queries, shortlist]: the model's correction to each score. They average zero, as do those it was not asked."""
    shortlist = candidates.top(prompts.layout.shortlist)
    read = contenders(shortlist, least_doubt, least_share)
    asked, corrections = read.any(1), np.zeros(read.shape)
    if asked.any():
        entities = np.where(read, shortlist.entities, -1)
        branches = list(map(prompts.branches, shortlist.queries[asked], entities[asked], strict=True))
        corrections[read] = model.log_odds(branches, prompts.yes_and_no)
        chances = (read * np.exp(shortlist.scores))[asked]
        corrections[asked] -= read[asked] * np.average(corrections[asked], 1, chances, keepdims=True)
    return corrections


def move_written_to_front(model: LanguageModel, prompts: Prompts, candidates: Candidates) -> Candidates:
    """CoSC's reranking. Candidates change places, and each place keeps its score."""
    shortlist, entities = candidates.top(COSC_SHORTLIST), candidates.entities.copy()
    listings = list(map(prompts.listing, shortlist.queries, shortlist.entities, strict=True))
    replies = model.write(listings, [*prompts.code_tokens, prompts.stop], prompts.stop, prompts.longest_reply)
    for row, (reply, listed) in enumerate(zip(replies, shortlist.entities, strict=True)):
        written = prompts.places_in_reply(reply, listed)
        entities[row, : len(listed)] = np.concatenate([listed[written], np.delete(listed, written)])
    # Equal scores would undo the new order, so each place is set a hair below the one before.
    return Candidates(candidates.queries, entities, candidates.scores - 1e-9 * np.arange(entities.shape[1]))
