"""Classes' labels as plain words: `TrainStation`, `train_station` and `trainstation` are all "train station"."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from typing import Self

import numpy as np
from anyascii import anyascii
from symspellpy import SymSpell

from kgc.candidates import Floats

MOST_NAMES = 4
STOP_WORDS = frozenset(["a", "an", "and", "by", "for", "in", "of", "on", "or", "the", "to"])
SHORTEST_WORD, LONGEST_RUN, LEAST_USES_OF_A_SHORT_PIECE = 3, 60, 50_000_000
_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class Labels:
    names: list[list[str]]  # of each class; none if they are opaque

    @classmethod
    def of(cls, names: list[list[str]]) -> Self:
        """Where most of a graph's names are codes, those are left out: equal ones mean nothing."""
        plain = [list(dict.fromkeys(map(_plain, own))) for own in names]
        uses = Counter(word for own in plain for word in set(own[0].split()))

        def is_code(name: str) -> bool:
            """It has a digit, and no word but such as most names have, as in "class 17"."""
            telling = (_is_word(word) and uses[word] <= max(len(names) / 2, 1) for word in name.split())
            return any(map(str.isdigit, name)) and not any(telling)

        if 2 * sum(is_code(own[0]) for own in plain) > len(names):
            plain = [[name for name in own if not is_code(name)] for own in plain]
        return cls([list(filter(None, own))[:MOST_NAMES] for own in plain])

    @property
    def keys(self) -> list[str]:
        return [key(own[0]) if own else "" for own in self.names]

    @cached_property
    def to_encode(self) -> list[str]:
        """The encoder knows English, so it is given nothing where most names have no English word."""
        english = [any(map(_is_word, " ".join(own).split())) for own in self.names if own]
        return list(chain(*self.names)) if 2 * sum(english) > len(english) else []

    def by_class(self, vectors: Floats) -> Floats:
        """From those of `to_encode`, [synonyms, classes, width]. A class with fewer names repeats its last."""
        counts = np.array(list(map(len, self.names))) * bool(self.to_encode)
        rows = counts.cumsum() - counts + np.minimum(np.arange(max(counts.max(), 1))[:, None], counts - 1)
        return np.vstack([vectors, np.zeros((1, vectors.shape[1]), np.float32)])[np.where(counts, rows, -1)]


def key(name: str) -> str:
    """The same for plain names that differ only in stop words, spaces and plurals."""
    words = [word for word in name.split() if word not in STOP_WORDS] or name.split()
    return "".join(re.sub("(?<=...)(ie|e|y)$", "", re.sub("(?<=..[^s])s$", "", word)) for word in words)


def _plain(name: str) -> str:
    spoken = anyascii(name).replace("+", " plus ").replace("#", " sharp ")  # C, C++ and C# are three
    return " ".join(_split(word.lower()) for word in _BOUNDARY.split(spoken) if word)


def _split(word: str) -> str:
    if _is_word(word) or len(word) > LONGEST_RUN or not word.isalpha():
        return word
    pieces = _dictionary().word_segmentation(word).segmented_string.split()
    return " ".join(pieces) if all(map(_is_piece, pieces)) else word


def _is_piece(word: str) -> bool:
    """The dictionary has so many rare short words that almost anything could be cut into them."""
    if len(word) <= SHORTEST_WORD:
        return len(word) > 1 and _dictionary().words.get(word, 0) > LEAST_USES_OF_A_SHORT_PIECE
    return _is_word(word)


def _is_word(word: str) -> bool:
    return len(word) >= SHORTEST_WORD and word in _dictionary().words


@cache
def _dictionary() -> SymSpell:
    dictionary = SymSpell(max_dictionary_edit_distance=0)
    dictionary.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1, encoding="utf-8")
    return dictionary
