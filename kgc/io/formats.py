"""Each tabular format as tables of text."""

import datetime
import io
import json
import math
import re
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from kgc.errors import InputError
from kgc.io.delimited import read_delimited
from kgc.io.files import check_size, extension, read_bytes, read_text
from kgc.io.tables import Table

type Tabular = Any  # a path, a pandas or polars frame, or rows

TABLE_EXTENSIONS = (".tsv", ".txt", ".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
UNREAD_EXTENSIONS = (".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".tar", ".7z", ".jsonld", ".graphml", ".gexf")
MOST_CELLS, MOST_KEYS = 300_000_000, 1000


def is_frame(source: Tabular) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(source, pl.DataFrame) or bool(pandas and isinstance(source, pandas.DataFrame))


def is_table(source: Tabular) -> bool:
    """As opposed to bare rows."""
    return is_frame(source) or isinstance(source, str | PathLike)


def read_tables(source: Tabular, columns: int, header: Sequence[str] = ()) -> list[Table]:
    """A workbook has a table for each sheet that is not empty. `header` names the columns of bare rows."""
    if is_frame(source):
        tables = [_frame("the data frame", source)]
    elif not is_table(source):
        tables = [_bare_rows(source, header)]
    elif (kind := extension(path := Path(source))) in UNREAD_EXTENSIONS:
        raise InputError(f"{path}: {kind} files cannot be read; unpack it, or save it as CSV or .xlsx")
    elif kind == ".xlsx":
        tables = _workbook(path)
    elif kind == ".parquet":
        tables = [_parquet(path)]
    else:
        tables = [_json_lines(path) if kind in (".jsonl", ".ndjson", ".json") else read_delimited(path, columns)]
    if not any(tables):
        raise InputError(f"{source if isinstance(source, str | PathLike) else tables[0].name} is empty")
    return list(filter(None, tables))


def read_table(source: Tabular, columns: int, header: Sequence[str] = ()) -> Table:
    first, *others = read_tables(source, columns, header)
    if others:
        raise InputError(f"{source} has {1 + len(others)} sheets; save the one that is meant by itself")
    return first


def _bare_rows(rows: Iterable[Sequence[Any]], header: Sequence[str]) -> Table:
    if not isinstance(rows, Iterable):
        raise InputError(f"a table is a path, a data frame or a list of rows, not a {type(rows).__name__}")
    texts = [list(header)]
    for row in rows:
        if isinstance(row, str) or not isinstance(row, Iterable):
            raise InputError(f"each row must be ({', '.join(header)}), not {row!r}")
        texts.append(list(map(_text, row)))
    table = Table.of_rows("the list", texts, "row")
    return replace(table, lines=table.lines - 1, has_header=True)


def _frame(name: str, frame: Any) -> Table:
    if not isinstance(frame, pl.DataFrame):
        columns = frame.astype(object).where(frame.notna(), None).items()
        return Table.of_columns(name, [_spelled(str(key), cells) for key, cells in columns if not _is_index(key)])
    return Table.of_columns(name, [_texts(column) for column in frame if not _is_index(column.name)])


def _is_index(column: object) -> bool:
    """As pandas names its row numbers."""
    return bool(re.fullmatch(r"__index_level_\d+__|Unnamed: 0(\.\d+)?", str(column)))


def _spelled(name: str, values: Iterable[Any]) -> pl.Series:
    return pl.Series(name, [value if type(value) is str else _text(value) for value in values], pl.String)


def _texts(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return _spelled(column.name, column.to_list())
    if column.dtype.is_float():  # whole numbers turn into these beside a missing value
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _parquet(path: Path) -> Table:
    try:
        frame = pl.scan_parquet(io.BytesIO(read_bytes(path)))
        if frame.select(pl.len()).collect().item() * len(frame.collect_schema()) > MOST_CELLS:
            raise InputError(f"{path} holds more than the limit of {MOST_CELLS:,} cells")
        return _frame(str(path), frame.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error


def _workbook(path: Path) -> list[Table]:
    import openpyxl

    def sheet_table(sheet: Any, name: str) -> Table:
        sheet.reset_dimensions()  # some programs write wrong ones
        rows = (list(map(_text, row)) for row in sheet.iter_rows(values_only=True))
        return replace(Table.of_rows(name, rows, "row"), for_spreadsheets=True)

    content = io.BytesIO(read_bytes(path))
    try:
        check_size(path, path.stat().st_size, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            return [sheet_table(sheet, f"{path}" + f", sheet {sheet.title}" * (len(sheets) > 1)) for sheet in sheets]
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own, and lets through those of zip, XML and numbers
        raise InputError(f"{path} is not a whole workbook: {error}") from error


def _json_lines(path: Path) -> Table:
    """A line is an array or an object. The objects' keys become a header, with those of inner ones as `outer.inner`."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: "").decode
    keys: dict[str, None] = {}

    def cells(record: Any) -> list[str]:
        if isinstance(record, dict):
            if not record.keys() <= keys.keys() or dict in map(type, record.values()):
                keys.update(dict.fromkeys(record := dict(_flattened(record))))
                if len(keys) > MOST_KEYS:
                    raise ValueError(f"its objects have more than the limit of {MOST_KEYS} keys")
            record = map(record.get, keys)
        elif not isinstance(record, list) or any(isinstance(value, dict | list) for value in record):
            raise ValueError("each line must be one object, or one array of texts")
        return [value if type(value) is str else _text(value) for value in record]

    def rows() -> Iterator[list[str]]:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            try:
                yield cells(decode(line)) if line.strip() else []
            except (ValueError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
                raise InputError(f"{path}, line {number}: this is not JSON Lines: {cause}") from error

    try:
        table = Table.of_rows(str(path), rows())
    except UnicodeError as error:
        raise InputError(f"{path} holds an escape that is no character: {error}") from error
    if not keys:
        return table
    named = Table.of_columns(str(path), [table.column(place).alias(key) for place, key in enumerate(keys)])
    return replace(named, lines=table.lines[named.lines - 1], unit="line", empty_rows=table.empty_rows)


def _flattened(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "|".join(map(_text, value)) if isinstance(value, list) else str(value)
