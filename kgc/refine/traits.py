"""Evidence from entities that share traits. A trait is a (relation, neighbour) pair, or else a word or a type.

Call the entities that already have a candidate as their answer its *askers*. Is the query's entity like the
candidate's askers, and is the candidate like the query's known answers?
"""

from functools import lru_cache
from threading import get_ident
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.compiled import across_threads, orderly_routine
from kgc.graph import Adjacency, Ints, targets_of

COLUMNS = 11
# Samples stand in for long lists, so that a hub costs no more than these.
MOST_COMPARED, MOST_COUNTED, MOST_ANSWERS = 2048, 256, 64
UNSEEN_CASES = 3  # added to each rule's count, so that one case is no certainty


class Traits(NamedTuple):
    starts: NDArray[np.uint32]  # [entities + 1]
    traits: NDArray[np.uint32]
    holder_starts: NDArray[np.uint32]  # [traits + 1]
    holders: NDArray[np.uint32]
    weights: NDArray[np.float32]  # [traits]: the squared inverse document frequency
    scales: NDArray[np.float32]  # [entities]: what brings each to unit length

    @classmethod
    def of(cls, holder_starts: NDArray, holders: NDArray, entities: int) -> Traits:
        by_entity = csr_array((np.ones(len(holders)), holders, holder_starts), (len(holder_starts) - 1, entities))
        by_entity = by_entity.T.tocsr()
        weights = np.log((entities + 1) / np.diff(holder_starts).clip(min=1)) ** 2
        lists = by_entity.indptr, by_entity.indices, holder_starts, holders
        starts, traits, holder_starts, holders = (each.astype(np.uint32) for each in lists)
        scales = 1 / np.sqrt(by_entity @ weights + 1e-9)
        return cls(starts, traits, holder_starts, holders, weights.astype(np.float32), scales.astype(np.float32))

    @classmethod
    def of_graph(cls, adjacency: Adjacency) -> Traits:
        return cls.of(adjacency.edge_starts, adjacency.targets, adjacency.entities)

    def evidence(self, adjacency: Adjacency, queries: Ints, entities: Ints) -> Floats:
        """[queries, places, COLUMNS], none below zero."""

        def of_rows(queries: Ints, entities: Ints) -> Floats:
            return _evidence(self, adjacency, queries, entities, _tallies(len(self.weights), get_ident()))

        return across_threads(of_rows, (), queries, entities)


@lru_cache(maxsize=4)
def _tallies(traits: int, thread: int) -> Floats:
    """Zeros, which each use restores. On a large graph, clearing them afresh would take longer than a query."""
    return np.zeros((traits, 2), np.float32)


@orderly_routine
def _evidence(traits: Traits, adjacency: Adjacency, queries: Ints, entities: Ints, tallies: Floats) -> Floats:
    found = np.zeros((entities.shape[0], entities.shape[1], COLUMNS), np.float32)
    overlaps, latest = np.zeros(len(traits.scales), np.float32), np.zeros(len(traits.scales), np.uint32)
    links = np.empty((entities.shape[1] * MOST_COMPARED + 1, 2), np.uint32)
    for row in range(len(queries)):
        query = queries[row, 0], queries[row, 1], entities[row]
        _likeness_to_askers(traits, adjacency, *query, overlaps, found[row, :, :5])
        _rules_from_own_traits(traits, adjacency, *query, latest, links, found[row, :, 5:8])
        _likeness_to_answers(traits, adjacency, *query, tallies, found[row, :, 8:])
    return found


