"""Anything that users have a graph in, as facts by split."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import polars as pl

from kgc.errors import InputError
from kgc.graph import Graph
from kgc.io.benchmarks import locate
from kgc.io.contents import NO_FACTS, Contents, Triple, entity_ids, texts_of
from kgc.io.entities import ENTITY_HEADER, check_shares_ids, entity_table
from kgc.io.facts import parse_columns
from kgc.io.folders import is_model, read_folder
from kgc.io.formats import Tabular, is_frame, read_table
from kgc.io.layouts import Reader, side_files
from kgc.io.numbering import build_graph
from kgc.io.openke import is_openke, read_openke
from kgc.io.stored_graphs import as_splits, stored_graph

type Columns = str | Sequence[str | int] | None


@dataclass(frozen=True)
class Source:
    """Distinct facts by split, with the user's ids."""

    name: str
    splits: dict[str, pl.DataFrame]
    details: pl.DataFrame
    rows: Counter[str]  # every row that was read, by what became of it
    notes: list[str]
    rejected: pl.DataFrame  # by the reviewers of a model that is read as a graph
    has_verdicts: bool

    @classmethod
    def read(
        cls,
        graph: Tabular,
        required: str = "train",
        optional: Sequence[str] = (),
        *,
        columns: Columns = None,
        entities: Tabular | None = None,
        known: Sequence[Collection[str]] = (),
    ) -> Self:
        """A single table is the required split. Files of splits that are not asked for are not opened."""
        wanted, rejected = [required, *optional], NO_FACTS
        if isinstance(graph, str | PathLike):
            graph = locate(graph)
        name = str(graph) if isinstance(graph, Path) else "the data frame" if is_frame(graph) else "the list"
        folder = graph if isinstance(graph, Path) and graph.is_dir() else None
        if folder and is_model(folder):
            split, remarks = stored_graph(read_folder(folder)[1])
            found, rejected = as_splits(split, remarks), remarks.rejected
        elif folder and is_openke(folder):
            found = read_openke(folder, wanted)
        else:
            found = Reader(parse_columns(columns), known).splits(graph, wanted)
        if required not in found:
            raise InputError(
                f"{name} has no {required} split, such as {required}.tsv, {required}.txt or {required}.csv"
            )

        found = {split: found[split] for split in wanted if split in found}
        facts = pl.concat(each.facts for each in found.values())
        beside = [side_files(folder, facts)] if folder else []
        if entities is not None:
            ids, table = entity_ids(facts), read_table(entities, 2, ENTITY_HEADER)
            beside.append(entity_table(table, ids))
            check_shares_ids(table.name, beside[-1].details["id"], ids)
        return replace(cls.of(name, found, beside), rejected=rejected)

    @classmethod
    def of(cls, name: str, found: dict[str, Contents], beside: Sequence[Contents] = ()) -> Self:
        splits = {split: contents.facts.unique(maintain_order=True) for split, contents in found.items()}
        whole, distinct = Contents.join([*found.values(), *beside]), sum(map(len, splits.values()))
        rows = Counter({"fact": distinct, "repeat": len(whole.facts) - distinct}) + whole.rows
        return cls(name, splits, whole.details, rows, whole.notes, NO_FACTS, whole.has_verdicts)

    def required(self, split: str) -> pl.DataFrame:
        if not len(self.splits[split]):
            raise InputError("; ".join([f"{self.name} holds no fact", *self.notes]))
        return self.splits[split]

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The facts of all splits."""
        facts = pl.concat(self.splits.values())
        return facts.unique(maintain_order=True) if len(self.splits) > 1 else facts

    @property
    def facts(self) -> list[Triple]:
        return self.frame.rows()

    @cached_property
    def entities(self) -> pl.Series:
        return pl.concat([entity_ids(self.frame), texts_of(self.details, "row")["id"]]).unique().sort()

    def graph(self) -> Graph:
        """The training facts, over the ids of all that was read. Neither row order nor repeats make a difference."""
        relations = self.frame["relation"].unique().sort().to_list()
        return build_graph(self.entities.to_list(), relations, self.splits["train"], self.details)
