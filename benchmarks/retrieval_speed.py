"""Time retrieval on the fused kernels beside the plain-PyTorch version: MODEL GRAPH."""

import time

import numpy as np
import torch
import typer

import kgc
from kgc.evaluation import Exam
from kgc.graph import Ints
from kgc.pipeline import CANDIDATES
from kgc.retrieval import Retriever


def timed(retriever: Retriever, queries: Ints) -> tuple[float, Ints]:
    retriever.retrieve(queries[:32], CANDIDATES)  # loads the kernels
    started = time.perf_counter()
    found = retriever.retrieve(queries, CANDIDATES)
    return time.perf_counter() - started, found.entities[:, 0]


def main(folder: str, graph: str, plain_queries: int = 640) -> None:
    model = kgc.load(folder).model
    adjacency = model.split.adjacency(model.split.graph.facts)
    queries = Exam(model.split, graph, "test").sample(None, seed=0)
    queries = queries[(queries < [adjacency.entities, adjacency.directed_relations]).all(1)]
    fused, plain = Retriever(model.network, adjacency), Retriever(model.network, adjacency, plain=True)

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


if __name__ == "__main__":
    typer.run(main)
