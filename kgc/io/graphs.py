"""A file of facts, or a folder of splits with its name and description files, as a graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kgc.errors import InputError
from kgc.graph import Graph, Ints, Vocabulary
from kgc.io.benchmarks import locate
from kgc.io.facts import FactTable, Triple, drop_unknown_headers
from kgc.io.tables import read_rows

SPLITS = ("train", "valid", "test")
SPLIT_STEMS = {"valid": ("valid", "validation", "val", "dev")}
EXTENSIONS = (".tsv", ".txt", ".csv", ".tsv.gz", ".txt.gz", ".csv.gz")


@dataclass(frozen=True)
class Source:
    """Facts by split, with the user's ids. A single file is one split: the first that was asked for."""

    path: Path
    splits: dict[str, list[Triple]]
    notes: list[str]

    @classmethod
    def read(cls, graph: str | Path, required: str, optional: Sequence[str] = ()) -> "Source":
        """Files of other splits are not opened."""
        path = locate(graph)
        files = {name: _find(path, name) for name in (required, *optional)} if path.is_dir() else {required: path}
        if files[required] is None:
            raise InputError(f"{path} has no {required} split: no {required}.tsv, {required}.txt or {required}.csv")
        tables = {name: FactTable.read(file) for name, file in files.items() if file}
        drop_unknown_headers(list(tables.values()))
        splits = {name: list(dict.fromkeys(table.triples())) for name, table in tables.items()}
        return cls(path, splits, [note for table in tables.values() for note in table.notes])

    @property
    def facts(self) -> list[Triple]:
        return list(dict.fromkeys(fact for split in self.splits.values() for fact in split))

    def summary(self) -> dict[str, Any]:
        graph = self.graph()
        sizes = {"facts": len(self.facts), "entities": len(graph.entities), "relations": len(graph.relations)}
        return sizes | {"splits": {name: len(facts) for name, facts in self.splits.items()}, "notes": self.notes}

    def graph(self) -> Graph:
        """The training facts, over the ids of all that was read. Neither row order nor repeats make a difference."""
        facts = self.facts
        in_facts = {fact[side] for fact in facts for side in (0, 2)}
        typings = {(row[0], row[1]) for row in self._table("entity_types", in_facts) if row[1]}
        entities = self._vocabulary("entity", in_facts, rows_add_ids=True)
        relations = self._vocabulary("relation", {fact[1] for fact in facts}, rows_add_ids=False)
        typings = {(entity, type_) for entity, type_ in typings if entity in entities.numbers}
        types = self._types({type_ for _, type_ in typings})
        numbered = sorted((entities.numbers[entity], types.numbers[type_]) for entity, type_ in typings)
        training = number_facts(self.splits["train"], entities.ids, relations.ids)
        return Graph(entities, relations, training, types, np.array(numbered, np.int64).reshape(-1, 2))

    def _vocabulary(self, kind: str, in_facts: set[str], rows_add_ids: bool) -> Vocabulary:
        names, descriptions = (
            {row[0]: row[1] for row in self._table(f"{kind}_{what}", in_facts)} for what in ("names", "descriptions")
        )
        ids = sorted(in_facts.union(names, descriptions) if rows_add_ids else in_facts)
        return Vocabulary(ids, [names.get(id_) or id_ for id_ in ids], [descriptions.get(id_, "") for id_ in ids])

    def _types(self, used: set[str]) -> Vocabulary:
        rows = {row[0]: row for row in self._table("types", used, ("a name", "a description"))} if used else {}
        ids = sorted(used)
        cells = [rows.get(id_, [id_, "", ""]) for id_ in ids]
        return Vocabulary(ids, [name or id_ for id_, name, _ in cells], [description for *_, description in cells])

    def _table(self, stem: str, known: set[str], columns: Sequence[str] = ("a text",)) -> list[list[str]]:
        """A side file's rows: an id, and then one cell for each of the columns."""
        file = _find(self.path, stem) if self.path.is_dir() else None
        if file is None:
            return []
        rows, width = read_rows(file, columns=2), 1 + len(columns)
        if rows[0].cells[0].lower() in {"id", "entity", "relation", "type"} - known:
            rows = rows[1:]
        if wide := next((row for row in rows if any(row.cells[width:])), None):
            expected = " and ".join(["an id", *columns])
            raise InputError(f"{file}, line {wide.line}: {len(wide.cells)} cells, where {expected} are expected")
        table = [(cells + [""] * width)[:width] for _, cells in rows if cells[0]]
        if known.isdisjoint(row[0] for row in table):
            raise InputError(f"{file}: its first column holds no id of the graph")
        return table


def number_facts(facts: Iterable[Triple], entities: list[str], relations: list[str]) -> Ints:
    """The distinct facts as sorted rows of numbers."""
    types = {"head": pl.Enum(entities), "relation": pl.Enum(relations), "tail": pl.Enum(entities)}
    frame = pl.DataFrame(list(facts), schema=list(types), orient="row")
    numbers = frame.select(pl.col(name).cast(type_).to_physical() for name, type_ in types.items())
    return np.ascontiguousarray(numbers.unique().sort(*types).to_numpy(), np.int64)


def _find(folder: Path, stem: str) -> Path | None:
    names = {name + extension for name in SPLIT_STEMS.get(stem, (stem,)) for extension in EXTENSIONS}
    found = sorted(file for file in folder.iterdir() if file.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None
