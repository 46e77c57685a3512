"""Whole test queries a second for each of several tuned models: GRAPH MODEL...

With --vllm each is exported and served too, as in the tests: set PYTHONPATH=tests and KGC_TEST_VLLM_PYTHON.
"""

import re
import tempfile
import time

import httpx
import numpy as np
import typer

import kgc
from kgc.evaluation import Exam
from kgc.graph import Ints


def rate(completer: kgc.Completer, queries: Ints) -> float:
    pipeline = completer.pipeline
    started = time.perf_counter()
    for start in range(0, len(queries), pipeline.batch_size):
        pipeline.run(queries[start : start + pipeline.batch_size])
    return len(queries) / (time.perf_counter() - started)


def cache_counts(url: str) -> np.ndarray:
    """The prompt tokens that were found in the prefix cache, and those that were looked for."""
    metrics = httpx.get(f"{url}/metrics").text
    counters = (re.search(rf"^vllm:prefix_cache_{name}_total\S* (\S+)", metrics, re.M) for name in ("hits", "queries"))
    return np.array([float(counter[1]) for counter in counters])


def through_vllm(folder: str, queries: Ints, options: str) -> str:
    from vllm_server import vllm_server

    with tempfile.TemporaryDirectory() as export, vllm_server(f"{kgc.load(folder).export(export)} {options}") as server:
        served = kgc.load(folder, llm_url=server.wait_until_up().url)
        served.connect()
        before, speed = cache_counts(server.url), rate(served, queries)
        hits, sought = cache_counts(server.url) - before
    return f" {speed:.2f} | {hits / sought:.0%} |"


def main(graph: str, folders: list[str], limit: int = 128, vllm: bool = False, vllm_options: str = "") -> None:
    print("| Method | Layers | In process |" + " Through vLLM | Prefix-cache hits |" * vllm)
    for folder in folders:
        completer = kgc.load(folder)
        reranker, warm_up = completer.model.reranker, 2
        queries = Exam(completer.model.split, graph, "test").sample(warm_up + limit, seed=0)
        rate(completer, queries[:warm_up])
        row = f"| {reranker.method} | {reranker.base.layers} | {rate(completer, queries[warm_up:]):.2f} |"
        print(row + (through_vllm(folder, queries[warm_up:], vllm_options) if vllm else ""), flush=True)


if __name__ == "__main__":
    typer.run(main)
