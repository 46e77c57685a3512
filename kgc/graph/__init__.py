"""The graph in memory."""

from kgc.graph.adjacency import Adjacency, count_of, neighbours_of, places_with, targets_of
from kgc.graph.distances import hops_between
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
    "hops_between",
    "inverse",
    "neighbours_of",
    "places_with",
    "targets_of",
]
