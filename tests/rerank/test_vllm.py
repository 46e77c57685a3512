"""SmolLM2, tuned, exported and served by a real vLLM server."""

import os
import shlex
import signal
import socket
import subprocess
import time

import httpx
import numpy as np
import pytest
import safetensors.torch
import torch

import kgc
from kgc.demo import QUESTIONS
from kgc.graph import Fold
from kgc.prompts import Branches
from kgc.rerank.base import SMALL_BASE

PYTHON = os.environ.get("KGC_TEST_VLLM_PYTHON")
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}
pytestmark = pytest.mark.skipif(not PYTHON, reason="KGC_TEST_VLLM_PYTHON is not set; `make test` sets it on x86 Linux")


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smol")
    kgc.load(trained).finetune(SMALL_BASE, time="20s", beta=1.0).save(folder / "model")
    return folder


@pytest.fixture(scope="module")
def local(folder):
    return kgc.load(folder / "model")


@pytest.fixture(scope="module")
def served(folder, local):
    _, _, *arguments = shlex.split(local.export(folder / "export"))  # this build's `vllm serve` does not start
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PYTHON, "-m", "vllm.entrypoints.openai.api_server", "--model", *arguments]
    command += ["--port", str(port), "--enforce-eager"]
    url, log = f"http://127.0.0.1:{port}", folder / "vllm.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=os.environ | ENVIRONMENT, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 400
        while not is_up(url):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(1)
        yield kgc.load(folder / "model", llm_url=url)
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def is_up(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def shortlists(local):
    return local.pipeline.retriever.retrieve(local.model.split.queries(Fold.ESTIMATE)[:3], 10)


def test_the_export_holds_the_learned_code_tokens(folder, local, served):
    [learned] = (weight for name, weight in local.model.reranker.adapter.items() if "trainable_tokens" in name)
    exported = safetensors.torch.load_file(folder / "export/model.safetensors")["model.embed_tokens.weight"]
    assert torch.equal(exported[local.pipeline.reader.prompts.code_tokens], learned)


def test_served_scores_agree_with_those_in_process(local, served, shortlists):
    prompts = local.pipeline.reader.prompts
    asked = list(map(prompts.branches, shortlists.queries, shortlists.entities))
    prefix, continuations = asked[0]
    asked.append(Branches(prefix, [other[:4] + continuations[0][4:] for other in continuations]))  # only codes differ
    here, there = (each.pipeline.reader.language_model.log_odds(asked, prompts.yes_and_no) for each in (local, served))
    print(f"largest difference {np.abs(here - there).max():.1e} over {len(here)} scores with spread {here.std():.2f}")
    np.testing.assert_allclose(there, here, atol=1e-3)
    assert np.ptp(there[-10:]) > 0.02


def test_served_writing_agrees_with_that_in_process(local, served, shortlists):
    prompts = local.pipeline.reader.prompts
    listings = list(map(prompts.listing, shortlists.queries, shortlists.entities))
    here, there = (
        each.pipeline.reader.language_model.write(listings, prompts.code_tokens, prompts.stop, 6)
        for each in (local, served)
    )
    assert here == there
    assert all(len(reply) == 6 for reply in there)


def test_served_answers_agree_with_those_in_process(local, served):
    for here, there in zip(local.complete_many(QUESTIONS), served.complete_many(QUESTIONS), strict=True):
        assert there.stages == ["retrieval", "rerank", "refine"]
        scores = ({answer.id: answer.score for answer in completion.answers} for completion in (here, there))
        assert next(scores) == pytest.approx(next(scores), abs=2e-3)
