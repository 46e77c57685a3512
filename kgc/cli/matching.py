"""The commands that compare two graphs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kgc
from kgc.choices import AlignmentMethod, Balance, ClassMethod
from kgc.cli import tables
from kgc.cli.options import AsJson, Device, GraphName, Seed
from kgc.errors import InputError

LinksFile = Annotated[
    Path, Option("--output", "-o", help="A .jsonl, .tsv, .csv, .xlsx, .parquet, .sssom.tsv, .rdf or .nt file.")
]
Reference = Annotated[Path | None, Option(help="True links, by which the result is only measured.")]
ClassesFile = Annotated[Path, Argument(help="An RDF file, or a table of class and instance name.")]


def align(
    left: GraphName,
    output: LinksFile,
    right: Annotated[
        str | None, Argument(help="The other graph, unless the first is a DBP15K or OpenEA folder.")
    ] = None,
    seeds: Annotated[Path | None, Option(help="Known links: two columns, SSSOM, Alignment XML or owl:sameAs.")] = None,
    no_seeds: Annotated[bool, Option("--no-seeds", help="Use none of a benchmark folder's links.")] = False,
    reference: Reference = None,
    method: Annotated[AlignmentMethod, Option(help="Ours, or a published one.")] = "default",
    no_text: Annotated[bool, Option("--no-text", help="Use only the facts; download nothing.")] = False,
    merge: Annotated[Path | None, Option(help="Also write the joined graph, as a file or a new folder.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Say which entities of two graphs are the same."""
    from kgc.io.links import LINK_FORMATS
    from kgc.io.results import check_result_path
    from kgc.matching.merging import check_merged_path

    check_result_path(output, LINK_FORMATS)
    _check_apart([output, merge], [left, right, seeds, reference])
    if merge:
        check_merged_path(merge)
    known: Path | list[str] | None = seeds or ([] if no_seeds else None)
    alignment = kgc.align(
        left, right, seeds=known, reference=reference, method=method, text=not no_text, seed=seed, device=device
    )
    alignment.write(output)
    if merge:
        alignment.merge(merge)
    tables.print_matches(alignment.report, as_json)


def match_classes(
    left: ClassesFile,
    right: ClassesFile,
    output: LinksFile,
    reference: Reference = None,
    method: Annotated[ClassMethod, Option(help="Ours, or KGMatcher+.")] = "default",
    balance: Annotated[
        Balance | None, Option(help="How kgmatcher evens out class sizes.", show_default="tfidf-oversample")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Say which classes of two graphs are the same."""
    from kgc.io.links import LINK_FORMATS
    from kgc.io.results import check_result_path

    check_result_path(output, LINK_FORMATS)
    _check_apart([output], [left, right, reference])
    matches = kgc.match_classes(
        left, right, reference=reference, method=method, balance=balance, seed=seed, device=device
    )
    matches.write(output)
    tables.print_matches(matches.report, as_json)


def _check_apart(outputs: list[Path | None], inputs: list[Path | str | None]) -> None:
    taken = {Path(each).resolve() for each in inputs if each}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise InputError(f"{output} is also an input or another output, which would be lost; choose another name")
        taken.add(output.resolve())
