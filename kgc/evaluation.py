"""Put a user's test facts to a pipeline. Nothing else reads a test split."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kgc.candidates import Candidates, Floats, Stage
from kgc.errors import InputError
from kgc.eval.reliability import reliability
from kgc.eval.report import evaluate
from kgc.graph import Adjacency, Ints, Split, among, both_directions, distinct_queries, distinct_rows
from kgc.io.contents import entity_ids
from kgc.io.formats import Tabular
from kgc.io.graphs import Columns, Source
from kgc.io.layouts import SPLITS
from kgc.io.numbering import number_facts
from kgc.progress import log

CHECKED_PLACES = 10


class Exam:
    """The facts to rank, and the filter. Ids that the model lacks are numbered after its own."""

    def __init__(self, split: Split, graph: Tabular, part: str, columns: Columns = None) -> None:
        if part not in SPLITS:
            raise InputError(f"the split must be one of {', '.join(SPLITS)}, not {part!r}")
        others, ids = (
            [other for other in SPLITS if other != part],
            (split.graph.entities.numbers, split.graph.relations.numbers),
        )
        source = Source.read(graph, part, others, columns=columns, known=ids)
        for note in source.notes:
            log.warning(note)
        self.known, facts = split.graph, source.frame
        entities = _extended(self.known.entities.ids, set(entity_ids(facts)))
        self.relations = _extended(self.known.relations.ids, set(facts["relation"].unique()))
        asked = number_facts(source.required(part), entities, self.relations)
        if held := among(asked, self.known.facts).sum():
            raise InputError(
                f"{held:,} of the {len(asked):,} facts to evaluate in {source.name} are in the model's own graph, "
                "so they would measure nothing; evaluate on facts that it was not given"
            )
        unknown = (asked >= [len(self.known.entities), len(self.known.relations), len(self.known.entities)]).any(1)
        if unknown.all():
            raise InputError(f"every fact of {source.name} names an entity or relation that the model does not know")
        if unknown.any():
            log.warning(
                "%d facts name an entity or relation that the model lacks; they count as missed.", unknown.sum()
            )

        self.has_held_out_facts = bool(among(asked, split.held_out).any())
        true = np.vstack([number_facts(facts, entities, self.relations), self.known.facts, split.held_out])
        self.answers = Adjacency.of(asked, len(entities), len(self.relations))
        self.true = Adjacency.of(distinct_rows(true), len(entities), len(self.relations))
        self.queries, _ = distinct_queries(both_directions(asked))

    def sample(self, limit: int | None, seed: int) -> Ints:
        if limit is not None and limit < 1:
            raise InputError(f"the limit must be at least 1, not {limit}")
        return np.random.default_rng(seed).permutation(self.queries)[:limit]

    def sit(
        self,
        run: Callable[[Ints], Sequence[Stage]],
        queries: Ints,
        batch_size: int,
        confidences: Callable[[Candidates], Floats] | None = None,
    ) -> dict[str, Any]:
        """The report on `run`'s stages, and on the `confidences` in the last one's first answers."""
        claimed, right = [], []

        def is_known(queries: Ints) -> np.ndarray:
            return (queries[:, 0] < len(self.known.entities)) & (queries[:, 1] < 2 * len(self.known.relations))

        def run_known(queries: Ints) -> list[Stage]:
            known = is_known(queries)
            return [
                stage._replace(candidates=_spread(stage.candidates, queries, known)) for stage in run(queries[known])
            ]

        def observe(final: Candidates) -> None:
            if confidences:
                best = final[is_known(final.queries)].top(CHECKED_PLACES)
                claimed.append(np.where(best.present, confidences(best), np.nan))
                right.append(self.answers.holds(best.queries, best.entities))

        report = evaluate(run_known, queries, self.answers, self.true, self.relations, batch_size, observe)
        return report | ({"calibration": _calibration(np.vstack(claimed), np.vstack(right))} if confidences else {})


def _calibration(claimed: Floats, right: np.ndarray) -> dict[str, Any]:
    given, places = ~np.isnan(claimed), np.arange(CHECKED_PLACES)
    chosen = {f"top_{count}": given & (places < count) for count in (1, CHECKED_PLACES)}
    return {name: reliability(claimed[mask], right[mask]) for name, mask in chosen.items()}


def _extended(ids: list[str], others: set[str]) -> list[str]:
    return ids + sorted(others.difference(ids))


def _spread(candidates: Candidates, queries: Ints, known: np.ndarray) -> Candidates:
    """Over all the queries, with no candidate for those that could not be asked."""
    spread = Candidates.none_for(queries, candidates.entities.shape[1])
    spread.entities[known], spread.scores[known] = candidates.entities, candidates.scores
    return spread
