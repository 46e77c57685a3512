"""The likeliest missing facts of a whole graph.

A fact's chance is that of its query missing an answer, times the confidence in this answer. The best that a search
finds are then asked from both ends.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgc.answering import judged, rounded
from kgc.answers import Suggestion
from kgc.candidates import Candidates, Floats
from kgc.explaining import Explainer
from kgc.graph import Ints, among, as_facts, both_directions
from kgc.model import Model
from kgc.pipeline import Pipeline
from kgc.progress import batches, log, progress_bar
from kgc.refine.gaps import Gaps, find_gaps

QUERIES_PER_FACT, FEWEST_QUERIES, ROUNDS = 10, 3000, 10
ANSWERS_PER_QUERY, FINALISTS_PER_FACT = 10, 3
FEWEST_FACTS_PER_ENTITY, MOST_SHARE_PER_ENTITY = 3, 0.02


def suggestions(
    model: Model, searching: Pipeline, judging: Pipeline, explainer: Explainer, k: int, relations: Ints | None
) -> list[Suggestion]:
    split, graph = model.split, model.split.graph
    gaps = find_gaps(split, explainer.adjacency, explainer.rules, model.settings["seed"])
    barred = np.concatenate([split.held_out, model.rejected])
    facts, chances = Suggester(gaps, searching, judging, graph.facts, barred).best(k, relations)
    if len(facts) < k:
        log.warning("The graph has only %d plausible new facts.", len(facts))

    def suggestion(fact: list[int], chance: float) -> Suggestion:
        parts = list(zip((graph.entities, graph.relations, graph.entities), fact, strict=True))
        head, relation, tail = (vocabulary.ids[number] for vocabulary, number in parts)
        head_name, relation_name, tail_name = (vocabulary.names[number] for vocabulary, number in parts)
        evidence = explainer(fact[0], 2 * fact[1], fact[2])
        return Suggestion(head, relation, tail, rounded(chance), head_name, relation_name, tail_name, evidence)

    return list(map(suggestion, facts.tolist(), chances.tolist(), strict=True))


@dataclass(frozen=True)
class Suggester:
    gaps: Gaps
    searching: Pipeline  # without the language model
    judging: Pipeline
    facts: Ints
    barred: Ints  # held out or rejected

    def best(self, k: int, relations: Ints | None = None) -> tuple[Ints, Floats]:
        """The facts and their chances, likeliest first."""
        proposed, chances = self._search(max(QUERIES_PER_FACT * k, FEWEST_QUERIES), relations, k)
        finalists = proposed[_spread(proposed, chances, FINALISTS_PER_FACT * k)]
        size, chances = self.judging.batch_size // 2, np.zeros(len(finalists))
        for rows in batches(len(finalists), size, "Checking from both ends"):
            missing = self.gaps.chances_of(both_directions(finalists[rows])[:, :2]).reshape(2, -1)
            chances[rows] = np.sqrt((missing * judged(self.judging, finalists[rows]).confidences).prod(0))
        chosen = _spread(finalists, chances, k)
        return finalists[chosen], chances[chosen]

    def _search(self, count: int, relations: Ints | None, k: int) -> tuple[Ints, Floats]:
        """Each round asks where most is expected, going by how sure each relation's answers have been so far."""
        queries, chances = self.gaps
        waiting = np.ones(len(queries), bool) if relations is None else np.isin(queries[:, 1] // 2, relations)
        total, size = min(count, int(waiting.sum())), max(count // ROUNDS, 1)
        depth = max(ANSWERS_PER_QUERY, 2 * FINALISTS_PER_FACT * k // max(total, 1))
        asked, sureness = np.ones((2, self.searching.retriever.adjacency.directed_relations))
        edges, figures = [np.empty((0, 3), np.int64)], [np.empty(0)]
        with progress_bar("Asking plausible queries") as report:
            for done in range(0, total, size):
                expected = np.where(waiting, chances * (sureness / asked)[queries[:, 1]], -1)
                chosen = _highest(expected, min(size, total - done))
                waiting[chosen] = False
                found, confidences = self._answers(queries[chosen], depth)
                np.add.at(asked, queries[chosen, 1], 1)
                np.add.at(sureness, queries[chosen, 1], confidences.max(1))
                edges.append(found[confidences > 0])
                figures.append((confidences * chances[chosen, None])[confidences > 0])
                report((done + len(chosen)) / total)
        facts, all_figures = as_facts(np.concatenate(edges)), np.concatenate(figures)
        order = np.argsort(-all_figures, kind="stable")
        distinct = order[np.unique(facts[order], axis=0, return_index=True)[1]]
        return facts[distinct], all_figures[distinct]

    def _answers(self, queries: Ints, depth: int) -> tuple[Ints, Floats]:
        """Edges [queries, depth, 3], with no confidence in those that may not be offered."""
        parts = np.split(queries, range(self.searching.batch_size, len(queries), self.searching.batch_size))
        best = Candidates.join([self.searching.run(part, depth)[-1].candidates.top(depth) for part in parts])
        edges = np.dstack([np.repeat(queries[:, None], depth, 1), best.entities.clip(min=0)])
        offered = best.present & self._may_be_offered(as_facts(edges.reshape(-1, 3))).reshape(-1, depth)
        return edges, offered * self.searching.confidences(best)

    def _may_be_offered(self, facts: Ints) -> NDArray[np.bool_]:
        reflexive = self.facts[self.facts[:, 0] == self.facts[:, 2], 1]
        return ~among(facts, self.barred) & ((facts[:, 0] != facts[:, 2]) | np.isin(facts[:, 1], reflexive))


def _highest(values: Floats, count: int) -> Ints:
    """Their places, highest first. A large graph has too many queries to sort."""
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _spread(facts: Ints, chances: Floats, count: int) -> Ints:
    """The places of the likeliest, with no entity in many of them unless there are no others to take."""
    left, chosen = np.argsort(-chances, kind="stable").tolist(), list[int]()
    limit, uses = max(FEWEST_FACTS_PER_ENTITY, int(MOST_SHARE_PER_ENTITY * count)), Counter[int]()
    while left and len(chosen) < count:
        passed = []
        for place in left:
            ends = set(facts[place, ::2].tolist())
            if len(chosen) < count and all(uses[end] < limit for end in ends):
                chosen.append(place)
                uses.update(ends)
            else:
                passed.append(place)
        left, limit = passed, limit + max(limit // 4, 1)
    return np.array(sorted(chosen, key=lambda place: -chances[place]), np.int64)
