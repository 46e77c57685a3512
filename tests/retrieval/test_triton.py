"""On a card if there is one, and else in Triton's interpreter."""

import pytest
import torch
from support import random_facts

from kgc.graph import Adjacency
from kgc.retrieval.plain import PlainOperations


@pytest.mark.parametrize(("entities", "facts", "width"), [(12, 20, 8), (30, 2000, 12)])
def test_values_and_gradients_agree_with_plain_pytorch(entities, facts, width):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kernels = pytest.importorskip("kgc.retrieval.triton_kernels", reason="Triton is made only for Linux")
    torch.manual_seed(0)
    adjacency = Adjacency.of(random_facts(entities, 3, facts), entities, 3)
    kept = torch.stack([torch.randperm(entities)[:9] for _ in range(3)]).to(device)
    kept[0, 1] = kept[1, 7] = -1
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in ((3, 5, width), (3, 6, width), width)]
    fused, plain = (
        operations(adjacency, device).message_pass(kept, *inputs)
        for operations in (kernels.TritonOperations, PlainOperations)
    )
    assert plain.scaled.abs().sum() > 0
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)
    upstream = [torch.randn_like(output) for output in plain]
    gradients = (torch.autograd.grad(outputs, inputs, upstream) for outputs in (fused, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
