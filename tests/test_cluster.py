"""Two processes on loopback, started by `accelerate launch`."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from support import MANY_QUERIES

import kgc
from kgc.demo import GRAPH

PROGRAM = """
import sys, torch, kgc, kgc.cli, kgc.rerank.base, kgc.finetuning, kgc.pipeline, kgc.retrieval.training, kgc.training
from kgc.demo import GRAPH

folder, base, queries = sys.argv[1:]
kgc.retrieval.training.EPOCHS, kgc.pipeline.Pipeline.batch_size = 1, 16
kgc.rerank.base.language_model_dtype = lambda device: torch.float32

def keeping(module, name, weights):
    train = getattr(module, name)
    def kept(*arguments):
        torch.save(weights(result := train(*arguments)), f"{folder}/{name}-{kgc.cluster.rank()}")
        return result
    setattr(module, name, kept)

keeping(kgc.training, "train_network", lambda network: network.state_dict())
keeping(kgc.finetuning, "train_adapter", dict)
for command in (
    ["train", str(GRAPH), "-o", f"{folder}/model"],
    ["finetune", f"{folder}/model", "--base", base, "--beta", "0.5", "--time", "12s"],
    ["evaluate", f"{folder}/model", str(GRAPH), "--json"],
    ["complete", f"{folder}/model", "--queries", queries, "-o", f"{folder}/answers.jsonl"],
):
    kgc.cli.app(command, standalone_mode=False)
    torch.distributed.barrier()
"""


@pytest.fixture(scope="module")
def launched(tmp_path_factory, tiny_llama):
    folder = tmp_path_factory.mktemp("launched")
    (folder / "program.py").write_text(PROGRAM)
    (folder / "queries.jsonl").write_text("\n".join(map(json.dumps, MANY_QUERIES)))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}".split()
    line = [sys.executable, *launch, folder / "program.py", folder, tiny_llama, folder / "queries.jsonl"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=400)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


@pytest.fixture
def alone(launched, monkeypatch):
    monkeypatch.setattr("kgc.pipeline.Pipeline.batch_size", 16)
    return kgc.load(launched[0] / "model", device="cpu")


def without_seconds(report):
    return {
        key: without_seconds(each) if isinstance(each, dict) else each
        for key, each in report.items()
        if key != "seconds"
    }


@pytest.mark.parametrize("stage", ["train_network", "train_adapter"])
def test_the_replicas_end_with_equal_weights(launched, stage):
    torch.testing.assert_close(*(torch.load(launched[0] / f"{stage}-{rank}") for rank in "01"), atol=0, rtol=0)


def test_training_reaches_the_quality_of_one_process(launched, trained):
    together, alone = (
        kgc.load(folder, llm=False).evaluate(GRAPH, split="valid") for folder in (launched[0] / "model", trained)
    )
    assert together["mrr"] > alone["mrr"] - 0.02


def test_evaluation_gives_the_figures_of_one_process_once(launched, alone):
    [line] = [line for line in launched[1].splitlines() if line.startswith("{")]
    assert without_seconds(json.loads(line)) == without_seconds(alone.evaluate(GRAPH))


def test_batch_completion_gives_the_answers_of_one_process(launched, alone):
    lines = (launched[0] / "answers.jsonl").read_text("utf-8").splitlines()
    assert list(map(json.loads, lines)) == [each.to_dict() for each in alone.complete_many(MANY_QUERIES)]
