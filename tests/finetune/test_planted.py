"""A task that only the codes can solve.

Entities form communities, and all have the same name. Of ten candidates with equal scores, the right one is
in the query entity's community. The test's query entities were never asked about in training.
"""

import numpy as np
import pytest
import torch
from support import CPU, vocabulary

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.checkpoint import Checkpoint
from kgc.finetune import OBJECTIVES, Fit, initial_embeddings, train_adapter
from kgc.graph import Graph, Split
from kgc.plan import Plan
from kgc.prompts import Layout, Prompts
from kgc.rerank import verdicts
from kgc.rerank.base import add_adapter, load_base
from kgc.rerank.local import LocalModel
from kgc.training import Run

COMMUNITIES, ENTITIES, CHOICES = 6, 192, 10


@pytest.fixture(scope="module")
def structure():
    rng = np.random.default_rng(0)
    heads = rng.integers(ENTITIES, size=3000)
    facts = np.unique(np.stack([heads, 0 * heads, in_community(heads, rng)], 1), axis=0)
    graph = Graph(vocabulary(ENTITIES, ["item"] * ENTITIES), vocabulary(1), facts)
    split = Split.of(graph, None, 0)
    _, quantizer, codes, _ = Run(split, Plan.of(split), Checkpoint(), 0, CPU).structure("gcn")
    return graph, quantizer.codebooks, codes


def in_community(entities, rng):
    return (entities + COMMUNITIES * rng.integers(1, ENTITIES // COMMUNITIES, entities.shape)) % ENTITIES


def shortlists(heads, rng):
    right = np.arange(CHOICES) == rng.integers(CHOICES, size=(len(heads), 1))
    entities = in_community(heads[:, None] + ~right * rng.integers(1, COMMUNITIES, right.shape), rng)
    return Candidates(np.stack([heads, 0 * heads], 1), entities, np.full(right.shape, -np.log(CHOICES))), right


def test_the_reranker_learns_to_read_codes(structure, tiny_llama):
    (graph, codebooks, codes), rng = structure, np.random.default_rng(0)
    network, tokenizer = load_base(str(tiny_llama), CPU)

    def prompts_with(codes):
        return Prompts(tokenizer.backend_tokenizer.to_str(), graph, codes, codebooks.shape[1], [0], 1, Layout())

    torch.manual_seed(0)
    prompts = prompts_with(codes)
    embeddings = initial_embeddings(network.get_input_embeddings().weight, codebooks, prompts)
    adapted = add_adapter(network, prompts.new_tokens, embeddings)
    objective = OBJECTIVES["verdict"](prompts, *shortlists(rng.integers(0, 144, 1200), rng))
    train_adapter(adapted, objective, Fit(2, 2, False, 0), Budget(), 0, Checkpoint())

    asked, right = shortlists(rng.integers(144, ENTITIES, 500), rng)
    model = LocalModel(adapted.merge_and_unload())
    with_codes, with_shuffled_codes = (
        right[np.arange(500), verdicts(model, each, asked, 0.0, 0.0).argmax(1)].mean()
        for each in (prompts, prompts_with(rng.permutation(codes)))
    )
    print(f"Hits@1 {with_codes:.3f}; with shuffled codes {with_shuffled_codes:.3f}; chance {1 / CHOICES}")
    assert with_codes > 0.7
    assert with_shuffled_codes < 0.2
