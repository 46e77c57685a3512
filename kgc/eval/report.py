"""Both protocols, by stage, direction and relation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from kgc.candidates import Candidates, Stage
from kgc.cluster import shared_batches
from kgc.eval.ranks import Gain, Ranks, metrics, rank
from kgc.graph import Adjacency, Ints

RECALL_PLACES = (10, 20, 100)


def evaluate(
    run: Callable[[Ints], Sequence[Stage]],
    queries: Ints,
    answers: Adjacency,
    true: Adjacency,
    relation_ids: list[str],
    batch_size: int,
    observe: Callable[[Candidates], None] = lambda _: None,
) -> dict[str, Any]:
    """`run` is given only the queries. Answers and the filter are applied to what it returns.

    `observe` sees each batch's final candidates.
    """
    parts: dict[str, list[Ranks]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    recalled = dict.fromkeys(RECALL_PLACES, 0)
    for rows, stages in shared_batches(len(queries), batch_size, "Evaluating", lambda rows: run(queries[rows])):
        observe(stages[-1].candidates)
        for stage in stages:
            ranks = rank(stage.candidates, answers, true)
            parts[stage.name].append(replace(ranks, rows=ranks.rows + rows.start))
            seconds[stage.name] += stage.seconds
        right = answers.holds(queries[rows], stages[0].candidates.entities)
        recalled = {places: count + int(right[:, :places].sum()) for places, count in recalled.items()}

    by_stage = {name: Ranks.join(ranks) for name, ranks in parts.items()}
    *_, final = by_stage.values()
    recall = {f"top_{places}": count / len(final.ranks) for places, count in recalled.items()}
    gains = {
        name: {"gain": Gain.between(by_stage[earlier], by_stage[name])._asdict()}
        for earlier, name in pairwise(by_stage)
    }
    return _figures(final, queries, relation_ids) | {
        "candidate_recall": recall | {"all": float(final.retrieved.mean())},
        "seconds": sum(seconds.values()),
        "stages": {
            name: _figures(ranks, queries, relation_ids) | {"seconds": seconds[name]} | gains.get(name, {})
            for name, ranks in by_stage.items()
        },
    }


def _figures(ranks: Ranks, queries: Ints, relation_ids: list[str]) -> dict[str, Any]:
    relations, backwards = np.divmod(queries[ranks.rows, 1], 2)
    return _both_protocols(ranks) | {
        "directions": {
            ("tail", "head")[side]: _both_protocols(ranks[backwards == side]) for side in np.unique(backwards)
        },
        "relations": {
            relation_ids[number]: _both_protocols(ranks[relations == number]) for number in np.unique(relations)
        },
    }


def _both_protocols(ranks: Ranks) -> dict[str, Any]:
    best = ranks.best_per_query()
    return {"rankings": len(ranks.ranks), "queries": len(best), **metrics(ranks.ranks), "best_answer": metrics(best)}
