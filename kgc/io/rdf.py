"""RDF in and out. Statements between resources are facts; literals and rdf:type describe entities."""

import codecs
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import polars as pl
import pyoxigraph as ox

from kgc.errors import InputError
from kgc.io.contents import ROLES, Contents, Field, Triple, details, entity_ids
from kgc.io.files import extension, read_bytes
from kgc.io.markup import checked_xml
from kgc.io.tables import cleaned

RDF_FORMATS = {
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".ttl": ox.RdfFormat.TURTLE,
    ".trig": ox.RdfFormat.TRIG,
} | dict.fromkeys([".rdf", ".owl", ".xml"], ox.RdfFormat.RDF_XML)
BASE = "file:///"  # for relative IRIs; the file's own place would make ids change when it moves
OWN_SCHEME = "urn:kgc:"  # carries the ids that are no IRIs
TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
TEXTS: dict[Field, list[str]] = {  # by the predicate's local name, and by precedence
    "name": ["prefLabel", "label", "name", "title"],
    "description": ["description", "definition", "IAO_0000115", "comment", "abstract"],
}
LOCAL_NAME = r"[^/#]+/?$"
MOST_NESTED_STATEMENTS = 64
STATEMENTS_AT_ONCE = 1 << 16
# What a quoted statement opens and closes with, and all in which those signs mean nothing.
_NESTING = re.compile(rb'<<|>>|<[^<>\s]*>|"""(?s:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|\\.|#.*')


def statements(path: Path, base: str = BASE) -> Iterator[ox.Quad]:
    """The parser fetches nothing."""
    syntax = RDF_FORMATS[extension(path)]
    content = checked_xml(path) if syntax == ox.RdfFormat.RDF_XML else _checked_nesting(path)
    try:
        yield from ox.parse(content, syntax, base_iri=base)
    except (SyntaxError, MemoryError) as error:
        line = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
        raise InputError(f"{path}{line}: this is not {syntax.name}: {getattr(error, 'msg', error)}") from error


class Statements(NamedTuple):
    links: pl.DataFrame  # head, relation, tail
    texts: pl.DataFrame  # id, predicate, text, language
    quoting: int  # how many are about another statement


def read_statements(path: Path) -> Statements:
    anonymous: dict[str, str] = {}
    stamp = hashlib.sha256(path.name.encode()).hexdigest()[:6]

    def blank(node: ox.BlankNode) -> str:
        """The parser gives a node without a label a random one, of up to 32 digits."""
        labelled = len(node.value) < 24 or extension(path) in (".nt", ".nq")
        return str(node) if labelled else anonymous.setdefault(node.value, f"_:{stamp}-{len(anonymous)}")

    def sorted_out(some: Iterable[ox.Quad]) -> Statements:
        links, literals, quoting = list[str](), list[str](), 0
        for statement in some:
            subject, predicate, value = statement.subject, statement.predicate.value, statement.object
            head = subject.value if type(subject) is ox.NamedNode else blank(subject)  # type: ignore[arg-type]
            if type(value) is ox.NamedNode:
                links += head, predicate, value.value
            elif type(value) is ox.Literal:
                literals += head, predicate, value.value, value.language or "en"
            elif type(value) is ox.BlankNode:
                links += head, predicate, blank(value)
            else:
                quoting += 1
        texts = _frame(literals, ["id", "predicate", "text", "language"], ["id"])
        return Statements(_frame(links, ROLES, ROLES), texts, quoting)

    stream = statements(path)
    parts = (sorted_out(chain([first], islice(stream, STATEMENTS_AT_ONCE))) for first in stream)
    links, texts, quoting = zip(sorted_out([]), *parts, strict=True)
    return Statements(pl.concat(links), pl.concat(texts), sum(quoting))


def read_rdf(path: Path) -> Contents:
    links, texts, quoting = read_statements(path)
    facts, typings = links.filter(pl.col("relation") != TYPE), links.filter(relation=TYPE)
    rows = Counter({"type": len(typings), "literal": len(texts), "about a statement": quoting})
    return Contents(facts, _described(facts, typings, texts), rows)


