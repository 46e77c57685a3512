import os
import shutil
import sys

import pytest
import torch

os.environ["TRITON_INTERPRET"] = str(int(not torch.cuda.is_available()))  # before transformers imports it

from hypothesis import settings
from servers import FailingVllm
from support import save_tiny_llama

import kgc
from kgc.cli import main
from kgc.demo import GRAPH

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def quick_and_exact():
    """Short training, and tolerances that do not depend on the processor."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kgc.retrieval.training.EPOCHS", 1)
        patch.setattr("kgc.rerank.base.language_model_dtype", lambda device: torch.float32)
        yield


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return save_tiny_llama(tmp_path_factory.mktemp("llama"), tied=True)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a model of the demo graph."""
    folder = tmp_path_factory.mktemp("trained")
    kgc.train(GRAPH).save(folder)
    return folder


@pytest.fixture(scope="session")
def tuned(tmp_path_factory, trained, tiny_llama):
    folder = tmp_path_factory.mktemp("tuned")
    kgc.load(trained).finetune(tiny_llama, beta=0.5).save(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """In place of the user's cache folder."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("pooch.os_cache", folder.joinpath)
    return folder


@pytest.fixture
def vllm(tuned, monkeypatch):
    monkeypatch.setattr("kgc.rerank.endpoint.FIRST_PAUSE", 0.01)
    with FailingVllm(kgc.load(tuned)) as server:
        yield server
        server.shutdown()


@pytest.fixture
def model_copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["kgc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output, errors = capsys.readouterr()
        assert stop.value.code == status, errors
        return errors if status else output

    return run
