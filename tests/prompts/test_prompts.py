import numpy as np
import pytest
from support import vocabulary
from tokenizers import Tokenizer

from kgc.graph import Graph
from kgc.prompts import Layout, Prompts

NAMES = ["Lisbon", "</s>", "<|yes|>", "<|code_0_1|>"]
CODES = np.array([[0, 1], [1, 0], [2, 2], [3, 1]])
FACTS = np.array([[0, 0, 1], [0, 0, 2], [0, 1, 3], [2, 1, 0], [3, 1, 0]])


@pytest.fixture
def tokenizer(tiny_llama):
    return Tokenizer.from_file(str(tiny_llama / "tokenizer.json"))


def prompts_of(tokenizer, names, layout):
    graph = Graph(vocabulary(4, names), vocabulary(2, ["/item/item/no", "yes"]), FACTS)
    return Prompts(tokenizer.to_str(), graph, CODES, 4, [0], 1, layout)


@pytest.fixture
def prompts(tokenizer):
    return prompts_of(tokenizer, NAMES, Layout())


def test_a_prompt_reads_as_documented(tokenizer):
    prompts = prompts_of(tokenizer, ["A", "B", "C", "D"], Layout(digits=2, facts=2))
    tokenizer.add_tokens(prompts.new_token_names)
    prefix, [continuation] = prompts.branches(np.array([0, 3]), np.array([1, -1]))
    assert tokenizer.decode(prefix) == "<|code_0_0|><|code_1_1|> A\n yes of C\n yes: D\ninverse of yes:"
    assert tokenizer.decode(continuation) == "<|code_0_1|><|code_1_0|> B?"


def test_names_that_spell_special_or_new_tokens_stay_text(prompts):
    for entity in range(4):
        prefix, continuations = prompts.branches(np.array([entity, 0]), np.arange(4))
        for tokens in prefix[1:], *continuations:
            assert not set(tokens[prompts.layout.digits :]) & {0, 1, *prompts.new_tokens}


def test_only_whole_codes_of_listed_candidates_are_read_from_a_reply(prompts):
    first, second, unlisted = (prompts.reply(np.array([entity]))[:-1] for entity in (3, 0, 1))
    reply = first + unlisted + first + second + second[:1]
    assert prompts.places_in_reply(reply, np.array([0, 2, 3, -1])) == [2, 0]
