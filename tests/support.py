"""Builders that several test files share."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from kgc.demo import GRAPH
from kgc.graph import Graph, Vocabulary
from kgc.io.graphs import Source

CPU = torch.device("cpu")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
to_the_bit = pytest.mark.skipif(DEVICE != CPU, reason="a GPU sums gradients in no fixed order")
ENTITIES, RELATIONS = 12, 3
SHARED = Path(os.environ.get("KGC_DATA", Path(__file__).parents[2] / "shared/data")).parent
MANY_QUERIES = sorted({(*fact[:2], "?") for fact in Source.read(GRAPH, "train").facts if fact[1] == "borders"})[:100]

fact_arrays = st.sets(
    st.tuples(st.integers(0, ENTITIES - 1), st.integers(0, RELATIONS - 1), st.integers(0, ENTITIES - 1)),
    min_size=1,
    max_size=60,
).map(lambda facts: np.array(sorted(facts)))


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the real data is missing: there is no {SHARED / name}")
    return SHARED / name


def written(folder, content, name="facts.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(graph, **options):
    return Source.read(graph, "train", ["valid", "test"], **options)


def random_facts(entities, relations, count, seed=0):
    return np.unique(np.random.default_rng(seed).integers(0, [entities, relations, entities], (count, 3)), axis=0)


def vocabulary(count, names=None):
    ids = [f"id{number}" for number in range(count)]
    return Vocabulary(ids, names or ids, [""] * count)


def graph_of(facts, entities=ENTITIES, relations=RELATIONS):
    return Graph(vocabulary(entities), vocabulary(relations), facts)


def all_queries(entities=ENTITIES, relations=RELATIONS):
    return np.array([(entity, relation) for entity in range(entities) for relation in range(2 * relations)])


def scores_of(completions):
    return [answer.score for completion in completions for answer in completion.answers]


def save_tiny_llama(folder, tied):
    """A real Llama with random weights, and a real byte-level tokenizer."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet)
    tokenizer.train_from_iterator([(GRAPH / "train.tsv").read_text("utf-8"), " yes no item" * 500], trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>").save_pretrained(folder)
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,
        tie_word_embeddings=tied,
        bos_token_id=0,
        eos_token_id=1,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder
