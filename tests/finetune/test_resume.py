import logging

import pytest
import torch
from support import to_the_bit

import kgc
from kgc.optimizer import Optimizer


@pytest.fixture
def stopped(trained, tiny_llama, tmp_path, monkeypatch, caplog):
    """The checkpoint of a run that was interrupted in its eighth step."""
    step = Optimizer.step

    def interrupted(optimizer, done):
        step(optimizer, done)
        if optimizer.steps == 8:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("kgc.checkpoint.SECONDS_BETWEEN_SAVES", 0)
        patch.setattr("kgc.checkpoint.MOST_SAVING_SHARE", float("inf"))
        patch.setattr(Optimizer, "step", interrupted)
        kgc.load(trained).finetune(tiny_llama, beta=0.5, checkpoint=tmp_path / "checkpoint")
    caplog.set_level(logging.INFO, "kgc")
    return tmp_path / "checkpoint"


@to_the_bit
def test_a_resumed_run_equals_an_unbroken_one(trained, tuned, tiny_llama, stopped, caplog):
    unbroken = kgc.load(tuned).model.reranker
    for message in "Resuming from step 7,", "100% of the training done":
        resumed = kgc.load(trained).finetune(tiny_llama, beta=0.5, checkpoint=stopped).model.reranker
        assert message in caplog.text
        torch.testing.assert_close(resumed.adapter, unbroken.adapter, rtol=0, atol=0)


@pytest.mark.parametrize("seed", [0, 1], ids=["damaged", "another run"])
def test_a_checkpoint_that_does_not_fit_is_passed_over(trained, tiny_llama, stopped, caplog, seed):
    if not seed:
        stopped.write_bytes(stopped.read_bytes()[:-100])
    kgc.load(trained).finetune(tiny_llama, time="2s", seed=seed, checkpoint=stopped)
    assert "starts afresh" in caplog.text
    assert "Resuming" not in caplog.text
