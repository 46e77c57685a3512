"""Faults, on a stand-in server. test_vllm.py has the real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kgc.errors import EndpointError
from kgc.prompts import Branches
from kgc.rerank.endpoint import Endpoint


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"data": [{"id": "kgc-1"}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(*self.server.completion)

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def choices(logprobs):
    return {"choices": [{"index": 0, "logprobs": {"top_logprobs": [logprobs]}}]}


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, choices({"token_id:4": -1.0}), "needs vLLM 0.26"),
        (200, choices({"token_id:4": float("nan"), "token_id:5": -1.0}), "not a number"),
        (200, {"choices": []}, "does not answer as a vLLM server does"),
        (500, {"error": "out of memory"}, "500.*out of memory"),
        (401, {}, "KGC_LLM_API_KEY"),
    ],
)
def test_no_score_is_invented(server, status, body, cause):
    server.completion = status, body
    with pytest.raises(EndpointError, match=cause):
        Endpoint(server.url, "kgc-1").log_odds([Branches([1], [[2]])], [4, 5])


def test_another_model_is_refused(server):
    with pytest.raises(EndpointError, match="serves kgc-1, and this model's reranker is kgc-2"):
        Endpoint(server.url + "/v1/", "kgc-2")