def by_precedence(texts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The texts whose predicates end in one of the keys: English first, and then in the order of the keys."""
    places = {each: keys.index(key) for each in texts["predicate"].unique() if (key := _key(each)) in keys}
    return texts.filter(pl.col("predicate").is_in(list(places))).sort(
        ~pl.col("language").str.contains("^en(-|$)"),
        pl.col("predicate").replace_strict(places, return_dtype=pl.Int8),
        "text",
    )


def local_name(iri: str) -> str:
    found = re.search(LOCAL_NAME, iri) if "://" in iri else None
    return (unquote(found[0].rstrip("/")).strip() or iri) if found else iri


def n_triples(facts: Iterable[Triple]) -> bytes:
    triples = (ox.Triple(*map(iri_of, fact)) for fact in facts)
    return ox.serialize(triples, format=ox.RdfFormat.N_TRIPLES) or b""


def iri_of(id_: str) -> ox.NamedNode:
    with suppress(ValueError):
        if not id_.startswith(OWN_SCHEME):
            return ox.NamedNode(id_)
    return ox.NamedNode(OWN_SCHEME + quote(id_, safe=""))


def id_of(iri: str) -> str:
    return unquote(iri.removeprefix(OWN_SCHEME)) if iri.startswith(OWN_SCHEME) else iri


def _key(predicate: str) -> str:
    return re.split("[/#]", predicate)[-1]


def _checked_nesting(path: Path) -> bytes:
    """Statements inside statements are freed by recursion, which a deep nest would crash."""
    content, depth = read_bytes(path).removeprefix(codecs.BOM_UTF8), 0
    if content.count(b"<<") > MOST_NESTED_STATEMENTS:
        for sign in _NESTING.findall(content):
            depth = max(depth + (sign == b"<<") - (sign == b">>"), 0)
            if depth > MOST_NESTED_STATEMENTS:
                raise InputError(f"{path} nests statements deeper than the limit of {MOST_NESTED_STATEMENTS}")
    return content


def _frame(cells: list[str], names: list[str], of_ids: list[str]) -> pl.DataFrame:
    series = pl.Series(cells, dtype=pl.String)
    columns = {name: series.gather_every(len(names), place) for place, name in enumerate(names)}
    for name in of_ids:
        if own := columns[name].filter(columns[name].str.starts_with(OWN_SCHEME)).unique().to_list():
            columns[name] = columns[name].replace(own, list(map(id_of, own)))
    return pl.DataFrame({name: cleaned(column) for name, column in columns.items()})


def _described(facts: pl.DataFrame, typings: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """English wins over other languages, and any label over the end of the IRI."""
    relations, types = facts["relation"].unique(), typings["tail"].unique()
    subjects = pl.concat([typings["head"], texts["id"]]).unique()
    listed = subjects.filter(~subjects.is_in(pl.concat([relations, types, texts["predicate"].unique()]).implode()))
    ids = pl.concat([entity_ids(facts), subjects, relations, types]).unique()
    named = {"name": [details(ids, "name", pl.Series(list(map(local_name, ids)), dtype=pl.String))], "description": []}
    for field, keys in TEXTS.items():
        ranked = by_precedence(texts, keys)
        named[field].append(details(ranked["id"], field, ranked["text"]).reverse())
    own = pl.concat([*named["name"], *named["description"]])
    attributes = [each for each in texts["predicate"].unique() if _key(each) not in chain(*TEXTS.values())]
    others = texts.filter(pl.col("predicate").is_in(attributes))
    return pl.concat(
        [
            own,
            *(
                own.filter(pl.col("id").is_in(kind.implode())).with_columns(field=prefix + pl.col("field"))
                for prefix, kind in (("relation ", relations), ("type ", types))
            ),
            details(listed, "row"),
            details(typings["head"], "type", typings["tail"]),
            details(others["id"], "attribute", others["predicate"]),
            details(others["id"], "value", others["text"]),
        ]
    )
