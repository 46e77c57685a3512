"""Which columns of a table are head, relation and tail."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from kgc.errors import InputError
from kgc.io.tables import Row, read_rows
from kgc.progress import log

Triple: TypeAlias = tuple[str, str, str]

COLUMN_NAMES = (  # for each role, by precedence
    ("head", "subject", "source", "from", ":start_id", "_start"),
    ("predicate", "relation", ":type", "_type", "type", "label"),
    ("tail", "object", "target", "to", ":end_id", "_end"),
)
MOST_TITLE_ROWS = 20
OTHER_FORMATS = {".json", ".jsonl", ".nq", ".nt", ".owl", ".parquet", ".rdf", ".ttl", ".xls", ".xlsx", ".xml", ".zip"}


@dataclass
class FactTable:
    path: Path
    rows: list[Row]  # of three cells each, some of which may be empty
    has_header: bool
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, titles: bool = True) -> "FactTable":
        if _extension(path) in OTHER_FORMATS:
            raise InputError(f"{path}: {_extension(path)} files cannot be read; save the facts as CSV or TSV")
        rows = read_rows(path, columns=3)
        for start, row in enumerate(rows[:MOST_TITLE_ROWS]):
            below_facts = any(len(above.cells) == len(row.cells) and not _is_title(above) for above in rows[:start])
            if not below_facts and (columns := _named_columns(row, rows[start + 1 : start + 2])):
                table = cls._below_header(path, rows[start:], columns)
                break
        else:
            starts = [place for place, row in enumerate(rows[:MOST_TITLE_ROWS]) if not _is_title(row)]
            if not starts:
                raise InputError(f"{path}, line {rows[0].line}: three columns are needed: head, relation and tail")
            start = starts[0] if titles else 0
            table = cls._by_position(path, rows[start:])
        if start:
            table.notes.append(f"{path}: passed over the rows above line {rows[start].line}, which are no facts")
        return table

    @classmethod
    def _below_header(cls, path: Path, rows: list[Row], columns: list[int]) -> "FactTable":
        header, *body = rows
        names = [name.lower() for name in header.cells]
        if "negated" in names:
            raise InputError(f"{path} has a column 'negated'; remove the rows that are not facts, and the column")
        _refuse_wider(path, body, len(names))
        body = [row for row in body if row.cells != header.cells]  # files joined end to end repeat it
        ignored = [name for column, name in enumerate(header.cells) if name and column not in columns]
        notes = [f"{path}: ignored, as no part of a fact: {', '.join(ignored)}"] if ignored else []
        return cls(path, _picked(body, columns), True, notes)

    @classmethod
    def _by_position(cls, path: Path, rows: list[Row]) -> "FactTable":
        first = 1 if _has_row_numbers(rows) else 0
        _refuse_wider(path, rows, first + 3, "; name the columns head, relation and tail in a header")
        return cls(path, _picked(rows, range(first, first + 3)), False)

    def triples(self) -> list[Triple]:
        """The complete rows. The others are noted."""
        if gaps := [str(row.line) for row in self.rows if not all(row.cells)]:
            lines = ", ".join(gaps[:10]) + (", ..." if len(gaps) > 10 else "")
            share = f"{len(gaps)} of {len(self.rows)} rows"
            self.notes.append(f"{self.path}: left out for an empty or missing cell: {share}, at line {lines}")
        triples = [(head, relation, tail) for _, (head, relation, tail) in self.rows if head and relation and tail]
        if not triples:
            raise InputError(f"{self.path} holds no fact")
        return triples


def read_queries(path: Path) -> list[Triple]:
    """Every row, also one that cannot be answered. A first row without `?` above rows with one is a header."""
    table = FactTable.read(path, titles=False)
    rows = [(head, relation, tail) for _, (head, relation, tail) in table.rows]
    later_cells = {cell for row in rows[1:] for cell in row}
    if not table.has_header and "?" in later_cells and all(rows[0]) and later_cells.isdisjoint(rows[0]):
        log.warning("%s: took the first row (%s) for a header", path, ", ".join(rows.pop(0)))
    if not rows:
        raise InputError(f"{path} holds no query")
    return rows


def read_facts_to_score(path: Path) -> list[Triple]:
    """Every row, also one that cannot be scored. Only a header of known column names is taken for one."""
    rows = [(head, relation, tail) for _, (head, relation, tail) in FactTable.read(path, titles=False).rows]
    if not rows:
        raise InputError(f"{path} holds no fact")
    return rows


def drop_unknown_headers(tables: Sequence[FactTable]) -> None:
    """A first row whose values occur nowhere else, in its file or those beside it, is a header."""
    if all(table.has_header for table in tables):
        return
    values = {cell for table in tables for row in table.rows[1:] for cell in row.cells}
    for table in tables:
        if not table.has_header and len(table.rows) > 1 and values.isdisjoint(table.rows[0].cells):
            header = table.rows.pop(0)
            table.notes.append(f"{table.path}: took line {header.line} ({', '.join(header.cells)}) for a header")
            heads, relations, tails = (len({row.cells[column] for row in table.rows}) for column in range(3))
            middle = header.cells[1].lower()
            if relations > 2 * min(heads, tails) or middle in COLUMN_NAMES[0] + COLUMN_NAMES[2]:
                raise InputError(
                    f"{table.path}: the middle column, {header.cells[1]!r}, does not look like relations; "
                    "name the columns head, relation and tail"
                )


def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _named_columns(header: Row, body: list[Row]) -> list[int] | None:
    names = [name.lower().lstrip("# ") for name in header.cells]
    if "type" in names and "label" in names and body:
        column = names.index("type")
        if body[0].cells[column : column + 1] in (["Directed"], ["Undirected"]):  # Gephi's meaning of Type
            names[column] = ""
    columns = [[names.index(name) for name in role if name in names] for role in COLUMN_NAMES]
    return [found[0] for found in columns] if all(columns) else None


def _is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) < 3 or row.cells[0].startswith("# ")


def _has_row_numbers(rows: list[Row]) -> bool:
    numbers = [row.cells[0] for row in rows[1:]]
    return len(rows[0].cells) > 3 and not rows[0].cells[0] and all(map(str.isdigit, numbers))


def _refuse_wider(path: Path, rows: list[Row], width: int, remedy: str = "; is a separator not quoted?") -> None:
    for row in rows:
        if len(row.cells) > width and any(row.cells[width:]):
            raise InputError(f"{path}, line {row.line}: {len(row.cells)} cells, where {width} are expected{remedy}")


def _picked(rows: list[Row], columns: Sequence[int]) -> list[Row]:
    return [Row(line, [cells[column] if column < len(cells) else "" for column in columns]) for line, cells in rows]
