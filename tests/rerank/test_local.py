import numpy as np
import pytest
import torch
from support import CPU
from transformers import GPT2Config

from kgc.errors import InputError
from kgc.prompts import Branches
from kgc.rerank.base import load_base
from kgc.rerank.local import LocalModel


@pytest.fixture(scope="module")
def model(tiny_llama):
    return LocalModel(load_base(str(tiny_llama), CPU)[0])


def tokens(rng):
    return rng.integers(2, 500, rng.integers(1, 9)).tolist()


def last_logits(model, sequence):
    with torch.no_grad():
        return model.network(torch.tensor([sequence])).logits[0, -1]


def test_packed_branches_score_as_separate_sequences_do(model):
    rng = np.random.default_rng(0)
    prompts = [Branches(tokens(rng), [tokens(rng) for _ in range(count)]) for count in (3, 1, 10, 4)]
    alone = [last_logits(model, prompt.prefix + rest) for prompt in prompts for rest in prompt.continuations]
    np.testing.assert_allclose(model.log_odds(prompts, [7, 9]), [row[7] - row[9] for row in alone], atol=1e-4)


def test_batched_writing_is_greedy_among_the_allowed_tokens(model):
    rng, allowed, stop = np.random.default_rng(0), [1, 20, 30, 40, 50], 1
    prompts = [tokens(rng) for _ in range(12)]
    replies = model.write(prompts, allowed, stop, limit=5)
    assert len({len(reply) for reply in replies}) > 1
    for prompt, reply in zip(prompts, replies, strict=True):
        expected = [*reply, stop][:5]
        assert expected == [
            allowed[last_logits(model, prompt + reply[:n])[allowed].argmax()] for n in range(len(expected))
        ]
        assert [allowed[place] for place in model.reply_logits([prompt], [expected], allowed).argmax(1)] == expected


def test_a_gated_model_gets_a_message_that_says_what_to_do(monkeypatch):
    def refuse(*args, **options):
        raise OSError("You are trying to access a gated repo.\nMore detail.")

    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", refuse)
    with pytest.raises(InputError, match=r"gated repo.*huggingface.co/some/model.*hf auth login.*SmolLM2"):
        load_base("some/model", CPU)


def test_other_architectures_are_refused(tmp_path):
    GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="Llama architecture"):
        load_base(str(tmp_path), CPU)
