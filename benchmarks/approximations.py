"""What the approximations for large graphs cost: train and test with them and without, on GRAPH."""

import math
from unittest.mock import patch

import typer

import kgc


def main(graph: str, time: str = "8m") -> None:
    print("| Retrieval | Its MRR | Final MRR | Its ms a query |\n|---|---|---|---|")
    for name, threshold in ("approximate", 0), ("exact", math.inf):
        with (
            patch("kgc.graph.adjacency.MOST_ENTITIES_TO_SCAN", threshold),
            patch("kgc.encoders.space.MOST_ENTITIES_TO_SCAN", threshold),
        ):
            report = kgc.train(graph, time=time, text=False).evaluate(graph)
        retrieval = report["stages"]["retrieval"]
        milliseconds = 1000 * retrieval["seconds"] / report["queries"]
        print(f"| {name} | {retrieval['mrr']:.3f} | {report['mrr']:.3f} | {milliseconds:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
