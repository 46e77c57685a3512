"""What alignment reads of a user's graph."""

import re

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from kgc.graph import Vocabulary
from kgc.io.contents import texts_of
from kgc.io.graphs import Source
from kgc.io.numbering import places_among
from kgc.io.rdf import local_name
from kgc.matching.task import Side

MOST_CHARACTERS = 1000


def side_of(source: Source, text: bool = True) -> Side:
    """Without `text`, only its facts."""
    graph, details = source.graph(), source.details if text else source.details.clear()
    ids = graph.entities.ids
    held = pl.concat([texts_of(details, "attribute"), texts_of(details, "type")]).unique()
    attributes = held["text"].unique().sort().to_list()
    rows, columns = places_among(held["id"], ids), places_among(held["text"], attributes)
    ones = np.ones(np.count_nonzero(rows >= 0), np.float32)
    matrix = csr_array((ones, (rows[rows >= 0], columns[rows >= 0])), (len(ids), len(attributes)))

    said = details.filter(pl.col("field").is_in(["description", "value"])).unique().sort("field", "text")
    texts = dict(said.group_by("id").agg(pl.col("text").str.join(" ").str.head(MOST_CHARACTERS)).iter_rows())
    names = telling_names(graph.entities) if text else [""] * len(ids)
    return Side(graph, names, [texts.get(id_, "") for id_ in ids], matrix, list(map(local_name, attributes)))


def telling_names(entities: Vocabulary) -> list[str]:
    """Ids stand for missing names, unless most of them have digits: those are codes, and equal ones mean nothing."""
    ends = list(map(local_name, entities.ids))
    given = [name not in (id_, end) for id_, name, end in zip(entities.ids, entities.names, ends, strict=True)]
    borrowed = [end for end, has_name in zip(ends, given, strict=True) if not has_name]
    coded = sum(bool(re.search(r"\d", end)) for end in borrowed) > len(borrowed) / 2
    names = (name if own else "" if coded else end for name, end, own in zip(entities.names, ends, given, strict=True))
    return [name.replace("_", " ").strip() for name in names]
