"""One graph, prepared for the network to walk on."""

import numpy as np
import torch

from kgc.encoders.profiles import Profiles
from kgc.graph import Adjacency, Ints, inverse
from kgc.retrieval.kernels import FusedOperations
from kgc.retrieval.plain import PlainOperations

COMMON_ANSWERS = 256


class Terrain:
    def __init__(self, adjacency: Adjacency, device: torch.device, plain: bool = False) -> None:
        fused = device.type == "cpu" and not plain
        self.adjacency = adjacency
        self.operations = FusedOperations(adjacency) if fused else PlainOperations(adjacency, device)
        self.profiles = Profiles(adjacency, device)
        self.log_degrees = torch.from_numpy(adjacency.degrees).to(device).log1p()
        self.common_answers = torch.from_numpy(_common_answers(adjacency)).to(device)


def _common_answers(adjacency: Adjacency) -> Ints:
    """[directed relations, COMMON_ANSWERS]: the entities that most often answer each, padded with -1."""
    answered = inverse(adjacency.group_relations.astype(np.int64))
    order = np.argsort((answered << 32) - adjacency.group_sizes, kind="stable")
    answered, entities = answered[order], adjacency.group_sources[order]
    places = np.arange(len(order)) - np.searchsorted(answered, answered)
    wanted = places < COMMON_ANSWERS
    table = np.full((adjacency.directed_relations, COMMON_ANSWERS), -1)
    table[answered[wanted], places[wanted]] = entities[wanted]
    return table
