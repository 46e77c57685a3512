import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from kgc.graph import Adjacency, Graph, Ints
from kgc.prompts.facts import telling_facts
from kgc.prompts.layout import Layout

RELATION_TOKENS, FACT_RELATION_TOKENS, FACT_NAME_TOKENS = 16, 3, 5
MOST_CHARACTERS = 400
MOST_WRITTEN_CODES = 3


class Branches(NamedTuple):
    """A shared prefix, and one continuation for each candidate."""

    prefix: list[int]
    continuations: list[list[int]]

    @property
    def length(self) -> int:
        return len(self.prefix) + sum(map(len, self.continuations))


class Prompts:
    """New tokens are put in by id and are unknown to the tokenizer, so no text can turn into one.

    Prompts show facts of `graph`, so it must not hold the answers to what they ask.
    """

    def __init__(
        self,
        tokenizer_json: str,
        graph: Graph,
        codes: Ints,
        codebook_size: int,
        start: list[int],
        stop: int,
        layout: Layout,
    ) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.encode_special_tokens = True  # a name that spells a special token stays text
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._text = lru_cache(maxsize=1 << 16)(self._encode)
        self._graph, self._start, self.stop, self.layout = graph, start, stop, layout

        first, self.levels = self._tokenizer.get_vocab_size(), codes.shape[1]
        self.codes = first + codebook_size * np.arange(self.levels) + codes  # [entities, levels], as tokens
        names = [f"<|code_{level}_{digit}|>" for level in range(self.levels) for digit in range(codebook_size)]
        self.new_token_names = names + ["<|yes|>", "<|no|>"] * layout.learned_verdict
        self.new_tokens = list(range(first, first + len(self.new_token_names)))
        self.code_tokens = self.new_tokens[: len(names)]
        self.yes_and_no = self.new_tokens[len(names) :] or [self._text(" yes")[0], self._text(" no")[0]]

    def branches(self, query: Ints, candidates: Ints) -> Branches:
        """The default form: the model says yes or no after each candidate."""
        layout = self.layout
        subject = self._entity(query[0], layout.digits, layout.query_description, "\n")
        return Branches(
            self._start + subject + self._facts(query) + self._question(query[1]),
            [self._entity(each, layout.digits, layout.candidate_description, "?") for each in candidates if each >= 0],
        )

    def listing(self, query: Ints, candidates: Ints) -> list[int]:
        """CoSC's form: all candidates in one list, after which the model writes codes."""
        subject, *lines = (self._entity(each, self.levels, 0, "\n") for each in (query[0], *candidates) if each >= 0)
        listed = [token for line in lines for token in line]
        question = self._question(query[1]) + self._text(" one of\n")
        return self._start + subject + question + listed + self._text("Answer:")

    def reply(self, answers: Ints) -> list[int]:
        """What the model should write after a listing."""
        return [*self.codes[answers[:MOST_WRITTEN_CODES]].ravel().tolist(), self.stop]

    @property
    def longest_reply(self) -> int:
        return MOST_WRITTEN_CODES * self.levels

    def places_in_reply(self, reply: Sequence[int], candidates: Ints) -> list[int]:
        """The places of the candidates whose exact codes were written, in the order of writing."""
        places = {tuple(self.codes[entity]): place for place, entity in enumerate(candidates) if entity >= 0}
        written = (tuple(reply[start : start + self.levels]) for start in range(0, len(reply), self.levels))
        return list(dict.fromkeys(places[code] for code in written if code in places))

    def name(self, entity: int) -> list[int]:
        return self._text(" " + self._graph.entities.names[entity][:MOST_CHARACTERS])[: self.layout.name]

    def _entity(self, entity: int, digits: int, description_tokens: int, ending: str) -> list[int]:
        tokens = self.codes[entity, :digits].tolist() + self.name(entity)
        if description_tokens and (description := self._graph.entities.descriptions[entity]):
            tokens += self._text(",") + self._text(" " + description[:MOST_CHARACTERS])[:description_tokens]
        return tokens + self._text(ending)

    def _facts(self, query: Ints) -> list[int]:
        tokens = []
        for relation, neighbour in telling_facts(self._adjacency, query, self.layout.facts):
            tokens += self._relation(relation, FACT_RELATION_TOKENS) + self._text(" of" if relation % 2 else ":")
            tokens += self.name(neighbour)[:FACT_NAME_TOKENS] + self._text("\n")
        return tokens

    def _question(self, relation: int) -> list[int]:
        lead = self._text("inverse of" if relation % 2 else "has")
        return lead + self._relation(relation, RELATION_TOKENS) + self._text(":")

    def _relation(self, directed_relation: int, tokens: int) -> list[int]:
        """The end of a long name says most."""
        return self._text(" " + _readable(self._graph.relations.names[directed_relation // 2]))[-tokens:]

    @cached_property
    def _adjacency(self) -> Adjacency:
        return Adjacency.of(self._graph.facts, len(self._graph.entities), len(self._graph.relations))

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids


def _readable(relation: str) -> str:
    """`/film/film/genre` as `film genre`."""
    return " ".join(dict.fromkeys(re.sub(r"[/_.#]", " ", relation).split())) or relation
