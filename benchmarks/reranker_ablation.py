"""The reranker's gain in test MRR, with each of its inputs taken away in turn: MODEL GRAPH.

All rows rerank the same seeded sample, with the tuned model's beta and threshold. Nothing is tuned again, so a row
shows what the tuned model relies on, and not what one that never had that input could learn.
"""

from dataclasses import replace

import numpy as np
import typer

import kgc
from kgc.eval.ranks import Gain, rank
from kgc.evaluation import Exam
from kgc.language_models import open_reader, prompts_for
from kgc.model import Model
from kgc.pipeline import Reader, weighed
from kgc.rehearsal import LEAST_SHARE
from kgc.rerank import verdicts
from kgc.rerank.base import load_base
from kgc.rerank.local import LocalModel


def readers(model: Model) -> dict[str, Reader]:
    whole, reranker, graph = open_reader(model, (), 0), model.reranker, model.split.graph
    base, layout = reranker.base, reranker.layout

    def reading(model: Model = model, **sizes: int) -> Reader:
        return whole._replace(prompts=prompts_for(model, graph, base, reranker.tokenizer, replace(layout, **sizes)))

    untuned = LocalModel(load_base(base.name, model.network.queries.device, base.revision)[0])
    return {
        "the whole reranker": whole,
        "codes shuffled among the entities": reading(
            replace(model, codes=np.random.default_rng(0).permutation(model.codes))
        ),
        "no names or descriptions": reading(name=0, query_description=0, candidate_description=0),
        "no tuning: the whole base's own yes and no": reading(digits=0, learned_verdict=False)._replace(
            language_model=untuned
        ),
    }


def main(folder: str, graph: str, limit: int = 500, beta: float = 0.0, least_doubt: float = 0.0) -> None:
    """`beta` and `least_doubt` are for a reranker that got weight zero."""
    completer = kgc.load(folder, llm=False)
    weights, exam = completer.model.reranker.weights, Exam(completer.model.split, graph, "test")
    before = completer.pipeline.run(exam.sample(limit, seed=0))[-1].candidates
    ranks = rank(before, exam.answers, exam.true)
    print(f"Without the reranker: MRR {np.mean(1 / ranks.ranks):.4f} on {len(before):,} queries")
    for name, (_, language_model, prompts) in readers(completer.model).items():
        corrections = verdicts(language_model, prompts, before, least_doubt or weights.least_doubt, LEAST_SHARE)
        after = weighed(before, beta or weights.beta, corrections)
        print(f"| {name} | {Gain.between(ranks, rank(after, exam.answers, exam.true))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
