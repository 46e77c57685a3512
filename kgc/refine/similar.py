"""CoSC's similar-entity score: what do the entities that are most like the query's entity answer?"""

from typing import NamedTuple

import numpy as np
from numba import get_num_threads, njit, prange
from numpy.typing import NDArray

from kgc.candidates import Candidates, Floats
from kgc.graph import Adjacency, Ints, targets_of

SIMILAR_ENTITIES = 50  # the paper's M
COSC_PLACES = 10  # the paper's K
COSC_SCALE = 5


class Support(NamedTuple):
    """The overlap of two entities is the number of (relation, neighbour) pairs that they share."""

    sums: Floats  # [queries, places]: the summed overlaps of the similar entities that have this answer
    totals: Floats  # [queries, 1]: the summed overlaps of all the similar entities

    @property
    def shares(self) -> Floats:
        """The default's score. Unlike the paper's it does not saturate on dense graphs."""
        return np.sqrt(self.sums / (self.totals + 1))


def cosc_scores(support: Support, alpha: float) -> Floats:
    """(K - position) / (K - 1) + alpha (1 - exp(-R / 5)), for the first K places."""
    sums = support.sums[:, :COSC_PLACES]
    positions = np.arange(1, sums.shape[1] + 1)
    return (COSC_PLACES - positions) / (COSC_PLACES - 1) + alpha * (1 - np.exp(-sums / COSC_SCALE))


def similar_entity_support(adjacency: Adjacency, candidates: Candidates) -> Support:
    queries, entities = np.ascontiguousarray(candidates.queries), np.ascontiguousarray(candidates.entities)
    return Support(*_support(adjacency, queries, entities, get_num_threads()))


@njit(cache=True, parallel=True)
def _support(adjacency: Adjacency, queries: Ints, entities: Ints, threads: int) -> tuple[Floats, Floats]:
    sums, totals = np.zeros(entities.shape), np.zeros((len(queries), 1))
    for thread in prange(threads):
        tally = np.zeros(len(adjacency.group_starts), np.int32)
        met = np.empty(len(tally) + 1, np.uint32)
        for row in range(thread, len(queries), threads):
            similar, overlaps = _most_similar(adjacency, queries[row, 0], tally, met)
            totals[row, 0] = overlaps.sum()
            _tally_answers(adjacency, similar, overlaps, queries[row, 1], tally)
            for place, entity in enumerate(entities[row]):
                sums[row, place] = tally[entity] if entity >= 0 else 0
            _tally_answers(adjacency, similar, -overlaps, queries[row, 1], tally)
    return sums, totals


@njit(cache=True)
def _most_similar(adjacency: Adjacency, entity: int, tally: NDArray, met: NDArray) -> tuple[Ints, Ints]:
    """The other entities of the largest overlap, the lower number first among equals. `tally` is left at zero."""
    count = 0
    tally[entity] = 1  # so that it is never listed
    for group in range(adjacency.group_starts[entity], adjacency.group_starts[entity + 1]):
        for edge in range(adjacency.edge_starts[group], adjacency.edge_starts[group + 1]):
            for other in targets_of(adjacency, adjacency.targets[edge], adjacency.group_relations[group] ^ 1):
                met[count] = other
                count += tally[other] == 0
                tally[other] += 1
    tally[entity] = 0
    keys = np.empty(count, np.int64)
    for place in range(count):
        keys[place] = (-np.int64(tally[met[place]]) << 32) + met[place]
        tally[met[place]] = 0
    if count > SIMILAR_ENTITIES:
        keys = np.partition(keys, SIMILAR_ENTITIES)[:SIMILAR_ENTITIES]
    return keys & 0xFFFFFFFF, -(keys >> 32)


@njit(cache=True)
def _tally_answers(adjacency: Adjacency, entities: Ints, amounts: Ints, relation: int, tally: NDArray) -> None:
    for place, entity in enumerate(entities):
        for answer in targets_of(adjacency, entity, relation):
            tally[answer] += amounts[place]
