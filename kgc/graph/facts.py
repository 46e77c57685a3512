"""Entities, relations and facts, by number.

A *fact* is a row (head, relation, tail). An *edge* is a fact read in one direction: relation r becomes the
directed relations 2r (head to tail) and 2r + 1 (tail to head). A *query* is a row (entity, directed relation).
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Vocabulary:
    """The user's ids in the order of their numbers. Without a name of its own, an item's name is its id."""

    ids: list[str]
    names: list[str]
    descriptions: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {id_: number for number, id_ in enumerate(self.ids)}


@dataclass(frozen=True)
class Graph:
    entities: Vocabulary
    relations: Vocabulary
    facts: Ints  # [facts, 3]
    types: Vocabulary = field(default_factory=lambda: Vocabulary([], [], []))
    typings: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))  # sorted rows (entity, type)


def inverse(directed_relations: Ints) -> Ints:
    return directed_relations ^ 1


def both_directions(facts: Ints) -> Ints:
    """The edges [2 * facts, 3]: all facts forwards, then all backwards."""
    forwards = facts * [1, 2, 1]
    return np.concatenate([forwards, forwards[:, ::-1] + [0, 1, 0]])


def as_facts(edges: Ints) -> Ints:
    return np.where(edges[:, 1:2] % 2, edges[:, ::-1], edges) // [1, 2, 1]


def distinct_rows(rows: Ints) -> Ints:
    """As np.unique(rows, axis=0), which is many times slower."""
    shape = tuple(rows.max(axis=0, initial=0) + 1)
    keys = np.sort(np.ravel_multi_index(tuple(rows.T), shape))
    return np.stack(np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape), axis=1)


def distinct_queries(edges: Ints) -> tuple[Ints, Ints]:
    """The sorted queries that these edges answer, and each edge's place among them."""
    _, first, places = np.unique(edges[:, 0] << 32 | edges[:, 1], return_index=True, return_inverse=True)
    return edges[first, :2], places


def among(rows: Ints, others: Ints) -> NDArray[np.bool_]:
    """Which of the rows also stand in `others`."""
    both = np.concatenate([rows, others])
    keys = np.ravel_multi_index(tuple(both.T), tuple(both.max(axis=0, initial=0) + 1))
    return np.isin(keys[: len(rows)], keys[len(rows) :])
