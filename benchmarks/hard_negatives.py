"""Accuracy at telling facts from hard false ones, with thresholds from validation: MODEL GRAPH.

The graph's folder has valid_negatives.tsv and test_negatives.tsv, as CoDEx's has.
"""

import numpy as np
import typer

import kgc
from kgc.io.benchmarks import locate
from kgc.io.lists import read_facts_to_score
from kgc.pipeline import Pipeline


def scored(model: kgc.Completer, graph: str, split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fact's relation, confidence and truth."""
    true, false = (read_facts_to_score(locate(graph) / f"{split}{suffix}.tsv") for suffix in ("", "_negatives"))
    facts = model.score(true + false)
    confidences = np.array([fact.confidence or 0.0 for fact in facts])  # one that cannot be scored is called false
    return np.array([fact.relation for fact in facts]), confidences, np.arange(len(facts)) < len(true)


def best_threshold(confidences: np.ndarray, truths: np.ndarray, fallback: float) -> float:
    """Halfway between two confidences, or outside them all. Among equals, the nearest to the fallback."""
    distinct = np.unique(confidences)
    cuts = np.concatenate([[fallback, 0.0, np.inf], np.sqrt(distinct[1:] * distinct[:-1])])
    right = ((confidences > cuts[:, None]) == truths).sum(1)
    return min(cuts[right == right.max()], key=lambda cut: abs(cut - fallback))


def main(folder: str, graph: str) -> None:
    model = kgc.load(folder, llm=False)
    test_relations, confidences, truths = scored(model, graph, "test")
    model.pipeline = Pipeline.of(model.model, held_out=True)  # refinement was fitted on the validation facts
    relations, *validation = scored(model, graph, "valid")
    overall = best_threshold(*validation, fallback=0.5)
    own = {
        relation: best_threshold(*(column[relations == relation] for column in validation), overall)
        for relation in set(test_relations)
    }
    thresholds = {
        f"one threshold ({overall:.2g})": overall,
        "a threshold for each relation": list(map(own.get, test_relations)),
    }
    for name, threshold in thresholds.items():
        print(f"Accuracy on {len(truths):,} test facts, {name}: {np.mean((confidences > threshold) == truths):.4f}")


if __name__ == "__main__":
    typer.run(main)
