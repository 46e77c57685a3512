"""What names and other texts say of a pair, in any two languages."""

from collections.abc import Iterator

import numpy as np
import torch
from anyascii import anyascii
from scipy.sparse import csr_array

from kgc.budget import Budget
from kgc.candidates import Floats
from kgc.encoders.sentences import MULTILINGUAL_ENCODER, encode_texts
from kgc.graph import Ints
from kgc.matching.assignment import Pairs
from kgc.matching.task import Side
from kgc.matching.views import View, of_neighbours, shared_terms, translated_traits

NEAREST = {"meaning": 6, "spelling": 4, "neighbours' names": 2, "texts": 3}
NEUTRAL_MEANING = 0.4


class Names:
    def __init__(self, left: Side, right: Side, rng: np.random.Generator) -> None:
        self.names = left.names, right.names
        self.views: dict[str, View] = {}
        self.pieces: list[csr_array] = []
        self.meanings: View | None = None
        if any(left.names) and any(right.names):
            own, other = (list(map(anyascii, names)) for names in self.names)
            self.views["spelling"] = shared_terms(own, other, rng, analyzer="char_wb", ngram_range=(2, 3))
            self.views["neighbours' names"] = of_neighbours(self.views["spelling"], left, right)
            self.pieces = list(map(_pieces, self.names))
        if any(left.texts) and any(right.texts):
            self.views["texts"] = shared_terms(left.texts, right.texts, rng, token_pattern=r"\w+(?:[-.]\w+)*")

    def proposals(self, pools: tuple[Ints, Ints]) -> Iterator[Ints]:
        for name, view in self.views.items():
            yield from view.nearest(pools, NEAREST[name])

    def read_meanings(self, pools: tuple[Ints, Ints], device: torch.device) -> Iterator[Ints]:
        """Encode the names of those that are in a pool, and propose pairs of them.

        Each graph's mean is taken away, and with it most of what tells the two languages apart.
        """
        read = [
            np.flatnonzero((own >= 0) & np.array(list(map(bool, names))))
            for own, names in zip(pools, self.names, strict=True)
        ]
        texts = [names[entity] for names, entities in zip(self.names, read, strict=True) for entity in entities]
        encoded = encode_texts(texts, Budget(), device, MULTILINGUAL_ENCODER) if all(map(len, read)) else None
        if encoded is not None:
            tables = [np.zeros((len(names), encoded.shape[1]), np.float32) for names in self.names]
            for table, entities, vectors in zip(tables, read, np.split(encoded.numpy(), [len(read[0])]), strict=True):
                table[entities] = vectors - vectors.sum(0) / (len(vectors) + 10)
            self.meanings = View.of(*tables)
            yield from self.meanings.nearest(pools, NEAREST["meaning"])

    def features(self, pairs: Pairs, matched: csr_array, rng: np.random.Generator) -> dict[str, Floats]:
        """`translation` is by a lexicon that the matched names teach."""
        cosines = {name: view.cosines(pairs) for name, view in self.views.items()}
        if self.pieces:
            cosines["translation"] = translated_traits(self.pieces[0], self.pieces[1], matched, rng).cosines(pairs)
            meanings = self.meanings.cosines(pairs) if self.meanings else np.zeros(len(pairs.lefts))
            cosines["meaning"] = meanings - NEUTRAL_MEANING * (meanings != 0)
        return cosines | {f"close {name}": each.clip(min=0) ** 4 for name, each in cosines.items()}


def _pieces(names: list[str]) -> csr_array:
    """Runs of characters that are about a syllable long in their script."""
    from sklearn.feature_extraction.text import CountVectorizer

    def pieces(name: str) -> list[str]:
        sizes, padded = (3, 4) if len(name.encode()) < 2 * len(name) else (1, 2), f" {name.lower()} "
        return (
            [padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)] if name else []
        )

    return csr_array(CountVectorizer(analyzer=pieces, binary=True, dtype=np.float32).fit_transform(names))
