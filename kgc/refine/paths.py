"""Rules of one and two steps: "r1 and then r2 lead from an entity to another, so r does too"."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Floats
from kgc.compiled import across_threads, routine
from kgc.graph import Adjacency, Ints, neighbours_of, targets_of

COLUMNS = 5
SAMPLED_ENTITIES = 200  # for each relation, of those that have it
MOST_EDGES = 512  # of one entity, so that a hub costs no more
UNSEEN_CASES = 5  # added to each rule's count, so that one case is no certainty
LEAST_CONFIDENCE = 0.002


class PathRules(NamedTuple):
    """Only the rules that held are kept. With d directed relations, a rule's body is r1 (d + 1) + r2, where
    r2 = d stands for no second step."""

    starts: Ints  # [directed relations + 1]
    bodies: Ints  # ascending for each relation
    confidences: NDArray[np.float32]

    @classmethod
    def mine(cls, adjacency: Adjacency, seed: int) -> PathRules:
        shuffled = np.random.default_rng(seed).permutation(len(adjacency.group_relations))
        order = shuffled[np.argsort(adjacency.group_relations[shuffled], kind="stable")]
        ends = np.searchsorted(adjacency.group_relations[order], np.arange(1, adjacency.directed_relations))
        rules = [
            _rules_for(adjacency, relation, entities[:SAMPLED_ENTITIES])
            for relation, entities in enumerate(np.split(adjacency.group_sources[order], ends))
        ]
        bodies, confidences = map(np.concatenate, zip(*rules, strict=True))
        return cls(np.cumsum([0, *(len(each) for each, _ in rules)]), bodies, confidences)

    def evidence(self, adjacency: Adjacency, queries: Ints, entities: Ints) -> Floats:
        """[queries, places, COLUMNS]: the best confidence of one step and of two, the sum of the latter, and the
        number of direct edges and of two-step paths, with the paths through hubs counting less."""
        return across_threads(_evidence, (self, adjacency), queries, entities)

    def paths_between(self, adjacency: Adjacency, entity: int, relation: int, goal: int) -> tuple[Ints, Ints, Floats]:
        """Each path's body, its middle entity or -1, and the confidence of its rule for this relation."""
        bodies, middles = _paths_between(adjacency, entity, goal).T
        own = slice(*self.starts[relation : relation + 2])
        places = np.searchsorted(self.bodies[own], bodies)
        known = np.append(self.bodies[own], -1)[places] == bodies
        return bodies, middles, np.append(self.confidences[own], 0)[places] * known

    def of_one_step(self) -> Floats:
        """[body's relation, implied relation]"""
        size = len(self.starts) - 1
        firsts, seconds = np.divmod(self.bodies, size + 1)
        table, direct = np.zeros((size, size), np.float32), seconds == size
        table[firsts[direct], np.repeat(np.arange(size), np.diff(self.starts))[direct]] = self.confidences[direct]
        return table


def _rules_for(adjacency: Adjacency, relation: int, entities: Ints) -> tuple[Ints, NDArray[np.float32]]:
    bodies, hits = np.unique(_bodies_that_held(adjacency, relation, entities), return_counts=True)
    confidences = np.minimum(hits / (_count_paths(adjacency, entities, bodies) + UNSEEN_CASES), 1)
    kept = confidences >= LEAST_CONFIDENCE
    return bodies[kept], confidences[kept].astype(np.float32)


@routine
def _bodies_that_held(adjacency: Adjacency, relation: int, entities: Ints) -> Ints:
    latest, links = np.zeros(len(adjacency.group_starts), np.uint32), np.empty((MOST_EDGES + 1, 2), np.uint32)
    paths, held = np.empty((MOST_EDGES, 2), np.int64), []
    for entity in entities:
        _mark_first_steps(adjacency, entity, latest, links)
        for answer in targets_of(adjacency, entity, relation)[:MOST_EDGES]:
            for body in paths[: _list_paths(adjacency, answer, latest, links, paths), 0]:
                if body != (relation + 1) * (adjacency.directed_relations + 1) - 1:  # the fact itself
                    held.append(body)
        latest[neighbours_of(adjacency, entity)[:MOST_EDGES]] = 0
    return np.array(held)