@orderly_routine
def _likeness_to_askers(
    traits: Traits, adjacency: Adjacency, entity: int, relation: int, candidates: Ints, overlaps: Floats, out: Floats
) -> None:
    """The cosine with the candidate; and with its askers, the sums of squares and of fourth powers, best and mean."""
    own_traits = _traits_of(traits, entity)[:MOST_COMPARED]
    for trait in own_traits:
        for holder in _holders_of(traits, trait)[:MOST_COMPARED]:
            overlaps[holder] += traits.weights[trait] * traits.scales[entity]
    for place, candidate in enumerate(candidates):
        askers = targets_of(adjacency, candidate, relation ^ 1)[:MOST_COMPARED]
        total = squares = fourths = best = np.float32(0)
        for asker in askers:
            cosine = overlaps[asker] * traits.scales[asker]
            total, squares, fourths, best = total + cosine, squares + cosine**2, fourths + cosine**4, max(best, cosine)
        out[place, 0] = overlaps[candidate] * traits.scales[candidate]
        out[place, 1], out[place, 2], out[place, 3] = np.sqrt(squares), np.sqrt(np.sqrt(fourths)), best
        out[place, 4] = total / (len(askers) + 1)
    for trait in own_traits:
        for holder in _holders_of(traits, trait)[:MOST_COMPARED]:
            overlaps[holder] = 0


@orderly_routine
def _rules_from_own_traits(
    traits: Traits,
    adjacency: Adjacency,
    entity: int,
    relation: int,
    candidates: Ints,
    latest: NDArray,
    links: NDArray,
    out: Floats,
) -> None:
    """The rules "has this trait, so has this answer": the best confidence, the sum of their squares, and the best
    when counting only the holders that have any of the candidates."""
    used = 0
    for place, candidate in enumerate(candidates):  # chain each asker to the places of its answers
        for asker in targets_of(adjacency, candidate, relation ^ 1)[:MOST_COMPARED]:
            used += 1
            links[used, 0], links[used, 1], latest[asker] = place, latest[asker], used
    hits, best, squares, best_partial = np.zeros((4, len(candidates)), np.float32)
    for trait in _traits_of(traits, entity)[:MOST_COUNTED]:
        holders, answering = _holders_of(traits, trait)[:MOST_COUNTED], 0
        for holder in holders:
            link = latest[holder]
            answering += link > 0
            while link:
                hits[links[link, 0]] += 1
                link = links[link, 1]
        per_holder, per_answering = (
            np.float32(1 / (len(holders) + UNSEEN_CASES)),
            np.float32(1 / (answering + UNSEEN_CASES)),
        )
        for place in range(len(candidates) if answering else 0):
            best[place] = max(best[place], hits[place] * per_holder)
            squares[place] += (hits[place] * per_holder) ** 2
            best_partial[place] = max(best_partial[place], hits[place] * per_answering)
            hits[place] = 0
    out[:, 0], out[:, 1], out[:, 2] = best, squares, best_partial
    for candidate in candidates:
        for asker in targets_of(adjacency, candidate, relation ^ 1)[:MOST_COMPARED]:
            latest[asker] = 0


@orderly_routine
def _likeness_to_answers(
    traits: Traits, adjacency: Adjacency, entity: int, relation: int, candidates: Ints, tallies: Floats, out: Floats
) -> None:
    """The mean cosine with the known answers; and of the rules "has this trait, so is an answer", the best
    confidence and the sum of their squares."""
    known = targets_of(adjacency, entity, relation)
    answers = known[:MOST_ANSWERS]
    if not len(answers):
        return
    for answer in answers:
        for trait in _traits_of(traits, answer)[:MOST_COMPARED]:
            tallies[trait, 0] += traits.weights[trait] * traits.scales[answer]
            tallies[trait, 1] += len(known) / len(answers) / (len(_holders_of(traits, trait)) + UNSEEN_CASES)
    for place, candidate in enumerate(candidates):
        total = best = squares = np.float32(0)
        for trait in _traits_of(traits, candidate)[:MOST_COMPARED]:
            confidence = tallies[trait, 1]
            total, best, squares = total + tallies[trait, 0], max(best, confidence), squares + confidence**2
        out[place, 0], out[place, 1], out[place, 2] = total * traits.scales[candidate] / len(answers), best, squares
    for answer in answers:
        for trait in _traits_of(traits, answer)[:MOST_COMPARED]:
            tallies[trait, 0] = tallies[trait, 1] = 0


@orderly_routine
def _traits_of(traits: Traits, entity: int) -> NDArray:
    return traits.traits[traits.starts[entity] : traits.starts[entity + 1]]


@orderly_routine
def _holders_of(traits: Traits, trait: int) -> NDArray:
    return traits.holders[traits.holder_starts[trait] : traits.holder_starts[trait + 1]]
