"""How alike the names of two graphs' classes are."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from kgc.candidates import Floats
from kgc.graph import Ints
from kgc.matching.assignment import Pairs
from kgc.matching.classes.labels import Labels, key
from kgc.matching.views import View, shared_terms

NEAREST = 12


class NameLikeness:
    def __init__(self, left: Labels, right: Labels, meanings: list[Floats], rng: np.random.Generator) -> None:
        self.meanings, self.main_meanings = meanings, View(meanings[0][0], meanings[1][0])
        self.spellings = shared_terms(left.keys, right.keys, rng, analyzer="char", ngram_range=(3, 4))

    def proposals(self) -> Iterator[Ints]:
        synonyms = (View(own, other) for own in self.meanings[0] for other in self.meanings[1])
        return nearest(self.spellings, *synonyms)

    def closest_meanings(self, pairs: Pairs) -> Floats:
        """The cosine of the two closest synonyms."""
        cosines = [View(own, other).cosines(pairs) for own in self.meanings[0] for other in self.meanings[1]]
        return np.stack(cosines).max(0)


def nearest(*views: View) -> Iterator[Ints]:
    for view in views:
        yield from view.nearest((np.zeros(len(view.left), np.int64), np.zeros(len(view.right), np.int64)), NEAREST)


def equal_names(left: Labels, right: Labels) -> Ints:
    """Rows (left, right)."""
    own, other = (
        pl.DataFrame(
            [(number, key(name)) for number, names in enumerate(side.names) for name in names],
            {"class": pl.Int64, "key": pl.String},
            orient="row",
        )
        for side in (left, right)
    )
    return own.join(other, "key").drop("key").unique().to_numpy()
