"""Throughput, latency and memory of `kgc serve --no-llm`, asked one test query a request: MODEL GRAPH."""

import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import numpy as np
import psutil
import typer

from kgc.io.graphs import Source


def ask(address: str, seconds: float, bodies: cycle) -> list[tuple[float, bool]]:
    """Each reply's seconds, and whether it had answers. The standard library's client takes little from the service."""
    connection, deadline, replies = http.client.HTTPConnection(address), time.perf_counter() + seconds, []
    while (started := time.perf_counter()) < deadline:
        connection.request("POST", "/complete", next(bodies), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        answered = b'"confidence"' in reply.read() and reply.status == 200
        replies.append((time.perf_counter() - started, answered))
    return replies


def main(folder: str, graph: str, clients: int = 16, rounds: int = 4, seconds: float = 15) -> None:
    facts = Source.read(graph, "test").facts
    queries = [{side: fact[place], "relation": fact[1]} for fact in facts for side, place in (("head", 0), ("tail", 2))]
    bodies = cycle(
        [json.dumps(queries[place]).encode() for place in np.random.default_rng(0).permutation(len(queries))]
    )
    command = [sys.executable, "-m", "kgc", "serve", folder, "--no-llm", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            address = next(line for line in service.stderr if line.startswith("Serving on")).split("//")[1].strip()
            print("| Clients | Queries a second | Median ms | 99th percentile ms | Errors | MB |\n" + "|---" * 6 + "|")
            for count in [1] + [clients] * rounds:
                with ThreadPoolExecutor(count) as pool:
                    started = time.perf_counter()
                    times, answered = np.vstack(list(pool.map(partial(ask, address, seconds), [bodies] * count))).T
                rate, memory = len(times) / (time.perf_counter() - started), psutil.Process(service.pid).memory_info()
                figures = count, rate, *1e3 * np.percentile(times, [50, 99]), (1 - answered).sum(), memory.rss / 1e6
                print("|", *(f"{figure:.0f} |" for figure in figures))
        finally:
            service.terminate()


if __name__ == "__main__":
    typer.run(main)
