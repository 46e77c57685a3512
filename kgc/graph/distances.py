"""How far apart entities are."""

import numpy as np
from numba import njit

from kgc.graph.adjacency import Adjacency, neighbours_of
from kgc.graph.facts import Ints


@njit(cache=True)
def hops_between(adjacency: Adjacency, sources: Ints, goals: Ints, limit: int) -> Ints:
    """The length of the shortest path from each source to its goal, or `limit` + 1 if it is longer or absent."""
    found = np.full(len(sources), limit + 1)
    hops = np.full(len(adjacency.group_starts), -1, np.int8)
    queue = np.empty(len(hops), np.int64)
    for pair, goal in enumerate(goals):
        queue[0], hops[sources[pair]] = sources[pair], 0
        visited, queued = 0, 1
        while visited < queued and hops[goal] < 0 and hops[queue[visited]] < limit:
            for target in neighbours_of(adjacency, queue[visited]):
                if hops[target] < 0:
                    queue[queued], hops[target] = target, hops[queue[visited]] + 1
                    queued += 1
            visited += 1
        if hops[goal] >= 0:
            found[pair] = hops[goal]
        hops[queue[:queued]] = -1
    return found
