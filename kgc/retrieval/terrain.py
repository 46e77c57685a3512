"""One graph, prepared for the network to walk on."""

from functools import cache
from subprocess import CalledProcessError

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from kgc.compiled import kernel, routine
from kgc.encoders.profiles import Profiles
from kgc.graph import Adjacency, Ints, inverse
from kgc.progress import log
from kgc.retrieval.kernels import FusedOperations
from kgc.retrieval.plain import PlainOperations

COMMON_ANSWERS = 256
BATCH = 32
# The kernels on a GPU keep tables of [queries, entities], and plain PyTorch one of all the queries' edges.
MOST_GPU_BATCH, MOST_GPU_CELLS = 512, 1 << 26
# On a large graph, the busiest frontier has at most this many edges, unless its groups would get too short.
BUSIEST_ENTITIES, MOST_FRONTIER_EDGES, GROUP_LIMITS = 1000, 150_000, (4096, 1024, 256, 128, 64, 32, 16)


class Terrain:
    def __init__(self, adjacency: Adjacency, device: torch.device, plain: bool = False) -> None:
        self.adjacency = adjacency
        self.operations = _operations(_with_hubs_thinned(adjacency) if adjacency.is_large else adjacency, device, plain)
        self.batch = largest_batch(adjacency.entities, device, plain)
        self.profiles = Profiles(adjacency, device)
        self.log_degrees = torch.from_numpy(adjacency.degrees).to(device).log1p()
        self.common_answers = torch.from_numpy(_common_answers(adjacency)).to(device)

    def log_counts(self, nodes: Tensor, asked: Tensor) -> Tensor:
        """[queries, slots, 2]: log(1 + how often each node has its query's relation, and the inverse)."""
        by_query = (tensor.contiguous().numpy(force=True) for tensor in (nodes, asked))
        counts = _counts_both_ways(self.adjacency, *by_query)
        return torch.from_numpy(counts).to(nodes.device).log1p_()


@kernel
def _counts_both_ways(adjacency: Adjacency, nodes: Ints, asked: Ints) -> NDArray[np.float32]:
    counts = np.zeros((len(nodes), nodes.shape[1], 2), np.float32)
    for query in prange(len(nodes)):
        _count(adjacency, nodes[query], asked[query], counts[query])
    return counts


@routine
def _count(adjacency: Adjacency, nodes: Ints, relation: int, counts: NDArray) -> None:
    """A relation's two directions are neighbours among a node's groups, so one scan finds both."""
    group_starts, group_relations, edge_starts = adjacency[:3]
    for slot, node in enumerate(nodes):
        if node < 0:
            continue
        for group in range(np.int64(group_starts[node]), np.int64(group_starts[node + 1])):
            own = np.int64(group_relations[group])
            if own > relation | 1:
                break
            if own ^ relation < 2:
                counts[slot, own ^ relation] = edge_starts[group + 1] - edge_starts[group]


def _operations(adjacency: Adjacency, device: torch.device, plain: bool) -> FusedOperations | PlainOperations:
    if device.type == "cpu" and not plain:
        return FusedOperations(adjacency)
    if not plain and _triton_works():
        from kgc.retrieval.triton_kernels import TritonOperations

        return TritonOperations(adjacency, device)
    return PlainOperations(adjacency, device)


def largest_batch(entities: int, device: torch.device, plain: bool = False) -> int:
    """A CPU is quickest when a batch fits its caches, and a GPU when it has few kernels to launch."""
    if device.type == "cpu" or plain or not _triton_works():
        return BATCH
    return min(max(MOST_GPU_CELLS // entities, BATCH), MOST_GPU_BATCH)


@cache
def _triton_works() -> bool:
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # builds its launcher, which takes a C compiler
    except (ImportError, RuntimeError, CalledProcessError) as error:
        log.warning("Retrieval is slower, since Triton cannot be used: %s", error)
        return False
    return True


def _with_hubs_thinned(adjacency: Adjacency) -> Adjacency:
    busiest = np.zeros(adjacency.entities, bool)
    busiest[np.argsort(adjacency.degrees)[-BUSIEST_ENTITIES:]] = True
    sizes = adjacency.group_sizes[busiest[adjacency.group_sources]]
    fitting = (most for most in GROUP_LIMITS if sizes.clip(max=most).sum() <= MOST_FRONTIER_EDGES)
    return adjacency.thinned(next(fitting, GROUP_LIMITS[-1]))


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
