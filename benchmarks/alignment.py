"""Entity alignment under the papers' closed protocol: FOLDER MODE...

Ids are replaced by random ones and rows are shuffled, so that neither carries a signal.
"""

import time
from dataclasses import replace

import numpy as np
import polars as pl
import torch
import typer

from kgc.eval.links import link_ranks
from kgc.graph import Ints, among
from kgc.hardware import flushing_denormals, prepare_device, reusing_freed_memory
from kgc.io.benchmarks import locate
from kgc.io.contents import Contents, details
from kgc.io.graph_pairs import GraphPair, read_graph_pair
from kgc.io.graphs import Source
from kgc.io.numbering import places_among
from kgc.io.rdf import local_name
from kgc.matching import embedding, gcn, rrea
from kgc.matching.assignment import Pairs
from kgc.matching.names import Names
from kgc.matching.rounds import align_in_rounds
from kgc.matching.sides import side_of
from kgc.matching.task import Outcome, Task
from kgc.matching.views import View


def shuffled(folder: str, attributes: bool = True) -> GraphPair:
    pair, rng, sources, renamings = read_graph_pair(locate(folder), seed=0), np.random.default_rng(0), [], []
    for source in pair.left, pair.right:
        new_ids = pl.Series([f"e{number}" for number in rng.permutation(len(source.entities))])
        renamings.append(renaming := dict(zip(source.entities, new_ids, strict=True)))
        facts = source.frame.with_columns(pl.col("head", "tail").replace(renaming)).sample(
            fraction=1, shuffle=True, seed=0
        )
        kept = source.details if attributes else source.details.filter(field="row")
        names = details(new_ids, "name", pl.Series(list(map(local_name, source.entities))))
        described = pl.concat([kept.with_columns(pl.col("id").replace(renaming)), names])
        sources.append(Source.of(source.name, {"train": Contents(facts, described)}))
    renamed = (
        links.with_columns(pl.col("left").replace(renamings[0]), pl.col("right").replace(renamings[1]))
        for links in pair[2:]
    )
    return GraphPair(*sources, *renamed)


def closed_task(pair: GraphPair, text: bool) -> tuple[Task, Ints]:
    """With the links to find. Of OpenEA's, those of its validation fold are among them."""
    sides = side_of(pair.left, text), side_of(pair.right, text)
    seeds, links = (
        np.stack([places_among(ids, side.graph.entities.ids) for ids, side in zip(frame, sides, strict=True)], 1)
        for frame in (pair.seeds, pair.reference)
    )
    left, right = (np.isin(np.arange(len(side)), own) for side, own in zip(sides, links.T, strict=True))
    return Task(*sides, seeds, (left, right)), links[~among(links, seeds)]


def run(mode: str, pair: GraphPair, device: torch.device) -> None:
    started, rng = time.perf_counter(), np.random.default_rng(0)
    torch.manual_seed(0)
    task, test = closed_task(pair, text=mode not in ("structure", "rrea"))

    def report(name: str, outcome: Outcome) -> None:
        ways = (link_ranks(outcome.pairs.rows[:, ::way], outcome.scores, test[:, ::way], len(test)) for way in (1, -1))
        cells = [f"{figure:.3f}" for figures in ways for figure in figures.values()]
        print("|", " | ".join([name, *cells, f"{time.perf_counter() - started:.0f}"]), "|", flush=True)

    def report_view(name: str, view: View) -> None:
        report(name, embedding.align_by_embedding(task, lambda _: view, mode == "rrea", rng))

    match mode:
        case "structure" | "all":
            report(mode, align_in_rounds(task, rng, device))
        case "no-seeds":
            untested = tuple(np.isin(np.arange(size), own) for size, own in zip(task.shape, test.T, strict=True))
            report(mode, align_in_rounds(replace(task, seeds=task.seeds[:0], partnered=untested), rng, device))
        case "names":
            names = Names(task.left, task.right, rng)
            tested = tuple(np.where(pools == 1, 1, -1) for pools in task.pools)
            pairs = Pairs.of([*names.proposals(tested), *names.read_meanings(tested, device)])
            scores = names.meanings.cosines(pairs) + names.views["spelling"].cosines(pairs)
            report(mode, Outcome(pairs, scores, scores))
        case "gcn":
            report_view("gcn, structure only", structure := gcn.gcn_of_structure(task, device))
            for choice in "weighted", "shared", "commonest":
                report_view(f"gcn, {choice} attributes only", view := gcn.gcn_of_attributes(task, device, choice))
                report_view(f"gcn, {choice} attributes and structure", gcn.joined(structure, view))
        case "rrea":
            turns = iter(range(1, rrea.TURNS + 1))
            rrea.rrea_view(task, device, report=lambda view: report_view(f"rrea, turn {next(turns)}", view))
        case _:
            raise typer.BadParameter(f"{mode} is none of structure, all, no-seeds, names, gcn and rrea")


def main(folder: str, modes: list[str]) -> None:
    pair, device = shuffled(folder), prepare_device()
    print("| Method | Hits@1 | @10 | @50 | MRR | Back: Hits@1 | @10 | @50 | MRR | Seconds |")
    with flushing_denormals(), reusing_freed_memory():
        for mode in modes:
            run(mode, pair, device)


if __name__ == "__main__":
    typer.run(main)
