import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kgc
from kgc.answers import Completion, ScoredFact
from kgc.budget import Budget
from kgc.cli import tables
from kgc.errors import InputError
from kgc.progress import log

app = Typer(
    help="Find what a knowledge graph is missing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

GraphName = Annotated[str, Argument(help="A CSV or TSV file, a folder of splits, or a benchmark's name.")]
ModelFolder = Annotated[Path, Argument(help="A folder that `kgc train` wrote.")]
Time = Annotated[str | None, Option(help="A limit on the wall time, such as 90s, 20m or 1h.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The random seed.")]
LlmUrl = Annotated[str | None, Option(help="A vLLM endpoint. Without it, the language model runs in process.")]
LlmTimeout = Annotated[float, Option(help="Seconds to wait for each of the endpoint's replies.")]
NoLlm = Annotated[bool, Option("--no-llm", help="Answer without the language model.")]
ResultFile = Annotated[Path | None, Option("--output", "-o", help="Write the results to this .jsonl file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

SECONDS_TO_SAVE_AND_EXIT = 3.0
CHECKPOINT = ".kgc-checkpoint"


@app.command()
def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="Keep the model in this folder.")] = None,
    base: Annotated[str | None, Option(help="The language model to tune.")] = "HuggingFaceTB/SmolLM2-135M",
    time: Time = "2m",
) -> None:
    """Run every stage, the language model too, on a bundled graph of countries."""
    from kgc.demo import GRAPH, QUESTIONS
    from kgc.io.folders import check_writable

    if output:
        check_writable(output)
    budget = Budget.parse(time)
    model = kgc.train(GRAPH, time=budget.share(0.3))
    log.info("The demo fixes the reranker's weight, so that it has its say whether or not so short a run helps.")
    model.finetune(base, time=budget.share(0.75), beta=0.5)
    if output:
        model.save(output)
    tables.print_report(model.evaluate(GRAPH), relations=0)
    for completion in model.complete_many(QUESTIONS, k=3):
        tables.print_completion(completion)


@app.command()
def inspect(
    graph: GraphName,
    as_json: AsJson = False,
    facts: Annotated[bool, Option("--facts", help="Print each fact as a JSON array.")] = False,
) -> None:
    """Show what is read from a graph, and what is left out."""
    from kgc.io.graphs import Source

    source = Source.read(graph, "train", ["valid", "test"])
    if facts:
        for note in source.notes:
            log.warning(note)
        print(*(json.dumps(fact, ensure_ascii=False) for fact in source.facts), sep="\n")
    elif as_json:
        print(json.dumps(source.summary(), ensure_ascii=False))
    else:
        tables.print_summary(source.summary())


@app.command()
def train(
    graph: GraphName,
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    time: Time = None,
    seed: Seed = 0,
    encoder: Annotated[Literal["gcn", "rrea"], Option(help="What embeds the entities for their codes.")] = "gcn",
    no_text: Annotated[
        bool, Option("--no-text", help="Use no names, descriptions or types; download nothing.")
    ] = False,
) -> None:
    """Train retrieval, embeddings, codes and refinement."""
    from kgc.io.folders import check_writable

    budget = Budget.parse(time).less(SECONDS_TO_SAVE_AND_EXIT)
    check_writable(output)
    kgc.train(graph, time=budget, seed=seed, encoder=encoder, text=not no_text).save(output)
    log.info("Saved %s.", output)


@app.command()
def finetune(
    model: ModelFolder,
    base: Annotated[str | None, Option(help="A Llama-architecture model: a Hugging Face name, or a folder.")] = None,
    time: Time = None,
    method: Annotated[Literal["verdict", "cosc"], Option(help="How the language model is asked.")] = "verdict",
    beta: Annotated[float | None, Option(help="Fix the reranker's weight, and do not tune it.")] = None,
    seed: Seed = 0,
    layers: Annotated[int | None, Option(min=1, help="Use only this many of the base's first layers.")] = None,
) -> None:
    """Tune a language model to rerank the model's candidates. If it is stopped, the same command resumes."""
    from kgc.io.folders import check_writable

    budget = Budget.parse(time).less(SECONDS_TO_SAVE_AND_EXIT)
    completer = kgc.load(model)
    check_writable(model)
    checkpoint = model / CHECKPOINT
    completer.finetune(base, time=budget, method=method, beta=beta, seed=seed, layers=layers, checkpoint=checkpoint)
    completer.save(model)
    checkpoint.unlink(missing_ok=True)
    log.info("Saved %s.", model)


