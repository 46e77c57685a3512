"""SmolLM2, tuned, exported and served by a real vLLM server."""

import os
import signal
from contextlib import ExitStack

import numpy as np
import pytest
import safetensors.torch
import torch
from servers import service
from support import MANY_QUERIES, scores_of
from vllm_server import PYTHON, vllm_server

import kgc
from kgc.demo import QUESTIONS
from kgc.graph import Fold
from kgc.prompts import Branches
from kgc.rerank.base import SMALL_BASE
from kgc.rerank.endpoint import Endpoint

pytestmark = pytest.mark.skipif(not PYTHON, reason="KGC_TEST_VLLM_PYTHON is not set; `make test` sets it on x86 Linux")


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smol")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kgc.optimizer.WARM_UP_STEPS", 1)  # so that a few steps leave a mark, on a busy machine too
        kgc.load(trained).finetune(SMALL_BASE, time="25s", beta=1.0, layers=4).save(folder / "model")
    return folder


@pytest.fixture(scope="module")
def local(folder):
    return kgc.load(folder / "model")


@pytest.fixture(scope="module")
def servers(folder, local):
    """Each form of export, behind a key."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLLM_API_KEY", "sesame")
        patch.setenv("KGC_LLM_API_KEY", "sesame")
        commands = {form: local.export(folder / form, adapter=form == "adapter") for form in ("merged", "adapter")}
        starting = {form: stack.enter_context(vllm_server(command)) for form, command in commands.items()}
        yield {form: server.wait_until_up() for form, server in starting.items()}


@pytest.fixture(scope="module")
def shortlists(local):
    return local.pipeline.retriever.retrieve(local.model.split.queries(Fold.ESTIMATE)[:3], 10)


def test_the_export_holds_the_learned_tokens(folder, local, servers):
    [learned] = (weight for name, weight in local.model.reranker.adapter.items() if "trainable_tokens" in name)
    for form in servers:
        exported = safetensors.torch.load_file(folder / form / "model.safetensors")["model.embed_tokens.weight"]
        assert torch.equal(exported[local.pipeline.reader.prompts.new_tokens], learned)


def test_served_scores_agree_with_those_in_process(folder, local, servers, shortlists):
    served, prompts = kgc.load(folder / "model", llm_url=servers["merged"].url), local.pipeline.reader.prompts
    asked = list(map(prompts.branches, shortlists.queries, shortlists.entities, strict=True))
    digits = prompts.layout.digits
    prefix, continuations = asked[0]
    asked.append(Branches(prefix, [other[:digits] + continuations[0][digits:] for other in continuations]))
    here, there = (each.pipeline.reader.language_model.log_odds(asked, prompts.yes_and_no) for each in (local, served))
    print(f"largest difference {np.abs(here - there).max():.1e} over {len(here)} scores with spread {here.std():.2f}")
    np.testing.assert_allclose(there, here, atol=1e-3)
    assert np.ptp(there[-10:]) > 0.01  # these differ in their codes alone


def test_served_writing_agrees_with_that_in_process(folder, local, servers, shortlists):
    served, prompts = kgc.load(folder / "model", llm_url=servers["merged"].url), local.pipeline.reader.prompts
    listings = list(map(prompts.listing, shortlists.queries, shortlists.entities, strict=True))
    here, there = (
        each.pipeline.reader.language_model.write(listings, prompts.code_tokens, prompts.stop, 6)
        for each in (local, served)
    )
    assert here == there
    assert all(len(reply) == 6 for reply in there)


@pytest.mark.parametrize(("form", "tolerance"), [("merged", 2e-3), ("adapter", 2e-2)])
def test_served_answers_agree_with_those_in_process(folder, local, servers, form, tolerance):
    there = kgc.load(folder / "model", llm_url=servers[form].url).complete_many(QUESTIONS)
    assert all(completion.stages == ["retrieval", "rerank", "refine"] for completion in there)
    assert scores_of(there) == pytest.approx(scores_of(local.complete_many(QUESTIONS)), abs=tolerance)


def test_the_probes_tell_the_base_without_its_adapter(local, servers):
    reranker = local.model.reranker
    bare = Endpoint(servers["adapter"].url, f"{reranker.name}-base", timeout=60)
    assert any(probe.miss(bare) for probe in reranker.probes)


def test_a_wrong_key_is_refused(folder, servers, monkeypatch):
    monkeypatch.setenv("KGC_LLM_API_KEY", "barley")
    with pytest.raises(kgc.EndpointError, match="401"):
        kgc.load(folder / "model", llm_url=servers["merged"].url).connect()


def test_killed_in_a_batch_the_job_resumes_elsewhere_and_the_service_goes_on(folder, servers, monkeypatch, caplog):
    """It comes last, since it ends a server."""
    server, queries, calls, choices = servers["merged"], MANY_QUERIES[:72], iter(range(99)), Endpoint._choices

    def killing(*arguments):
        if next(calls) == 19:  # two probes, a first batch of 16 requests, and the second batch's second
            os.killpg(server.process.pid, signal.SIGKILL)
        return choices(*arguments)

    with service(kgc.load(folder / "model", llm_url=server.url)) as client:
        asked = {"head": "Portugal", "relation": "borders"}
        assert "rerank" in client.post("/complete", json=asked).json()["stages"]
        with monkeypatch.context() as patch, pytest.raises(kgc.EndpointError, match="the same command resumes"):
            patch.setattr(Endpoint, "_choices", killing)
            kgc.load(folder / "model", llm_url=server.url).complete_many(queries)
        assert client.post("/complete", json=asked).json()["stages"] == ["retrieval", "refine"]

    caplog.set_level("INFO", "kgc")
    assert len(kgc.load(folder / "model").complete_many(queries)) == len(queries)
    assert "has answered 64 of this job's queries" in caplog.text
