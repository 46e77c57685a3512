"""Links between two graphs' ids, in and out: two columns, SSSOM, Alignment XML and owl:sameAs."""

import json
import re
import string
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np
import polars as pl

from kgc.errors import InputError
from kgc.graph import Ints
from kgc.io.files import extension, read_text
from kgc.io.formats import Tabular, read_table
from kgc.io.headers import Header
from kgc.io.markup import checked_xml
from kgc.io.numbering import places_among
from kgc.io.rdf import OWN_SCHEME, RDF_FORMATS, id_of, iri_of, n_triples, read_rdf
from kgc.io.results import TABLE_FORMATS, check_result_path, write_file, write_table
from kgc.io.tables import Table, clean

SIDES = ["left", "right"]
NO_LINKS: Ints = np.empty((0, 2), np.int64)
LINK_FORMATS = (*TABLE_FORMATS, ".nt", ".ttl", ".rdf", ".xml")
LINK_COLUMNS = ("left", "subject_id", "entity1", "source", "from"), ("right", "object_id", "entity2", "target", "to")
OWL, SKOS = "http://www.w3.org/2002/07/owl#", "http://www.w3.org/2004/02/skos/core#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
SAME_AS, EQUIVALENT_CLASS = f"{OWL}sameAs", f"{OWL}equivalentClass"
SAMENESS = [
    SAME_AS,
    EQUIVALENT_CLASS,
    f"{SKOS}exactMatch",
    "owl:sameAs",
    "owl:equivalentClass",
    "skos:exactMatch",
]
ALIGNMENT = "http://knowledgeweb.semanticweb.org/heterogeneity/alignment"
_PREFIX = re.compile(r"^#\s+[\"']?([\w.-]+)[\"']?:\s+[\"']?([A-Za-z][\w+.-]*:[^\s\"']*)", re.MULTILINE)


def read_links(source: Tabular, left: Collection[str], right: Collection[str]) -> pl.DataFrame:
    """The distinct links. The graphs' ids tell a header from a link, and a CURIE from an id that looks like one."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and extension(path) in RDF_FORMATS:
        links = _cells(path) if RDF_FORMATS[extension(path)] == RDF_FORMATS[".rdf"] else []
        facts = [] if links else read_rdf(path).facts.filter(pl.col("relation").is_in(SAMENESS)).drop("relation").rows()
        # Sameness has no direction.
        links += [
            link if (link[0] in left and link[1] in right) or link[1] not in left else link[::-1] for link in facts
        ]
    else:
        links = _rows(read_table(source, 2, SIDES), path, left, right)
    if not links and path:
        raise InputError(f"{path} holds no link: no row of two ids, Alignment cell or owl:sameAs")
    return pl.DataFrame(links, dict.fromkeys(SIDES, pl.String), orient="row").unique(maintain_order=True)


def numbered_links(
    source: Tabular | None, left: list[str], right: list[str], what: str, thing: str, notes: list[str]
) -> Ints:
    """Rows of places among the ids. A link with an unknown id is left out, with a note."""
    if source is None:
        return NO_LINKS
    links = read_links(source, set(left), set(right))
    numbers = np.stack([places_among(links["left"], left), places_among(links["right"], right)], axis=1)
    unknown = numbers.min(1) < 0
    if unknown.any():
        cause = f"name {thing} that its graph lacks, such as {some_links(links.filter(unknown))}"
        if unknown.all():
            turned = "; are its columns the wrong way round?" * (links["left"][0] in right)
            raise InputError(f"all {len(links):,} {what} {cause}{turned}")
        notes.append(f"left out {unknown.sum():,} of {len(links):,} {what} that {cause}")
    return numbers[~unknown][np.lexsort(numbers[~unknown].T)]


def some_links(links: pl.DataFrame) -> str:
    return ", ".join(map(str, links.head(4).rows()))


def write_links(path: Path, table: pl.DataFrame, predicate: str = SAME_AS) -> None:
    """`table` has a row for each left id, with no right one where there is no match. Only tables keep those rows."""
    check_result_path(path, LINK_FORMATS)
    matched = table.drop_nulls("right")
    if path.name.lower().endswith(".sssom.tsv"):
        write_file(path, _sssom(matched, predicate))
    elif extension(path) in (".nt", ".ttl"):
        write_file(path, n_triples((left, predicate, right) for left, right in matched.select(SIDES).iter_rows()))
    elif extension(path) in (".rdf", ".xml"):
        write_file(path, _alignment_xml(matched))
    else:
        write_table(path, table)


def _rows(table: Table, path: Path | None, left: Collection[str], right: Collection[str]) -> list[tuple[str, str]]:
    prefixes: dict[str, str] = {}
    comments = table.column(0).str.starts_with("#").arg_min() or 0
    if path and comments:
        table, prefixes = table[comments:], dict(_PREFIX.findall(read_text(path)))
    header = Header.of(table)
    places = [place for keys in LINK_COLUMNS if (place := header.find(keys)) is not None]
    if len(places) < 2:
        table.refuse_wider(3, "name the columns left and right in a header")
        first, second = (*header.names, "")[:2]
        titled = table.has_header or (len(table) > 1 and first not in left and second not in right)
        body, places = table[int(titled) :], [0, 1]
    else:
        body = table[1:]
    if (place := header.find(("predicate_id",))) is not None:
        body = body[body.column(place).is_in(SAMENESS).to_numpy()]
    if (place := header.find(("predicate_modifier",))) is not None:
        body = body[(body.column(place) == "").to_numpy()]

    def expanded(id_: str, known: Collection[str]) -> str:
        prefix, _, rest = id_.partition(":")
        if prefix not in prefixes or id_ in known:
            return id_
        iri = id_of(prefixes[prefix] + rest)
        return iri if iri in known else re.sub("(%[89A-F][0-9A-F])+", lambda escapes: unquote(escapes[0]), iri)

    ends = zip(*(header.ids(body, place) for place in places), strict=True)
    return [(expanded(one, left), expanded(other, right)) for one, other in ends if one and other]


def _cells(path: Path) -> list[tuple[str, str]]:
    """The namespace is written with and without a closing #."""
    links = []
    for cell in ElementTree.fromstring(checked_xml(path)).iterfind(".//{*}Cell"):
        ends = [end.get(f"{{{RDF}}}resource") for number in "12" for end in cell.iterfind(f"{{*}}entity{number}")]
        if len(ends) == 2 and ends[0] and ends[1] and cell.findtext("{*}relation", "=").strip() == "=":
            links.append((clean(id_of(ends[0])), clean(id_of(ends[1]))))
    return links


