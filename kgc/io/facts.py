"""Which columns of a table are head, relation and tail, and which of its rows are facts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES, Contents
from kgc.io.entities import ID_COLUMNS, entity_rows
from kgc.io.headers import FACT_COLUMNS, Header
from kgc.io.tables import Table, clean

MOST_TITLE_ROWS, MOST_LISTED_LINES = 20, 10
TRUE = ["true", "t", "yes", "y", "1"]
SETTLING = "name them head, relation and tail in a header, or choose them as in --columns 1,3,2"


@dataclass
class FactTable:
    body: Table
    facts: pl.DataFrame  # a row for each of the body's, in which cells may be empty
    header: Header | None = None
    may_have_header: bool = False  # one of unknown names, which only the other rows can tell
    rest: Contents = field(default_factory=Contents)  # what the other rows hold

    @classmethod
    def of(cls, table: Table, columns: Sequence[str] | None = None, titles: bool = True) -> Self:
        """`columns` are names, numbers from 1, or for the relation `=` and the id that all facts share."""
        if columns:
            start, found = cls._chosen(table, columns)
        elif named := named_header(table):
            start, header, places = named
            found = cls._below(header, table[start + 1 :], places)
        else:
            rows = range(min(len(table), MOST_TITLE_ROWS))
            starts = [place for place in rows if not _is_title(table.row(place))]
            if not starts:
                raise InputError(
                    f"{table.where(0)}: three columns are needed: head, relation and tail. "
                    "If all facts have one relation, name it as in --columns 1,=knows,2"
                )
            start = starts[0] if titles and not table.has_header else 0
            found = cls._by_position(table[start:])
        found.rest.rows += Counter({"header or title": start, "empty": table.empty_rows})
        if start:
            above = f"{table.unit} {table.lines[start]}"
            found.rest.notes.append(f"{table.name}: passed over the rows above {above}, which are no facts")
        return found

    @classmethod
    def _below(cls, header: Header, body: Table, places: Sequence[int | str]) -> Self:
        if len(body) and (body.widths == len(header.names) + 1).all() and _counts_rows(body):
            header, places = Header(["", *header.names], ["", *header.keys]), _shifted(places)  # R names no row numbers
        body.refuse_wider(len(header.names), "is a separator not quoted?")
        facts = _picked(body, places, header)
        found = cls(body, facts, header, rest=Contents(rows=Counter({"header or title": 1})))
        repeats = [
            pl.col(role) == header.names[at] for role, at in zip(ROLES, places, strict=True) if isinstance(at, int)
        ]
        found._set_aside(facts.select(pl.all_horizontal(repeats)).to_series(), "header or title")  # of joined files

        if header.find(ID_COLUMNS) is not None and header.find(("_start", "start.id")) is not None:
            nodes = found._set_aside(found.facts.select(pl.all_horizontal(pl.all() == "")).to_series())
            found.rest = Contents.join([found.rest, entity_rows(header, nodes)])
        if (negated := header.find(("negated",))) is not None:
            denials = found._set_aside(found.body.column(negated).str.to_lowercase().is_in(TRUE), "negated")
            found._note_rows(denials, "as negated")
        others = ((at, name) for at, name in enumerate(header.names) if name and at not in (*places, negated))
        if ignored := [name for at, name in others if (found.body.column(at) != "").any()]:
            found.rest.notes.append(f"{body.name}: ignored, as no part of a fact: {', '.join(ignored)}")
        return found

    @classmethod
    def _by_position(cls, table: Table) -> Self:
        first = int(table.widths[0] > 3 and not table.row(0)[0] and _counts_rows(table[1:]))
        table.refuse_wider(first + 3, SETTLING.replace("them", "the columns", 1))
        found = cls(table, _picked(table, range(first, first + 3)), may_have_header=True)
        if first or table.has_header:
            found.drop_first_row()
        return found

    @classmethod
    def _chosen(cls, table: Table, columns: Sequence[str]) -> tuple[int, Self]:
        for start in range(min(len(table), MOST_TITLE_ROWS)):
            header = Header.of(table[start:])
            places = [_place(header, column) for column in columns]
            if None not in places:
                break
        else:
            raise InputError(f"{table.name} has no columns {', '.join(columns)}; its first row is {table.row(0)}")
        chosen = [place for place in places if place is not None]
        keys = {header.keys[place] for place in chosen if isinstance(place, int)}
        by_name = not all(column.isdecimal() or column.startswith("=") for column in columns)
        if by_name or table.has_header or keys <= {key for role in FACT_COLUMNS for key in role}:
            return start, cls._below(header, table[start + 1 :], chosen)
        found = cls(table[start:], _picked(table[start:], chosen))
        if not isinstance(chosen[1], str) and len(found.facts) > 1 and found.starts_apart([found]):
            found.drop_first_row(check=False)
        return start, found

    def starts_apart(self, tables: Sequence[FactTable]) -> bool:
        """Whether the values of its first row stand in none of the tables' later rows."""
        among = pl.any_horizontal(pl.all().is_in(self.facts.row(0))).any()
        return not any(
            table.facts[int(table.may_have_header or table is self) :].select(among).item() for table in tables
        )

    def drop_first_row(self, check: bool = True) -> None:
        names = self.facts.row(0)
        self.rest.notes.append(f"{self.body.where(0)}: took ({', '.join(names)}) for a header")
        self._set_aside(pl.Series(np.arange(len(self.facts)) == 0), "header or title")
        self.may_have_header = False
        heads, relations, tails = (column.n_unique() for column in self.facts)
        if check and (relations > 2 * min(heads, tails) or names[1].lower() in FACT_COLUMNS[0] + FACT_COLUMNS[2]):
            raise InputError(f"{self.body.name}: of its columns, {names[1]!r} does not look like relations; {SETTLING}")

    def contents(self) -> Contents:
        """With the complete rows. The others are noted."""
        keys = self.header.keys if self.header else []
        if "stages" in keys and "answers" in keys:
            raise InputError(f"{self.body.name} holds queries and not facts; write their answers as .csv or .nt")
        if "error" in keys and ("confidence" in keys or "stages" in keys):
            failed = self._set_aside(self.body.column(keys.index("error")) != "", "error")
            self._note_rows(failed, "as results with an error")
        gaps = self._set_aside(self.facts.select(pl.any_horizontal(pl.all() == "")).to_series(), "incomplete")
        self._note_rows(gaps, "for an empty or missing cell")
        return replace(
            self.rest, facts=self.facts, has_verdicts=self.verdicts is not None and (self.verdicts != "").any()
        )

    @property
    def verdicts(self) -> pl.Series | None:
        place = self.header.find(("verdict",)) if self.header else None
        return None if place is None else self.body.column(place).str.to_lowercase()

    def _set_aside(self, rows: pl.Series, reason: str | None = None) -> Table:
        chosen = rows.to_numpy()
        aside, self.body, self.facts = self.body[chosen], self.body[~chosen], self.facts.filter(~rows)
        if reason:
            self.rest.rows[reason] += len(aside)
        return aside

    def _note_rows(self, rows: Table, cause: str) -> None:
        if len(rows):
            lines = ", ".join(map(str, rows.lines[:MOST_LISTED_LINES])) + ", ..." * (len(rows) > MOST_LISTED_LINES)
            share = f"{len(rows)} of {len(rows) + len(self.body)} rows"
            self.rest.notes.append(f"{rows.name}: left out {cause}: {share}, at {rows.unit} {lines}")