@routine
def _count_paths(adjacency: Adjacency, entities: Ints, bodies: Ints) -> Ints:
    """How many paths of each body start at these entities. It reads only the sizes of the last step's groups."""
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    stride = adjacency.directed_relations + 1
    firsts = np.searchsorted(bodies, stride * np.arange(stride))
    counts, seconds = np.zeros(len(bodies), np.int64), np.zeros(stride, np.int64)
    for entity in entities:
        end = edge_starts[group_starts[entity]] + MOST_EDGES
        for group in range(group_starts[entity], group_starts[entity + 1]):
            first = np.int64(group_relations[group])
            for middle in targets[edge_starts[group] : min(edge_starts[group + 1], end)]:
                seconds[-1] += 1
                for second in range(group_starts[middle], group_starts[middle + 1]):
                    seconds[group_relations[second]] += edge_starts[second + 1] - edge_starts[second]
            for rule in range(firsts[first], firsts[first + 1]):
                counts[rule] += seconds[bodies[rule] - first * stride]
            seconds[:] = 0
    return counts


@routine
def _evidence(rules: PathRules, adjacency: Adjacency, queries: Ints, entities: Ints) -> Floats:
    found = np.zeros((entities.shape[0], entities.shape[1], COLUMNS), np.float32)
    latest, links = np.zeros(len(adjacency.group_starts), np.uint32), np.empty((MOST_EDGES + 1, 2), np.uint32)
    paths = np.empty((MOST_EDGES, 2), np.int64)
    for row in range(len(queries)):
        entity, own = queries[row, 0], slice(rules.starts[queries[row, 1]], rules.starts[queries[row, 1] + 1])
        _mark_first_steps(adjacency, entity, latest, links)
        for place in range(entities.shape[1]):
            count = _list_paths(adjacency, entities[row, place], latest, links, paths)
            _weigh(adjacency, rules.bodies[own], rules.confidences[own], paths[:count], found[row, place])
        for neighbour in neighbours_of(adjacency, entity)[:MOST_EDGES]:
            latest[neighbour] = 0
    return found


@routine
def _paths_between(adjacency: Adjacency, entity: int, goal: int) -> Ints:
    latest, links = np.zeros(len(adjacency.group_starts), np.uint32), np.empty((MOST_EDGES + 1, 2), np.uint32)
    paths = np.empty((MOST_EDGES, 2), np.int64)
    _mark_first_steps(adjacency, entity, latest, links)
    return paths[: _list_paths(adjacency, goal, latest, links, paths)]


@routine
def _weigh(adjacency: Adjacency, bodies: Ints, confidences: Floats, paths: Ints, out: Floats) -> None:
    body, confidence = -1, np.float32(0)
    for path in range(len(paths)):
        if paths[path, 0] != body:
            body = paths[path, 0]
            rule = np.searchsorted(bodies, body)
            confidence = confidences[rule] if rule < len(bodies) and bodies[rule] == body else np.float32(0)
        if paths[path, 1] < 0:
            out[0], out[3] = max(out[0], confidence), out[3] + 1
        else:
            out[1], out[2] = max(out[1], confidence), out[2] + confidence
            out[4] += 1 / len(neighbours_of(adjacency, paths[path, 1]))


@routine
def _mark_first_steps(adjacency: Adjacency, entity: int, latest: NDArray, links: NDArray) -> None:
    """Chain each neighbour to the relations that lead to it: links are rows (relation, earlier link)."""
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    used = 0
    for group in range(group_starts[entity], group_starts[entity + 1]):
        for target in targets[edge_starts[group] : edge_starts[group + 1]][: MOST_EDGES - used]:
            used += 1
            links[used, 0], links[used, 1], latest[target] = group_relations[group], latest[target], used


@routine
def _list_paths(adjacency: Adjacency, goal: int, latest: NDArray, links: NDArray, paths: Ints) -> int:
    """Fill in (body, middle entity or -1) for the paths from the marked entity to the goal, and count them."""
    group_starts, group_relations, edge_starts, targets = adjacency[:4]
    stride, count, link = adjacency.directed_relations + 1, 0, latest[goal]
    while link:
        paths[count, 0], paths[count, 1] = (links[link, 0] + 1) * stride - 1, -1
        count, link = count + 1, links[link, 1]
    for group in range(group_starts[goal], group_starts[goal + 1]):
        for edge in range(edge_starts[group], min(edge_starts[group + 1], edge_starts[group] + MOST_EDGES)):
            link = latest[targets[edge]]
            while link and count < len(paths):
                paths[count, 0], paths[count, 1] = links[link, 0] * stride + (group_relations[group] ^ 1), targets[edge]
                count, link = count + 1, links[link, 1]
    return count
