"""What matched neighbours say of a pair, by how rare they are and by how well the two relations to them agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.compiled import across_threads, routine
from kgc.graph import Ints
from kgc.matching.assignment import Pairs
from kgc.matching.task import Side

MOST_RELATIONS = 4096  # the rarer ones share the last number
MOST_FOLLOWED = 1000  # of a hub's edges
PROPOSALS = 14
UNSEEN_AGREEMENT = 0.01
COLUMNS = 4


class Edges(NamedTuple):
    """Each entity's edges, by neighbour."""

    starts: Ints
    targets: NDArray[np.int32]
    relations: NDArray[np.int32]
    shares: Floats  # 1 / sqrt(how many entities have this relation to this neighbour)
    back_shares: Floats  # the same for the edge that comes back
    rarities: Floats  # [entities]

    @classmethod
    def of(cls, side: Side) -> Edges:
        adjacency, sizes = side.adjacency, side.adjacency.group_sizes
        sources, relations = (
            adjacency.group_sources.repeat(sizes),
            adjacency.group_relations.repeat(sizes).astype(np.int64),
        )
        targets = adjacency.targets.astype(np.int64)
        back = adjacency.answer_counts(np.stack([targets, relations ^ 1], 1))
        uses = np.bincount(relations // 2, minlength=1)
        common = np.minimum((-uses).argsort(kind="stable").argsort(), MOST_RELATIONS // 2 - 1)
        order = np.lexsort([targets, sources])
        order = order[sources[order] != targets[order]]
        return cls(
            np.searchsorted(sources[order], np.arange(len(side) + 1)),
            targets[order].astype(np.int32),
            (2 * common[relations // 2] + relations % 2)[order].astype(np.int32),
            (back[order] ** -0.5).astype(np.float32),
            (sizes.repeat(sizes)[order] ** -0.5).astype(np.float32),
            side.rarities,
        )


class Matched(NamedTuple):
    """Each entity's likely partners."""

    starts: NDArray[np.int32]
    partners: NDArray[np.int32]
    chances: Floats

    @classmethod
    def of(cls, matrix: csr_array) -> Matched:
        return cls(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(np.float32))


class Neighbourhoods:
    def __init__(self, left: Edges, right: Edges, matched: csr_array) -> None:
        self.edges, self.matched = (left, right), (Matched.of(matched), Matched.of(matched.T.tocsr()))
        self.masses = matched.sum(1), matched.sum(0)
        together = np.zeros((left.relations.max(initial=0) + 2, right.relations.max(initial=0) + 2), np.float32)
        _count_parallel_edges(left, right, self.matched[0], together)
        totals = map(_matched_edges, self.edges, self.masses, together.shape, strict=True)
        self.agreement = (together - 0.5).clip(min=0) / np.sqrt(np.outer(*totals) + 1) + np.float32(UNSEEN_AGREEMENT)

    def proposals(self, pools: tuple[Ints, Ints], side: int) -> Ints:
        """Rows (left, right): for each entity of this side, those that its matched neighbours speak for most."""
        entities = np.flatnonzero(pools[side] >= 0)
        agreement = np.ascontiguousarray(self.agreement.T) if side else self.agreement
        other = self.edges[1 - side]
        appeals = ((1.1 - self.masses[1 - side].clip(max=1) ** 2) ** 0.25 / (np.diff(other.starts) + 2) ** 0.25).astype(
            np.float32
        )
        tables = self.edges[side], other, self.matched[side], agreement, appeals, pools[1 - side]
        found = across_threads(_propose, tables, entities, pools[side][entities])
        rows = np.stack([entities.repeat(PROPOSALS), found.ravel()][:: 1 - 2 * side], axis=1)
        return rows[found.ravel() >= 0]

    def features(self, pairs: Pairs) -> dict[str, Floats]:
        shared, agreeing, deciding, expected = across_threads(
            _compare, (*self.edges, self.matched[0], self.agreement), *pairs
        ).T
        left, right = (
            _matched_neighbours(edges, masses)[entities]
            for edges, masses, entities in zip(self.edges, self.masses, pairs, strict=True)
        )
        unshared = np.stack([left - shared, right - shared]).clip(min=0)
        degrees = [np.log1p(np.diff(edges.starts))[entities] for edges, entities in zip(self.edges, pairs, strict=True)]
        return {
            "shared": np.log1p(4 * shared),
            "shared share": shared / (np.sqrt(left * right) + 0.2),
            "agreeing": np.log1p(agreeing),
            "agreeing share": expected / (np.sqrt(left * right) + 0.2),
            "deciding": np.log1p(4 * deciding),
            "fewer unshared": np.log1p(unshared.min(0)),
            "more unshared": np.log1p(unshared.max(0)),
            "degrees apart": np.abs(np.subtract(*degrees)),
        }


def _matched_edges(edges: Edges, masses: Floats, relations: int) -> Floats:
    weights = masses.repeat(np.diff(edges.starts)) * masses[edges.targets]
    return np.bincount(edges.relations, weights, relations).astype(np.float32)


def _matched_neighbours(edges: Edges, masses: Floats) -> Floats:
    sources = np.arange(len(masses)).repeat(np.diff(edges.starts))
    first = np.diff(sources << 32 | edges.targets, prepend=-1) > 0
    return np.bincount(sources, first * (masses * edges.rarities)[edges.targets], len(masses)).astype(np.float32)


@routine
def _first_edge(edges: Edges, entity: int, target: int) -> int:
    start = edges.starts[entity]
    return start + np.searchsorted(edges.targets[start : edges.starts[entity + 1]], target)


@routine
def _count_parallel_edges(left: Edges, right: Edges, matched: Matched, out: Floats) -> None:
    for entity in range(len(left.starts) - 1):
        for link in range(matched.starts[entity], matched.starts[entity + 1]):
            partner = matched.partners[link]
            for edge in range(left.starts[entity], left.starts[entity + 1]):
                for far in range(matched.starts[left.targets[edge]], matched.starts[left.targets[edge] + 1]):
                    other = _first_edge(right, partner, matched.partners[far])
                    while other < right.starts[partner + 1] and right.targets[other] == matched.partners[far]:
                        out[left.relations[edge], right.relations[other]] += (
                            matched.chances[link] * matched.chances[far]
                        )
                        other += 1


@routine
def _propose(
    own: Edges,
    other: Edges,
    matched: Matched,
    agreement: Floats,
    appeals: Floats,
    pools: Ints,
    entities: Ints,
    wanted: Ints,
) -> Ints:
    found = np.full((len(entities), PROPOSALS), -1)
    tally, met = np.zeros(len(pools), np.float32), np.empty(len(pools) + 1, np.int64)
    for row, entity in enumerate(entities):
        count = 0
        for edge in range(own.starts[entity], own.starts[entity + 1]):
            for link in range(matched.starts[own.targets[edge]], matched.starts[own.targets[edge] + 1]):
                first, last = other.starts[matched.partners[link]], other.starts[matched.partners[link] + 1]
                weight = matched.chances[link] * own.rarities[own.targets[edge]]
                for back in range(first, min(last, first + MOST_FOLLOWED)):
                    candidate = other.targets[back]
                    if pools[candidate] == wanted[row]:
                        met[count] = candidate
                        count += tally[candidate] == 0
                        fit = agreement[own.relations[edge], other.relations[back] ^ 1]
                        tally[candidate] += weight * (0.2 + fit) * (0.5 + other.back_shares[back]) + 1e-9
        scores = -tally[met[:count]] * appeals[met[:count]]
        best = np.argsort(scores)[:PROPOSALS]
        found[row, : len(best)] = met[best]
        tally[met[:count]] = 0
    return found


@routine
def _compare(left: Edges, right: Edges, matched: Matched, agreement: Floats, lefts: Ints, rights: Ints) -> Floats:
    """Sums over the matched neighbours that both have, each by the best pair of relations that lead to it."""
    found = np.zeros((len(lefts), COLUMNS), np.float32)
    for row in range(len(lefts)):
        edge, end, entity = left.starts[lefts[row]], left.starts[lefts[row] + 1], rights[row]
        while edge < end:
            neighbour, first = left.targets[edge], edge
            while edge < end and left.targets[edge] == neighbour:
                edge += 1
            for link in range(matched.starts[neighbour], matched.starts[neighbour + 1]):
                partner, fit, deciding = matched.partners[link], np.float32(0), np.float32(0)
                other = _first_edge(right, entity, partner)
                while other < right.starts[entity + 1] and right.targets[other] == partner:
                    for own in range(first, edge):
                        each = agreement[left.relations[own], right.relations[other]]
                        fit, deciding = max(fit, each), max(deciding, each * left.shares[own] * right.shares[other])
                    other += 1
                if fit:
                    chance, rarity = matched.chances[link], np.sqrt(left.rarities[neighbour] * right.rarities[partner])
                    found[row, 0] += chance * rarity
                    found[row, 1] += chance * np.log1p(300 * deciding)
                    found[row, 2] += chance * deciding
                    found[row, 3] += chance * rarity * np.sqrt(fit)
    return found
