"""Results to files. The name's extension picks the format."""

import io
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES
from kgc.io.folders import write_atomically
from kgc.io.headers import FORMULA
from kgc.io.rdf import n_triples
from kgc.io.stored_graphs import parquet

TABLE_FORMATS = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
FACT_FORMATS = (*TABLE_FORMATS, ".nt")
MOST_SHEET_ROWS = 1_048_575


def check_result_path(path: Path, formats: Sequence[str] = FACT_FORMATS) -> None:
    if path.suffix.lower() not in formats:
        raise InputError(f"{path}: the name must end in one of {', '.join(formats)}, which picks the format")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: it is a folder, or {path.parent} is not a writable folder")


def write_file(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content, path.with_name(f".{path.name}.{os.getpid()}"))
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}") from error


def json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Where a format has no lists, a list of numbers takes a column for each."""
    match path.suffix.lower():
        case ".parquet":
            content = parquet(table)
        case ".jsonl":
            content = table.write_ndjson().encode()
        case ".nt":
            answered = table.filter(pl.col("error").is_null()) if "error" in table else table
            content = n_triples(answered.select(ROLES).drop_nulls().unique(maintain_order=True).iter_rows())
        case ".xlsx":
            content = _workbook(path, _guarded(_flat(table)))
        case extension:
            content = _guarded(_flat(table)).write_csv(separator="\t" if extension == ".tsv" else ",").encode()
    write_file(path, content)


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    def columns(name: str, kind: pl.DataType) -> list[pl.Expr]:
        if isinstance(kind, pl.Array):
            return [pl.col(name).arr.get(place).alias(f"{name}_{place}") for place in range(kind.size)]
        return [pl.col(name)]

    return table.select(column for name, kind in table.schema.items() for column in columns(name, kind))


def _guarded(table: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe keeps a text from being a formula, also in what a spreadsheet saves later."""
    return table.with_columns(pl.col(pl.String).str.replace(f"^({FORMULA})", "'$1"))


def _workbook(path: Path, table: pl.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(value: Any) -> Any:
        made = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            made.data_type, made.number_format = "s", "@"  # also `#N/A`, and `007` when it is edited
        return made

    texts = (text for column in table.select(pl.col(pl.String)) for text in column.drop_nulls())
    if len(table) > MOST_SHEET_ROWS or any(map(ILLEGAL_CHARACTERS_RE.search, texts)):
        raise InputError(f"{path}: a workbook holds neither a million rows nor control characters; write .csv")
    sheet = (workbook := Workbook(write_only=True)).create_sheet("kgc")
    sheet.freeze_panes = "A2"
    for row in table.columns, *table.iter_rows():
        sheet.append(list(map(cell, row)))
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()
