"""From what a user typed to an entity or a relation."""

import re
import textwrap
from collections import defaultdict
from functools import cached_property

from rapidfuzz import fuzz, process

from kgc.answers import Match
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
        numbers = self._numbers(self._close(_folded(text), 3) or self._holding(_folded(text)))
        hint = f"; did you mean {self._listed(numbers)}?" if numbers else ""
        if not numbers and self.kind == "relation":
            hint = f"; the graph has {self._listed(list(range(len(self.vocabulary))))}"
        raise InputError(f"unknown {self.kind} {text!r}{hint}")

    def search(self, text: str, limit: int) -> list[Match]:
        """Those whose name or id holds the text, or else those that are spelled much like it."""
        text, known = _folded(clean(text)), self.vocabulary
        numbers = self._numbers(self._holding(text)[: 2 * limit] or self._close(text, limit))
        return [Match(known.ids[each], known.names[each], known.descriptions[each]) for each in numbers[:limit]]

    def _holding(self, text: str) -> list[str]:
        holding = (spelling for spelling in self._spellings if text in spelling)
        return sorted(holding, key=lambda spelling: (not spelling.startswith(text), len(spelling)))

    def _close(self, text: str, limit: int) -> list[str]:
        close = process.extract(text, list(self._spellings), scorer=fuzz.ratio, limit=limit, score_cutoff=60)
        return [spelling for spelling, *_ in close]

    def _numbers(self, spellings: list[str]) -> list[int]:
        return list(dict.fromkeys(number for spelling in spellings for number in self._spellings[spelling]))

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        spellings = defaultdict(list)
        for number, texts in enumerate(zip(self.vocabulary.ids, self.vocabulary.names, strict=True)):
            for spelling in dict.fromkeys(map(_folded, texts)):
                spellings[spelling].append(number)
        return spellings

    def _listed(self, numbers: list[int]) -> str:
        listed = ", ".join(map(self._described, numbers[:MOST_LISTED]))
        return listed + (f" and {len(numbers) - MOST_LISTED} more" if len(numbers) > MOST_LISTED else "")

    def _described(self, number: int) -> str:
        """Entities that share a name differ in their descriptions."""
        id_, name = self.vocabulary.ids[number], self.vocabulary.names[number]
        description = textwrap.shorten(self.vocabulary.descriptions[number], 60, placeholder="...")
        about = ": ".join(filter(None, [name if name != id_ else "", description]))
        return f"{id_!r} ({about})" if about else repr(id_)


def _folded(text: str) -> str:
    return re.sub(r"[\s_]+", " ", text.casefold()).strip()