def parse_columns(columns: str | Sequence[str | int] | None) -> list[str] | None:
    if columns is None:
        return None
    parts = [clean(str(part)) for part in (columns.split(",") if isinstance(columns, str) else columns)]
    if len(set(parts)) != 3 or len(parts) != 3 or not all(part.lstrip("=") for part in parts):
        raise InputError(
            f"give three columns, for head, relation and tail, as in 1,3,2 or from,=knows,to; not {columns}"
        )
    return parts


def named_header(table: Table) -> tuple[int, Header, list[int]] | None:
    """The place of a header of known names, unless it stands below what may be facts."""
    for start in range(min(len(table), MOST_TITLE_ROWS)):
        header = Header.of(table[start:])
        if places := header.fact_columns():
            above = map(table.row, range(start))
            if all(len(row) != len(header.names) or _is_title(row) for row in above):
                return start, header, places
    return None


def drop_unknown_headers(tables: Sequence[FactTable], known: Sequence[Collection[str]] = ()) -> None:
    """A first row is a header if its values occur nowhere else: in its file, those beside it, or the `known` ids."""
    for table in tables:
        doubtful = table.may_have_header and len(table.facts) > 1
        if (
            doubtful
            and not any(id_ in ids for id_ in table.facts.row(0) for ids in known)
            and table.starts_apart(tables)
        ):
            table.drop_first_row()


def _place(header: Header, column: str) -> int | str | None:
    names = [name.lower() for name in header.names]
    if column.startswith("="):
        return column[1:]
    if column.isdecimal():
        return int(column) - 1 if 0 < int(column) <= len(names) else None
    return names.index(column.lower()) if column.lower() in names else None


def _shifted(places: Sequence[int | str]) -> list[int | str]:
    return [place + 1 if isinstance(place, int) else place for place in places]


def _picked(body: Table, places: Sequence[int | str], header: Header | None = None) -> pl.DataFrame:
    def column(place: int | str) -> pl.Series:
        if isinstance(place, str):
            return pl.repeat(place, len(body), dtype=pl.String, eager=True)
        return header.ids(body, place) if header else body.column(place)

    return pl.DataFrame(dict(zip(ROLES, map(column, places), strict=True)))


def _is_title(row: list[str]) -> bool:
    return sum(map(bool, row)) < 3 or row[0].startswith("# ")


def _counts_rows(body: Table) -> bool:
    numbers = body.column(0)
    return bool(numbers.str.contains(r"^\d+$").all() and numbers.is_unique().all())
