"""One-to-one matching over sparse candidate pairs, in which anything may stay unmatched."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.compiled import routine
from kgc.graph import Ints

SWEEPS, CSLS_NEIGHBOURS = 40, 10
LARGEST_LOG_ODDS = 300.0


class Pairs(NamedTuple):
    """Distinct, and sorted by left and then by right."""

    lefts: Ints
    rights: Ints

    @classmethod
    def of(cls, rows: Iterable[Ints]) -> Pairs:
        """From arrays of rows (left, right)."""
        joined = np.concatenate([np.empty((0, 2), np.int64), *rows])
        keys = np.sort(joined[:, 0] << 32 | joined[:, 1])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls(keys >> 32, keys & 0xFFFFFFFF)

    @property
    def rows(self) -> Ints:
        return np.stack(self, axis=1)

    def where(self, chosen: NDArray[np.bool_]) -> Pairs:
        return Pairs(self.lefts[chosen], self.rights[chosen])

    def matrix(self, values: Floats, shape: tuple[int, int]) -> csr_array:
        return csr_array((values, (self.lefts, self.rights)), shape, np.float32)


class Beliefs(NamedTuple):
    chances: Floats  # that each pair is matched
    freedoms: Floats  # [2, pairs]: the log-chance that no other takes its right entity, and its left one


def beliefs(pairs: Pairs, log_odds: Floats) -> Beliefs:
    """The marginals of a matching, by belief propagation (Williams and Lau, 2014).

    `log_odds` weigh each pair against leaving both its entities unmatched.
    """
    if not len(log_odds):
        return Beliefs(np.empty(0), np.empty((2, 0)))
    odds = np.exp(log_odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS), dtype=np.float64)
    free = np.ones((2, len(odds)))
    for _ in range(SWEEPS):
        _freedoms(pairs.lefts, odds, free[0], free[1])
        _freedoms(pairs.rights, odds, free[1], free[0])
    own = odds * free[0] * free[1]
    return Beliefs(own / (1 + own), np.log(free))


def places_by_group(groups: Ints, values: Floats) -> Ints:
    """Each entry's place, from 0, when those of its group are sorted from the highest value down."""
    order = np.lexsort([-values, groups])
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places


def csls(pairs: Pairs, cosines: Floats) -> Floats:
    """Twice the cosine, less each of the two's mean with its nearest (Conneau et al., 2018), which humbles hubs."""
    contrasts = 2 * cosines
    for entities in pairs:
        near = places_by_group(entities, cosines) < CSLS_NEIGHBOURS
        contrasts -= np.bincount(entities, cosines * near)[entities] / np.bincount(entities, near)[entities]
    return contrasts


def mutually_best(pairs: Pairs, values: Floats) -> NDArray[np.bool_]:
    return (places_by_group(pairs.lefts, values) == 0) & (places_by_group(pairs.rights, values) == 0)


def accepted(pairs: Pairs, chances: Floats) -> NDArray[np.bool_]:
    return mutually_best(pairs, chances) & (chances >= 0.5)


@routine
def _freedoms(entities: Ints, odds: Floats, others: Floats, out: Floats) -> None:
    """1 / (1 + the claims of each pair's rivals). The largest claim is summed apart, as it would swamp the rest."""
    best, rest = np.zeros(entities.max() + 1), np.ones(entities.max() + 1)
    for pair, entity in enumerate(entities):
        claim = odds[pair] * others[pair]
        rest[entity] += min(claim, best[entity])
        best[entity] = max(claim, best[entity])
    for pair, entity in enumerate(entities):
        claim = odds[pair] * others[pair]
        out[pair] = 1 / (rest[entity] if claim >= best[entity] else max(rest[entity] + best[entity] - claim, 1.0))
