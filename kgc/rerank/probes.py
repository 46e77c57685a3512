"""A prompt with the scores that the tuned model gave it, by which that model is known again."""

from dataclasses import dataclass

import numpy as np

from kgc.prompts import Branches, Prompts
from kgc.rerank.methods import LanguageModel

# Room for a server that computes in bfloat16: a little, and a share of the scores' spread.
TOLERANCE, RELATIVE_TOLERANCE = 0.05, 0.15


@dataclass(frozen=True)
class Probe:
    prefix: list[int]
    continuations: list[list[int]]
    tokens: list[int]
    scores: list[float]

    def miss(self, model: LanguageModel) -> float | None:
        """How far off this model's scores are, if that is more than rounding."""
        scores = model.log_odds([Branches(self.prefix, self.continuations)], self.tokens)
        distance = float(np.sqrt(np.square(scores - self.scores).mean()))
        return None if distance <= TOLERANCE + RELATIVE_TOLERANCE * np.std(self.scores) else distance


def take_probes(model: LanguageModel, prompts: Prompts, prompt: Branches) -> list[Probe]:
    """One of the verdict, and one of two code tokens, which tells models apart even if they learned little."""
    pairs = prompts.yes_and_no, [prompts.code_tokens[0], prompts.code_tokens[-1]]
    return [Probe(*prompt, tokens, model.log_odds([prompt], tokens).tolist()) for tokens in pairs]
