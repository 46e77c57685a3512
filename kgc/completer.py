"""The Python interface."""

import copy
import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self, get_args

import polars as pl
import pooch

from kgc import cluster, language_models
from kgc.answering import Answerer, Fields, row_by_row
from kgc.answers import UNKNOWN, Completion, Match, ScoredFact, Suggestion, Update
from kgc.budget import Budget
from kgc.compiled import excusing_compilation
from kgc.encoders import EncoderName
from kgc.errors import InputError
from kgc.evaluation import Exam
from kgc.explaining import Explainer
from kgc.graph import Adjacency, Ints
from kgc.hardware import flushing_denormals, prepare_device, reusing_freed_memory
from kgc.io.contents import Triple
from kgc.io.formats import Tabular, is_table
from kgc.io.graphs import Columns
from kgc.io.lists import read_facts_to_score, read_queries
from kgc.lookup import GraphLookup, Names
from kgc.model import UNTUNED_WEIGHTS, Model
from kgc.pipeline import Pipeline
from kgc.progress import log
from kgc.rerank import Method
from kgc.rerank.journal import journalled
from kgc.retrieval import Restriction
from kgc.storage import files_of, load_model, model_of, save_model
from kgc.suggesting import suggestions
from kgc.training import help_to_train, read_split, train_model
from kgc.updating import Changes, update_model

LLM_TIMEOUT = 300.0
MOST_ROWS_WITHOUT_JOURNAL = 32


def train(
    graph: Tabular,
    *,
    time: str | float | Budget | None = None,
    seed: int = 0,
    encoder: EncoderName = "gcn",
    text: bool = True,
    entities: Tabular | None = None,
    columns: Columns = None,
    checkpoint: str | Path | None = None,
    device: str | None = None,
) -> Completer:
    """Train all but the language model on a file, a folder, a benchmark's name, a data frame or a list of facts.

    With `text=False` it reads no name, description or type, and downloads no sentence encoder.
    Progress is kept in the file `checkpoint`, from which the same call resumes. Delete it after saving.
    """
    _check_choice("encoder", encoder, get_args(EncoderName))
    budget, path, chosen = Budget.parse(time), Path(checkpoint) if checkpoint else None, prepare_device(device)
    with flushing_denormals(), reusing_freed_memory(), excusing_compilation(budget):
        split, remarks = read_split(graph, seed, budget, columns, entities)
        if cluster.is_main():
            model = train_model(split, encoder, text, budget, seed, chosen, path)
        else:
            help_to_train(split, seed, chosen)
    if cluster.size() > 1:
        model = model_of(*cluster.from_main(lambda: files_of(model)), chosen)
    return Completer(replace(model, remarks=remarks))


def load(
    folder: str | Path,
    *,
    llm_url: str | Sequence[str] | None = None,
    llm: bool = True,
    llm_timeout: float = LLM_TIMEOUT,
    device: str | None = None,
) -> Completer:
    """Open a model folder. Its language model runs in process, at `llm_url`, or with `llm=False` not at all.

    Replicas are a list of URLs, or one text with commas between them.
    """
    given = [llm_url] if isinstance(llm_url, str) else llm_url or []
    urls = [url for each in given for url in re.split(r",\s*(?=https?://)", each) if url]
    if urls and not llm:
        raise InputError("an endpoint was given, but the language model is turned off; choose one")
    if not 0 < llm_timeout < 1e6:
        raise InputError(f"the endpoint's time limit must be a number of seconds above zero, not {llm_timeout}")
    return Completer(load_model(Path(folder), prepare_device(device)), urls, llm, llm_timeout)


