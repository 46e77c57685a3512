"""The way a query takes. Answering, evaluation and tuning all go through it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Candidates, Floats, Stage
from kgc.encoders import Space
from kgc.graph import Ints
from kgc.model import Model, Weights
from kgc.prompts import Prompts
from kgc.refine import Evidence, PathRules, Support, Words, cosc_scores, similar_entity_support
from kgc.rerank import LanguageModel, Method, contenders, move_written_to_front, verdicts
from kgc.retrieval import Blend, Restriction, Retriever
from kgc.retrieval.retriever import UNRESTRICTED

CANDIDATES = 256
REFINED_PLACES = 100


class Reader(NamedTuple):
    """A language model, with all that is needed to ask it."""

    method: Method
    language_model: LanguageModel
    prompts: Prompts


class Sources:
    """A model's sources of candidates and of evidence, set on the graph of these facts."""

    def __init__(self, model: Model, facts: Ints) -> None:
        self.model, self.adjacency = model, model.split.adjacency(facts)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        spaces = {"embeddings": self.model.embedder.space(self.adjacency)}
        return spaces | ({"sentences": self.model.text.space()} if self.model.text else {})

    def retriever(self, blend: Blend, plain: bool = False) -> Retriever:
        return Retriever(self.model.network, self.adjacency, self.spaces, blend, plain)

    def evidence(self, rules: PathRules) -> Evidence:
        words = Words.of(self.model.split.graph) if self.model.settings["text"] else None
        return Evidence(self.adjacency, rules, self.spaces, words)


@dataclass(frozen=True)
class Pipeline:
    retriever: Retriever
    refine: Callable[[Candidates], Floats]  # the correction to each score, before alpha
    weights: Weights
    reader: Reader | None = None

    @classmethod
    def of(cls, model: Model, held_out: bool = False) -> Pipeline:
        """Without the language model. For `held_out` queries it uses nothing that has seen their answers."""
        sources = Sources(model, model.split.fitting_facts if held_out else model.split.graph.facts)
        learned = model.refinement
        evidence = sources.evidence(learned.rules) if learned else None

        def refine(candidates: Candidates) -> Floats:
            if learned and evidence:
                parts = learned.parts[candidates.queries[:, 0]] if held_out else None
                return learned.refiner.corrections(evidence(candidates), candidates.queries, parts)
            return similar_entity_support(sources.adjacency, candidates).shares

        return cls(sources.retriever(model.blend), refine, model.weights)

    @property
    def batch_size(self) -> int:
        """How many queries to answer between two moves of a progress bar."""
        return 64 if self.reader else 512

    def run(
        self, queries: Ints, wanted: int = 0, admitted: Ints | None = None, restriction: Restriction = UNRESTRICTED
    ) -> list[Stage]:
        """What each stage made of the queries, in the order in which they ran. The last is the result."""
        started = time.perf_counter()
        candidates = self.retriever.retrieve(queries, max(wanted, CANDIDATES), admitted, wanted, restriction)
        stages = [Stage("retrieval", candidates, time.perf_counter() - started)]
        for name, step in self._later_stages().items():
            started, asked = time.perf_counter(), self._asked(candidates) if name == "rerank" else None
            candidates = step(candidates) if len(candidates) else candidates
            stages.append(Stage(name, candidates, time.perf_counter() - started, asked))
        return stages

    def confidences(self, candidates: Candidates) -> Floats:
        return self.weights.calibration(candidates.scores, self.retriever.adjacency.answer_counts(candidates.queries))

    def support(self, candidates: Candidates) -> Support:
        return similar_entity_support(self.retriever.adjacency, candidates.top(REFINED_PLACES))

    def _asked(self, candidates: Candidates) -> NDArray[np.bool_] | None:
        if self.reader is None or self.reader.method == "cosc":
            return None
        shortlist = candidates.top(self.reader.prompts.layout.shortlist)
        return contenders(shortlist, self.weights.least_doubt, self.weights.least_share).sum(1) > 0

    def _later_stages(self) -> dict[str, Callable[[Candidates], Candidates]]:
        alpha, beta = self.weights.alpha, self.weights.beta
        thresholds = self.weights.least_doubt, self.weights.least_share

        def refine(candidates: Candidates) -> Candidates:
            return weighed(candidates, alpha, self.refine(candidates.top(REFINED_PLACES)))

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
            "rerank": lambda candidates: weighed(candidates, beta, verdicts(model, prompts, candidates, *thresholds)),
        }


def weighed(candidates: Candidates, weight: float, evidence: Floats) -> Candidates:
    return candidates.corrected(weight * evidence)
