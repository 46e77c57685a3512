"""Entity vectors that can be asked: scores by dot product, and the nearest answers."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import faiss
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc.candidates import Candidates, Floats
from kgc.encoders.sparse import paired_dots
from kgc.graph import Adjacency, Ints
from kgc.graph.adjacency import MOST_ENTITIES_TO_SCAN

FEW_KNOWN = 64
SCANNED = 10_000  # vectors of a large graph, from the clusters that are nearest to the query
DEEPEST_SEARCH = 2048  # faiss's limit on a GPU
MOST_GPU_SCORES = 1 << 27  # at once

# faiss multiplies matrices only above this many query numbers. It is three times as fast long before its default.
faiss.cvar.distance_compute_blas_threshold = min(faiss.cvar.distance_compute_blas_threshold, 512)


class Space:
    def __init__(self, vectors: Tensor, decoder: Callable[[Tensor, Tensor], Tensor]) -> None:
        """The decoder turns the vectors of the queries' entities, and their relations, into query vectors."""
        self.vectors, self.decoder = vectors, decoder
        self.table = vectors.cpu().numpy()
        self._decoded = lru_cache(maxsize=1)(self._decode)  # the search and the scores ask for the same batch

    @cached_property
    def directions(self) -> Floats:
        """The vectors at unit length around their mean, so that a dot product is a similarity."""
        return F.normalize(self.vectors - self.vectors.mean(0)).cpu().numpy()

    def query_vectors(self, queries: Ints) -> Floats:
        return self._decoded(tuple(queries.ravel().tolist()))

    @torch.inference_mode()
    def _decode(self, queries: tuple[int, ...]) -> Floats:
        entities, relations = torch.tensor(queries, dtype=torch.long, device=self.vectors.device).view(-1, 2).T
        return self.decoder(self.vectors.index_select(0, entities), relations).cpu().numpy()

    def scores(self, queries: Ints, entities: Ints) -> Floats:
        """[queries, n]: the decoder's logit for each of these answers."""
        rows = np.repeat(np.arange(len(queries)), entities.shape[1])
        return paired_dots(rows, entities.ravel(), self.query_vectors(queries), self.table).reshape(entities.shape)

    def nearest(self, queries: Ints, known: Adjacency, count: int) -> Candidates:
        """The best answers that are not known. Known ones rank high, so a query with many searches deeper."""
        found, vectors = Candidates.none_for(queries, count), self.query_vectors(queries)
        depths = np.where(known.answer_counts(queries) <= FEW_KNOWN, count + FEW_KNOWN, DEEPEST_SEARCH)
        for depth in np.unique(depths):
            rows = np.flatnonzero(depths == depth)
            scores, entities = self._search(vectors[rows], int(depth))
            new = (entities >= 0) & ~known.holds(queries[rows], entities)
            first = np.argsort(~new, axis=1, kind="stable")[:, :count]
            found.entities[rows] = np.take_along_axis(np.where(new, entities, -1), first, 1)
            found.scores[rows] = np.take_along_axis(np.where(new, scores, -np.inf), first, 1)
        return found

    def best_of(self, entities: Ints, queries: Ints, count: int) -> Ints:
        _, places = faiss.knn(self.query_vectors(queries), self.table[entities], count, faiss.METRIC_INNER_PRODUCT)
        return entities[places]

    def _search(self, vectors: Floats, depth: int) -> tuple[Floats, Ints]:
        """Scores and entities, with -1 where there are too few. Without faiss-gpu, PyTorch scans them on a GPU."""
        if self.vectors.is_cpu or faiss.get_num_gpus():
            return self._index.search(vectors, depth)
        parts = torch.from_numpy(vectors).to(self.vectors.device).split(MOST_GPU_SCORES // len(self.vectors))
        lacking = max(depth - len(self.vectors), 0)
        best = [(part @ self.vectors.T).topk(depth - lacking) for part in parts]
        scores, entities = (F.pad(torch.cat(each), (0, lacking), value=-1) for each in zip(*best, strict=True))
        return scores.cpu().numpy(), entities.cpu().numpy()

    @cached_property
    def _index(self) -> faiss.Index:
        entities, width = self.table.shape
        index: Any = faiss.IndexFlatIP(width)
        if entities > MOST_ENTITIES_TO_SCAN:
            index = faiss.IndexIVFFlat(index, width, int(entities**0.5 / 2), faiss.METRIC_INNER_PRODUCT)
            index.cp.niter, index.cp.max_points_per_centroid = 5, 64
            index.train(self.table)
            index.nprobe = 1 + SCANNED * index.nlist // entities
        index.add(self.table)
        return faiss.index_cpu_to_all_gpus(index, ngpu=1) if self.vectors.is_cuda else index
