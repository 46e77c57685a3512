"""Faults, on a stand-in server. test_vllm.py has the real one."""

import logging
import threading
from itertools import pairwise

import pytest
from servers import FailingVllm, choices, slow, too_old
from support import MANY_QUERIES, scores_of

import kgc
from kgc.demo import GRAPH, QUESTIONS
from kgc.errors import EndpointError

PAIRS = [(*one[:2], other[0]) for one, other in pairwise(MANY_QUERIES[:50])]


def not_a_number(request):
    return choices({f"token_id:{token}": float("nan") for token in request["logprob_token_ids"]} for _ in range(99))


def constant(request):
    return choices({f"token_id:{token}": -1.0 for token in request["logprob_token_ids"]} for _ in request["prompt"])


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        (too_old, "needs vLLM 0.26", 1),
        (not_a_number, "not a number", 1),
        (slow, "no reply in 1 s", 1),
        (lambda _: (200, {"choices": []}), "does not answer as a vLLM server does", 1),
        (lambda _: (401, {}), "KGC_LLM_API_KEY", 1),
        (lambda _: (500, {"error": "out of memory"}), "500.*out of memory", 4),
        (lambda _: "cut", "cannot be reached", 4),
        (constant, "has this reranker's name but not its weights", 1),
    ],
)
def test_no_score_is_invented(tuned, vllm, fault, cause, attempts):
    vllm.fault = fault
    with pytest.raises(EndpointError, match=cause):
        kgc.load(tuned, llm_url=vllm.url, llm_timeout=1).complete_many(QUESTIONS)
    assert vllm.requests.count(vllm.requests[0]) == attempts


def test_another_name_is_refused(tuned, vllm):
    vllm.name = "kgc-1"
    with pytest.raises(EndpointError, match="serves kgc-1, and this model's reranker is kgc-"):
        kgc.load(tuned, llm_url=vllm.url + "/v1/").connect()


def test_passing_faults_change_no_answer(tuned, vllm):
    faults = iter([None, (503, {}), "cut", None, (429, {})])
    vllm.fault = lambda _: next(faults, None)
    served = kgc.load(tuned, llm_url=vllm.url).complete_many(QUESTIONS)
    assert scores_of(served) == pytest.approx(scores_of(kgc.load(tuned).complete_many(QUESTIONS)), abs=1e-3)


def test_requests_are_sorted_and_several_are_in_flight(tuned, vllm):
    model = kgc.load(tuned, llm_url=vllm.url)
    model.connect()
    vllm.requests.clear()
    together = threading.Barrier(4, timeout=30)
    vllm.fault = lambda _: together.wait() < 0
    model.complete_many(MANY_QUERIES[:16])
    sent = [sequence for batch in sorted(request["prompt"] for request in vllm.requests) for sequence in batch]
    assert len(vllm.requests) == 4
    assert sent == sorted(sent)


@pytest.mark.parametrize(
    "job",
    [
        lambda model: scores_of(model.complete_many(MANY_QUERIES)),
        lambda model: [fact.score for fact in model.score(PAIRS)],
        lambda model: model.evaluate(GRAPH)["mrr"],
    ],
    ids=["complete", "score", "evaluate"],
)
def test_a_stopped_job_resumes(tuned, vllm, job, cache):
    vllm.fault = lambda _: len(vllm.requests) > 19 and "cut"  # two probes, a batch of 16 requests, and one more
    with pytest.raises(EndpointError, match="the same command resumes"):
        job(kgc.load(tuned, llm_url=vllm.url))
    [journal] = cache.glob("kgc/jobs/*")
    with journal.open("a") as file:
        file.write('\n{"cut off')

    vllm.fault = lambda _: None
    vllm.answered.clear()
    resumed, asked_again = job(kgc.load(tuned, llm_url=vllm.url)), len(vllm.answered)
    assert not journal.exists()
    vllm.answered.clear()
    assert resumed == pytest.approx(job(kgc.load(tuned, llm_url=vllm.url)), abs=1e-3)
    assert asked_again <= len(vllm.answered) - 300


def test_the_key_is_sent_and_never_shown(tuned, vllm, monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("KGC_LLM_API_KEY", "sesame\n")
    model = kgc.load(tuned, llm_url=vllm.url)
    model.complete_many(QUESTIONS)
    model.save(tmp_path)
    assert vllm.keys == {"Bearer sesame"}
    assert not any(b"sesame" in file.read_bytes() for file in tmp_path.iterdir())

    vllm.fault = lambda _: (401, {"error": "sesame is wrong"})
    for url in vllm.url, vllm.url.replace("//", "//me:sesame@"), "me:sesame@nowhere:x":
        with pytest.raises(EndpointError) as raised:
            kgc.load(tuned, llm_url=url).connect()
        assert "sesame" not in str(raised.value) + caplog.text


def test_replicas_share_the_work_and_stand_in_for_each_other(tuned, vllm):
    expected = pytest.approx(scores_of(kgc.load(tuned).complete_many(MANY_QUERIES[:8])), abs=1e-3)
    with FailingVllm(kgc.load(tuned)) as other:
        model = kgc.load(tuned, llm_url=f"{vllm.url},{other.url}")
        assert scores_of(model.complete_many(MANY_QUERIES[:8])) == expected
        assert len(vllm.answered) == len(other.answered) > 30
        other.fault = lambda _: "cut"
        for each in model, kgc.load(tuned, llm_url=[other.url, vllm.url]):
            assert scores_of(each.complete_many(MANY_QUERIES[:8])) == expected
        other.fault = constant
        with pytest.raises(EndpointError, match="not its weights"):
            kgc.load(tuned, llm_url=[vllm.url, other.url]).connect()
        other.shutdown()
