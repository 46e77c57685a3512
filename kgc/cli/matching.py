"""The command that compares two graphs."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import kgc
from kgc.cli import tables
from kgc.cli.options import AsJson, GraphName, Seed


def align(
    left: GraphName,
    output: Annotated[
        Path, Option("--output", "-o", help="A .jsonl, .tsv, .csv, .xlsx, .parquet, .sssom.tsv, .rdf or .nt file.")
    ],
    right: Annotated[
        str | None, Argument(help="The other graph, unless the first is a DBP15K or OpenEA folder.")
    ] = None,
    seeds: Annotated[Path | None, Option(help="Known links: two columns, SSSOM, Alignment XML or owl:sameAs.")] = None,
    no_seeds: Annotated[bool, Option("--no-seeds", help="Use none of a benchmark folder's links.")] = False,
    reference: Annotated[Path | None, Option(help="True links, by which the result is only measured.")] = None,
    method: Annotated[Literal["default", "gcn", "rrea"], Option(help="Ours, or a published one.")] = "default",
    no_text: Annotated[bool, Option("--no-text", help="Use only the facts; download nothing.")] = False,
    merge: Annotated[Path | None, Option(help="Also write the joined graph, as a file or a new folder.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say which entities of two graphs are the same."""
    from kgc.io.links import LINK_FORMATS
    from kgc.io.results import check_result_path
    from kgc.matching.merging import check_merged_path

    check_result_path(output, LINK_FORMATS)
    if merge:
        check_merged_path(merge)
    known: Path | list[str] | None = seeds or ([] if no_seeds else None)
    alignment = kgc.align(left, right, seeds=known, reference=reference, method=method, text=not no_text, seed=seed)
    alignment.write(output)
    if merge:
        alignment.merge(merge)
    if as_json:
        print(json.dumps(alignment.report, ensure_ascii=False))
    else:
        tables.print_alignment(alignment.report)
