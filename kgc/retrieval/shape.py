"""How deep and how wide the network looks."""

from dataclasses import dataclass

import numpy as np

from kgc.graph import Adjacency, Ints

FEWEST_LAYERS, MOST_LAYERS = 3, 6
COVERED_SHARE = 0.85
NEW_NODES_PER_ROOT_EDGE = 0.27
FEWEST_NEW_NODES, MOST_NEW_NODES = 48, 200  # as means over the layers


@dataclass(frozen=True)
class Shape:
    directed_relations: int
    new_nodes: list[int]  # how many each layer adds
    width: int = 32

    @classmethod
    def suiting(cls, adjacency: Adjacency, hops: Ints) -> "Shape":
        """One layer more than most held-out answers are away, so that they hear of more than the shortest paths.

        Each layer adds more nodes than the one before, and a larger graph adds more.
        """
        near = hops[hops <= MOST_LAYERS]
        depth = 1 + int(np.quantile(near, COVERED_SHARE, method="higher")) if len(near) else FEWEST_LAYERS
        mean = np.clip(NEW_NODES_PER_ROOT_EDGE * len(adjacency.targets) ** 0.5, FEWEST_NEW_NODES, MOST_NEW_NODES)
        growth = np.geomspace(1, 3, np.clip(depth, FEWEST_LAYERS, MOST_LAYERS))
        return cls(adjacency.directed_relations, (mean * growth / growth.mean()).round().astype(int).tolist())
