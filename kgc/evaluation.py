"""Put a user's test facts to a pipeline. Nothing else reads a test split."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kgc.candidates import Candidates, Stage
from kgc.errors import InputError
from kgc.eval.report import evaluate
from kgc.graph import Adjacency, Ints, Split, among, both_directions, distinct_queries
from kgc.io.graphs import SPLITS, Source, number_facts
from kgc.progress import log


class Exam:
    """The facts to rank, and the filter. Ids that the model lacks are numbered after its own."""

    def __init__(self, split: Split, graph: str | Path, part: str) -> None:
        if part not in SPLITS:
            raise InputError(f"the split must be one of {', '.join(SPLITS)}, not {part!r}")
        source = Source.read(graph, part, [other for other in SPLITS if other != part])
        for note in source.notes:
            log.warning(note)
        self.known, facts = split.graph, source.facts
        entities = _extended(self.known.entities.ids, {fact[side] for fact in facts for side in (0, 2)})
        self.relations = _extended(self.known.relations.ids, {fact[1] for fact in facts})
        asked = number_facts(source.splits[part], entities, self.relations)
        if held := among(asked, self.known.facts).sum():
            raise InputError(
                f"{held:,} of the {len(asked):,} facts to evaluate in {source.path} are in the model's own graph, "
                "so they would measure nothing; evaluate on facts that it was not given"
            )
        unknown = (asked >= [len(self.known.entities), len(self.known.relations), len(self.known.entities)]).any(1)
        if unknown.all():
            raise InputError(f"every fact of {source.path} names an entity or relation that the model does not know")
        if unknown.any():
            log.warning(
                "%d facts name an entity or relation that the model lacks; they count as missed.", unknown.sum()
            )

        true = np.vstack([number_facts(facts, entities, self.relations), self.known.facts, split.held_out])
        self.answers = Adjacency.of(asked, len(entities), len(self.relations))
        self.true = Adjacency.of(np.unique(true, axis=0), len(entities), len(self.relations))
        self.queries, _ = distinct_queries(both_directions(asked))

    def sample(self, limit: int | None, seed: int) -> Ints:
        if limit is not None and limit < 1:
            raise InputError(f"the limit must be at least 1, not {limit}")
        return np.random.default_rng(seed).permutation(self.queries)[:limit]

    def sit(self, run: Callable[[Ints], Sequence[Stage]], queries: Ints, batch_size: int) -> dict[str, Any]:
        def run_known(queries: Ints) -> list[Stage]:
            known = (queries[:, 0] < len(self.known.entities)) & (queries[:, 1] < 2 * len(self.known.relations))
            stages = run(queries[known])
            return [stage._replace(candidates=_spread(stage.candidates, queries, known)) for stage in stages]

        return evaluate(run_known, queries, self.answers, self.true, self.relations, batch_size)


def _extended(ids: list[str], others: set[str]) -> list[str]:
    return ids + sorted(others.difference(ids))


def _spread(candidates: Candidates, queries: Ints, known: np.ndarray) -> Candidates:
    """Over all the queries, with no candidate for those that could not be asked."""
    spread = Candidates.none_for(queries, candidates.entities.shape[1])
    spread.entities[known], spread.scores[known] = candidates.entities, candidates.scores
    return spread
