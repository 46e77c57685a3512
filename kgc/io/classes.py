"""A graph's classes and the names of their instances, from RDF or from a table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import polars as pl

from kgc.errors import InputError
from kgc.graph import Ints
from kgc.io.files import extension
from kgc.io.formats import Tabular, read_table
from kgc.io.headers import Header
from kgc.io.rdf import LOCAL_NAME, RDF_FORMATS, TEXTS, TYPE, by_precedence, local_name, read_statements
from kgc.progress import log

RDFS, WIKIDATA = "http://www.w3.org/2000/01/rdf-schema#", "http://www.wikidata.org/prop/direct/"
INSTANCE_OF, SUBCLASS_OF = [TYPE, f"{WIKIDATA}P31"], [f"{RDFS}subClassOf", f"{WIKIDATA}P279"]
CLASS = [f"{RDFS}Class", "http://www.w3.org/2002/07/owl#Class", "http://www.w3.org/2004/02/skos/core#Concept"]
NO_CLASS = r"^_:|^http://www\.w3\.org/(1999/02/22-rdf-syntax-ns|2000/01/rdf-schema|2002/07/owl|2004/02/skos/core)#"
SYNONYMS = ["altLabel", "alternateName", "hasExactSynonym", "hasSynonym"]
CLASS_COLUMNS = ("class", "class name", "class_name", "type", "category", "concept")
INSTANCE_COLUMNS = ("instance name", "instance_name", "name", "label", "instance", "title", "entity", "item")
FEWEST_ROWS_TO_DOUBT = 20


@dataclass(frozen=True)
class Classes:
    ids: list[str]  # sorted
    names: list[list[str]]  # of each class, with its main one first
    instances: pl.DataFrame  # distinct rows of a class's number and a name

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.instances["class"], minlength=len(self))

    @classmethod
    def of(cls, ids: pl.Series, labels: Iterable[tuple[str, str]], instances: pl.DataFrame) -> Self:
        """A class with no label is named by the end of its id."""
        names: dict[str, list[str]] = {id_: [] for id_ in ids.unique().sort()}
        for id_, label in labels:
            names[id_].append(label)
        numbers = pl.col("class").cast(pl.Enum(list(names))).to_physical().cast(pl.Int64)
        return cls(
            list(names),
            [own or [local_name(id_).rpartition(":")[2] or id_] for id_, own in names.items()],
            instances.select(numbers, "name").filter(pl.col("name") != "").unique(),
        )


def read_classes(source: Tabular) -> Classes:
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and path.is_dir():
        raise InputError(f"{path} is a folder; give an RDF file, or a table of class and instance name")
    return _of_rdf(path) if path and extension(path) in RDF_FORMATS else _of_table(source)


def _of_rdf(path: Path) -> Classes:
    links, texts, _ = read_statements(path)
    typings, subclasses = (links.filter(pl.col("relation").is_in(each)) for each in (INSTANCE_OF, SUBCLASS_OF))
    declared = typings.filter(pl.col("tail").is_in(CLASS))["head"]
    ids = pl.concat([declared, typings["tail"].unique(), subclasses["head"], subclasses["tail"]])
    ids = ids.filter(~ids.str.contains(NO_CLASS))
    if ids.is_empty():
        raise InputError(f"{path} has no class: none is declared, and nothing has an rdf:type or an rdfs:subClassOf")

    texts = texts.filter(pl.col("text") != "")
    own = texts.filter(pl.col("id").is_in(ids.implode()))
    labels = pl.concat(by_precedence(own, keys) for keys in (TEXTS["name"], SYNONYMS))
    names = by_precedence(texts, TEXTS["name"]).select(head="id", name="text").unique("head", keep="first")
    members = typings.filter(pl.col("tail").is_in(ids.implode())).join(names, "head", "left")
    instances = pl.concat([members.drop_nulls("name"), _named_by_ids(members.filter(pl.col("name").is_null()))]).select(
        pl.col("tail").alias("class"), "name"
    )
    return Classes.of(ids, labels.select("id", "text").iter_rows(), instances)


def _named_by_ids(members: pl.DataFrame) -> pl.DataFrame:
    """Unless most of the ids have digits: those are codes, and equal ones mean nothing."""
    members = members.filter(~pl.col("head").str.starts_with("_:"))
    ends = members["head"].str.extract(LOCAL_NAME, 0).str.strip_suffix("/").fill_null("")
    escaped = ends.filter(ends.str.contains("%", literal=True)).unique().to_list()
    ends = ends.replace(escaped, list(map(unquote, escaped))) if escaped else ends
    return members.clear() if 2 * ends.str.contains(r"\d").sum() > len(ends) else members.with_columns(name=ends)


def _of_table(source: Tabular) -> Classes:
    table = read_table(source, 2, ["class", "instance"])
    header = Header.of(table)
    if header.fact_columns():
        raise InputError(f"{table.name} has no class: it is a table of facts, not one of class and instance name")
    if places := _named_columns(header):
        classes, names = table[1:].column(places[0]), table[1:].column(places[1])
    else:
        table.refuse_wider(2, "a table of classes has a class and an instance's name, or a header that names the two")
        body = table[int(table.has_header) :]
        classes, names = body.column(0), body.column(1)
        if not table.has_header and (classes == classes[0]).sum() == 1 and len(classes) > 2 * classes.n_unique():
            log.warning(
                "%s is read as the class %r. If it is a header, write class and instance.", table.where(0), classes[0]
            )
        few = 2 * names.n_unique() < classes.n_unique()
        if few and len(body) >= FEWEST_ROWS_TO_DOUBT and (names != "").all():
            raise InputError(
                f"{table.name} has {classes.n_unique():,} classes but only {names.n_unique():,} instances, so its "
                "columns may be the wrong way round; name them class and instance in a header"
            )
    rows = pl.DataFrame({"class": classes, "name": names}).filter(pl.col("class") != "")
    if rows.is_empty():
        raise InputError(f"{table.name} has no class")
    return Classes.of(rows["class"], [], rows)


def _named_columns(header: Header) -> tuple[int, int] | None:
    """Of two columns, one that is named for classes is enough. Otherwise both must be, as in "Product Category"."""
    if (place := header.find(CLASS_COLUMNS)) is not None and len(header.keys) <= 2:
        return place, 1 - place
    by_last_word = Header(header.names, [re.split("[ _]", key)[-1] for key in header.keys])
    for each in header, by_last_word:
        classes, names = each.find(CLASS_COLUMNS), each.find(INSTANCE_COLUMNS)
        if classes is not None and names is not None:
            return classes, names
    return None
