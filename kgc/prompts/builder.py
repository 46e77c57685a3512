import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from kgc.graph import Graph, Ints

# The most tokens of each text. On a CPU, time is in proportion to them.
NAME_TOKENS, RELATION_TOKENS = 12, 16
QUERY_DESCRIPTION_TOKENS, CANDIDATE_DESCRIPTION_TOKENS = 24, 8
MOST_WRITTEN_CODES = 3


class Branches(NamedTuple):
    """A shared prefix, and one continuation for each candidate."""

    prefix: list[int]
    continuations: list[list[int]]


def code_token_names(levels: int, size: int) -> list[str]:
    return [f"<|code_{level}_{digit}|>" for level in range(levels) for digit in range(size)]


class Prompts:
    """Code tokens are put in by id and are unknown to the tokenizer, so no text can turn into one."""

    def __init__(
        self, tokenizer_json: str, graph: Graph, codes: Ints, codebook_size: int, start: list[int], stop: int
    ) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.encode_special_tokens = True  # a name that spells a special token stays text
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._text = lru_cache(maxsize=1 << 16)(self._encode)
        self._graph, self._start = graph, start
        first, self.levels = self._tokenizer.get_vocab_size(), codes.shape[1]
        self._codes = first + codebook_size * np.arange(self.levels) + codes
        self.code_tokens = list(range(first, first + self.levels * codebook_size))
        self.stop = stop
        self.yes_and_no = [self._text(" yes")[0], self._text(" no")[0]]

    def branches(self, query: Ints, candidates: Ints) -> Branches:
        """The default form: the model says yes or no after each candidate."""
        return Branches(
            self._question(query, QUERY_DESCRIPTION_TOKENS),
            [self._entity(entity, CANDIDATE_DESCRIPTION_TOKENS, "?") for entity in candidates[candidates >= 0]],
        )

    def listing(self, query: Ints, candidates: Ints) -> list[int]:
        """CoSC's form: all candidates in one list, after which the model writes codes."""
        lines = [token for entity in candidates[candidates >= 0] for token in self._entity(entity, 0, "\n")]
        return self._question(query, 0) + self._text(" one of\n") + lines + self._text("Answer:")

    def reply(self, answers: Ints) -> list[int]:
        """What the model should write after a listing."""
        return [*self._codes[answers[:MOST_WRITTEN_CODES]].ravel().tolist(), self.stop]

    @property
    def longest_reply(self) -> int:
        return MOST_WRITTEN_CODES * self.levels

    def places_in_reply(self, reply: Sequence[int], candidates: Ints) -> list[int]:
        """The places of the candidates whose exact codes were written, in the order of writing."""
        places = {tuple(self._codes[entity]): place for place, entity in enumerate(candidates) if entity >= 0}
        written = (tuple(reply[start : start + self.levels]) for start in range(0, len(reply), self.levels))
        return list(dict.fromkeys(places[code] for code in written if code in places))

    def _question(self, query: Ints, description_tokens: int) -> list[int]:
        entity, (relation, backwards) = query[0], divmod(query[1], 2)
        words = self._text(" " + _readable(self._graph.relations.names[relation]))[-RELATION_TOKENS:]
        lead = self._text("inverse of" if backwards else "has")
        return self._start + self._entity(entity, description_tokens, "\n") + lead + words + self._text(":")

    def _entity(self, entity: int, description_tokens: int, ending: str) -> list[int]:
        entities = self._graph.entities
        tokens = self._codes[entity].tolist() + self._text(" " + entities.names[entity])[:NAME_TOKENS]
        if description_tokens and entities.descriptions[entity]:
            tokens += self._text(",") + self._text(" " + entities.descriptions[entity][:400])[:description_tokens]
        return tokens + self._text(ending)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids


def _readable(relation: str) -> str:
    """`/film/film/genre` as `film genre`."""
    return " ".join(dict.fromkeys(re.sub(r"[/_.#]", " ", relation).split())) or relation
