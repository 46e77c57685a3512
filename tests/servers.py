"""Servers on loopback: kgc's own, and a stand-in for a vLLM that fails."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import uvicorn

from kgc.prompts import Branches
from kgc.server import create_app, listen


@contextmanager
def service(completer, token=None):
    """A client of the real service."""
    with listen("127.0.0.1", 0, token) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(completer, token), log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class FailingVllm(ThreadingHTTPServer):
    """It gives a tuned model's real scores, unless `fault` returns a (status, body) for the request, or "cut"."""

    def __init__(self, completer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name, self.model = completer.model.reranker.name, completer.pipeline.reader.language_model
        self.url, self.fault = f"http://127.0.0.1:{self.server_port}", lambda request: None
        self.requests, self.answered, self.keys = [], [], set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def scores(self, request):
        self.answered += request["prompt"]
        yes, no = tokens = request["logprob_token_ids"]
        odds = self.model.log_odds([Branches(each[:1], [each[1:]]) for each in request["prompt"]], tokens)
        return choices({f"token_id:{yes}": each, f"token_id:{no}": 0.0} for each in odds.tolist())

    def handle_error(self, request, client_address):
        """A client that gave up waiting has closed its end."""


def choices(logprobs):
    return 200, {"choices": [{"index": at, "logprobs": {"top_logprobs": [each]}} for at, each in enumerate(logprobs)]}


def too_old(request):
    return choices({"token_id:0": -1.0} for _ in request["prompt"])


def slow(request):
    time.sleep(3)
    return "cut"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"data": [{"id": self.server.name}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        if (reply := self.server.fault(request) or self.server.scores(request)) != "cut":
            self.answer(*reply)

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
