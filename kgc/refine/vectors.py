"""Evidence from a space of entity vectors, structural or of text."""

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Floats
from kgc.compiled import across_threads, dot, routine
from kgc.encoders import Space
from kgc.graph import Adjacency, Ints, neighbours_of, targets_of

COLUMNS = 9
MOST_COMPARED = 16


def vector_evidence(space: Space, adjacency: Adjacency, queries: Ints, entities: Ints) -> Floats:
    """[queries, places, COLUMNS]: the decoder's logit, and the cosines that `_cosines` lists."""
    cosines = across_threads(_cosines, (space.directions, adjacency), queries, entities)
    return np.dstack([space.scores(queries, entities), cosines])


@routine
def _cosines(directions: Floats, adjacency: Adjacency, queries: Ints, entities: Ints) -> Floats:
    """Between the two entities; and the best and mean between each and those that stand where it would stand, and
    the best between each and the other's neighbours."""
    found = np.empty((entities.shape[0], entities.shape[1], COLUMNS - 1), np.float32)
    for row in range(len(queries)):
        entity, relation = queries[row, 0], queries[row, 1]
        answers, neighbours = targets_of(adjacency, entity, relation), neighbours_of(adjacency, entity)
        for place, candidate in enumerate(entities[row]):
            out = found[row, place]
            out[0] = dot(directions, entity, directions, candidate)
            out[1], out[2] = _best_and_mean(directions, candidate, answers)
            out[3], out[4] = _best_and_mean(directions, entity, targets_of(adjacency, candidate, relation ^ 1))
            out[5], _ = _best_and_mean(directions, candidate, neighbours)
            out[6], out[7] = _best_and_mean(directions, entity, neighbours_of(adjacency, candidate))
    return found


@routine
def _best_and_mean(directions: Floats, entity: int, others: NDArray) -> tuple[float, float]:
    sample = others[:: 1 + (len(others) - 1) // MOST_COMPARED] if len(others) else others
    best = total = 0.0
    for other in sample:
        cosine = dot(directions, entity, directions, other) if other != entity else 0.0
        best, total = max(best, cosine), total + cosine
    return best, total / max(len(sample), 1)