@app.command()
def complete(
    model: ModelFolder,
    head: Annotated[str | None, Option(help="Ask for tails of this entity: an id or a name.")] = None,
    relation: Annotated[str | None, Option(help="The relation: an id or a name.")] = None,
    tail: Annotated[str | None, Option(help="Ask for heads of this entity.")] = None,
    k: Annotated[int, Option("-k", min=1, help="How many answers.")] = 10,
    queries: Annotated[Path | None, Option(help="A table of head, relation, tail, with ? for the unknown.")] = None,
    trace: Annotated[bool, Option("--trace", help="Show each answer's rank after each stage.")] = False,
    output: ResultFile = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
) -> None:
    """Answer one query, or a file of them."""
    from kgc.io.facts import read_queries
    from kgc.io.results import check_result_path

    if (queries and (head or relation or tail)) or not (queries or relation):
        raise InputError("give either --relation with --head or --tail, or --queries")
    if output:
        check_result_path(output)
    rows = read_queries(queries) if queries else []
    completer = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout)
    results = (
        [completer.complete(head, relation=relation, tail=tail, k=k, trace=trace)]
        if relation
        else completer.complete_many(rows, k=k, trace=trace)
    )
    if not _written_as_json(results, output, as_json):
        for result in results:
            tables.print_completion(result)


@app.command()
def score(
    model: ModelFolder,
    facts: Annotated[Path, Argument(help="A table of head, relation and tail.")],
    output: ResultFile = None,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
) -> None:
    """Give the confidence in each fact of a file."""
    from kgc.io.facts import read_facts_to_score
    from kgc.io.results import check_result_path

    if output:
        check_result_path(output)
    rows = read_facts_to_score(facts)
    results = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout).score(rows)
    if not _written_as_json(results, output, as_json):
        tables.print_scores(results)


@app.command()
def evaluate(
    model: ModelFolder,
    graph: GraphName,
    split: Annotated[Literal["test", "valid"], Option(help="Which split of a folder.")] = "test",
    limit: Annotated[int | None, Option(min=1, help="Take a seeded sample of this many queries.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 300,
    no_llm: NoLlm = False,
) -> None:
    """Rank facts that the model has not seen, and report each stage."""
    completer = kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout)
    report = completer.evaluate(graph, split=split, limit=limit, seed=seed)
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
    else:
        tables.print_report(report)


@app.command()
def export(
    model: ModelFolder,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    adapter: Annotated[bool, Option("--adapter", help="Write a base and a LoRA adapter, not a merged model.")] = False,
) -> None:
    """Write the tuned language model for vLLM, and print the command that serves it."""
    print(kgc.load(model).export(output, adapter=adapter))


@app.command()
def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="Any address but loopback needs a token in KGC_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    llm_url: LlmUrl = None,
    llm_timeout: LlmTimeout = 20,
    no_llm: NoLlm = False,
) -> None:
    """Answer over HTTP, and on a page for people."""
    from kgc.server import listen, run

    token = os.environ.get("KGC_TOKEN", "").strip() or None
    with listen(host, port, token) as listener:
        run(kgc.load(model, llm_url=llm_url, llm=not no_llm, llm_timeout=llm_timeout), listener, token)


def _written_as_json(results: Sequence[Completion | ScoredFact], output: Path | None, as_json: bool) -> bool:
    from kgc.io.results import write_results

    if failed := sum(result.error is not None for result in results):
        log.warning("%d of %d rows could not be answered; each has an error in its place.", failed, len(results))
    if output:
        write_results(output, (result.to_dict() for result in results))
    elif as_json:
        print(*(json.dumps(result.to_dict(), ensure_ascii=False) for result in results), sep="\n")
    return bool(output or as_json)
