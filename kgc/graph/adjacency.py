"""Edges in compressed sparse rows, in a form that numba kernels take as it is."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kgc.graph.facts import Ints, both_directions

MOST_ENTITIES_TO_SCAN = 50_000


class Adjacency(NamedTuple):
    """Two levels of rows: each entity has *groups*, one per directed relation, and each group has targets.

    Indices are unsigned so that compiled loops need not test for negative ones.
    """

    group_starts: NDArray[np.uint32]  # [entities + 1]
    group_relations: NDArray[np.uint32]  # [groups], ascending within an entity
    edge_starts: NDArray[np.uint32]  # [groups + 1]
    targets: NDArray[np.uint32]  # [edges], ascending within a group
    directed_relations: int

    @classmethod
    def of(cls, facts: Ints, entities: int, relations: int) -> Adjacency:
        shape = (entities, 2 * relations, entities)
        keys = np.sort(np.ravel_multi_index(tuple(both_directions(facts).T), shape))
        queries, targets = np.divmod(keys, entities)
        edge_starts = np.flatnonzero(np.diff(queries, prepend=-1))
        sources, group_relations = np.divmod(queries[edge_starts], 2 * relations)
        return cls(
            np.searchsorted(sources, np.arange(entities + 1)).astype(np.uint32),
            group_relations.astype(np.uint32),
            np.append(edge_starts, len(keys)).astype(np.uint32),
            targets.astype(np.uint32),
            2 * relations,
        )

    @property
    def entities(self) -> int:
        return len(self.group_starts) - 1

    @property
    def is_large(self) -> bool:
        """Whether a pass over all its entities would cost a query more than its own frontier does."""
        return self.entities > MOST_ENTITIES_TO_SCAN

    @property
    def degrees(self) -> Ints:
        return np.diff(self.edge_starts[self.group_starts]).astype(np.int64)

    @property
    def group_sizes(self) -> Ints:
        return np.diff(self.edge_starts).astype(np.int64)

    @property
    def group_sources(self) -> Ints:
        return np.repeat(np.arange(self.entities), np.diff(self.group_starts))

    def thinned(self, most: int) -> Adjacency:
        """With an even sample of each group that has more targets than this."""
        sizes = self.group_sizes
        kept = sizes.clip(max=most)
        starts = np.append(0, kept.cumsum())
        places = (np.arange(starts[-1]) - starts[:-1].repeat(kept)) * sizes.repeat(kept) // kept.repeat(kept)
        targets = self.targets[self.edge_starts[:-1].repeat(kept) + places]
        return self._replace(edge_starts=starts.astype(np.uint32), targets=targets)

    def answers(self, queries: Ints, limit: int) -> Ints:
        """The first answers of each query, [queries, limit], padded with -1."""
        return _answers(self, np.ascontiguousarray(queries), limit)

    def answer_counts(self, queries: Ints) -> Ints:
        return _answer_counts(self, np.ascontiguousarray(queries))

    def holds(self, queries: Ints, entities: Ints) -> NDArray[np.bool_]:
        """Which of the entities [queries, n] are answers to their query."""
        return _holds(self, np.ascontiguousarray(queries), np.ascontiguousarray(entities))


@njit(cache=True)
def _group_of(group_starts: NDArray, group_relations: NDArray, entity: int, relation: int) -> int:
    for group in range(np.int64(group_starts[entity]), np.int64(group_starts[entity + 1])):
        if group_relations[group] == relation:
            return group
    return -1


@njit(cache=True)
def targets_of(adjacency: Adjacency, entity: int, relation: int) -> NDArray[np.uint32]:
    group = _group_of(adjacency.group_starts, adjacency.group_relations, entity, relation)
    if group < 0:
        return adjacency.targets[:0]
    return adjacency.targets[adjacency.edge_starts[group] : adjacency.edge_starts[group + 1]]


@njit(cache=True)
def neighbours_of(adjacency: Adjacency, entity: int) -> NDArray[np.uint32]:
    """The targets of all its edges. One that several relations lead to is repeated."""
    first, last = adjacency.group_starts[entity], adjacency.group_starts[entity + 1]
    return adjacency.targets[adjacency.edge_starts[first] : adjacency.edge_starts[last]]


@njit(cache=True)
def _answers(adjacency: Adjacency, queries: Ints, limit: int) -> Ints:
    found = np.full((len(queries), limit), -1)
    for row in range(len(queries)):
        for column, target in enumerate(targets_of(adjacency, queries[row, 0], queries[row, 1])[:limit]):
            found[row, column] = target
    return found


@njit(cache=True)
def _answer_counts(adjacency: Adjacency, queries: Ints) -> Ints:
    counts = np.zeros(len(queries), np.int64)
    for row in range(len(queries)):
        counts[row] = len(targets_of(adjacency, queries[row, 0], queries[row, 1]))
    return counts


@njit(cache=True)
def _holds(adjacency: Adjacency, queries: Ints, entities: Ints) -> NDArray[np.bool_]:
    held = np.zeros(entities.shape, np.bool_)
    for row in range(len(queries)):
        answers = targets_of(adjacency, queries[row, 0], queries[row, 1])
        if len(answers):
            for column, entity in enumerate(entities[row]):
                place = np.searchsorted(answers, entity)
                held[row, column] = place < len(answers) and answers[place] == entity
    return held
