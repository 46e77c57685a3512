"""Alignment of whole graphs, with nothing known of who has a partner: FOLDER MODE...

`whole` reads names and no attributes. `dangling` does too, after a fifth of the partners are removed from the right
graph. `completion` hides facts of the left graph, and trains on the rest alone and merged with the right graph.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import polars as pl
import typer
from alignment import shuffled

import kgc
from kgc.alignment import align_sources
from kgc.hardware import prepare_device
from kgc.io.contents import ROLES, entity_ids
from kgc.io.graph_pairs import GraphPair
from kgc.io.graphs import Source
from kgc.io.links import SIDES

REMOVED_SHARE, HIDDEN_FACTS = 0.2, 3000


def aligned(pair: GraphPair, text: bool = True) -> kgc.Alignment:
    started, alignment = time.perf_counter(), align_sources(*pair, "default", text, 0, prepare_device())
    print(f"{time.perf_counter() - started:.0f} s:", alignment.report, flush=True)
    return alignment


def dangling(pair: GraphPair) -> None:
    lost = pair.reference.join(pair.seeds, "left", "anti").sample(fraction=REMOVED_SHARE, seed=0)
    gone = lost["right"].implode()
    facts = pair.right.frame.filter(~pl.col("head").is_in(gone), ~pl.col("tail").is_in(gone))
    right = replace(pair.right, splits={"train": facts}, details=pair.right.details.filter(~pl.col("id").is_in(gone)))
    found = aligned(pair._replace(right=right, reference=pair.reference.join(lost, "left", "anti"))).to_frame()
    matches = found.filter(~pl.col("seed")).drop_nulls("right")
    judged = matches.filter(
        pl.col("left").is_in(pair.reference["left"].implode())
        | pl.col("right").is_in(pair.reference["right"].implode())
    )
    refused, right_ones = 1 - len(matches.join(lost, "left")) / len(lost), judged.join(pair.reference, SIDES)
    print(f"No match for {refused:.1%} of the {len(lost):,} that lost their partner.")
    print(f"Precision, with their matches counted as wrong: {len(right_ones) / len(judged):.3f}")


def completion(pair: GraphPair, time_each: str) -> None:
    """Alignment sees neither the test facts nor those for tuning, and both models are tuned on the same ones."""
    facts = pair.left.frame.sample(fraction=1, shuffle=True, seed=0)
    train, known = facts[2 * HIDDEN_FACTS :], entity_ids(facts[2 * HIDDEN_FACTS :]).implode()
    test, valid = (
        facts[start:][:HIDDEN_FACTS].filter(pl.col("head").is_in(known), pl.col("tail").is_in(known))
        for start in (0, HIDDEN_FACTS)
    )
    with tempfile.TemporaryDirectory() as temporary:
        alone, merged = Path(temporary, "alone"), Path(temporary, "merged")
        aligned(pair._replace(left=replace(pair.left, splits={"train": train})), text=False).merge(merged)
        in_merged = Source.read(merged).frame
        supplied, missing = (test.join(in_merged, ROLES, how) for how in ("semi", "anti"))
        print(f"The merged graph holds {len(supplied):,} of the {len(test):,} hidden facts. On the others:")
        exam = Path(temporary, "exam")  # the supplied facts are true, so neither model loses by ranking them high
        for folder, splits in {alone: {"train": train}, exam: {"valid": supplied, "test": missing}}.items():
            folder.mkdir()
            for name, own in splits.items():
                own.select(ROLES).write_parquet(folder / f"{name}.parquet")
        for folder in alone, merged:
            valid.join(in_merged, ROLES, "anti").write_parquet(folder / "valid.parquet")
            report = kgc.train(folder, time=time_each, text=False).evaluate(exam)
            print(f"{folder.name}: MRR {report['mrr']:.3f}, Hits@10 {report['hits@10']:.3f}", flush=True)


def main(folder: str, modes: list[str], time_each: str = "2m") -> None:
    pair = shuffled(folder, attributes=False)
    runs = {"whole": aligned, "dangling": dangling, "completion": lambda pair: completion(pair, time_each)}
    for mode in modes:
        runs[mode](pair)


if __name__ == "__main__":
    typer.run(main)
