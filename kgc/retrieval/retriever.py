"""A trained network on one graph: queries in, candidates out."""

import torch

from kgc.candidates import Candidates, Floats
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
        found = Candidates.none_for(queries, count)
        for start in range(0, len(queries), BATCH):
            rows = slice(start, start + BATCH)
            entities, scores = self._best(queries[rows], count)
            found.entities[rows, : entities.shape[1]], found.scores[rows, : scores.shape[1]] = (entities, scores)
        return found

    @torch.inference_mode()
    def _best(self, queries: Ints, count: int) -> tuple[Ints, Floats]:
        scored: Scored = self.network(
            self.terrain, self.profile_table, torch.tensor(queries, device=self.profile_table.device)
        )
        nodes = scored.nodes.cpu()
        excluded = (nodes < 0) | torch.from_numpy(self.adjacency.holds(queries, nodes.numpy()))
        scores = scored.scores.cpu().masked_fill(excluded, -torch.inf).log_softmax(1)
        best = scores.masked_fill(excluded, -torch.inf).topk(min(count, nodes.shape[1]))
        return nodes.masked_fill(excluded, -1).gather(1, best.indices).numpy(), best.values.numpy()
