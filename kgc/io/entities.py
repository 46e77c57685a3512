"""Tables that describe entities: one of several columns, or the side files of a folder."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import Contents, Field, details
from kgc.io.headers import Header
from kgc.io.tables import Table

ID_COLUMNS = (":id", "_id", "id", "entity", "node", "iri", "uri")
TEXT_COLUMNS: dict[Field, tuple[str, ...]] = {
    "name": ("name", "label", "title"),
    "description": ("description", "definition", "text", "comment", "abstract"),
    "type": (":label", "_labels", "labels", "type", "types", "category", "class"),
}
ENTITY_HEADER = ("id", *TEXT_COLUMNS)
SIDE_FILES: dict[str, list[Field]] = {
    "entity_names": ["name"],
    "entity_descriptions": ["description"],
    "entity_types": ["type"],
    "relation_names": ["relation name"],
    "relation_descriptions": ["relation description"],
    "types": ["type name", "type description"],
}


def entity_table(table: Table, known: pl.Series) -> Contents:
    """With no header, the columns are id, name, description and type. `known` are the ids of the graph."""
    header = Header.of(table)
    named = any(header.find(keys) is not None for keys in (ID_COLUMNS, *TEXT_COLUMNS.values()))
    if not table.has_header and (not named or header.names[0] in known):
        table.refuse_wider(len(ENTITY_HEADER), f"name the columns {', '.join(ENTITY_HEADER)} in a header")
        found = entity_rows(Header(list(ENTITY_HEADER), list(ENTITY_HEADER)), table)
    else:
        table[1:].refuse_wider(len(header.names), "is a separator not quoted?")
        found = entity_rows(header, table[1:])
        found.rows["header or title"] += 1
    found.rows["empty"] += table.empty_rows
    return found


def entity_rows(header: Header, body: Table) -> Contents:
    id_column = header.find(ID_COLUMNS) or 0
    ids, used = header.ids(body, id_column), {id_column}
    found = [details(ids, "row")]
    for field, keys in TEXT_COLUMNS.items():
        if (place := header.find(keys)) is not None:
            used.add(place)
            texts = details(ids, field, body.column(place))
            found.append(_one_type_a_row(texts, header.keys[place]) if field == "type" else texts)
    rows = Counter({"entity": len(found[0]), "incomplete": len(body) - len(found[0])})
    ignored = [
        name for place, name in enumerate(header.names) if place not in used and (body.column(place) != "").any()
    ]
    notes = [f"{body.name}: ignored, as no id, name, description or type: {', '.join(ignored)}"] if ignored else []
    if rows["incomplete"]:
        notes.append(f"{body.where((ids == '').arg_true()[0])}: left out, with all {rows['incomplete']} rows of no id")
    return Contents(details=pl.concat(found), rows=rows, notes=notes)


def side_file(table: Table, fields: Sequence[Field], known: pl.Series) -> Contents:
    """Its rows are an id, and then a cell for each of the fields. `known` are ids of which it must have one."""
    first = table.row(0)[0]
    titled = table.has_header or (first.lower() in ("id", "entity", "relation", "type") and first not in known)
    body = table[int(titled) :]
    body.refuse_wider(1 + len(fields), f"they are an id and its {' and '.join(fields)}")
    ids = body.column(0)
    check_shares_ids(table.name, ids, known)
    found = [details(ids, field, body.column(place)) for place, field in enumerate(fields, 1)]
    if fields[0] in ("name", "description"):
        found.append(details(ids, "row"))
    rows = Counter({"description of an id": len(body), "header or title": int(titled), "empty": table.empty_rows})
    return Contents(details=pl.concat(found), rows=rows)


def check_shares_ids(name: str, ids: pl.Series, known: pl.Series) -> None:
    if len(known) and not ids.is_in(known.implode()).any():
        raise InputError(f"{name}: its first column, or the one named id, holds no id of the graph")


def _one_type_a_row(types: pl.DataFrame, key: str) -> pl.DataFrame:
    """APOC writes :A:B, Neo4j A;B and KGX A|B."""
    listed = types.with_columns(pl.col("text").str.extract_all("[^:]+" if key == "_labels" else "[^;|]+"))
    return listed.explode("text").with_columns(pl.col("text").str.strip_chars()).filter(pl.col("text") != "")
