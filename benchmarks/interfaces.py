"""Every way to ask a model, cold and warm: MODEL GRAPH

A cold figure is a whole command. A warm one is the median of several calls to a loaded model, after a first.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx
import polars as pl
import typer
from commands import measured

import kgc
from kgc.io.graphs import Source

ROWS, REPEATS, PORT = 200, 3, 8765


def warm(title: str, call: Callable[[], object]) -> None:
    seconds = []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    print(f"{title}: first {1000 * seconds[0]:.0f} ms, then {1000 * statistics.median(seconds[1:]):.1f} ms", flush=True)


def commands(model: Path, graph: str, facts: pl.DataFrame, folder: Path) -> None:
    facts.write_parquet(rows := folder / "facts.parquet")
    facts.with_columns(tail=pl.lit("?")).write_parquet(queries := folder / "queries.parquet")
    head, relation, _ = facts.row(0)
    for title, arguments in {
        "--help": ["--help"],
        "inspect": ["inspect", graph],
        "complete": ["complete", model, "--head", head, "--relation", relation, "--no-llm"],
        "complete --queries": ["complete", model, "--queries", queries, "--no-llm", "-o", folder / "out.csv"],
        "score": ["score", model, rows, "--no-llm", "--json"],
        "evaluate": ["evaluate", model, graph, "--limit", ROWS, "--no-llm"],
        "embeddings": ["embeddings", model, "-o", folder / "vectors.parquet"],
    }.items():
        print(f"kgc {title}: {measured(*arguments)}", flush=True)


def calls(folder: Path, facts: pl.DataFrame) -> None:
    model, (head, relation, _) = kgc.load(folder, llm=False), facts.row(0)
    warm("load", partial(kgc.load, folder, llm=False))
    warm("lookup", partial(model.lookup, head[:-1]))
    warm("complete", partial(model.complete, head, relation=relation))
    warm("complete with evidence", partial(model.complete, head, relation=relation, explain=True))
    warm("complete_many", partial(model.complete_many, facts.with_columns(tail=pl.lit("?")).rows()))
    warm("score", partial(model.score, facts.rows()))


def routes(model: Path, facts: pl.DataFrame) -> None:
    line = [sys.executable, "-m", "kgc", "serve", model, "--no-llm", "--port", str(PORT)]
    queries, started = facts.drop("tail").to_dicts(), time.perf_counter()
    transport = httpx.HTTPTransport(retries=8)
    with (
        subprocess.Popen(line) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=300, transport=transport) as client,
    ):
        try:
            client.get("/health").raise_for_status()
            print(f"kgc serve: ready in {time.perf_counter() - started:.1f} s")
            for route in "/", "/health", "/openapi.json", f"/lookup?q={facts['head'][0][:-1]}":
                warm(f"GET {route}", lambda route=route: client.get(route).raise_for_status())
            bodies = {"/complete": queries[0], "/batch": {"queries": queries}, "/score": {"facts": facts.to_dicts()}}
            for route, body in bodies.items():
                warm(f"POST {route}", lambda route=route, body=body: client.post(route, json=body).raise_for_status())
        finally:
            server.terminate()


def main(model: Path, graph: str) -> None:
    facts = Source.read(graph, "test").frame.head(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        commands(model, graph, facts, Path(folder))
    calls(model, facts)
    routes(model, facts)


if __name__ == "__main__":
    typer.run(main)
