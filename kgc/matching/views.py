"""Ways to see both graphs' entities as vectors of one space, in which partners point the same way."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy.sparse import csr_array, diags_array

from kgc.candidates import Floats
from kgc.encoders.sparse import paired_dots
from kgc.graph import Ints
from kgc.matching.assignment import Pairs
from kgc.matching.task import Side

WIDTH = 256
LEAST_AGREEMENT = 0.002


class View(NamedTuple):
    """Rows have unit length, or are zero where nothing is known."""

    left: Floats
    right: Floats

    @classmethod
    def of(cls, left: Floats, right: Floats) -> View:
        return cls(*(each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-9) for each in (left, right)))

    def cosines(self, pairs: Pairs) -> Floats:
        return paired_dots(*pairs, self.left, self.right)

    def nearest(self, pools: tuple[Ints, Ints], count: int) -> Iterator[Ints]:
        """Rows (left, right): for each entity of either graph, the nearest of its pool in the other."""
        for pool in range(pools[0].max() + 1):
            members = [np.flatnonzero((own == pool) & vectors.any(1)) for own, vectors in zip(pools, self, strict=True)]
            for side in (0, 1) if all(map(len, members)) else ():
                own, other = members[side], members[1 - side]
                _, places = faiss.knn(
                    self[side][own], self[1 - side][other], min(count, len(other)), faiss.METRIC_INNER_PRODUCT
                )
                yield np.stack([own.repeat(places.shape[1]), other[places].ravel()][:: 1 - 2 * side], axis=1)


def random_vectors(count: int, rng: np.random.Generator, width: int = WIDTH) -> Floats:
    """Nearly orthogonal, so that sums of them keep the cosines of the sparse rows that they stand for."""
    return rng.integers(2, size=(count, width), dtype=np.int8) * np.float32(2) - 1


def shared_terms(left: list[str], right: list[str], rng: np.random.Generator, **analysis: Any) -> View:
    """TF-IDF over one vocabulary."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    counts = HashingVectorizer(n_features=1 << 17, binary=True, norm=None, dtype=np.float32, **analysis)
    terms = TfidfTransformer().fit_transform(counts.transform(left + right))
    vectors = terms @ random_vectors(terms.shape[1], rng, 3 * WIDTH // 2)
    return View.of(*np.split(vectors, [len(left)]))


def translated_traits(left: csr_array, right: csr_array, matched: csr_array, rng: np.random.Generator) -> View:
    """Each graph has traits of its own. One stands for another as far as matched entities have them together."""
    together = (left.T @ matched @ right).tocoo()
    holders = left.T @ matched.sum(1), right.T @ matched.sum(0)
    # One case is discounted: it may be the very pair that is to be judged.
    together.data = (together.data - 1).clip(min=0) ** 2 / (holders[0][together.row] * holders[1][together.col] + 1e-9)
    together.data[together.data < LEAST_AGREEMENT] = 0
    together.eliminate_zeros()
    basis = _rarities(right)[:, None] * random_vectors(right.shape[1], rng)
    shares = diags_array(1 / np.sqrt(together.sum(1) + 0.05)) @ together
    return View.of(left @ (shares @ basis), right @ (np.sqrt(together.sum(0).clip(max=1))[:, None] * basis))


def of_neighbours(view: View, left: Side, right: Side) -> View:
    return View.of(
        *(side.neighbours @ (side.rarities[:, None] ** 2 * own) for side, own in zip((left, right), view, strict=True))
    )


def spread_labels(left: Side, right: Side, matched: csr_array, rng: np.random.Generator) -> list[View]:
    """Matched entities share a random label, as in LightEA (Mao et al., 2022), which is spread for two steps.

    The views compare two steps with two, one with two, and two with one.
    """
    labels = random_vectors(len(left), rng)
    (near, far), (other_near, other_far) = (
        _spread(left, matched.sum(1)[:, None] * labels),
        _spread(right, matched.T @ labels),
    )
    near_view, far_view = View.of(near, other_near), View.of(far, other_far)
    return [far_view, View(near_view.left, far_view.right), View(far_view.left, near_view.right)]


def _spread(side: Side, labels: Floats) -> tuple[Floats, Floats]:
    """The second step does not lead back to where the first began."""
    labels *= side.rarities[:, None] ** 2
    near = side.neighbours @ labels
    through = (1 / np.sqrt(np.diff(side.neighbours.indptr) + 1)).astype(np.float32) * side.rarities
    return near, side.neighbours @ (through[:, None] * near) - (side.neighbours @ through)[:, None] * labels


def _rarities(traits: csr_array) -> Floats:
    return np.sqrt(np.log((traits.shape[0] + 1) / (traits.sum(0) + 1))).astype(np.float32)
