"""Two graphs to align, by number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.graph import Adjacency, Graph, Ints
from kgc.matching.assignment import Pairs

HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_HELD_OUT = 0.2, 2000, 30


@dataclass(frozen=True)
class Side:
    graph: Graph
    names: list[str]  # empty where an entity has only an opaque id
    texts: list[str]  # its description and its attributes' values
    attributes: csr_array  # [entities, attributes and types], of ones
    attribute_names: list[str]

    def __len__(self) -> int:
        return len(self.graph.entities)

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency.of(self.graph.facts, len(self), len(self.graph.relations))

    @cached_property
    def neighbours(self) -> csr_array:
        """[entities, entities], with a one wherever a fact joins two."""
        ends = self.graph.facts[self.graph.facts[:, 0] != self.graph.facts[:, 2]][:, ::2].T
        links = csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), (len(self), len(self)))
        return (links + links.T).sign()

    @cached_property
    def relations(self) -> csr_array:
        """[entities, directed relations], of ones."""
        starts, relations = self.adjacency[:2]
        shape = len(self), self.adjacency.directed_relations
        return csr_array((np.ones(len(relations), np.float32), relations, starts), shape)

    @cached_property
    def rarities(self) -> Floats:
        """How much it says to have each entity as a neighbour, from 0 to 1."""
        return (1 - np.log1p(np.diff(self.neighbours.indptr)) / np.log1p(len(self))).astype(np.float32)


@dataclass(frozen=True)
class Task:
    left: Side
    right: Side
    seeds: Ints  # [links, 2], one to one
    # The papers' closed protocol tells which entities have a partner, and pairs those only with each other.
    partnered: tuple[NDArray[np.bool_], NDArray[np.bool_]] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    @cached_property
    def pools(self) -> tuple[Ints, Ints]:
        """A pair's entities must be of one pool. Seeds are in none, which is -1."""
        left, right = (np.zeros(size, np.int64) for size in self.shape)
        for side, pools in enumerate((left, right)):
            pools[self.partnered[side] if self.partnered else []] = 1
            pools[self.seeds[:, side]] = -1
        return left, right

    def possible(self, pairs: Pairs) -> Pairs:
        left, right = self.pools[0][pairs.lefts], self.pools[1][pairs.rights]
        return pairs.where((left == right) & (left >= 0))

    def holding_out(self, rng: np.random.Generator) -> tuple[Task, Ints]:
        """A task without some of the seeds, and those seeds, unless they would be too few to learn from."""
        count = min(int(HELD_OUT_SHARE * len(self.seeds)), MOST_HELD_OUT)
        held_out, kept = np.split(rng.permutation(self.seeds), [count if count >= FEWEST_HELD_OUT else 0])
        return replace(self, seeds=kept), held_out


class Outcome(NamedTuple):
    pairs: Pairs
    scores: Floats  # by which a method ranks them
    chances: Floats
