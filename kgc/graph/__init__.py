"""The graph in memory."""

from kgc.graph.adjacency import Adjacency, count_of, places_with, targets_of
from kgc.graph.facts import Graph, Ints, Vocabulary, among, both_directions, distinct_queries, inverse
from kgc.graph.holdout import Fold, Split

__all__ = [
    "Adjacency",
    "Fold",
    "Graph",
    "Ints",
    "Split",
    "Vocabulary",
    "among",
    "both_directions",
    "count_of",
    "distinct_queries",
    "inverse",
    "places_with",
    "targets_of",
]
