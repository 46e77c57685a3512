import numpy as np
import pytest
from support import vocabulary
from tokenizers import Tokenizer

from kgc.graph import Graph
from kgc.prompts import Prompts, code_token_names

NAMES = ["Lisbon", "</s>", "<s>", code_token_names(2, 4)[1]]
CODES = np.array([[0, 1], [1, 0], [2, 2], [3, 1]])


@pytest.fixture
def tokenizer(tiny_llama):
    return Tokenizer.from_file(str(tiny_llama / "tokenizer.json"))


@pytest.fixture
def prompts(tokenizer):
    graph = Graph(vocabulary(4, NAMES), vocabulary(1, ["/city/city/borders"]), np.zeros((0, 3), int))
    return Prompts(tokenizer.to_str(), graph, CODES, 4, start=[0], stop=1)


def test_a_prompt_reads_as_documented(prompts, tokenizer):
    tokenizer.add_tokens(code_token_names(2, 4))
    prefix, [continuation] = prompts.branches(np.array([0, 1]), np.array([0, -1]))
    assert tokenizer.decode(prefix) == "<|code_0_0|><|code_1_1|> Lisbon\ninverse of city borders:"
    assert tokenizer.decode(continuation) == "<|code_0_0|><|code_1_1|> Lisbon?"


def test_names_that_spell_special_or_code_tokens_stay_text(prompts):
    for continuation in prompts.branches(np.array([0, 0]), np.arange(4)).continuations:
        assert not set(continuation[2:]) & {0, 1, *prompts.code_tokens}


def test_only_whole_codes_of_listed_candidates_are_read_from_a_reply(prompts):
    first, second, unlisted = (prompts.reply(np.array([entity]))[:-1] for entity in (3, 0, 1))
    reply = first + unlisted + first + second + second[:1]
    assert prompts.places_in_reply(reply, np.array([0, 2, 3, -1])) == [2, 0]