class Completer:
    def __init__(
        self, model: Model, llm_urls: Sequence[str] = (), llm: bool = True, llm_timeout: float = LLM_TIMEOUT
    ) -> None:
        self._llm_urls, self._llm, self._llm_timeout = llm_urls, llm, llm_timeout
        self._take(model)

    def finetune(
        self,
        base: str | Path | None = None,
        *,
        time: str | float | Budget | None = None,
        method: Method = "verdict",
        beta: float | None = None,
        seed: int = 0,
        layers: int | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Train a reranker, in place of any earlier one. Its weight is tuned, unless `beta` fixes it.

        Progress is kept in the file `checkpoint`, from which the same call resumes. Delete it after saving.
        """
        budget = Budget.parse(time)
        _check_choice("method", method, get_args(Method))
        if beta is not None and (method == "cosc" or not 0 < beta < math.inf):
            raise InputError("beta must be above zero, and the cosc method has none")
        from kgc.finetuning import Recipe, finetune_model  # transformers takes seconds to import

        recipe = Recipe(str(base) if base else None, method, layers, seed)
        with excusing_compilation(budget):
            self._take(finetune_model(self.model, recipe, beta, budget, Path(checkpoint) if checkpoint else None))
        return self

    def save(self, folder: str | Path) -> None:
        """A model that is already there stays whole until the new one is."""
        if cluster.is_main():
            save_model(self.model, Path(folder))

    def export(self, folder: str | Path, *, adapter: bool = False) -> str:
        """Write the tuned language model for vLLM, merged or with an `adapter`, and return the command to serve it."""
        return language_models.export(self.model, Path(folder), merged=not adapter)

    def lookup(self, text: str, *, kind: Literal["entity", "relation"] = "entity", limit: int = 10) -> list[Match]:
        """The entities or relations whose name or id fits the text, best first."""
        _check_choice("kind", kind, ("entity", "relation"))
        _check_count("limit", limit)
        return (self._names.entity if kind == "entity" else self._names.relation).search(text, limit)

    def complete(
        self,
        head: str | None = None,
        *,
        relation: str,
        tail: str | None = None,
        k: int = 10,
        trace: bool = False,
        explain: bool = False,
        type: Names = None,
        allowed: Names = None,
    ) -> Completion:
        """The k likeliest answers that the graph does not hold yet. Give either the head or the tail."""
        asked = UNKNOWN if head is None else head, relation, UNKNOWN if tail is None else tail
        [completion] = self.complete_many([asked], k=k, trace=trace, explain=explain, type=type, allowed=allowed)
        if completion.error:
            raise InputError(completion.error)
        return completion

    def complete_many(
        self,
        queries: Iterable[Triple] | Tabular,
        *,
        k: int = 10,
        trace: bool = False,
        explain: bool = False,
        type: Names = None,
        allowed: Names = None,
    ) -> list[Completion]:
        """One result for each (head, relation, tail) with `?` for the unknown. A bad one gets an `error`.

        With `trace`, each answer tells where it stood after each stage, and with `explain`, which facts support it.
        An answer must have the `type`, or one of several, and be among the `allowed` entities.
        """
        _check_count("k", k)
        restriction = Restriction(self._names.allowed(type, allowed), self._rejected)

        def answer(numbered: Ints) -> Iterator[Fields]:
            with self._job(self.pipeline, numbered) as pipeline:
                yield from self._answerer.completions(pipeline, numbered, k, restriction, trace, explain)

        rows = read_queries(queries) if is_table(queries) else queries
        return row_by_row(rows, Completion, self._names.query, answer)

    def score(self, facts: Iterable[Triple] | Tabular) -> list[ScoredFact]:
        """The confidence in each (head, relation, tail), however far apart the two are. A bad one gets an `error`."""

        def answer(numbered: Ints) -> Iterator[Fields]:
            with self._job(self.pipeline, numbered) as pipeline:
                yield from self._answerer.scored_facts(pipeline, numbered)

        rows = read_facts_to_score(facts) if is_table(facts) else facts
        return row_by_row(rows, ScoredFact, self._names.fact, answer)

    def suggest(self, k: int = 500, *, relation: Names = None) -> list[Suggestion]:
        """The k likeliest missing facts of the whole graph, or of some relations, with their evidence."""
        _check_count("k", k)
        relations = None if relation is None else self._names.relation.each(relation)
        with self._job(self.pipeline, self.model.split.graph.facts) as pipeline:
            return suggestions(self.model, self._earlier, pipeline, self._answerer.explainer, k, relations)

    def update(
        self,
        add: Tabular | None = None,
        remove: Tabular | None = None,
        *,
        reviewed: Tabular | None = None,
        entities: Tabular | None = None,
        columns: Columns = None,
    ) -> Update:
        """Change the graph without training. Of a `reviewed` list, facts with the verdict yes are added, and those
        with no are never offered again. `save` makes it last."""
        changes = Changes.read(self.model.split.graph, add, remove, reviewed, entities, columns)
        model, report = update_model(self.model, changes)
        self._take(model)
        for reason in report.retraining_due:
            log.warning("Retraining is due: %s. `kgc train MODEL -o MODEL` trains on all that a model holds.", reason)
        return report

    def embeddings(self) -> pl.DataFrame:
        """Each entity's id, name, code and embedding."""
        graph = self.model.split.graph
        vectors = self.model.embedder.space(self.model.split.adjacency(graph.facts)).table
        entities = graph.entities
        return pl.DataFrame(
            {"id": entities.ids, "name": entities.names, "code": self.model.codes, "embedding": vectors}
        )

    def evaluate(
        self, graph: Tabular, *, split: str = "test", limit: int | None = None, seed: int = 0, columns: Columns = None
    ) -> dict[str, Any]:
        """Rank the facts of a folder's split, or of a table. `limit` takes a seeded sample of the queries."""
        exam = Exam(self.model.split, graph, split, columns)
        queries, pipeline = exam.sample(limit, seed), self.pipeline
        if exam.has_held_out_facts:
            log.warning(
                "These facts were held out for tuning. Refinement is judged out of fold, but the weights, "
                "the confidences and a reranker have seen them, so the figures are somewhat too good."
            )
            pipeline = replace(pipeline, refine=Pipeline.of(self.model, held_out=True).refine)
        with self._job(pipeline, queries) as pipeline:
            return exam.sit(pipeline.run, queries, pipeline.batch_size, pipeline.confidences)

    def connect(self) -> None:
        """Open and check the language model now, and not at the first query. Again, it checks again."""
        self.pipeline = self._connected()

    def without_llm(self) -> Completer:
        """One that shares this one's other stages."""
        other = copy.copy(self)
        other._llm_urls, other._llm, other.pipeline = (), False, self._earlier
        return other

    @cached_property
    def pipeline(self) -> Pipeline:
        return self._connected()

    @cached_property
    def _earlier(self) -> Pipeline:
        if self.model.weights == UNTUNED_WEIGHTS:
            log.warning("This graph was too small to calibrate on, so the confidences are likely too high.")
        return Pipeline.of(self.model)

    @cached_property
    def _answerer(self) -> Answerer:
        return Answerer(self.model, Explainer(self.model, self._earlier.retriever.adjacency))

    @cached_property
    def _rejected(self) -> Adjacency | None:
        return self.model.split.adjacency(self.model.rejected) if len(self.model.remarks.rejected) else None

    def _take(self, model: Model) -> None:
        self.model, self._names = model, GraphLookup(model.split.graph, model.remarks.waiting["relation"])
        for derived in "pipeline", "_earlier", "_answerer", "_rejected":
            vars(self).pop(derived, None)

    def _connected(self) -> Pipeline:
        reranker = self.model.reranker
        if self._llm and reranker and not reranker.is_used:
            log.info("This model answers without the language model: its reranker did not help on held-out facts.")
        elif self._llm and (reranker or self._llm_urls):
            reader = language_models.open_reader(self.model, self._llm_urls, self._llm_timeout)
            assert reranker
            return replace(self._earlier, weights=reranker.weights, reader=reader)
        elif self._llm:
            log.info("This model answers without the language model: it has not been fine-tuned yet.")
        return self._earlier

    @contextmanager
    def _job(self, pipeline: Pipeline, rows: Ints) -> Iterator[Pipeline]:
        """If a long job stops, its language model's replies wait in the user's cache for the same job."""
        reader, reranker = pipeline.reader, self.model.reranker
        if not (reader and reranker) or len(rows) <= MOST_ROWS_WITHOUT_JOURNAL:
            yield pipeline
            return
        name = f"{reranker.name}-{hashlib.sha256(rows.tobytes()).hexdigest()[:16]}-{cluster.rank()}.jsonl"
        with journalled(reader.language_model, pooch.os_cache("kgc") / "jobs" / name) as language_model:
            yield replace(pipeline, reader=reader._replace(language_model=language_model))


def _check_count(option: str, value: int) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"{option} must be a whole number above zero, not {value!r}")


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"the {option} must be {' or '.join(choices)}, not {value!r}")
