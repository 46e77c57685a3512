"""The graph in memory."""

from kgc.graph.adjacency import Adjacency, neighbours_of, targets_of
from kgc.graph.distances import hops_between
from kgc.graph.facts import (
    Graph,
    Ints,
    Vocabulary,
    among,
    as_facts,
    both_directions,
    distinct_queries,
    distinct_rows,
    inverse,
)
from kgc.graph.holdout import Fold, Split

__all__ = [
    "Adjacency",
    "Fold",
    "Graph",
    "Ints",
    "Split",
    "Vocabulary",
    "among",
    "as_facts",
    "both_directions",
    "distinct_queries",
    "distinct_rows",
    "hops_between",
    "inverse",
    "neighbours_of",
    "targets_of",
]
