"""Delimited text files to rows of cells."""

import csv
import gzip
import io
import math
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from kgc.errors import InputError

SEPARATORS = "\t,;|"
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # by precedence
MOST_GARBLE = 0.3  # any bytes decode as Windows-1252, but other encodings mostly come out garbled
SAMPLED_LINES = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def read_rows(path: Path, columns: int) -> list[Row]:
    """The rows that are not empty, trimmed and in NFC. `columns` is the fewest that the table should have."""
    text = unicodedata.normalize("NFC", _read_text(path))
    separator = _separator(text, columns)
    rows = list(_parse(path, text, separator, quoted=_is_quoted(text) if separator == "\t" else separator != " "))
    if not rows:
        raise InputError(f"{path} is empty")
    return rows


def _read_text(path: Path) -> str:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error
    fitting = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    decoded = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path} is not a text table; save it as CSV or TSV in UTF-8")
    if decoded.encoding == "cp1252" and decoded.chaos > MOST_GARBLE:
        raise InputError(f"{path} is in neither UTF-8, UTF-16 nor Windows-1252; save it as UTF-8")
    return str(decoded)


def _separator(text: str, columns: int) -> str:
    """The one that cuts most of the first lines into the same, sufficient number of cells."""
    lines = [line[:10_000] for line in islice(io.StringIO(text, newline=None), SAMPLED_LINES) if line.strip()]

    def widths(separator: str) -> Counter[int]:
        quote = None if separator in "\t " else '"'
        return Counter(len(next(csv.reader([line], delimiter=separator, quotechar=quote))) for line in lines)

    def agreement(separator: str) -> int:
        return max((count for width, count in widths(separator).items() if width >= columns), default=0)

    if sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    best = max(SEPARATORS, key=agreement)
    if agreement(best) <= len(lines) / 2 and widths(" ")[columns] > 0.9 * len(lines):
        return " "
    return best if agreement(best) else max(SEPARATORS, key=text.count)


def _is_quoted(text: str) -> bool:
    """Whether a tab-separated text uses CSV-style quoting. If it does not, its quotes are part of the ids."""
    if '"' not in text:
        return False
    try:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _parse(path: Path, text: str, separator: str, quoted: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed, or a cell is too long ({error})") from error
