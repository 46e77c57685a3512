"""Between users' ids and a graph's numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kgc.graph import Graph, Ints, Vocabulary, distinct_rows
from kgc.io.contents import ROLES, Field, details, texts_of


def numbered(facts: pl.DataFrame, entities: Sequence[str], relations: Sequence[str]) -> Ints:
    """Row for row. An id that is not listed gets -1."""
    columns = map(places_among, facts.select(ROLES), (entities, relations, entities), strict=True)
    return np.stack(list(columns), axis=1)


def number_facts(facts: pl.DataFrame, entities: Sequence[str], relations: Sequence[str]) -> Ints:
    """The distinct facts of listed ids, as sorted rows of numbers."""
    rows = numbered(facts, entities, relations)
    return distinct_rows(rows[(rows >= 0).all(1)])


def places_among(ids: pl.Series, listed: Sequence[str]) -> Ints:
    places = pl.DataFrame({"id": listed}, {"id": pl.String}).with_row_index()
    joined = ids.to_frame("id").join(places, "id", "left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def named(facts: Ints, graph: Graph) -> pl.DataFrame:
    entities, relations = (pl.Series(each.ids, dtype=pl.String) for each in (graph.entities, graph.relations))
    columns = (ids.gather(numbers) for ids, numbers in zip((entities, relations, entities), facts.T, strict=True))
    return pl.DataFrame(dict(zip(ROLES, columns, strict=True)))


def build_graph(entities: list[str], relations: list[str], facts: pl.DataFrame, described: pl.DataFrame) -> Graph:
    def vocabulary(ids: list[str], name: Field, description: Field) -> Vocabulary:
        names, descriptions = (dict(texts_of(described, field).iter_rows()) for field in (name, description))
        return Vocabulary(ids, [names.get(id_, id_) for id_ in ids], [descriptions.get(id_, "") for id_ in ids])

    typings = texts_of(described, "type")
    typings = typings.filter(places_among(typings["id"], entities) >= 0).unique()
    types = typings["text"].unique().sort().to_list()
    pairs = np.stack([places_among(typings["id"], entities), places_among(typings["text"], types)], axis=1)
    return Graph(
        vocabulary(entities, "name", "description"),
        vocabulary(relations, "relation name", "relation description"),
        number_facts(facts, entities, relations),
        vocabulary(types, "type name", "type description"),
        pairs[np.lexsort(pairs.T[::-1])],
    )


def details_of(graph: Graph) -> pl.DataFrame:
    """What `build_graph` needs to describe it again."""
    vocabularies: list[tuple[Vocabulary, Field, Field]] = [
        (graph.entities, "name", "description"),
        (graph.relations, "relation name", "relation description"),
        (graph.types, "type name", "type description"),
    ]
    entities, types = (pl.Series(each.ids, dtype=pl.String) for each in (graph.entities, graph.types))
    found = [details(entities.gather(graph.typings[:, 0]), "type", types.gather(graph.typings[:, 1]))]
    for vocabulary, name, description in vocabularies:
        ids = pl.Series(vocabulary.ids, dtype=pl.String)
        found.append(details(ids, name, pl.Series(vocabulary.names, dtype=pl.String)))
        found.append(details(ids, description, pl.Series(vocabulary.descriptions, dtype=pl.String)))
    return pl.concat(found)
