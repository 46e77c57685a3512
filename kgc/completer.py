"""The Python interface."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import numpy as np

from kgc import language_models
from kgc.answers import UNKNOWN, Answer, Completion, ScoredFact
from kgc.budget import Budget
from kgc.candidates import Stage
from kgc.compiled import excusing_compilation
from kgc.encoders import EncoderName
from kgc.errors import InputError
from kgc.evaluation import Exam
from kgc.graph import Ints, both_directions
from kgc.hardware import flushing_denormals, prepare_device, reusing_freed_memory
from kgc.lookup import Lookup
from kgc.model import UNTUNED_WEIGHTS, Model
from kgc.pipeline import Pipeline
from kgc.progress import batches, log
from kgc.rerank import Method
from kgc.storage import load_model, save_model
from kgc.training import read_split, train_model

STAGE_NAMES = ("retrieval", "rerank", "refine")

Result = TypeVar("Result", Completion, ScoredFact)


def train(
    graph: str | Path,
    *,
    time: str | float | Budget | None = None,
    seed: int = 0,
    encoder: EncoderName = "gcn",
    text: bool = True,
) -> "Completer":
    """Train all but the language model on a file, a folder of splits, or a benchmark's name.

    With `text=False` it reads no name, description or type, and downloads no sentence encoder.
    """
    _check_choice("encoder", encoder, get_args(EncoderName))
    budget = Budget.parse(time)
    with flushing_denormals(), reusing_freed_memory(), excusing_compilation(budget):
        return Completer(train_model(read_split(graph, seed, budget), encoder, text, budget, seed, prepare_device()))


def load(folder: str | Path, *, llm_url: str | None = None, llm: bool = True) -> "Completer":
    """Open a model folder. Its language model runs in process, at `llm_url`, or with `llm=False` not at all."""
    if llm_url and not llm:
        raise InputError("an endpoint was given, but the language model is turned off; choose one")
    return Completer(load_model(Path(folder), prepare_device()), llm_url, llm)


class Completer:
    def __init__(self, model: Model, llm_url: str | None = None, llm: bool = True) -> None:
        self.model, self._llm_url, self._llm = model, llm_url, llm
        self._entity = Lookup(model.split.graph.entities, "entity")
        self._relation = Lookup(model.split.graph.relations, "relation")

    def finetune(
        self,
        base: str | Path | None = None,
        *,
        time: str | float | Budget | None = None,
        method: Method = "verdict",
        beta: float | None = None,
        seed: int = 0,
    ) -> Self:
        """Train a reranker, in place of any earlier one. Its weight is tuned, unless `beta` fixes it."""
        budget = Budget.parse(time)
        _check_choice("method", method, get_args(Method))
        if beta is not None and (method == "cosc" or not 0 < beta < math.inf):
            raise InputError("beta must be above zero, and the cosc method has none")
        from kgc.finetuning import finetune_model  # transformers takes seconds to import

        with excusing_compilation(budget):
            self.model = finetune_model(self.model, str(base) if base else None, method, beta, budget, seed)
        with suppress(AttributeError):
            del self.pipeline
        return self

    def save(self, folder: str | Path) -> None:
        """A model that is already there stays whole until the new one is."""
        save_model(self.model, Path(folder))

    def export(self, folder: str | Path) -> str:
        """Write the tuned language model for vLLM, and return the command that serves it."""
        return language_models.export(self.model, Path(folder))

    def complete(self, head: str | None = None, *, relation: str, tail: str | None = None, k: int = 10) -> Completion:
        """The k likeliest answers that the graph does not hold yet. Give either the head or the tail."""
        asked = UNKNOWN if head is None else head, relation, UNKNOWN if tail is None else tail
        [completion] = self.complete_many([asked], k=k)
        if completion.error:
            raise InputError(completion.error)
        return completion

    def complete_many(self, queries: Iterable[tuple[str, str, str]], *, k: int = 10) -> list[Completion]:
        """One result for each (head, relation, tail) with `?` for the unknown. A bad one gets an `error`."""
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number above zero, not {k!r}")
        return _row_by_row(queries, Completion, self._numbered_query, lambda numbered: self._answers(numbered, k))

    def score(self, facts: Iterable[tuple[str, str, str]]) -> list[ScoredFact]:
        """The confidence in each (head, relation, tail), however far apart the two are. A bad one gets an `error`."""
        return _row_by_row(facts, ScoredFact, self._numbered_fact, self._scores)

    def evaluate(
        self, graph: str | Path, *, split: str = "test", limit: int | None = None, seed: int = 0
    ) -> dict[str, Any]:
        """Rank the facts of a folder's split, or of a file. `limit` takes a seeded sample of the queries."""
        exam = Exam(self.model.split, graph, split)
        queries, pipeline = exam.sample(limit, seed), self.pipeline
        if exam.has_held_out_facts:
            log.warning(
                "These facts were held out for tuning. Refinement is judged out of fold, but the weights, "
                "the confidences and a reranker have seen them, so the figures are somewhat too good."
            )
            pipeline = replace(pipeline, refine=Pipeline.of(self.model, held_out=True).refine)
        return exam.sit(pipeline.run, queries, pipeline.batch_size, pipeline.confidences)

    @cached_property
    def pipeline(self) -> Pipeline:
        model, reranker = self.model, self.model.reranker
        earlier = Pipeline.of(model)
        if model.weights == UNTUNED_WEIGHTS:
            log.warning("This graph was too small to calibrate on, so the confidences are likely too high.")
        if self._llm_url or (self._llm and reranker and reranker.is_used):
            reader = language_models.open_reader(model, self._llm_url)  # an endpoint is checked even if unused
            if reranker and reranker.is_used:
                return replace(earlier, weights=reranker.weights, reader=reader)
        if self._llm:
            reason = "its reranker did not help on held-out facts" if reranker else "it has not been fine-tuned yet"
            log.info("This model answers without the language model: %s.", reason)
        return earlier

    def _numbered_query(self, head: str, relation: str, tail: str) -> tuple[int, int]:
        if (head == UNKNOWN) == (tail == UNKNOWN):
            raise InputError("give exactly one of head and tail; the other is the unknown, written ? in a table")
        return self._entity(tail if head == UNKNOWN else head), 2 * self._relation(relation) + (head == UNKNOWN)

    def _numbered_fact(self, head: str, relation: str, tail: str) -> tuple[int, int, int]:
        return self._entity(head), self._relation(relation), self._entity(tail)

    def _answers(self, queries: Ints, k: int) -> Iterator[tuple[list[str], list[Answer]]]:
        pipeline, entities = self.pipeline, self.model.split.graph.entities
        for rows in batches(len(queries), pipeline.batch_size, "Answering"):
            stages = pipeline.run(queries[rows], min(k, len(entities)))
            best = stages[-1].candidates.top(k)
            for row in zip(best.entities.tolist(), best.scores.tolist(), pipeline.confidences(best), strict=True):
                answers = [
                    Answer(entities.ids[entity], entities.names[entity], round(score, 4), _rounded(confidence))
                    for entity, score, confidence in zip(*row, strict=True)
                    if entity >= 0
                ]
                yield _names(stages), answers

    def _scores(self, facts: Ints) -> Iterator[tuple[Any, ...]]:
        pipeline = self.pipeline
        for rows in batches(len(facts), pipeline.batch_size // 2, "Scoring"):
            edges = both_directions(facts[rows])
            stages = pipeline.run(edges[:, :2], admitted=edges[:, 2])
            found = stages[-1].candidates
            # Only a known answer is no candidate. Its empty sum and product give it score 0 and confidence 1.
            own = found.entities == edges[:, 2:]
            known, _ = ~own.any(1).reshape(2, -1)
            scores = found.scores.sum(1, where=own).reshape(2, -1).mean(0)
            tails, heads = pipeline.confidences(found).prod(1, where=own).reshape(2, -1)
            for held, score, tail, head in zip(known.tolist(), scores.tolist(), tails, heads, strict=True):
                yield _names(stages), held, round(score, 4), *map(_rounded, (math.sqrt(tail * head), tail, head))


def _row_by_row(
    rows: Iterable[tuple[str, str, str]],
    result: type[Result],
    number: Callable[[str, str, str], tuple[int, ...]],
    answer: Callable[[Ints], Iterator[tuple[Any, ...]]],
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


def _names(stages: list[Stage]) -> list[str]:
    return [name for name in STAGE_NAMES if name in {stage.name for stage in stages}]


def _rounded(confidence: float) -> float:
    return float(f"{confidence:.4g}")


def _as_texts(row: tuple[str, str, str]) -> tuple[str, str, str]:
    if isinstance(row, str) or len(row) != 3:
        raise InputError(f"each query or fact must be (head, relation, tail), not {row!r}")
    head, relation, tail = map(str, row)
    return head, relation, tail


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"the {option} must be {' or '.join(choices)}, not {value!r}")
