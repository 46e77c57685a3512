"""The commands that ask a model."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import kgc
from kgc import cluster
from kgc.answers import Completion, ScoredFact, Suggestion
from kgc.cli import tables
from kgc.cli.options import AsJson, Columns, Device, GraphName, LlmTimeout, LlmUrl, ModelFolder, NoLlm, ResultFile, Seed
from kgc.cli.processes import join
from kgc.errors import InputError
from kgc.progress import log


def complete(
    model: ModelFolder,
    head: Annotated[str | None, Option(help="Ask for tails of this entity: an id or a name.")] = None,
    relation: Annotated[str | None, Option(help="The relation: an id or a name.")] = None,
    tail: Annotated[str | None, Option(help="Ask for heads of this entity.")] = None,
    k: Annotated[int, Option("-k", min=1, help="How many answers.")] = 10,
    queries: Annotated[Path | None, Option(help="A table of head, relation, tail, with ? for the unknown.")] = None,
    trace: Annotated[bool, Option("--trace", help="Show each answer's rank after each stage.")] = False,
    explain: Annotated[bool, Option("--explain", help="Show the facts that support each answer.")] = False,
    types: Annotated[list[str] | None, Option("--type", help="Only answers of this type. It may be repeated.")] = None,
    allowed: Annotated[Path | None, Option(help="Only answers in this file, which has an entity a line.")] = None,
    output: ResultFile = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
    device: Device = None,
) -> None:
    """Answer one query, or a file of them."""
    from kgc.io.lists import read_ids, read_queries
    from kgc.io.results import check_result_path

    if (queries and (head or relation or tail)) or not (queries or relation):
        raise InputError("give either --relation with --head or --tail, or --queries")
    if output:
        check_result_path(output)
    join(device)
    rows = read_queries(queries) if queries else []
    listed = read_ids(allowed) if allowed else None
    options: dict[str, Any] = {"k": k, "trace": trace, "explain": explain, "type": types, "allowed": listed}
    completer = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout, device=device)
    results = (
        [completer.complete(head, relation=relation, tail=tail, **options)]
        if relation
        else completer.complete_many(rows, **options)
    )
    if not _written(results, output, as_json):
        for result in results:
            tables.print_completion(result)


def score(
    model: ModelFolder,
    facts: Annotated[Path, Argument(help="A table of head, relation and tail.")],
    output: ResultFile = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
    device: Device = None,
) -> None:
    """Give the confidence in each fact of a file."""
    from kgc.io.lists import read_facts_to_score
    from kgc.io.results import check_result_path

    if output:
        check_result_path(output)
    join(device)
    rows = read_facts_to_score(facts)
    results = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout, device=device).score(rows)
    if not _written(results, output, as_json):
        tables.print_scores(results)


def suggest(
    model: ModelFolder,
    k: Annotated[int, Option("-k", min=1, help="How many facts.")] = 500,
    relation: Annotated[list[str] | None, Option(help="Only facts of this relation. It may be repeated.")] = None,
    output: ResultFile = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
    device: Device = None,
) -> None:
    """List the likeliest missing facts of the whole graph, with their evidence."""
    from kgc.io.results import check_result_path

    if output:
        check_result_path(output)
    results = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout, device=device).suggest(
        k, relation=relation
    )
    if not _written(results, output, as_json):
        tables.print_suggestions(results)


def evaluate(
    model: ModelFolder,
    graph: GraphName,
    split: Annotated[Literal["test", "valid"], Option(help="Which split of a folder.")] = "test",
    limit: Annotated[int | None, Option(min=1, help="Take a seeded sample of this many queries.")] = None,
    seed: Seed = 0,
    columns: Columns = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write the report, as .html or .json.")] = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
    device: Device = None,
) -> None:
    """Rank facts that the model has not seen, and report each stage."""
    from kgc.io.results import check_result_path, write_file

    if output:
        check_result_path(output, (".html", ".json"))
    join(device)
    completer = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout, device=device)
    report = completer.evaluate(graph, split=split, limit=limit, seed=seed, columns=columns)
    if not cluster.is_main():
        return
    if output:
        from kgc.eval.page import report_page

        relations = completer.model.split.graph.relations
        title, names = (
            f"{model.resolve().name} on {Path(graph).name}",
            dict(zip(relations.ids, relations.names, strict=True)),
        )
        write_file(
            output,
            (report_page(report, title, names) if output.suffix.lower() == ".html" else json.dumps(report)).encode(),
        )
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
    else:
        tables.print_report(report)


def embeddings(
    model: ModelFolder,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv, .xlsx, .jsonl or .parquet file.")],
    device: Device = None,
) -> None:
    """Write each entity's id, name, code and embedding."""
    from kgc.io.results import TABLE_FORMATS, check_result_path, write_table

    check_result_path(output, TABLE_FORMATS)
    write_table(output, kgc.load(model, device=device).embeddings())


def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="Any address but loopback needs a token in KGC_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 20,
    no_llm: NoLlm = False,
    device: Device = None,
) -> None:
    """Answer over HTTP, and on a page for people."""
    from kgc.server import listen, run

    token = os.environ.get("KGC_TOKEN", "").strip() or None
    with listen(host, port, token) as listener:
        run(kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout, device=device), listener, token)


def _written(results: Sequence[Completion | ScoredFact | Suggestion], output: Path | None, as_json: bool) -> bool:
    if not cluster.is_main():
        return True
    if failed := sum(getattr(result, "error", None) is not None for result in results):
        log.warning("%d of %d rows could not be answered; each has an error in its place.", failed, len(results))
    if output:
        kgc.write(results, output)
        log.info("Wrote %s.", output)
    elif as_json:
        for result in results:
            print(json.dumps(result.to_dict(), ensure_ascii=False))
    return bool(output or as_json)
