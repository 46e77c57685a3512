"""The share of `kgc suggest`'s list that is in the test set, beside the most popular facts: MODEL GRAPH."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import typer

from kgc.io.contents import ROLES
from kgc.io.graphs import Source

POPULAR = 100  # heads and tails of each relation


def popular_facts(source: Source, k: int, unanswered: bool) -> pl.DataFrame:
    """New facts by how often the head is a head of the relation, times how often the tail is a tail of it.

    With `unanswered`: each relation's commonest tail, for the entities that lack the relation though
    they have another that mostly comes with it.
    """
    train, given = source.splits["train"], pl.concat([source.splits["train"], source.splits["valid"]])
    heads, tails = (
        train.group_by("relation", end).len(f"{end}s").sort(f"{end}s", end, descending=True) for end in ("head", "tail")
    )
    if unanswered:
        holders = heads.select("head", "relation", holders=pl.len().over("relation"))
        pairs = holders.join(holders, "head", suffix="_too").group_by("relation", "relation_too")
        company = pairs.agg(share=pl.len() / pl.first("holders")).filter(pl.col("share") > 0.5)
        lacking = holders.join(company, "relation").group_by("head", relation="relation_too").agg(heads=pl.max("share"))
        heads = lacking.join(holders, ["head", "relation"], "anti")
        tails = tails.with_columns(pl.col("tails") / pl.sum("tails").over("relation")).group_by("relation").head(1)
    else:
        heads, tails = (each.group_by("relation").head(POPULAR) for each in (heads, tails))
    new = heads.join(tails, "relation").join(given, ROLES, "anti").filter(pl.col("head") != pl.col("tail"))
    return new.sort(pl.col("heads") * pl.col("tails"), *ROLES, descending=True).select(ROLES).head(k)


def main(model: str, graph: str, k: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output, started = Path(folder, "list.parquet"), time.perf_counter()
        subprocess.run([sys.executable, "-m", "kgc", "suggest", model, "-k", str(k), "-o", output], check=True)
        print(f"kgc suggest took {time.perf_counter() - started:.0f} s.")
        suggested = pl.read_parquet(output)
    source = Source.read(graph, "train", ["valid", "test"])
    lists = {
        "kgc": suggested,
        "popular heads with popular tails": popular_facts(source, k, unanswered=False),
        "the commonest tail, for heads that lack the relation": popular_facts(source, k, unanswered=True),
    }
    for name, facts in lists.items():
        shares = (len(part.join(source.splits["test"], ROLES)) / len(part) for part in (facts.head(k // 10), facts))
        most = pl.concat([facts["head"], facts["tail"]]).unique_counts().max()
        print(f"| {name} |", *(f"{share:.1%} |" for share in shares), f"{most!s} |")
    print(f"Mean confidence: {suggested['confidence'].mean():.3f}.")


if __name__ == "__main__":
    typer.run(main)
