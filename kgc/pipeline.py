"""The way a query takes. Answering, evaluation and tuning all go through it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kgc.candidates import Candidates, Floats, Stage
from kgc.graph import Ints
from kgc.model import Weights
from kgc.prompts import Prompts
from kgc.refine import Support, cosc_scores, similar_entity_support
from kgc.rerank import LanguageModel, Method, move_written_to_front, verdicts
from kgc.retrieval import Retriever

CANDIDATES = 256
REFINED_PLACES = 100


class Reader(NamedTuple):
    """A language model, with all that is needed to ask it."""

    method: Method
    language_model: LanguageModel
    prompts: Prompts


@dataclass(frozen=True)
class Pipeline:
    retriever: Retriever
    weights: Weights
    reader: Reader | None = None

    @property
    def batch_size(self) -> int:
        """How many queries to answer between two moves of a progress bar."""
        return 64 if self.reader else 512

    def run(self, queries: Ints, count: int = CANDIDATES) -> list[Stage]:
        """What each stage made of the queries, in the order in which they ran. The last is the result."""
        started = time.perf_counter()
        candidates = self.retriever.retrieve(queries, max(count, CANDIDATES))
        stages = [Stage("retrieval", candidates, time.perf_counter() - started)]
        for name, step in self._later_stages().items():
            started = time.perf_counter()
            candidates = step(candidates)
            stages.append(Stage(name, candidates, time.perf_counter() - started))
        return stages

    def support(self, candidates: Candidates) -> Support:
        return similar_entity_support(self.retriever.adjacency, candidates.top(REFINED_PLACES))

    def _later_stages(self) -> dict[str, Callable[[Candidates], Candidates]]:
        alpha, beta, least_doubt = self.weights.alpha, self.weights.beta, self.weights.least_doubt

        def refine(candidates: Candidates) -> Candidates:
            return weighed(candidates, alpha, self.support(candidates).shares)

        if self.reader is None:
            return {"refine": refine}
        method, model, prompts = self.reader
        if method == "cosc":
            return {
                "rerank": lambda candidates: move_written_to_front(model, prompts, candidates),
                "refine": lambda candidates: candidates.rescored(cosc_scores(self.support(candidates), alpha)),
            }
        return {
            "refine": refine,
            "rerank": lambda candidates: weighed(candidates, beta, verdicts(model, prompts, candidates, least_doubt)),
        }


def weighed(candidates: Candidates, weight: float, evidence: Floats) -> Candidates:
    return candidates.corrected(weight * evidence)
