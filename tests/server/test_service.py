import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import eventually, service, slow, too_old
from support import MANY_QUERIES

import kgc
from kgc.server import listen

PORTUGAL = {"head": "Portugal", "relation": "borders"}
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.just("borders"),
    lambda values: st.lists(values) | st.dictionaries(st.sampled_from([*PORTUGAL, "k", "queries", "facts"]), values),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def model(tuned):
    return kgc.load(tuned)


@pytest.fixture(scope="module")
def client(tuned):
    with service(kgc.load(tuned)) as client:
        yield client


def as_objects(rows):
    return [dict(zip(["head", "relation", "tail"], row, strict=True)) for row in rows]


def near(completion):
    """Scores differ in their last digit with the size of the batch."""
    return completion | {"answers": [pytest.approx(answer, abs=2e-3) for answer in completion["answers"]]}


def test_evidence_and_restrictions_over_http(client, model):
    asked = PORTUGAL | {"explain": True, "allowed": ["Spain", "Laos"]}
    reply = client.post("/complete", json=asked).json()
    assert reply == model.complete(**asked).to_dict()
    assert [bool(answer["evidence"]) for answer in reply["answers"]] == [True, False]
    refused = client.post("/complete", json=PORTUGAL | {"type": "country"})
    assert (refused.status_code, "have no types" in refused.json()["error"]) == (422, True)


def test_http_and_python_agree(client, model):
    asked = PORTUGAL | {"k": 4, "trace": True}
    assert client.post("/complete", json=asked).json() == model.complete(**asked).to_dict()

    queries = [*MANY_QUERIES[:40], ("Atlantis", "borders", "?")]
    *results, error = client.post("/batch", json={"queries": as_objects(queries), "k": 2}).json()["results"]
    *expected, expected_error = (each.to_dict() for each in model.complete_many(queries, k=2))
    assert (results, error) == (list(map(near, expected)), expected_error)

    facts = [("Portugal", "borders", "Spain"), ("Portugal", "rules", "Spain")]
    scored = client.post("/score", json={"facts": as_objects(facts)}).json()["results"]
    assert scored == [fact.to_dict() for fact in model.score(facts)]
    assert client.get("/lookup?q=portu").json()["matches"] == [vars(match) for match in model.lookup("portu")]


def test_clients_at_the_same_time_each_get_their_own_answers(client, model):
    asked = [query | {"k": 1 + place % 3} for place, query in enumerate(as_objects(MANY_QUERIES[:48]))]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda query: client.post("/complete", json=query).json(), asked))
    assert replies == [near(model.complete(**query).to_dict()) for query in asked]


def test_health_and_openapi(client):
    assert client.get("/health").json() == {"status": "ok", "stages": ["retrieval", "rerank", "refine"]}
    assert set(client.get("/openapi.json").json()["paths"]) == {"/lookup", "/complete", "/batch", "/score", "/health"}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (json.dumps(PORTUGAL | {"head": "Portugl"}), 422, "did you mean 'Portugal'"),
        (json.dumps(PORTUGAL | {"tail": "Spain"}), 422, "exactly one of head and tail"),
        (json.dumps(PORTUGAL | {"k": 10**9}), 422, "body.k"),
        (json.dumps(PORTUGAL | {"k": float("nan")}), 422, "body.k"),
        (json.dumps(PORTUGAL | {"head": "\ud800"}), 422, "body.head"),
        (json.dumps(PORTUGAL | {"head": "a" * 5000}), 422, "at most 2000"),
        (json.dumps(PORTUGAL | {"top": 3}), 422, "body.top"),
        ("{", 422, "JSON"),
        ("[" * 100_000, 400, "body"),
        (b"\xff\xff", 400, "body"),
        (" " * 2_000_000, 413, "Too Large"),
        ([b" " * 100_000] * 20, 413, "Too Large"),  # in chunks, with no length
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_are_refused_with_the_cause(client, body, status, cause):
    reply = client.post("/complete", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status
    assert cause in reply.text
    assert len(reply.text) < 500


def test_too_many_rows_and_a_missing_content_type(client):
    assert "at most 1000" in client.post("/batch", json={"queries": [PORTUGAL] * 1001}).json()["error"]
    assert "Content-Type" in client.post("/complete", data=PORTUGAL).json()["error"]


@given(path=st.sampled_from(["/complete", "/batch", "/score"]), body=json_values)
def test_no_json_makes_it_fail(client, path, body):
    reply = client.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert reply.status_code in (200, 422)


def test_a_full_queue_is_refused(client, monkeypatch):
    monkeypatch.setattr("kgc.server.desk.MOST_WAITING_REQUESTS", 0)
    assert client.post("/complete", json=PORTUGAL).status_code == 503


def test_without_a_token_it_is_for_this_machine_alone(client):
    assert client.get("/lookup", headers={"Host": "kgc.example"}).status_code == 400
    with pytest.raises(kgc.InputError, match="needs a token"):
        listen("0.0.0.0", 0, None)
    with pytest.raises(kgc.InputError, match="cannot listen"):
        listen("127.0.0.1", client.base_url.port, None)


def test_the_command_asks_for_its_token_and_never_logs_it(trained):
    command = [sys.executable, "-m", "kgc", "serve", trained, "--port", "0"]
    with subprocess.Popen(command, env=os.environ | {"KGC_TOKEN": "sesame"}, stderr=subprocess.PIPE, text=True) as kgc:
        try:
            url = next(line for line in kgc.stderr if line.startswith("Serving on")).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            for token, status in (b"", 401), (b"Bearer sesam\xe9", 401), (b"Bearer sesame", 200):
                with httpx.Client(base_url=url, headers={"Authorization": token}) as client:
                    replies = [client.get("/lookup"), client.post("/complete", json=PORTUGAL)]
                    replies += [client.post("/batch", json={"queries": []}), client.post("/score", json={"facts": []})]
                    assert {reply.status_code for reply in replies} == {status}
                    assert client.get("/health").is_success
        finally:
            kgc.send_signal(signal.SIGINT)
        log = kgc.stderr.read()
    assert "sesame" not in log
    assert "Traceback" not in log


@pytest.mark.parametrize("fault", [slow, too_old, lambda _: "cut"], ids=["slow", "too old", "killed"])
def test_while_vllm_fails_the_other_stages_answer_alone(tuned, vllm, fault, monkeypatch):
    monkeypatch.setattr("kgc.server.desk.SECONDS_BETWEEN_RECONNECTIONS", 0.1)
    with service(kgc.load(tuned, llm_url=vllm.url, llm_timeout=1)) as client:
        whole = client.post("/complete", json=PORTUGAL).json()
        assert "rerank" in whole["stages"]
        vllm.fault = fault
        assert (
            client.post("/complete", json=PORTUGAL).json() == kgc.load(tuned, llm=False).complete(**PORTUGAL).to_dict()
        )
        assert client.get("/health").json() == {"status": "degraded", "stages": ["retrieval", "refine"]}
        vllm.fault = lambda _: None
        eventually(lambda: client.get("/health").json()["status"] == "ok")
        assert client.post("/complete", json=PORTUGAL).json() == whole


def test_it_starts_without_vllm_but_not_with_another_model(tuned, vllm):
    vllm.fault = lambda _: "cut"
    with service(kgc.load(tuned, llm_url=vllm.url)) as client:
        assert client.post("/complete", json=PORTUGAL).json()["stages"] == ["retrieval", "refine"]
    vllm.name = "other"
    with pytest.raises(kgc.EndpointError, match="serves other"), service(kgc.load(tuned, llm_url=vllm.url)):
        pass
