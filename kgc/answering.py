"""From a pipeline's arrays to the results that users get."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgc.answers import UNKNOWN, Answer, Completion, Fact, ScoredFact, Standing
from kgc.candidates import Floats, Stage
from kgc.cluster import shared_batches
from kgc.errors import InputError
from kgc.explaining import Explainer
from kgc.graph import Ints, among, both_directions
from kgc.model import Model
from kgc.pipeline import Pipeline
from kgc.retrieval import Restriction

STAGE_NAMES = ("retrieval", "rerank", "refine")

type Fields = dict[str, Any]  # of a result, after its head, relation and tail


def row_by_row[Result: (Completion, ScoredFact)](
    rows: Iterable[tuple[str, str, str]],
    result: type[Result],
    number: Callable[[str, str, str], tuple[int, ...]],
    answer: Callable[[Ints], Iterable[Fields]],
) -> list[Result]:
    """A result for each row, in order. The rows that can be numbered are answered together."""
    texts = [_as_texts(row) for row in rows]
    results, numbered = {}, {}
    for place, asked in enumerate(texts):
        try:
            if not all(asked):
                raise InputError("its head, relation or tail is empty")
            numbered[place] = number(*asked)
        except InputError as error:
            results[place] = result(*asked, error=str(error))
    answered = answer(np.array(list(numbered.values()))) if numbered else ()
    for place, fields in zip(numbered, answered, strict=True):
        results[place] = result(*texts[place], **fields)
    return [results[place] for place in range(len(texts))]


class Judged(NamedTuple):
    """Facts that were asked for their tails, and then for their heads."""

    stages: list[Stage]
    known: NDArray[np.bool_]
    scores: Floats  # [2, facts]
    confidences: Floats  # [2, facts]


def judged(pipeline: Pipeline, facts: Ints) -> Judged:
    edges = both_directions(facts)
    stages = pipeline.run(edges[:, :2], admitted=edges[:, 2])
    found = stages[-1].candidates
    # Only a known answer is no candidate. Its empty sum and product give it score 0 and confidence 1.
    own = found.entities == edges[:, 2:]
    scores, confidences = found.scores.sum(1, where=own), pipeline.confidences(found).prod(1, where=own)
    return Judged(stages, ~own.any(1)[: len(facts)], scores.reshape(2, -1), confidences.reshape(2, -1))


@dataclass(frozen=True)
class Answerer:
    model: Model
    explainer: Explainer

    def completions(
        self, pipeline: Pipeline, queries: Ints, k: int, restriction: Restriction, trace: bool, explain: bool
    ) -> Iterator[Fields]:
        entities, relations = self.model.split.graph.entities, self.model.split.graph.relations

        def run(rows: slice) -> list[Stage]:
            return pipeline.run(queries[rows], min(k, len(entities)), restriction=restriction)

        for rows, stages in shared_batches(len(queries), pipeline.batch_size, "Answering", run):
            best = stages[-1].candidates.top(k)
            figures = zip(best.entities.tolist(), best.scores.tolist(), pipeline.confidences(best), strict=True)
            for row, ((given, relation), columns) in enumerate(zip(queries[rows].tolist(), figures, strict=True)):
                answering, note = _answering(stages, [row]), self._lack_of_evidence(given)
                answers = [
                    Answer(
                        entities.ids[entity],
                        entities.names[entity],
                        round(score, 4) + 0.0,  # never -0.0
                        None if note else rounded(confidence),
                        [_standing(stage, row, entity) for stage in answering] if trace else None,
                        self.explainer(given, relation, entity) if explain else None,
                    )
                    for entity, score, confidence in zip(*columns, strict=True)
                    if entity >= 0
                ]
                ids = [entities.ids[given], relations.ids[relation // 2], UNKNOWN][:: -1 if relation % 2 else 1]
                yield {"stages": _names(answering), "answers": answers, "note": note, "ids": Fact(*ids)}

    def scored_facts(self, pipeline: Pipeline, facts: Ints) -> Iterator[Fields]:
        entities, relations = self.model.split.graph.entities.ids, self.model.split.graph.relations.ids
        rejected = among(facts, self.model.rejected)
        parts = shared_batches(
            len(facts), pipeline.batch_size // 2, "Scoring", lambda rows: judged(pipeline, facts[rows])
        )
        for rows, (stages, known, scores, confidences) in parts:
            for row, (head, relation, tail) in enumerate(facts[rows].tolist()):
                fields: Fields = {
                    "stages": _names(_answering(stages, [row, row + len(known)])),
                    "known": bool(known[row]),
                    "score": round(float(scores[:, row].mean()), 4),
                    "note": self._lack_of_evidence(head) or self._lack_of_evidence(tail),
                    "ids": Fact(entities[head], relations[relation], entities[tail]),
                }
                of_tail, of_head = confidences[:, row]
                given = map(rounded, () if fields["note"] else (math.sqrt(of_tail * of_head), of_tail, of_head))
                if rejected[rows.start + row]:
                    fields["note"] = "A review has rejected this fact"
                yield fields | dict(zip(("confidence", "tail_confidence", "head_confidence"), given, strict=False))

    def _lack_of_evidence(self, entity: int) -> str | None:
        if self._has_evidence[entity]:
            return None
        name = self.model.split.graph.entities.names[entity]
        return f"{name} has no fact, and no description that the model reads, so there is no confidence to give"

    @cached_property
    def _has_evidence(self) -> NDArray[np.bool_]:
        read = np.array(list(map(bool, self.model.split.graph.entities.descriptions))) & bool(self.model.text)
        return read | (self.explainer.adjacency.degrees > 0)


def rounded(confidence: float) -> float:
    return float(f"{confidence:.4g}")


def _answering(stages: list[Stage], rows: list[int]) -> list[Stage]:
    return [stage for stage in stages if stage.asked is None or stage.asked[rows].any()]


def _names(stages: list[Stage]) -> list[str]:
    return sorted((stage.name for stage in stages), key=STAGE_NAMES.index)


def _standing(stage: Stage, row: int, entity: int) -> Standing:
    place = int((stage.candidates.entities[row] == entity).argmax())
    return Standing(stage.name, place + 1, round(float(stage.candidates.scores[row, place]), 4))


def _as_texts(row: tuple[str, str, str]) -> tuple[str, str, str]:
    if isinstance(row, str) or len(row) != 3:
        raise InputError(f"each query or fact must be (head, relation, tail), not {row!r}")
    head, relation, tail = map(str, row)
    return head, relation, tail
