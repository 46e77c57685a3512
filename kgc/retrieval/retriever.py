"""A trained network on one graph: queries in, candidates out."""

import numpy as np
import torch
import torch.nn.functional as F

from kgc.candidates import Candidates
from kgc.graph import Adjacency, Ints
from kgc.retrieval.network import Network, Scored
from kgc.retrieval.terrain import Terrain

BATCH = 32


class Retriever:
    def __init__(self, network: Network, adjacency: Adjacency, plain: bool = False) -> None:
        self.network = network
        self.adjacency = adjacency
        self.terrain = Terrain(adjacency, network.queries.device, plain)
        with torch.no_grad():
            self.profile_table = network.profile_encoder(self.terrain.profiles)

    def retrieve(self, queries: Ints, count: int) -> Candidates:
        """The `count` best new answers, scored by log-probability among all the new answers reached."""
        found = Candidates(queries, np.full((len(queries), count), -1), np.full((len(queries), count), -np.inf))
        for start in range(0, len(queries), BATCH):
            rows = slice(start, start + BATCH)
            found.entities[rows], found.scores[rows] = self._best(queries[rows], count)
        return found

    @torch.inference_mode()
    def _best(self, queries: Ints, count: int) -> tuple[np.ndarray, np.ndarray]:
        scored: Scored = self.network(self.terrain, self.profile_table, torch.tensor(queries).to(self.profile_table.device))
        nodes = scored.nodes.cpu()
        excluded = (nodes < 0) | torch.from_numpy(self.adjacency.holds(queries, nodes.numpy()))
        scores = scored.scores.cpu().masked_fill(excluded, -torch.inf).log_softmax(1)
        padding = (0, max(count - nodes.shape[1], 0))
        best = F.pad(scores.masked_fill(excluded, -torch.inf), padding, value=-torch.inf).topk(count)
        return F.pad(nodes.masked_fill(excluded, -1), padding, value=-1).gather(1, best.indices).numpy(), best.values.numpy()
