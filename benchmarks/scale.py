"""The commands on a generated graph: FOLDER SIZE STEP...

SIZE is in multiples of FB15k-237. The steps are train, evaluate, query, suggest, update and align. The graph and the
model stay in FOLDER, so that steps can be run apart.
"""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import typer
from commands import measured
from generated import ENTITIES, FACTS, frame, generated_facts, write_splits

import kgc
from kgc.candidates import Candidates, Stage
from kgc.evaluation import Exam
from kgc.graph import Ints

QUERIES, SINGLE_QUERIES = 2000, 100
KEPT_SHARE, SEED_SHARE = 0.8, 0.3


def evaluate(graph: Path, model: Path) -> None:
    """The baseline answers with the relation's commonest answers."""
    completer = kgc.load(model)
    exam, retriever = Exam(completer.model.split, graph, "test"), completer.pipeline.retriever

    def by_popularity(queries: Ints) -> list[Stage]:
        entities = retriever.terrain.common_answers.cpu().numpy()[queries[:, 1]]
        scores = np.where(entities < 0, -np.inf, -np.arange(entities.shape[1]))
        return [Stage("popularity", Candidates(queries, entities, scores), 0)]

    for name, run in ("kgc", completer.pipeline.run), ("popularity", by_popularity):
        report = exam.sit(run, exam.sample(QUERIES, seed=0), 512)
        print(f"{name}: MRR {report['mrr']:.3f}, Hits@10 {report['hits@10']:.3f}", flush=True)


def query(graph: Path, model: Path) -> None:
    """Half the queries ask for heads, and so start at hubs as often as those are tails."""
    facts = pl.read_parquet(graph / "test.parquet").head(QUERIES // 2).rows()
    queries = [each for head, relation, tail in facts for each in ((head, relation, "?"), ("?", relation, tail))]
    run = measured("complete", model, "--head", facts[0][0], "--relation", facts[0][1])
    completer = kgc.load(model)
    completer.complete_many(queries[:64])

    def milliseconds(some: list[tuple[str, str, str]]) -> float:
        started = time.perf_counter()
        completer.complete_many(some)
        return 1000 * (time.perf_counter() - started) / len(some)

    median, worst = np.percentile([milliseconds([each]) for each in queries[-SINGLE_QUERIES:]], [50, 100])
    print(
        f"in batches {milliseconds(queries):.1f} ms a query; alone {median:.1f} ms at the median, {worst:.0f} at worst"
    )
    print(f"warm {psutil.Process().memory_info().rss / 1e9:.2f} GB; cold command {run}", flush=True)


def update(graph: Path, model: Path) -> None:
    copy, added = shutil.copytree(model, model.with_name("updated")), model.with_name("added.parquet")
    pl.read_parquet(graph / "test.parquet").head(100).write_parquet(added)
    print("update:", measured("update", copy, "--add", added), flush=True)
    shutil.rmtree(copy)


def align(folder: Path, size: float, facts_per_entity: float) -> None:
    """Each graph has its own four fifths of the facts, under its own ids."""
    facts, rng = generated_facts(size, 1, facts_per_entity), np.random.default_rng(0)
    others = rng.permutation(facts.max() + 1)
    left, right = (facts[rng.random(len(facts)) < KEPT_SHARE] for _ in range(2))
    shared = rng.permutation(np.intersect1d(left[:, ::2], right[:, ::2]))
    links = frame(np.stack([shared, shared, others[shared]], 1)).select(left="head", right="other_" + pl.col("tail"))
    tables = frame(left), frame(others[right], "other_"), links[: int(SEED_SHARE * len(links))], links
    paths = [folder / f"{name}.parquet" for name in ("left", "right", "seeds", "reference")]
    for table, path in zip(tables, paths, strict=True):
        table.write_parquet(path)
    options = "--seeds", paths[2], "--reference", paths[3], "--no-text", "--json", "-o", folder / "links.parquet"
    run = measured("align", *paths[:2], *options)
    f1 = json.loads(run.output)["reference"]["f1"]
    print(f"align {len(shared):,} entities, {len(left):,} facts a side: F1 {f1:.3f}; {run}", flush=True)


def main(
    folder: Path, size: float, steps: list[str], time: str = "30m", facts_per_entity: float = FACTS / ENTITIES
) -> None:
    graph, model = folder / "graph", folder / "model"
    if not graph.exists():
        write_splits(facts := generated_facts(size), graph)
        degrees = np.bincount(facts[:, ::2].ravel())
        print(f"{len(facts):,} facts, {np.count_nonzero(degrees):,} entities;", end=" ")
        print(f"median degree {np.median(degrees):.0f}, highest {degrees.max():,}", flush=True)
    runs = {
        "train": lambda: print("train:", measured("train", graph, "-o", model, "--time", time), flush=True),
        "evaluate": lambda: evaluate(graph, model),
        "query": lambda: query(graph, model),
        "suggest": lambda: print("suggest:", measured("suggest", model, "-k", 100, "--json"), flush=True),
        "update": lambda: update(graph, model),
        "align": lambda: align(folder, size, facts_per_entity),
    }
    for step in steps:
        runs[step]()


if __name__ == "__main__":
    typer.run(main)
