"""Runs that are killed, full disks, and writers that meet."""

import errno
import logging
import os
import subprocess
import sys
from itertools import count

import pytest
from filelock import FileLock
from support import to_the_bit

import kgc
from kgc.demo import GRAPH
from kgc.errors import ModelFolderError
from kgc.io.folders import LOCK, read_folder, writing
from kgc.optimizer import Optimizer


@to_the_bit
def test_training_that_is_stopped_in_every_stage_equals_an_unbroken_run(trained, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("kgc.checkpoint.SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("kgc.checkpoint.MOST_SAVING_SHARE", float("inf"))
    caplog.set_level(logging.INFO, "kgc")
    step, stopped = Optimizer.step, set()

    def interrupted(optimizer, done):
        step(optimizer, done)
        if optimizer.steps == 30 and (stage := (optimizer.rate, len(optimizer.parameters))) not in stopped:
            stopped.add(stage)
            raise KeyboardInterrupt

    monkeypatch.setattr(Optimizer, "step", interrupted)
    for runs in count(1):
        try:
            kgc.train(GRAPH, checkpoint=tmp_path / "checkpoint").save(tmp_path / "model")
            break
        except KeyboardInterrupt:
            assert runs < 9
    assert runs == 6
    assert "Resuming from step 2" in caplog.text
    assert read_folder(tmp_path / "model") == read_folder(trained)


def test_a_disk_that_fills_at_any_write_leaves_the_earlier_model(model_copy, monkeypatch):
    before, names, model = read_folder(model_copy), set(model_copy.iterdir()), kgc.load(model_copy)
    model.update([("Atlantis", "borders", "Spain")])
    for room in range(len(before[1]) + 1):

        def fill(_, writes=iter(range(room))):  # noqa: B008
            if next(writes, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fill)
        with pytest.raises(ModelFolderError, match="No space left"):
            model.save(model_copy)
        assert (read_folder(model_copy), set(model_copy.iterdir())) == (before, names)


def test_two_updates_at_once_both_count(model_copy, tmp_path):
    runs = []
    for name in "Mu", "Ys":
        (tmp_path / f"{name}.csv").write_text(f"{name},borders,Spain\n")
        runs.append(
            subprocess.Popen([sys.executable, "-m", "kgc", "update", model_copy, "--add", tmp_path / f"{name}.csv"])
        )
    assert [run.wait() for run in runs] == [0, 0]
    assert {"Mu", "Ys"} < set(kgc.load(model_copy).model.split.graph.entities.ids)


def test_a_writer_gives_up_on_a_folder_that_another_holds(model_copy, monkeypatch):
    monkeypatch.setattr("kgc.io.folders.SECONDS_TO_WAIT", 0)
    with FileLock(model_copy / LOCK), pytest.raises(ModelFolderError, match="another program is writing"):
        kgc.load(model_copy).save(model_copy)


def test_a_first_run_that_fails_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "model"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
