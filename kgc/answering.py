"""From a pipeline's arrays to the results that users get."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kgc.answers import Answer, Completion, ScoredFact, Standing
from kgc.candidates import Stage
from kgc.errors import InputError
from kgc.graph import Ints, Vocabulary, both_directions
from kgc.pipeline import Pipeline
from kgc.progress import batches

STAGE_NAMES = ("retrieval", "rerank", "refine")

Result = TypeVar("Result", Completion, ScoredFact)
Fields: TypeAlias = tuple[Any, ...]  # of a result, after its head, relation and tail


def row_by_row(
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
        results[place] = result(*texts[place], *fields)
    return [results[place] for place in range(len(texts))]


def completions(pipeline: Pipeline, queries: Ints, entities: Vocabulary, k: int, trace: bool) -> Iterator[Fields]:
    for rows in batches(len(queries), pipeline.batch_size, "Answering"):
        stages = pipeline.run(queries[rows], min(k, len(entities)))
        best = stages[-1].candidates.top(k)
        figures = zip(best.entities.tolist(), best.scores.tolist(), pipeline.confidences(best), strict=True)
        for row, columns in enumerate(figures):
            answering = _answering(stages, [row])
            answers = [
                Answer(
                    entities.ids[entity],
                    entities.names[entity],
                    round(score, 4),
                    _rounded(confidence),
                    [_standing(stage, row, entity) for stage in answering] if trace else None,
                )
                for entity, score, confidence in zip(*columns, strict=True)
                if entity >= 0
            ]
            yield _names(answering), answers


def scored_facts(pipeline: Pipeline, facts: Ints) -> Iterator[Fields]:
    for rows in batches(len(facts), pipeline.batch_size // 2, "Scoring"):
        edges = both_directions(facts[rows])
        stages = pipeline.run(edges[:, :2], admitted=edges[:, 2])
        found = stages[-1].candidates
        # Only a known answer is no candidate. Its empty sum and product give it score 0 and confidence 1.
        own = found.entities == edges[:, 2:]
        known, _ = ~own.any(1).reshape(2, -1)
        scores = found.scores.sum(1, where=own).reshape(2, -1).mean(0)
        tails, heads = pipeline.confidences(found).prod(1, where=own).reshape(2, -1)
        for row, (tail, head) in enumerate(zip(tails, heads, strict=True)):
            names, score = _names(_answering(stages, [row, row + len(known)])), round(float(scores[row]), 4)
            yield names, bool(known[row]), score, *map(_rounded, (math.sqrt(tail * head), tail, head))


def _answering(stages: list[Stage], rows: list[int]) -> list[Stage]:
    return [stage for stage in stages if stage.asked is None or stage.asked[rows].any()]


def _names(stages: list[Stage]) -> list[str]:
    return sorted((stage.name for stage in stages), key=STAGE_NAMES.index)


def _standing(stage: Stage, row: int, entity: int) -> Standing:
    place = int((stage.candidates.entities[row] == entity).argmax())
    return Standing(stage.name, place + 1, round(float(stage.candidates.scores[row, place]), 4))


def _rounded(confidence: float) -> float:
    return float(f"{confidence:.4g}")


def _as_texts(row: tuple[str, str, str]) -> tuple[str, str, str]:
    if isinstance(row, str) or len(row) != 3:
        raise InputError(f"each query or fact must be (head, relation, tail), not {row!r}")
    head, relation, tail = map(str, row)
    return head, relation, tail
