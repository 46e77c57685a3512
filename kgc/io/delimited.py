"""CSV and its kin: which separator and which quoting a text has."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from kgc.errors import InputError
from kgc.io.files import read_text
from kgc.io.tables import Chunk, Table

SEPARATORS = "\t,;|"
SAMPLED_LINES, SAMPLED_CHARACTERS = 200, 1 << 20


def read_delimited(path: Path, columns: int) -> Table:
    """`columns` is the fewest that the table should have. With one, only a tab separates."""
    text = read_text(path)
    lines = [line[:10_000] for line in islice(_lines(text[:SAMPLED_CHARACTERS]), SAMPLED_LINES) if line.strip()]
    separator = _separator(lines, columns) if columns > 1 else "\t"
    quoted = _is_quoted(text, lines) if separator == "\t" else separator != " " or _starts_quoted(lines)
    if quoted and '"' in text:
        table = Table.of_rows(str(path), _parse(path, text, separator), multiline=True)
    else:
        table = Table.of_cells(str(path), [_split(text, separator)])
    return replace(table, for_spreadsheets=True)


def _lines(text: str) -> io.TextIOWrapper:
    """A StringIO would take four bytes a character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")


def _separator(lines: list[str], columns: int) -> str:
    """The one that cuts most of the first lines into the same, sufficient number of cells."""

    def widths(separator: str) -> Counter[int]:
        quote = None if separator == "\t" or (separator == " " and not _starts_quoted(lines)) else '"'
        return Counter(
            len(next(csv.reader([line.strip("\n ")], delimiter=separator, quotechar=quote))) for line in lines
        )

    def agreement(separator: str) -> int:
        return max((count for width, count in widths(separator).items() if width >= columns), default=0)

    if sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    best = max(SEPARATORS, key=agreement)
    spaced = agreement(" ") if _starts_quoted(lines) else widths(" ")[columns]
    if agreement(best) <= len(lines) / 2 and spaced > 0.9 * (len(lines) - 1):
        return " "
    return best if agreement(best) else max(SEPARATORS, key="".join(lines).count)


def _starts_quoted(lines: list[str]) -> bool:
    """As R's write.table saves it."""
    return bool(lines) and lines[0].startswith('"') and '" "' in lines[0]


def _is_quoted(text: str, lines: list[str]) -> bool:
    """Whether a tab-separated text uses CSV-style quoting. If it does not, its quotes are part of the ids."""
    if '"' not in text:
        return False
    tabs = next((line.count("\t") for line in lines if "\t" in line), 0)
    try:
        reader = csv.reader(_lines(text), delimiter="\t", strict=True)
        spanning = ("\t".join(row).split("\n") for line, row in enumerate(reader, 1) if reader.line_num > line)
        # Two stray quotes would join lines that are whole rows by themselves.
        return not any(len(own) > 1 and min(own[0].count("\t"), own[-1].count("\t")) >= tabs for own in spanning)
    except csv.Error:
        return False


def _split(text: str, separator: str) -> Chunk:
    """Without quoting there is nothing to parse."""
    lines = pl.read_lines((_lines(text).read() if "\r" in text else text).encode()).to_series()
    rows = (lines.str.strip_chars().str.replace_all(" +", " ") if separator == " " else lines).str.split(separator)
    return rows.explode(), rows.list.len().to_numpy().astype(np.int64)


def _parse(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    ended = 0
    try:
        for row in reader:
            yield row
            ended = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {ended + 1}: a quote is not closed, or a cell is too long ({error})") from error
