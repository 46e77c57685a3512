"""The commands that read graphs, and make or change models."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import kgc
from kgc import cluster
from kgc.budget import Budget
from kgc.cli import tables
from kgc.cli.options import AsJson, Columns, Device, Entities, GraphName, ModelFolder, Seed, Time
from kgc.cli.processes import join
from kgc.errors import InputError
from kgc.progress import log

SECONDS_TO_SAVE_AND_EXIT = 3.0
DEMO_TUNING_TIME = "75s"


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="Keep the model in this folder.")] = None,
    base: Annotated[str | None, Option(help="The language model to tune.")] = "HuggingFaceTB/SmolLM2-135M",
    time: Time = None,
    device: Device = None,
) -> None:
    """Run every stage, the language model too, on a bundled graph of countries."""
    from kgc.demo import GRAPH, QUESTIONS
    from kgc.io.folders import check_writable

    if output:
        check_writable(output)
    budget = Budget.parse(time)
    model = kgc.train(GRAPH, time=budget.share(0.3), device=device)
    log.info("The demo fixes the reranker's weight, so that it has its say whether or not so short a run helps.")
    model.finetune(base, time=budget.share(0.75) if time else DEMO_TUNING_TIME, beta=0.5)
    if output:
        model.save(output)
    tables.print_report(model.evaluate(GRAPH), relations=0)
    for completion in model.complete_many(QUESTIONS, k=3):
        tables.print_completion(completion)


def inspect(
    graph: GraphName,
    as_json: AsJson = False,
    facts: Annotated[bool, Option("--facts", help="Print each fact as a JSON array.")] = False,
    entities: Entities = None,
    columns: Columns = None,
) -> None:
    """Show what is read from a graph, and what is left out."""
    from kgc.io.graphs import Source
    from kgc.io.inspection import summary, warnings

    source = Source.read(graph, "train", ["valid", "test"], columns=columns, entities=entities)
    if facts:
        for note in warnings(source):
            log.warning(note)
        for fact in source.frame.iter_rows():
            print(json.dumps(fact, ensure_ascii=False))
    elif as_json:
        print(json.dumps(summary(source), ensure_ascii=False))
    else:
        tables.print_summary(summary(source))


def train(
    graph: GraphName,
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    time: Time = None,
    seed: Seed = 0,
    encoder: Annotated[Literal["gcn", "rrea"], Option(help="What embeds the entities for their codes.")] = "gcn",
    no_text: Annotated[
        bool, Option("--no-text", help="Use no names, descriptions or types; download nothing.")
    ] = False,
    entities: Entities = None,
    columns: Columns = None,
    device: Device = None,
) -> None:
    """Train retrieval, embeddings, codes and refinement. If it is stopped, the same command resumes."""
    budget = Budget.parse(time).less(SECONDS_TO_SAVE_AND_EXIT)
    join(device)
    with _resumable(output, "train") as checkpoint:
        kgc.train(
            graph,
            time=budget,
            seed=seed,
            encoder=encoder,
            text=not no_text,
            entities=entities,
            columns=columns,
            checkpoint=checkpoint,
            device=device,
        ).save(output)


def finetune(
    model: ModelFolder,
    base: Annotated[str | None, Option(help="A Llama-architecture model: a Hugging Face name, or a folder.")] = None,
    time: Time = None,
    method: Annotated[Literal["verdict", "cosc"], Option(help="How the language model is asked.")] = "verdict",
    beta: Annotated[float | None, Option(help="Fix the reranker's weight, and do not tune it.")] = None,
    seed: Seed = 0,
    layers: Annotated[int | None, Option(min=1, help="Use only this many of the base's first layers.")] = None,
    device: Device = None,
) -> None:
    """Tune a language model to rerank the model's candidates. If it is stopped, the same command resumes."""
    from kgc.io.folders import check_readable

    budget = Budget.parse(time).less(SECONDS_TO_SAVE_AND_EXIT)
    check_readable(model)
    join(device)
    with _resumable(model, "finetune") as checkpoint:
        completer = kgc.load(model, device=device)
        completer.finetune(base, time=budget, method=method, beta=beta, seed=seed, layers=layers, checkpoint=checkpoint)
        completer.save(model)


def update(
    model: ModelFolder,
    add: Annotated[str | None, Option(help="Facts to add, in any form that train reads.")] = None,
    remove: Annotated[str | None, Option(help="Facts to remove.")] = None,
    reviewed: Annotated[Path | None, Option(help="Suggestions with yes or no in the column verdict.")] = None,
    entities: Entities = None,
    columns: Columns = None,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Add and remove facts, without training."""
    from kgc.io.folders import check_readable, writing

    if not (add or remove or reviewed or entities):
        raise InputError("give --add, --remove, --reviewed or --entities")
    check_readable(model)
    with writing(model):
        completer = kgc.load(model, device=device)
        report = completer.update(add, remove, reviewed=reviewed, entities=entities, columns=columns)
        completer.save(model)
    if as_json:
        print(json.dumps(asdict(report), ensure_ascii=False))
    else:
        tables.print_update(report)


def export(
    model: ModelFolder,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    adapter: Annotated[bool, Option("--adapter", help="Write a base and a LoRA adapter, not a merged model.")] = False,
    device: Device = None,
) -> None:
    """Write the tuned language model for vLLM, and print the command that serves it."""
    print(kgc.load(model, device=device).export(output, adapter=adapter))


@contextmanager
def _resumable(folder: Path, command: str) -> Iterator[Path | None]:
    """Hold the folder, and give the path of a checkpoint that outlives only a run that does not end."""
    from kgc.io.folders import writing

    if not cluster.is_main():
        yield None
        return
    with writing(folder):
        yield (checkpoint := folder / f".kgc-{command}-checkpoint")
        for file in checkpoint, checkpoint.with_name(f"{checkpoint.name}.partial"):
            file.unlink(missing_ok=True)
    log.info("Saved %s.", folder)
