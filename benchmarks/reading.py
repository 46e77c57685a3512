"""Seconds and memory of `kgc inspect` on generated facts in each format, and on files past the limits."""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import typer


def generated(count: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    heads, tails = (count / 10 * rng.random((2, count)) ** 3).astype(int)
    numbers = pl.DataFrame({"head": heads, "relation": rng.integers(200, size=count), "tail": tails})
    return numbers.select(
        pl.format(f"https://example.org/é/{name[0] == 'r':d}/{{}}", name).alias(name) for name in numbers.columns
    )


def write_n_triples(facts: pl.DataFrame, path: Path) -> None:
    facts.select(pl.format("<{}> <{}> <{}> .", *facts.columns)).write_csv(path, include_header=False)


def inspect(path: Path) -> str:
    started = time.perf_counter()
    run = subprocess.Popen([sys.executable, "-m", "kgc", "inspect", path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    outcome = "refused" if status else "read"
    return f"| {path.name} | {outcome} | {time.perf_counter() - started:.1f} s | {usage.ru_maxrss / 1e6:.2f} GB |"


def main(count: int = 3_000_000, only: str = "") -> None:
    writers: dict[str, Callable[[Path], object]] = {
        "bomb.csv.gz": lambda path: path.write_bytes(gzip.compress(b"a,r,b\n" * (1 << 20)) * 2000),
        "one-line.csv": lambda path: os.truncate(path, 1 << 30),
        "facts.tsv": lambda path: generated(count).write_csv(path, separator="\t", include_header=False),
        "facts.csv.gz": lambda path: generated(count).write_csv(path, quote_style="always", compression="gzip"),
        "facts.parquet": lambda path: generated(count).write_parquet(path),
        "facts.jsonl": lambda path: generated(count).write_ndjson(path),
        "facts.nt": lambda path: write_n_triples(generated(count), path),
    }
    for name, write in writers.items():
        if only in name:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, name)).touch()
                write(path)
                print(inspect(path), flush=True)


if __name__ == "__main__":
    typer.run(main)
