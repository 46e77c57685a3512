"""From what a user typed to an entity or a relation."""

import re
from collections import defaultdict
from functools import cached_property

from rapidfuzz import fuzz, process

from kgc.errors import InputError
from kgc.graph import Vocabulary
from kgc.io.tables import clean

MOST_LISTED = 5


class Lookup:
    """An id wins over a name, and a name over another spelling of either."""

    def __init__(self, vocabulary: Vocabulary, kind: str) -> None:
        self.vocabulary, self.kind = vocabulary, kind

    def __call__(self, text: str) -> int:
        text = clean(text)
        if text in self.vocabulary.numbers:
            return self.vocabulary.numbers[text]
        alike = self._spellings.get(_folded(text), [])
        matches = [number for number in alike if self.vocabulary.names[number] == text] or alike
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(f"{text!r} fits {len(matches)} {self.kind} ids; give one of {self._listed(matches)}")
        close = process.extract(_folded(text), list(self._spellings), scorer=fuzz.ratio, limit=3, score_cutoff=60)
        numbers = [number for spelling, *_ in close for number in self._spellings[spelling]]
        numbers = numbers or [found[0] for spelling, found in self._spellings.items() if _folded(text) in spelling]
        hint = f"; did you mean {self._listed(list(dict.fromkeys(numbers)))}?" if numbers else ""
        if not numbers and self.kind == "relation":
            hint = f"; the graph has {self._listed(list(range(len(self.vocabulary))))}"
        raise InputError(f"unknown {self.kind} {text!r}{hint}")

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        spellings = defaultdict(list)
        for number, texts in enumerate(zip(self.vocabulary.ids, self.vocabulary.names, strict=True)):
            for spelling in dict.fromkeys(map(_folded, texts)):
                spellings[spelling].append(number)
        return spellings

    def _listed(self, numbers: list[int]) -> str:
        pairs = [(self.vocabulary.ids[number], self.vocabulary.names[number]) for number in numbers[:MOST_LISTED]]
        listed = ", ".join(repr(id_) if id_ == name else f"{id_!r} ({name})" for id_, name in pairs)
        return listed + (f" and {len(numbers) - MOST_LISTED} more" if len(numbers) > MOST_LISTED else "")


def _folded(text: str) -> str:
    return re.sub(r"[\s_]+", " ", text.casefold()).strip()
