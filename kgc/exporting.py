"""Results as a data frame, or as a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from kgc.answers import NO_EVIDENCE, UNKNOWN, Completion, Reason, ScoredFact, Suggestion
from kgc.io.contents import ROLES
from kgc.io.results import check_result_path, json_lines, write_file, write_table

type Result = Completion | ScoredFact | Suggestion

FIGURES = ("score", "confidence", "tail_confidence", "head_confidence")
TYPES = dict.fromkeys(FIGURES, pl.Float64) | {"query": pl.Int64, "rank": pl.Int64, "known": pl.Boolean}
ALWAYS = (*ROLES, "confidence")


def to_frame(results: Iterable[Result]) -> pl.DataFrame:
    """A row for each answer, scored fact or suggestion, with its fact by id."""
    rows = [row for number, result in enumerate(results, 1) for row in _rows(number, result)]
    names = dict.fromkeys([*ALWAYS, *(name for row in rows for name, value in row.items() if value is not None)])
    return pl.DataFrame(rows, {name: TYPES.get(name, pl.String) for name in names})


def write(results: Iterable[Result], path: str | Path) -> None:
    """As .csv, .tsv, .xlsx or .parquet, with `to_frame`'s rows; as .jsonl, a result a line; or the facts as .nt."""
    check_result_path(path := Path(path))
    if path.suffix.lower() == ".jsonl":
        write_file(path, json_lines(result.to_dict() for result in results))
    else:
        write_table(path, to_frame(results))


def _rows(number: int, result: Result) -> Iterator[dict[str, Any]]:
    if isinstance(result, Suggestion):
        yield {"verdict": "", **vars(result), "evidence": _sentences(result.evidence)}
        return
    fact = {role: getattr(result.ids or result, role) for role in ROLES}
    remarks = {"stages": " ".join(result.stages) or None, "note": result.note, "error": result.error}
    if isinstance(result, ScoredFact):
        yield fact | {name: getattr(result, name) for name in ("known", *FIGURES)} | remarks
        return
    asked = "head" if result.head == UNKNOWN else "tail"
    fact |= {"query": number, "asked": asked}
    if not result.answers:
        yield fact | {asked: None if fact[asked] == UNKNOWN else fact[asked]} | remarks
    for rank, answer in enumerate(result.answers, 1):
        own = {asked: answer.id, "rank": rank, "name": answer.name, "score": answer.score}
        yield fact | own | {"confidence": answer.confidence, "evidence": _sentences(answer.evidence)} | remarks


def _sentences(evidence: list[Reason] | None) -> str | None:
    return None if evidence is None else " | ".join(reason.text for reason in evidence) or NO_EVIDENCE
