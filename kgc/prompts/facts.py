"""Which of an entity's facts a prompt shows."""

import numpy as np

from kgc.graph import Adjacency, Ints


def telling_facts(adjacency: Adjacency, query: Ints, count: int) -> list[tuple[int, int]]:
    """(directed relation, neighbour), one for each relation: the asked one, then those with the fewest answers."""
    groups = np.arange(*adjacency.group_starts[query[0] : query[0] + 2], dtype=np.int64)
    relations, starts = adjacency.group_relations[groups], adjacency.edge_starts[groups]
    chosen = np.lexsort([adjacency.edge_starts[groups + 1] - starts, relations != query[1]])[:count]
    return list(zip(relations[chosen].tolist(), adjacency.targets[starts[chosen]].tolist(), strict=True))
