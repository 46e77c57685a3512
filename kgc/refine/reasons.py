"""The facts behind an answer: paths that follow a rule, and entities that are alike."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgc.graph import Adjacency, targets_of
from kgc.refine.paths import PathRules
from kgc.refine.traits import MOST_COMPARED, Traits

MOST_PATHS, MOST_SHARED_TRAITS = 3, 2
LEAST_RULE_CONFIDENCE, LEAST_SIMILARITY = 0.02, 0.05

type Edge = tuple[int, int, int]


class Ground(NamedTuple):
    kind: Literal["path", "similar"]
    strength: float  # a rule's confidence, or the cosine of two entities' traits
    edges: list[Edge]
    pair: tuple[int, int] | None = None  # the entity of the answer's fact, and the one that is like it


class Reasons:
    def __init__(self, adjacency: Adjacency, rules: PathRules) -> None:
        self.adjacency, self.rules, self.traits = adjacency, rules, Traits.of_graph(adjacency)
        shape = adjacency.entities, len(self.traits.weights)
        self.held = csr_array(
            (np.ones(len(self.traits.traits), np.float32), self.traits.traits, self.traits.starts), shape
        )
        self.sources = adjacency.group_sources

    def __call__(self, entity: int, relation: int, answer: int) -> list[Ground]:
        forwards, backwards = (entity, relation, answer), (answer, relation ^ 1, entity)
        return [*self._paths(*forwards), *self._most_alike(*forwards), *self._most_alike(*backwards)]

    def _paths(self, entity: int, relation: int, answer: int) -> Iterator[Ground]:
        """For each of the surest rules, its path through the entity with the fewest facts."""
        bodies, middles, confidences = self.rules.paths_between(self.adjacency, entity, relation, answer)
        order = np.lexsort([np.diff(self.held.indptr)[middles], bodies, -confidences])
        order = order[(np.diff(bodies[order], prepend=-1) != 0) & (confidences[order] >= LEAST_RULE_CONFIDENCE)]
        for path in order[:MOST_PATHS]:
            first, second = divmod(int(bodies[path]), self.adjacency.directed_relations + 1)
            middle = int(middles[path])
            edges = [(entity, first, answer)] if middle < 0 else [(entity, first, middle), (middle, second, answer)]
            yield Ground("path", float(confidences[path]), edges)

    def _most_alike(self, entity: int, relation: int, answer: int) -> Iterator[Ground]:
        """Of those that have this answer, the one that is most like the entity, with the rarest traits of both."""
        askers, weights, scales = (
            targets_of(self.adjacency, answer, relation ^ 1),
            self.traits.weights,
            self.traits.scales,
        )
        if not len(askers := askers[askers != entity][:MOST_COMPARED]):
            return
        own = self.held[[entity]].indices
        shared = self.held[askers][:, own]
        cosines = shared @ weights[own] * scales[askers] * scales[entity]
        if cosines[best := int(cosines.argmax())] >= LEAST_SIMILARITY:
            other, traits = int(askers[best]), own[shared[[best]].indices]
            edges = [(other, relation, answer)]
            traits = traits[np.argsort(-weights[traits], kind="stable")]
            for trait in traits[np.sort(np.unique(self.sources[traits], return_index=True)[1])[:MOST_SHARED_TRAITS]]:
                source, through = int(self.sources[trait]), int(self.adjacency.group_relations[trait])
                edges += [(source, through, entity), (source, through, other)]
            yield Ground("similar", float(cosines[best]), edges, (entity, other))
