"""Test MRR with each source of candidates, and each source of evidence, left out in turn: MODEL GRAPH.

What is fitted on held-out queries is fitted again each time. The network, embeddings and text model stay.
"""

from collections.abc import Callable

import numpy as np
import typer

import kgc
from kgc.budget import Budget
from kgc.candidates import Candidates, Floats, Stage
from kgc.evaluation import Exam
from kgc.graph import Ints
from kgc.model import Model
from kgc.pipeline import CANDIDATES, REFINED_PLACES, Sources, weighed
from kgc.refine import Evidence, Examples, part_of, train_refiner
from kgc.retrieval import Retriever
from kgc.tuning import gather, tune_blend, tune_weights

BATCH = 512


def retrievers(model: Model, sources: Sources) -> dict[str, Retriever]:
    blends = {"retrieval": model.blend}
    for left_out in model.blend.spaces:
        kept = [name for name in model.blend.spaces if name != left_out]
        blends[f"retrieval without {left_out}"] = tune_blend(sources, kept, Budget())
    if len(model.blend.spaces) > 1:
        blends["retrieval by the network alone"] = tune_blend(sources, [], Budget())
    return {name: sources.retriever(blend) for name, blend in blends.items()}


def refinements(
    model: Model, retriever: Retriever, evidence: Evidence
) -> dict[str, Callable[[Candidates, Floats], Candidates]]:
    split = model.split
    held_out, features = gather(split, retriever, evidence, Budget())
    by_source = evidence.by_source(held_out[:1])
    owners = np.repeat(list(by_source), [columns.shape[2] for columns in by_source.values()])

    def fitted(kept: np.ndarray) -> Callable[[Candidates, Floats], Candidates]:
        examples = Examples(held_out.top(REFINED_PLACES), features[..., kept])
        refiner = train_refiner(examples, split.held_out_adjacency, Budget(), model.settings["seed"], model.device)
        corrections = refiner.corrections(examples.features, held_out.queries, part_of(held_out.queries[:, 0]))
        alpha = tune_weights(split, held_out, corrections).alpha
        return lambda found, own: weighed(found, alpha, refiner.corrections(own[..., kept], found.queries))

    without = {f"refined without {name}": fitted(owners != name) for name in by_source if name != "retrieval"}
    return {"refined": fitted(owners != "")} | without


def main(folder: str, graph: str, limit: int | None = None) -> None:
    model = kgc.load(folder).model
    if not model.refinement or len(model.split.fitting_facts) < len(model.split.graph.facts):
        raise typer.BadParameter("the model must have been trained on a folder with a validation split")
    sources, exam = Sources(model, model.split.graph.facts), Exam(model.split, graph, "test")
    evidence, retrieving = sources.evidence(model.refinement.rules), retrievers(model, sources)
    refining = refinements(model, retrieving["retrieval"], evidence)

    def run(queries: Ints) -> list[Stage]:
        results = {name: retriever.retrieve(queries, CANDIDATES) for name, retriever in retrieving.items()}
        features = evidence(results["retrieval"].top(REFINED_PLACES))
        results |= {name: refine(results["retrieval"], features) for name, refine in refining.items()}
        return [Stage(name, candidates, 0.0) for name, candidates in results.items()]

    for name, stage in exam.sit(run, exam.sample(limit, seed=0), BATCH)["stages"].items():
        print(f"| {name} | {stage['mrr']:.4f} |")


if __name__ == "__main__":
    typer.run(main)
