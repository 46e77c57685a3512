"""How deep and how wide the network looks."""

from dataclasses import dataclass, replace

import numpy as np

from kgc.graph import Adjacency, Ints

FEWEST_LAYERS, MOST_LAYERS = 3, 6
COVERED_SHARE = 0.9
SPARSE_DEGREE = 10
NEW_NODES_PER_ROOT_EDGE = 0.27
FEWEST_NEW_NODES, MOST_NEW_NODES = 48, 200  # as means over the layers


@dataclass(frozen=True)
class Shape:
    directed_relations: int
    new_nodes: list[int]  # how many each layer adds
    width: int = 32

    @classmethod
    def suiting(cls, adjacency: Adjacency, hops: Ints) -> Shape:
        """One layer more than most held-out answers are away, so that they hear of more than the shortest paths.

        Each layer adds more nodes than the one before, and a larger graph adds more. A sparse graph has few
        to add at first, and its few edges leave time for wider states, unless it is too small to need them.
        """
        near = hops[hops <= MOST_LAYERS]
        depth = 1 + int(np.quantile(near, COVERED_SHARE, method="higher")) if len(near) else FEWEST_LAYERS
        mean = np.clip(NEW_NODES_PER_ROOT_EDGE * len(adjacency.targets) ** 0.5, FEWEST_NEW_NODES, MOST_NEW_NODES)
        sparse = _is_sparse(adjacency)
        growth = np.geomspace(1, 8 if sparse else 3, np.clip(depth, FEWEST_LAYERS, MOST_LAYERS))
        new_nodes = (mean * growth / growth.mean()).round().astype(int).tolist()
        return cls(adjacency.directed_relations, new_nodes, 64 if sparse and mean > FEWEST_NEW_NODES else 32)

    def for_answering(self, adjacency: Adjacency) -> Shape:
        """On a sparse graph, a network that was trained quickly on a narrow frontier gains from a wider one."""
        return replace(self, new_nodes=[2 * count for count in self.new_nodes]) if _is_sparse(adjacency) else self


def _is_sparse(adjacency: Adjacency) -> bool:
    degrees = adjacency.degrees
    return bool(degrees[degrees > 0].mean() < SPARSE_DEGREE)
