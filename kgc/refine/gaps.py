"""Which queries are missing an answer: learned by hiding some facts, and seeing what their absence looks like."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.compiled import routine
from kgc.graph import Adjacency, Ints, Split, targets_of
from kgc.graph.holdout import HELD_OUT_SHARE
from kgc.refine.paths import PathRules

LEAST_COMPANY = 0.1  # a query is plausible if its relation is this common beside one that its entity has
LEAST_RULE_CONFIDENCE = 0.1
ENTITIES_AT_ONCE = 4096
MOST_TEACHING_ENTITIES = 30_000
MOST_EXAMPLES, ENOUGH_GAPS, MOST_ROUNDS = 300_000, 5000, 30
FEATURES, ANSWERS, UNMET_RULE = 11, 0, 7  # how many, and the places of two


class Gaps(NamedTuple):
    queries: Ints  # the plausible ones, in order
    chances: Floats  # that each is missing an answer, if a tenth of the facts are missing

    def chances_of(self, queries: Ints) -> Floats:
        """An implausible query has none."""
        own, sought = (each[:, 0] << 32 | each[:, 1] for each in (self.queries, queries))
        places = np.searchsorted(own, sought).clip(max=len(own) - 1)
        return self.chances[places] * (own[places] == sought)


def find_gaps(split: Split, adjacency: Adjacency, rules: PathRules, seed: int) -> Gaps:
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, missing = _examples(split, rules, np.random.default_rng(seed))
    learner = HistGradientBoostingClassifier(
        max_iter=60,
        learning_rate=0.15,
        min_samples_leaf=40,
        l2_regularization=5,
        early_stopping=False,
        random_state=seed,
    )
    learnable = 0 < missing.sum() < len(missing)
    if learnable:
        learner.fit(features, missing)

    def chances(features: Floats) -> Floats:
        """Where a gap shows, the graph's own gaps were examples of none, as many as the hidden. The odds undo that."""
        hidden = learner.predict_proba(features)[:, 1] if learnable else np.full(len(features), HELD_OUT_SHARE)
        shows = (features[:, ANSWERS] == 0) | (features[:, UNMET_RULE] > 0.5)
        return np.where(shows, hidden / np.maximum(1 - hidden, hidden), hidden)

    everyone = np.arange(adjacency.entities)
    parts = [(queries, chances(features)) for queries, features in _plausible(adjacency, rules, everyone)]
    return Gaps(*map(np.concatenate, zip(*parts, strict=True)))


def _examples(split: Split, rules: PathRules, rng: np.random.Generator) -> tuple[Floats, NDArray[np.bool_]]:
    """A small graph is hidden from several times, and of a large one only some entities are looked at."""
    features, missing = [np.empty((0, FEATURES), np.float32)], [np.empty(0, bool)]
    for _ in range(MOST_ROUNDS if len(split.fitting_facts) > 1 else 0):
        shown, hidden = split.hide(HELD_OUT_SHARE, rng)
        answers, adjacency = split.adjacency(split.like_held_out(hidden, shown)), split.adjacency(shown)
        entities = np.sort(rng.permutation(adjacency.entities)[:MOST_TEACHING_ENTITIES])
        for queries, own in _plausible(adjacency, rules, entities):
            taken = rng.permutation(len(queries))[: MOST_EXAMPLES * ENTITIES_AT_ONCE // len(entities)]
            features.append(own[taken])
            missing.append(answers.answer_counts(queries[taken]) > 0)
        if sum(map(np.count_nonzero, missing)) >= ENOUGH_GAPS or sum(map(len, missing)) >= MOST_EXAMPLES:
            break
    return np.concatenate(features), np.concatenate(missing)


def _plausible(adjacency: Adjacency, rules: PathRules, entities: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Queries of these entities and their features, for some at a time."""
    shape = adjacency.entities, adjacency.directed_relations
    counts = csr_array((adjacency.group_sizes, adjacency.group_relations, adjacency.group_starts), shape, np.float32)
    holds = counts.sign()
    holders, edges, several = holds.sum(0), counts.sum(0), (counts > 1).sum(0)
    company = (holds.T @ holds).toarray() / (holders[:, None] + 1)  # of those with one relation, who has another
    np.fill_diagonal(company, 0)
    implied = np.where((direct := rules.of_one_step()) >= LEAST_RULE_CONFIDENCE, direct, 0)
    of_relations = np.stack([holders, edges / (holders + 1), several / (holders + 1)], 1)

    for some in np.split(entities, range(ENTITIES_AT_ONCE, len(entities), ENTITIES_AT_ONCE)):
        own = counts[some]
        answers, hints = own.toarray(), _hints(adjacency, some, company, implied)
        rows, relations = np.nonzero((answers > 0) | (hints[0] >= LEAST_COMPANY) | (hints[2] > 0))
        kinds, degrees = np.diff(own.indptr)[rows], own.sum(1)[rows]
        best, total, unmet = hints[:, rows, relations]
        both_ways = answers[rows, relations], answers[rows, relations ^ 1]
        columns = [
            *both_ways,
            np.subtract(*both_ways),
            degrees,
            kinds,
            best,
            total / kinds,
            unmet,
            of_relations[relations],
        ]
        if len(rows):
            yield np.stack([some[rows], relations], 1), np.column_stack(columns).astype(np.float32)


@routine
def _hints(adjacency: Adjacency, entities: Ints, company: Floats, implied: Floats) -> Floats:
    """[3, entities, relations]: the best and the summed company, and the surest one-step rule that is not met."""
    hints = np.zeros((3, len(entities), len(company)), np.float32)
    for row, entity in enumerate(entities):
        for group in range(adjacency.group_starts[entity], adjacency.group_starts[entity + 1]):
            had = adjacency.group_relations[group]
            targets = adjacency.targets[adjacency.edge_starts[group] : adjacency.edge_starts[group + 1]]
            for relation in range(len(company)):
                hints[0, row, relation] = max(hints[0, row, relation], company[had, relation])
                hints[1, row, relation] += company[had, relation]
                surer = implied[had, relation] > hints[2, row, relation]
                if surer and not _all_among(targets, targets_of(adjacency, entity, relation)):
                    hints[2, row, relation] = implied[had, relation]
    return hints


@routine
def _all_among(entities: NDArray, ascending: NDArray) -> bool:
    for entity in entities:
        place = np.searchsorted(ascending, entity)
        if place == len(ascending) or ascending[place] != entity:
            return False
    return True
