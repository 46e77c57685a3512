"""From what a user typed to an entity or a relation."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from rapidfuzz import fuzz, process

from kgc.answers import UNKNOWN, Match
from kgc.errors import InputError
from kgc.graph import Graph, Ints, Vocabulary
from kgc.io.tables import clean

MOST_LISTED = 5

type Names = str | Iterable[str] | None


class Lookup:
    """An id wins over a name, and a name over another spelling of either."""

    def __init__(self, vocabulary: Vocabulary, kind: str) -> None:
        self.vocabulary, self.kind = vocabulary, kind

    def __call__(self, text: str) -> int:
        text = text if text in self.vocabulary.numbers else clean(text)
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
        if not numbers and self.kind != "entity" and len(self.vocabulary):
            hint = f"; the graph has {self._listed(list(range(len(self.vocabulary))))}"
        raise InputError(f"unknown {self.kind} {text!r}{hint}")

    def each(self, texts: str | Iterable[str]) -> Ints:
        return np.unique(np.fromiter(map(self, map(str, [texts] if isinstance(texts, str) else texts)), np.int64))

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


class GraphLookup:
    def __init__(self, graph: Graph, waiting_relations: Iterable[str]) -> None:
        self._waiting = set(waiting_relations)
        self.entity, self.relation = Lookup(graph.entities, "entity"), Lookup(graph.relations, "relation")
        self._type, self._typings = Lookup(graph.types, "type"), graph.typings

    def query(self, head: str, relation: str, tail: str) -> tuple[int, int]:
        if (head == UNKNOWN) == (tail == UNKNOWN):
            raise InputError("give exactly one of head and tail; the other is the unknown, written ? in a table")
        return self.entity(tail if head == UNKNOWN else head), 2 * self._learned(relation) + (head == UNKNOWN)

    def fact(self, head: str, relation: str, tail: str) -> tuple[int, int, int]:
        return self.entity(head), self._learned(relation), self.entity(tail)

    def allowed(self, types: Names, entities: Names) -> Ints | None:
        """The listed entities that have one of the types, or nothing if neither is given."""
        listed = None if entities is None else self.entity.each(entities)
        if types is None:
            return listed
        if not len(self._typings):
            raise InputError("this model's entities have no types; `--entities` of train or update gives them some")
        typed = np.unique(self._typings[np.isin(self._typings[:, 1], self._type.each(types)), 0])
        return typed if listed is None else np.intersect1d(listed, typed)

    def _learned(self, relation: str) -> int:
        if clean(relation) in self._waiting:
            raise InputError(f"the relation {relation!r} came with an update, so it needs `kgc train MODEL -o MODEL`")
        return self.relation(relation)


def _folded(text: str) -> str:
    return re.sub(r"[\s_]+", " ", text.casefold()).strip()
