"""How updates do: `inductive MODEL OLD NEW` replaces all facts, and `speed MODEL GRAPH` adds 100."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import typer

import kgc
from kgc.io.graphs import Source

app = typer.Typer()


@app.command()
def inductive(model: str, old: str, new: str, split: str = "test") -> None:
    completer = kgc.load(model)
    print(completer.update(add=new, remove=old))
    report = completer.evaluate(new, split=split)
    print(f"Against {len(completer.model.split.graph.entities):,} entities:")
    for name, stage in report["stages"].items():
        print(f"  after {name}: MRR {stage['mrr']:.4f}, Hits@10 {stage['hits@10']:.4f}")


@app.command()
def speed(model: str, graph: str) -> None:
    facts = Source.read(graph, "valid").frame.head(100)
    new = facts.with_columns(head=pl.format("new{}", pl.row_index()))
    cases = {"between known entities": facts, "of new entities": new, "of new entities with names": new}
    for name, added in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            copy, file = shutil.copytree(model, Path(folder, "model")), Path(folder, "new.csv")
            added.write_csv(file)
            command = [sys.executable, "-m", "kgc", "update", copy, "--add", file]
            if name.endswith("names"):
                new.select(id="head", name="Someone " + pl.col("head")).write_csv(names := Path(folder, "names.csv"))
                command += ["--entities", names]
            started = time.perf_counter()
            subprocess.run(command, check=True)
            print(f"100 facts {name}: {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    app()
