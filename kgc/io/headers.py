"""What the names of columns mean."""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

from kgc.io.tables import Table

FACT_COLUMNS = (  # for each role, by precedence
    (":start_id", "_start", "start.id", "head", "subject", "source", "from"),
    (":type", "_type", "predicate", "relation", "type", "label"),
    (":end_id", "_end", "end.id", "tail", "object", "target", "to"),
)
KINDS_OF_ROW = {"Directed", "Undirected", "node", "relationship"}  # Gephi's meaning of Type, and APOC's
FORMULA = r"'*[=+\-@]"  # with the apostrophes that may have guarded it before
_NEO4J_COLUMN = re.compile(r"[^:]*(:(?:start_id|end_id|id|type|label))(?:\((.*)\))?(?:\{.*\})?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    names: list[str]
    keys: list[str]  # the names in lower case, and without what programs add to them

    @classmethod
    def of(cls, table: Table) -> Self:
        """That of the table's first row."""
        names = table.row(0)
        keys = list(map(_key, names))
        if (
            {"type", "label"} <= set(keys)
            and len(table) > 1
            and table[1:2].column(keys.index("type"))[0] in KINDS_OF_ROW
        ):
            keys[keys.index("type")] = ""
        return cls(names, keys)

    def find(self, keys: tuple[str, ...]) -> int | None:
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def fact_columns(self) -> list[int] | None:
        places = [place for keys in FACT_COLUMNS if (place := self.find(keys)) is not None]
        return places if len(places) == len(FACT_COLUMNS) else None

    def ids(self, body: Table, place: int) -> pl.Series:
        """With the name of their Neo4j id space, and without the guard against formulas that our results have."""
        ids, match = body.column(place), _NEO4J_COLUMN.fullmatch(self.names[place])
        if body.for_spreadsheets and "confidence" in self.keys:
            ids = ids.str.replace(f"^'({FORMULA})", "$1")
        return (f"{match[2]}:" + ids).zip_with(ids != "", ids) if match and match[2] else ids


def _key(name: str) -> str:
    if match := _NEO4J_COLUMN.fullmatch(name):
        return match[1].lower()
    return name.lower().lstrip("# ").removeprefix("properties.").removesuffix(":string")
