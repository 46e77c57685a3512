"""On a card if there is one, and else in Triton's interpreter."""

import pytest
import torch
from support import DEVICE, random_facts

from kgc.graph import Adjacency
from kgc.retrieval.plain import PlainOperations, Sampler


@pytest.fixture(params=[(12, 20, 8), (30, 2000, 12)], ids=["sparse", "hubs"])
def case(request):
    """The kernels and their oracle, the kept nodes, and the senders, relation vectors and probe."""
    kernels = pytest.importorskip("kgc.retrieval.triton_kernels", reason="Triton is made only for Linux")
    entities, facts, width = request.param
    torch.manual_seed(0)
    adjacency = Adjacency.of(random_facts(entities, 3, facts), entities, 3)
    kept = torch.stack([torch.randperm(entities)[:9] for _ in range(3)]).to(DEVICE)
    kept[0, 1] = kept[1, 7] = -1
    inputs = [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in ((3, 5, width), (3, 6, width), width)]
    return (kernels.TritonOperations(adjacency, DEVICE), PlainOperations(adjacency, DEVICE)), kept, inputs


def test_messages_and_gradients_agree_with_plain_pytorch(case):
    both, kept, inputs = case
    fused, plain = (operations.message_pass(kept, *inputs) for operations in both)
    assert plain.scaled.abs().sum() > 0
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)
    upstream = [torch.randn_like(output) for output in plain]
    gradients = (torch.autograd.grad(outputs, inputs, upstream) for outputs in (fused, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_the_choice_of_nodes_agrees_with_plain_pytorch(case):
    both, kept, (senders, relations, probe) = case
    fused, plain = (each.select(kept[:, :5], senders, relations, Sampler(probe), kept[:, 8:], 10) for each in both)
    assert (plain.nodes >= 0).sum() > 6
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)


def test_the_order_of_the_senders_changes_no_bit(case):
    (fused, _), kept, (senders, *rest) = case
    turned = torch.cat([kept[:, :5].flip(1), kept[:, 5:]], 1)
    forwards, backwards = fused.message_pass(kept, senders, *rest), fused.message_pass(turned, senders.flip(1), *rest)
    assert torch.equal(forwards.scaled[:, 5:], backwards.scaled[:, 5:])
