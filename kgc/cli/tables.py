"""Results as tables for people."""

import json
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from kgc.answers import NO_EVIDENCE, Completion, Reason, ScoredFact, Suggestion, Update

METRICS = {"mrr": "MRR", "hits@1": "H@1", "hits@3": "H@3", "hits@10": "H@10"}


def print_completion(completion: Completion) -> None:
    console = _console()
    console.print(f"({completion.head}, {completion.relation}, {completion.tail})", style="bold")
    if completion.error:
        console.print(f"Error: {completion.error}\n")
        return
    traced = [f"Rank after {each.stage}" for first in completion.answers[:1] for each in first.trace or []]
    table = _table(["Answer", "Id"], ["Score", "Confidence", *traced])
    for answer in completion.answers:
        ranks = [str(standing.rank) for standing in answer.trace or []]
        table.add_row(answer.name, answer.id, f"{answer.score:.2f}", _figure(answer.confidence), *ranks)
    console.print(table)
    for answer in completion.answers:
        if answer.evidence is not None:
            _print_evidence(console, f"{answer.name}:", answer.evidence)
    if completion.note:
        console.print(f"{completion.note}.")
    console.print(f"Stages: {', '.join(completion.stages)}\n")


def print_scores(facts: list[ScoredFact]) -> None:
    table = _table(["Head", "Relation", "Tail"], ["Confidence"])
    for fact in facts:
        verdict = f"Error: {fact.error}" if fact.error else "known" if fact.known else _figure(fact.confidence)
        table.add_row(fact.head, fact.relation, fact.tail, verdict)
    _console().print(table)


def print_suggestions(suggestions: list[Suggestion]) -> None:
    console = _console()
    for each in suggestions:
        fact = f"({each.head_name}, {each.relation_name}, {each.tail_name})"
        _print_evidence(console, f"{each.confidence:.3f}  {fact}", each.evidence)


def print_update(update: Update) -> None:
    print(
        f"Facts added: {update.added:,}; removed: {update.removed:,}; rejected: {update.rejected:,}. "
        f"Entities new: {update.new_entities:,}; gone: {update.gone_entities:,}."
    )
    if update.already_held or update.not_held:
        print(f"To add but there already: {update.already_held:,}; to remove but not there: {update.not_held:,}.")


def print_matches(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
        return
    seeds = report.get("seeds")
    print(f"Matches: {report['matches']:,}" + (f", beside {seeds:,} seeds." if seeds else "."))
    print("With no match: {left:,} on the left, and {right:,} on the right.".format(**report["unmatched"]))
    if figures := report.get("reference"):
        quality = "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(**figures)
        print(f"On the {figures['links']:,} reference links{' that are no seeds' * bool(seeds)}: {quality}.")


def print_report(report: dict[str, Any], relations: int = 15) -> None:
    console = _console()
    console.print(f"{report['rankings']:,} rankings of {report['queries']:,} queries\n")
    standard = _table(["Standard protocol"], [*METRICS.values(), "MRR gain (95%)", "Seconds"])
    best = _table(["Best-answer protocol"], list(METRICS.values()))
    for name, stage in report["stages"].items():
        gain = "{mrr:+.3f} ± {margin:.3f}".format(**stage["gain"]) if "gain" in stage else ""
        standard.add_row(f"after {name}", *_cells(stage), gain, f"{stage['seconds']:.1f}")
        best.add_row(f"after {name}", *_cells(stage["best_answer"]))
    for name, figures in report["directions"].items():
        standard.add_row(f"final, {name}s only", *_cells(figures))
        best.add_row(f"final, {name}s only", *_cells(figures["best_answer"]))
    console.print(standard, "", best, "")
    recall = ", ".join(f"{name.replace('_', ' ')} {share:.1%}" for name, share in report["candidate_recall"].items())
    console.print(f"Answers among the retrieved candidates: {recall}")
    errors = ", ".join(f"{name.replace('_', ' ')} {each['error']:.3f}" for name, each in report["calibration"].items())
    console.print(f"Expected calibration error of the confidences: {errors}\n")

    if largest := sorted(report["relations"].items(), key=lambda item: -item[1]["rankings"])[:relations]:
        table = _table(["Relation (standard protocol)"], ["Rankings", *METRICS.values()])
        for name, figures in largest:
            table.add_row(name, f"{figures['rankings']:,}", *_cells(figures))
        console.print(table)
        if rest := len(report["relations"]) - len(largest):
            console.print(f"--json has the other {rest} relations.")


def print_summary(summary: dict[str, Any]) -> None:
    lines = ["Facts: {facts:,}; entities: {entities:,}; relations: {relations:,}".format(**summary)]
    if len(summary["splits"]) > 1:
        lines += [f"{name}: {count:,} facts" for name, count in summary["splits"].items()]
    rows = summary["rows"]
    lines.append(
        f"Rows read: {sum(rows.values()):,}" + "".join(f"\n  {kind}: {count:,}" for kind, count in rows.items())
    )
    print(*lines, *summary["notes"], sep="\n")


def _print_evidence(console: Console, title: str, evidence: list[Reason]) -> None:
    console.print(title, style="bold")
    for line in [f"{reason.text} ({reason.kind}, {reason.strength:.2f})" for reason in evidence] or [NO_EVIDENCE]:
        console.print(Padding(line, (0, 0, 0, 4), expand=False))


def _figure(confidence: float | None) -> str:
    return "unknown" if confidence is None else f"{confidence:.3f}"


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)  # users' names stay text


def _table(texts: list[str], numbers: list[str]) -> Table:
    columns = [Column(name, overflow="fold") for name in texts] + [Column(name, justify="right") for name in numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _cells(figures: dict[str, float]) -> list[str]:
    return [f"{figures[metric]:.3f}" for metric in METRICS]
