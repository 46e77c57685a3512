"""What the methods read of one graph's classes: their labels, and a bounded sample of their instances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from kgc.candidates import Floats
from kgc.graph import Ints
from kgc.io.classes import Classes
from kgc.matching.classes.labels import Labels

type Encode = Callable[[list[str]], Floats]

MOST_SAMPLED, MOST_CHARACTERS = 5000, 60
QUALIFIER = r"(,[ _]|[ _]\().*"  # as in "Paris, Texas" and "Heat (film)": each graph has its own way with namesakes


@dataclass(frozen=True)
class Profile:
    """The sample is drawn by hash, so that two graphs draw the same of the names that they share."""

    labels: Labels
    sample: pl.DataFrame  # class, name, its key, the key's hash, and the place in the class

    @classmethod
    def of(cls, classes: Classes) -> Self:
        words = pl.col("name").str.replace(QUALIFIER, "").str.to_lowercase().str.replace_all(r"[\W_]+", " ")
        plain = classes.instances.with_columns(words.str.strip_chars().str.head(MOST_CHARACTERS))
        keyed = plain.with_columns(key=pl.col("name").str.replace_all("^the | ", "")).filter(pl.col("key") != "")
        drawn = keyed.with_columns(hash=pl.col("key").hash(0)).sort("class", "hash", "name")
        distinct = drawn.filter(pl.struct("class", "hash").is_first_distinct())
        placed = distinct.with_columns(place=pl.int_range(pl.len()).over("class"))
        return cls(Labels.of(classes.names), placed.filter(pl.col("place") < MOST_SAMPLED))

    def __len__(self) -> int:
        return len(self.labels.names)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.sample["class"], minlength=len(self))

    @cached_property
    def drawn_shares(self) -> Floats:
        """About how much of each class the sample holds."""
        last, shares = self.sample.filter(place=MOST_SAMPLED - 1), np.ones(len(self))
        shares[last["class"]] = last["hash"].to_numpy() / 2.0**64
        return shares


def encoded(
    sides: tuple[Profile, Profile], samples: list[pl.DataFrame], encode: Encode
) -> tuple[list[Floats], list[Floats]]:
    """For each side, its classes' names as [synonyms, classes, width], and its sample as [instances, width]."""
    texts = [side.labels.to_encode for side in sides] + [sample["name"].to_list() for sample in samples]
    vectors = np.split(encode(list(chain(*texts))), np.cumsum(list(map(len, texts[:-1]))))
    return [side.labels.by_class(own) for side, own in zip(sides, vectors[:2], strict=True)], vectors[2:]
