"""Which facts each stage may learn from."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from kgc.graph.adjacency import Adjacency
from kgc.graph.facts import Graph, Ints, among, both_directions, distinct_queries

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT_FACTS = 15_000


class Fold(IntEnum):
    """What a held-out query is used for."""

    RERANKER = 0  # trains the language model
    WEIGHTS = 1  # tunes the stages' weights and the calibration
    ESTIMATE = 2  # gives the printed figures, and chooses nothing


FOLD_SHARES = (0.6, 0.25, 0.15)


@dataclass(frozen=True)
class Split:
    """The answering graph, and the facts that are kept from the stages that learn from structure.

    Held-out facts are part of the answering graph when they were cut from it, and not when the user gave them.
    """

    graph: Graph
    held_out: Ints  # [facts, 3]
    folds: Ints  # [held-out facts, 2]: the fold of each fact's tail query and of its head query

    @classmethod
    def of(cls, graph: Graph, validation: Ints | None, seed: int) -> Split:
        rng = np.random.default_rng(seed)
        if validation is None:
            count = min(int(HELD_OUT_SHARE * len(graph.facts)), MOST_HELD_OUT_FACTS)
            held_out = rng.permutation(graph.facts)[:count]
        else:
            held_out = validation[~among(validation, graph.facts)]
        queries, places = distinct_queries(both_directions(held_out))
        folds = rng.choice(len(Fold), len(queries), p=FOLD_SHARES)
        return cls(graph, held_out, folds[places].reshape(2, -1).T)

    @cached_property
    def fitting_facts(self) -> Ints:
        return self.graph.facts[~among(self.graph.facts, self.held_out)]

    @cached_property
    def held_out_adjacency(self) -> Adjacency:
        return self.adjacency(self.held_out)

    def adjacency(self, facts: Ints) -> Adjacency:
        return Adjacency.of(facts, len(self.graph.entities), len(self.graph.relations))

    def queries(self, fold: Fold | None = None) -> Ints:
        """The held-out queries, or a fold's, in an order that is random but fixed, so that any start is a sample."""
        edges = both_directions(self.held_out)
        queries, _ = distinct_queries(edges if fold is None else edges[self.folds.T.ravel() == fold])
        return np.random.default_rng(0).permutation(queries)

    @cached_property
    def avoids_joined_pairs(self) -> bool:
        """Whether held-out facts avoid the pairs that the fitting graph joins, though its own facts do not.

        Some graphs are split that way. Training must then ask likewise, or it learns rules between
        parallel edges that never apply.
        """
        fitting, held_out = _pairs(self.fitting_facts), _pairs(self.held_out)
        _, sizes = np.unique(fitting, return_counts=True)
        expected = len(held_out) * sizes[sizes > 1].sum() / len(fitting)
        return bool(expected >= 10 and np.isin(held_out, fitting).sum() < 0.1 * expected and sizes.min() == 1)

    def hide(self, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A random share of the fitting facts, at least one, is hidden. Returns the shown and the hidden."""
        facts = self.fitting_facts
        hidden = np.zeros(len(facts), bool)
        hidden[rng.choice(len(facts), max(round(share * len(facts)), 1), replace=False)] = True
        return facts[~hidden], facts[hidden]

    def like_held_out(self, hidden: Ints, shown: Ints) -> Ints:
        """Those of the hidden facts that could have been held out."""
        return hidden[~np.isin(_pairs(hidden), _pairs(shown))] if self.avoids_joined_pairs else hidden


def _pairs(facts: Ints) -> Ints:
    return facts[:, ::2].min(axis=1) << 32 | facts[:, ::2].max(axis=1)
