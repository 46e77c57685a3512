"""Rows of text cells, whatever format they came from."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgc.errors import InputError
from kgc.graph import Ints

CELLS_AT_ONCE = 1 << 18

type Chunk = tuple[pl.Series, Ints]  # the cells of some rows, and how many each row has


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def cleaned(texts: pl.Series) -> pl.Series:
    """Normalising is slow, and changes nothing below the combining marks."""
    texts = texts.str.strip_chars()
    wide = texts.filter(texts.str.len_bytes() != texts.str.len_chars())
    doubtful = wide.filter(wide.str.contains("[^\x00-\u02ff]")).unique()
    return texts if doubtful.equals(normal := doubtful.str.normalize("NFC")) else texts.replace(doubtful, normal)


@dataclass(frozen=True)
class Table:
    """The rows that are not empty, trimmed and in NFC. They may differ in length, and share one series of cells."""

    name: str
    cells: pl.Series  # the first is empty, and stands for every missing one
    starts: Ints
    widths: Ints
    spans: Ints  # each row's width without its trailing empty cells
    lines: Ints
    unit: str = "line"
    empty_rows: int = 0
    stride: int = 1
    has_header: bool = False  # whether its format says so
    for_spreadsheets: bool = False

    @classmethod
    def of_rows(cls, name: str, rows: Iterable[Sequence[str]], unit: str = "line", multiline: bool = False) -> Self:
        """With `multiline`, a line break in a cell is one of the file's."""
        return cls.of_cells(name, _chunks(rows), unit, multiline)

    @classmethod
    def of_cells(cls, name: str, chunks: Iterable[Chunk], unit: str = "line", multiline: bool = False) -> Self:
        parts, figures, cell, line, empty_rows = [pl.Series([""])], [], 1, 1, 0
        for raw, widths in chunks:
            ends, heights = widths.cumsum(), np.ones_like(widths)
            if multiline:
                breaks = np.append(0, raw.str.count_matches("\n", literal=True).cum_sum()).astype(np.int64)
                heights += breaks[ends] - breaks[ends - widths]
            parts.append(cleaned(raw))
            last_filled = np.maximum.accumulate(np.append(0, (parts[-1] != "").to_numpy() * np.arange(1, len(raw) + 1)))
            spans = last_filled[ends] - (ends - widths)
            figures.append(
                np.stack([cell + ends - widths, widths, spans, line + heights.cumsum() - heights])[:, spans > 0]
            )
            cell, line = cell + len(raw), line + int(heights.sum())
            empty_rows += int((spans <= 0).sum())
        starts, widths, spans, lines = np.hstack(figures)
        return cls(name, pl.concat(parts, rechunk=True), starts, widths, spans, lines, unit, empty_rows)

    @classmethod
    def of_columns(cls, name: str, columns: Sequence[pl.Series]) -> Self:
        """The columns' names are row 0."""
        stacked = [cleaned(pl.concat([pl.Series([each.name]), each.fill_null("")])) for each in columns]
        rows = np.arange(len(stacked[0]) if stacked else 0)
        spans = np.zeros_like(rows)
        for width, column in enumerate(stacked, 1):
            spans[(column != "").to_numpy()] = width
        cells, widths = pl.concat([pl.Series([""]), *stacked], rechunk=True), np.full_like(rows, len(stacked))
        whole = cls(name, cells, rows + 1, widths, spans, rows, "row", int((spans == 0).sum()), len(rows), True)
        return whole[spans > 0]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Self:
        starts, widths, spans, lines = (each[rows] for each in (self.starts, self.widths, self.spans, self.lines))
        return replace(self, starts=starts, widths=widths, spans=spans, lines=lines)

    def under(self, header: list[str]) -> Self:
        """With a header that was kept elsewhere."""
        firsts = len(self.cells), len(header), len(header), 0
        rest = self.starts, self.widths, self.spans, self.lines
        starts, widths, spans, lines = map(np.append, firsts, rest, strict=True)
        cells = pl.concat([self.cells, pl.Series(header)], rechunk=True)
        return replace(self, cells=cells, starts=starts, widths=widths, spans=spans, lines=lines, has_header=True)

    def row(self, place: int) -> list[str]:
        return self.cells.gather(self.starts[place] + self.stride * np.arange(self.widths[place])).to_list()

    def column(self, place: int) -> pl.Series:
        return self.cells.gather(np.where(place < self.widths, self.starts + self.stride * place, 0))

    def where(self, place: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[place]}"

    def refuse_wider(self, width: int, remedy: str) -> None:
        for place in np.flatnonzero(self.spans > width)[:1]:
            raise InputError(f"{self.where(place)}: {self.spans[place]} cells, where {width} are expected; {remedy}")


def _chunks(rows: Iterable[Sequence[str]]) -> Iterator[Chunk]:
    cells: list[str] = []
    widths: list[int] = []
    for row in rows:
        cells += row
        widths.append(len(row))
        if len(cells) > CELLS_AT_ONCE:
            yield pl.Series(cells, dtype=pl.String), np.array(widths, np.int64)
            cells, widths = [], []
    yield pl.Series(cells, dtype=pl.String), np.array(widths, np.int64)
