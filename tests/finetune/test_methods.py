import numpy as np
import pytest
import torch
from support import CPU, save_tiny_llama, vocabulary

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.checkpoint import Checkpoint
from kgc.finetune import OBJECTIVES, Fit, initial_embeddings, train_adapter
from kgc.graph import Graph
from kgc.prompts import Layout, Prompts
from kgc.rerank import move_written_to_front
from kgc.rerank.base import add_adapter, load_base, restore_adapter
from kgc.rerank.local import LocalModel


@pytest.mark.parametrize(("tied", "dtype"), [(True, torch.float32), (False, torch.bfloat16)])
def test_cosc_learns_to_write_codes_and_its_stored_adapter_writes_them_too(tmp_path, monkeypatch, tied, dtype):
    """The second case is the large base's configuration."""
    monkeypatch.setattr("kgc.rerank.base.language_model_dtype", lambda device: dtype)
    base = str(save_tiny_llama(tmp_path, tied))
    network, tokenizer = load_base(base, CPU)
    graph = Graph(vocabulary(4), vocabulary(1), np.zeros((0, 3), int))
    prompts = Prompts(
        tokenizer.backend_tokenizer.to_str(), graph, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), 2, [0], 1, Layout()
    )
    lists = Candidates(np.array([[0, 0], [0, 1]] * 100), np.tile([1, 2, 3], (200, 1)), np.zeros((200, 3)))
    right = np.array([[False, False, True], [False, True, True]] * 100)

    embeddings = initial_embeddings(network.get_input_embeddings().weight, torch.randn(2, 2, 8), prompts)
    adapted = add_adapter(network, prompts.new_tokens, embeddings)
    objective, fit = OBJECTIVES["cosc"](prompts, lists, right), Fit(2, 2, not tied, 0)
    adapter = train_adapter(adapted, objective, fit, Budget(), 0, Checkpoint())
    learned = [weight for name, weight in adapter.items() if "trainable_tokens" in name]
    assert len(learned) == (1 if tied else 2)
    assert not any(torch.allclose(rows.float(), embeddings, atol=0.01) for rows in learned)

    restored = LocalModel(restore_adapter(load_base(base, CPU)[0], prompts.new_tokens, adapter).merge_and_unload())
    assert move_written_to_front(restored, prompts, lists[:2]).entities.tolist() == [[3, 1, 2], [2, 3, 1]]


def test_a_code_token_starts_near_the_names_of_its_entities(tiny_llama):
    network, tokenizer = load_base(str(tiny_llama), CPU)
    graph = Graph(vocabulary(4, ["yes", "yes", "no", "no"]), vocabulary(1), np.zeros((0, 3), int))
    prompts = Prompts(tokenizer.backend_tokenizer.to_str(), graph, np.array([[0], [0], [1], [1]]), 2, [0], 1, Layout())
    words = network.get_input_embeddings().weight.detach()
    first, second, yes, no = initial_embeddings(words, torch.ones(1, 2, 8), prompts)
    between_names = words[prompts.name(0)].mean(0) - words[prompts.name(2)].mean(0)
    assert torch.cosine_similarity(first - second, between_names, 0) > 0.99
    assert torch.equal(yes, no)