def _sssom(matched: pl.DataFrame, predicate: str) -> bytes:
    """It asks for CURIEs, so each namespace gets a prefix, and the rest must be ASCII."""
    prefixes = {OWL: "owl", "https://w3id.org/semapv/vocab/": "semapv", OWN_SCHEME: "kgc"}

    def curie(id_: str) -> str:
        iri = iri_of(id_).value
        start = max(iri.rfind(sign, 0, -1) for sign in "/#:") + 1
        prefix = prefixes.setdefault(iri[:start], f"ns{len(prefixes) - 2}")
        return f"{prefix}:{quote(iri[start:], safe=string.punctuation)}"

    table = pl.DataFrame(
        [
            (curie(left), curie(predicate), curie(right), "semapv:CompositeMatching", confidence)
            for left, right, confidence in matched.select(*SIDES, "confidence").iter_rows()
        ],
        ["subject_id", "predicate_id", "object_id", "mapping_justification", "confidence"],
        orient="row",
    )
    head = ["curie_map:", *(f"  {prefix}: {json.dumps(iri, ensure_ascii=False)}" for iri, prefix in prefixes.items())]
    head += [f"mapping_set_id: {OWN_SCHEME}mappings", "license: https://w3id.org/sssom/license/unspecified"]
    return ("".join(f"# {line}\n" for line in head) + table.write_csv(separator="\t")).encode()


def _alignment_xml(matched: pl.DataFrame) -> bytes:
    root = ElementTree.Element("rdf:RDF", {"xmlns": f"{ALIGNMENT}#", "xmlns:rdf": RDF})
    alignment = ElementTree.SubElement(root, "Alignment")
    for name, text in {"xml": "yes", "level": "0", "type": "??"}.items():
        ElementTree.SubElement(alignment, name).text = text
    for *ends, confidence in matched.select(*SIDES, "confidence").iter_rows():
        cell = ElementTree.SubElement(ElementTree.SubElement(alignment, "map"), "Cell")
        for number, id_ in enumerate(ends, 1):
            ElementTree.SubElement(cell, f"entity{number}", {"rdf:resource": iri_of(id_).value})
        ElementTree.SubElement(cell, "relation").text = "="
        kind = {"rdf:datatype": "http://www.w3.org/2001/XMLSchema#float"}
        ElementTree.SubElement(cell, "measure", kind).text = str(confidence)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)
