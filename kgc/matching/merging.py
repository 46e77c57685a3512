"""Two aligned graphs as one."""

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

import polars as pl

from kgc.errors import InputError
from kgc.graph import Graph
from kgc.io.contents import ROLES, entity_ids, texts_of
from kgc.io.entities import SIDE_FILES
from kgc.io.numbering import details_of, named
from kgc.io.results import check_result_path, write_table

PREFIX = "right:"
FEWEST_COINCIDING = 5


def check_merged_path(path: Path) -> None:
    if path.suffix:
        check_result_path(path)
    elif not path.parent.is_dir() or (path.exists() and not (path.is_dir() and not any(path.iterdir()))):
        raise InputError(f"{path} must be a new or empty folder, in one that exists")


def write_merged(path: Path, left: Graph, right: Graph, matches: pl.DataFrame) -> None:
    check_merged_path(path)
    facts, described = merged(left, right, matches)
    if path.suffix:
        write_table(path, facts)
        return
    staging = Path(tempfile.mkdtemp(dir=path.parent))
    try:
        (folder := staging / "graph").mkdir()
        write_table(folder / "train.tsv", facts)
        for stem, (field, *_) in SIDE_FILES.items():
            if len(
                texts := texts_of(described, field)
                .unique("id" if field != "type" else None, keep="last")
                .sort("id", "text")
            ):
                write_table(folder / f"{stem}.parquet", texts)
        folder.replace(path)
    finally:
        shutil.rmtree(staging)


def merged(left: Graph, right: Graph, matches: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The facts, each with the confidence in the links that it rests on, and the details. The left ids are kept."""
    entities = _apart(right.entities.ids, left.entities.numbers) | dict(matches.select("right", "left").iter_rows())
    own, others = named(left.facts, left), named(right.facts, right)
    sureness = pl.col("head", "tail").replace_strict(
        matches["right"], matches["confidence"], default=1.0, return_dtype=pl.Float64
    )
    others = others.with_columns(pl.col("head", "tail").replace(entities), confidence=pl.min_horizontal(sureness))
    relations = _apart(right.relations.ids, left.relations.numbers) | _same_relations(own, others)
    others = others.with_columns(pl.col("relation").replace(relations))
    facts = pl.concat([own.with_columns(confidence=1.0), others]).unique(ROLES, keep="first", maintain_order=True)

    id_, field = pl.col("id"), pl.col("field")
    of_relations = pl.when(field.str.starts_with("relation ")).then(id_.replace(relations))
    renamed = of_relations.when(field.str.starts_with("type ")).then(id_).otherwise(id_.replace(entities))
    described = pl.concat([details_of(right).with_columns(id=renamed), details_of(left)])
    return facts, described.filter(id_ != pl.col("text"))


def _apart(ids: list[str], taken: Collection[str]) -> dict[str, str]:
    """Equal ids need not mean the same."""
    clashing, prefix = [id_ for id_ in ids if id_ in taken], PREFIX
    while any(id_.startswith(prefix) for each in (ids, taken) for id_ in each):
        prefix += PREFIX
    return {id_: prefix + id_ for id_ in clashing}


def _same_relations(own: pl.DataFrame, others: pl.DataFrame) -> dict[str, str]:
    """Each right relation's likest left one, if their ids are equal or their facts between partners mostly coincide."""
    ids = entity_ids(own)
    shared = ids.filter(ids.is_in(entity_ids(others).implode())).implode()
    own, others = (
        facts.filter(pl.col("head").is_in(shared), pl.col("tail").is_in(shared)).with_columns(
            size=pl.len().over("relation")
        )
        for facts in (own, others)
    )
    pairs = others.join(own, ["head", "tail"], suffix="_left").group_by("relation", "relation_left")
    counts = pairs.agg(pl.len(), likeness=pl.len() / pl.max_horizontal("size", "size_left").first())
    equal = pl.col("relation") == pl.col("relation_left")
    likest = counts.sort("likeness", equal, "relation_left").unique("relation", keep="last")
    same = likest.filter(equal | ((pl.col("likeness") > 0.5) & (pl.col("len") >= FEWEST_COINCIDING)))
    return dict(same.select("relation", "relation_left").iter_rows())
