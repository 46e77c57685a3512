"""Test MRR of an encoder's embeddings alone, and of the vectors rebuilt from their codes: GRAPH."""

import time

import typer

import kgc
from kgc.budget import Budget
from kgc.candidates import Stage
from kgc.checkpoint import Checkpoint
from kgc.encoders import EncoderName, Space
from kgc.evaluation import Exam
from kgc.hardware import prepare_device
from kgc.pipeline import CANDIDATES
from kgc.plan import Plan
from kgc.training import Run, read_split


def main(graph: str, model: str | None = None, encoder: EncoderName = "gcn") -> None:
    """Take the embeddings of a model folder, or else train new ones."""
    device = prepare_device()
    if model:
        stored = kgc.load(model).model
        split, embedder, quantizer, codes = stored.split, stored.embedder, stored.quantizer, stored.codes
        figures = stored.validation
    else:
        (split, _), started = read_split(graph, 0, Budget()), time.perf_counter()
        embedder, quantizer, codes, figures = Run(split, Plan.of(split), Checkpoint(), 0, device).structure(encoder)
        print(f"Trained in {time.perf_counter() - started:.0f} s.")
    print(figures["codes"])

    adjacency, exam = split.adjacency(split.graph.facts), Exam(split, graph, "test")
    spaces = {
        "embeddings": embedder.space(adjacency),
        "rebuilt from codes": Space(quantizer.decode(codes), embedder.decode),
    }
    report = exam.sit(
        lambda queries: [
            Stage(name, space.nearest(queries, adjacency, CANDIDATES), 0.0) for name, space in spaces.items()
        ],
        exam.queries,
        batch_size=512,
    )
    for name, stage in report["stages"].items():
        print(f"{name}: MRR {stage['mrr']:.4f}, Hits@1 {stage['hits@1']:.4f}, Hits@10 {stage['hits@10']:.4f}")


if __name__ == "__main__":
    typer.run(main)
