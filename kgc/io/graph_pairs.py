"""Folders that hold two graphs and their links, as DBP15K and OpenEA lay them out."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES, Contents, details
from kgc.io.delimited import read_delimited
from kgc.io.graphs import Source
from kgc.io.links import SIDES
from kgc.io.tables import Table

DBP15K_SEED_SHARE = 0.3


class GraphPair(NamedTuple):
    left: Source
    right: Source
    seeds: pl.DataFrame
    reference: pl.DataFrame


def read_graph_pair(folder: Path, seed: int) -> GraphPair:
    """The seeds are a random 30% of DBP15K's links, or OpenEA's first training fold."""
    if _file(folder, "ent_ids_1"):
        graphs, ids = zip(*(_dbp15k(folder, side) for side in "12"), strict=True)
        numbers = _frame(folder, "ref_ent_ids", SIDES)
        links = numbers.select(pl.col(side).replace(own) for side, own in zip(SIDES, ids, strict=True))
        seeds = links.sample(fraction=DBP15K_SEED_SHARE, seed=seed)
    elif _file(folder, "rel_triples_1"):
        graphs = tuple(_openea(folder, side) for side in "12")
        links, fold = _frame(folder, "ent_links", SIDES), folder / "721_5fold" / "1"
        seeds = _frame(fold, "train_links", SIDES) if fold.is_dir() else links.clear()
    else:
        raise InputError(f"{folder} is no DBP15K or OpenEA folder, so a second graph is needed")
    left, right = (Source.of(f"{folder}, graph {side}", {"train": own}) for side, own in enumerate(graphs, 1))
    return GraphPair(left, right, seeds, links)


def _dbp15k(folder: Path, side: str) -> tuple[Contents, dict[str, str]]:
    entities = dict(_frame(folder, f"ent_ids_{side}", ["number", "id"]).iter_rows())
    relations = (
        dict(_frame(folder, f"rel_ids_{side}", ["number", "id"]).iter_rows())
        if _file(folder, f"rel_ids_{side}")
        else {}
    )
    numbers = _frame(folder, f"triples_{side}", ROLES)
    facts = numbers.with_columns(pl.col("head", "tail").replace(entities), pl.col("relation").replace(relations))
    described = [details(pl.Series(entities.values()), "row")]
    if _file(folder, f"training_attrs_{side}"):
        table = _table(folder, f"training_attrs_{side}")
        for place in range(1, table.widths.max()):
            rows = table[table.widths > place]
            described.append(details(rows.column(0), "attribute", rows.column(place)))
    return Contents(facts, pl.concat(described)), entities


def _openea(folder: Path, side: str) -> Contents:
    contents = Contents(_frame(folder, f"rel_triples_{side}", ROLES))
    if _file(folder, f"attr_triples_{side}"):
        ids, attributes, values = _frame(folder, f"attr_triples_{side}", ROLES)
        contents.details = pl.concat([details(ids, "attribute", attributes), details(ids, "value", values)])
    return contents


def _file(folder: Path, name: str) -> Path | None:
    return next((file for file in (folder / name, folder / f"{name}.gz") if file.is_file()), None)


def _table(folder: Path, name: str) -> Table:
    return read_delimited(_file(folder, name) or folder / name, 1)


def _frame(folder: Path, name: str, columns: list[str]) -> pl.DataFrame:
    table = _table(folder, name)
    for place in (table.spans < min(len(columns), 2 if "attr" in name else 3)).nonzero()[0][:1]:
        raise InputError(f"{table.where(place)}: {len(columns)} cells are expected")
    return pl.DataFrame({column: table.column(place) for place, column in enumerate(columns)})
