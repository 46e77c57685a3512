"""The plain-PyTorch operations are the oracle."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CPU, ENTITIES, RELATIONS, fact_arrays, random_facts

from kgc.graph import Adjacency
from kgc.hardware import prepare_device
from kgc.retrieval import Network, Shape
from kgc.retrieval.kernels import FusedOperations, _kth_largest
from kgc.retrieval.plain import PlainOperations, Sampler
from kgc.retrieval.terrain import Terrain

QUERIES, WIDTH, SENDERS = 3, 8, 4


@pytest.fixture(scope="module", autouse=True)
def two_threads():
    """The rest of the suite has one in each process."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    prepare_device()
    yield
    torch.set_num_threads(before)
    prepare_device()


def setting(facts, seed):
    torch.manual_seed(seed)
    adjacency = Adjacency.of(facts, ENTITIES, RELATIONS)
    kept = torch.stack([torch.randperm(ENTITIES)[:8] for _ in range(QUERIES)])
    kept[torch.rand(kept.shape) < 0.2] = -1
    senders = torch.randn(QUERIES, SENDERS, WIDTH, requires_grad=True)
    relations = torch.randn(QUERIES, 2 * RELATIONS, WIDTH, requires_grad=True)
    return (FusedOperations(adjacency), PlainOperations(adjacency, CPU)), kept, senders, relations


@given(fact_arrays, st.integers(0, 999))
def test_message_pass_values_and_gradients(facts, seed):
    both, kept, senders, relations = setting(facts, seed)
    inputs = senders, relations, torch.randn(WIDTH, requires_grad=True)
    fused, plain = (operations.message_pass(kept, *inputs) for operations in both)
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)
    upstream = [torch.randn_like(output) for output in plain]
    gradients = (torch.autograd.grad(outputs, inputs, upstream) for outputs in (fused, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@given(fact_arrays, st.integers(0, 999), st.integers(1, 14))
def test_selection(facts, seed, count):
    both, kept, senders, relations = setting(facts, seed)
    sampler = Sampler(torch.randn(WIDTH), torch.randn(QUERIES, ENTITIES), torch.randperm(ENTITIES))
    offered = torch.tensor([[0, 5, -1]] * QUERIES)
    fused, plain = (each.select(kept[:, :SENDERS], senders, relations, sampler, offered, count) for each in both)
    torch.testing.assert_close(by_node(*fused), by_node(*plain), atol=1e-4, rtol=1e-4)


def by_node(nodes, scores):
    return {(query, nodes[query, slot].item()): scores[query, slot] for query, slot in (nodes >= 0).nonzero().tolist()}


@given(st.lists(st.floats(-(2.0**40), 2.0**40, width=32), min_size=1, max_size=50), st.data())
def test_kth_largest(scores, data):
    k = data.draw(st.integers(1, len(scores)))
    assert _kth_largest(np.array(scores, np.float32), k) == sorted(scores)[-k]


def test_the_whole_network_agrees_on_both_paths():
    torch.manual_seed(0)
    adjacency = Adjacency.of(random_facts(200, 70, 2500), 200, 70)
    network = Network(Shape(140, [10, 20, 30]))
    torch.nn.init.normal_(network.tastes)
    queries = torch.stack([torch.arange(16), torch.randint(140, (16,))], 1)
    results = []
    for plain in False, True:
        terrain = Terrain(adjacency, CPU, plain)
        scored = network(terrain, network.profile_encoder(terrain.profiles), queries, torch.full((16, 1), 199))
        nodes, order = scored.nodes.sort(1)
        scores = scored.scores.gather(1, order)[nodes >= 0]
        assert (nodes[:, -1] == 199).all()
        results.append((nodes, scores, torch.autograd.grad(scores.sin().mean(), list(network.parameters()))))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
