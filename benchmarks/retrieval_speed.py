"""Time retrieval beside its plain-PyTorch version, and single queries through Python: MODEL GRAPH."""

import time

import numpy as np
import torch
import typer

import kgc
from kgc.evaluation import Exam
from kgc.graph import Ints
from kgc.pipeline import CANDIDATES, Sources
from kgc.retrieval import Retriever

BATCH = 512
SINGLE_QUERIES = 300


def timed(retriever: Retriever, queries: Ints) -> tuple[float, Ints]:
    retriever.retrieve(queries[:32], CANDIDATES)  # loads the kernels
    started = time.perf_counter()
    best = [
        retriever.retrieve(queries[at : at + BATCH], CANDIDATES).entities[:, 0] for at in range(0, len(queries), BATCH)
    ]
    return time.perf_counter() - started, np.concatenate(best)


def latencies(completer: kgc.Completer, queries: Ints) -> list[float]:
    """Milliseconds for each `complete`, refinement included, after a first one."""
    graph, times = completer.model.split.graph, []
    for entity, relation in queries:
        given = {"tail" if relation % 2 else "head": graph.entities.ids[entity]}
        started = time.perf_counter()
        completer.complete(**given, relation=graph.relations.ids[relation // 2])
        times.append(1e3 * (time.perf_counter() - started))
    return times[1:]


def main(folder: str, graph: str, plain_queries: int = 512) -> None:
    completer = kgc.load(folder, llm=False)
    model = completer.model
    sources = Sources(model, model.split.graph.facts)
    adjacency = sources.adjacency
    queries = Exam(model.split, graph, "test").sample(None, seed=0)
    queries = queries[(queries < [adjacency.entities, adjacency.directed_relations]).all(1)]
    fused, plain = sources.retriever(model.blend), sources.retriever(model.blend, plain=True)

    runs = {
        "kernels, all": timed(fused, queries),
        "kernels, sample": timed(fused, queries[:plain_queries]),
        "plain PyTorch, sample": timed(plain, queries[:plain_queries]),
    }
    print("| Path | Queries | Seconds | Core-ms a query |\n|---|---|---|---|")
    for name, (seconds, best) in runs.items():
        print(f"| {name} | {len(best):,} | {seconds:.2f} | {1e3 * seconds * torch.get_num_threads() / len(best):.1f} |")
    _, (fused_seconds, fused_best), (plain_seconds, plain_best) = runs.values()
    agreement = np.mean(fused_best == plain_best)
    print(f"\n{plain_seconds / fused_seconds:.1f} times as fast; same best answer: {agreement:.1%}")
    median, slow, slowest = np.percentile(latencies(completer, queries[: SINGLE_QUERIES + 1]), [50, 95, 100])
    print(f"One warm query: median {median:.1f} ms, 95th percentile {slow:.1f} ms, slowest {slowest:.1f} ms")


if __name__ == "__main__":
    typer.run(main)
