import pyoxigraph as ox
import pytest
from support import read, shared, written

from kgc.errors import InputError
from kgc.io.rdf import statements

BASE = "https://w3c.github.io/rdf-tests/rdf/rdf11/rdf-turtle/"
XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:v="http://v/">{}</rdf:RDF>'
FACT = '<rdf:Description rdf:about="{}é"><v:r rdf:resource="http://v/b"/></rdf:Description>'


def canonical(path):
    dataset = ox.Dataset(statements(path, BASE + path.name))
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return dataset


@pytest.mark.parametrize(("suite", "size"), [("n-triples", 70), ("turtle", 313)])
def test_the_w3c_suites(suite, size):
    folder = shared(f"data/rdf-tests/{suite}")
    cases = [line.split("\t") for line in (folder / "index.tsv").read_text("utf-8").splitlines()]
    assert len(cases) == size
    failed = []
    for name, kind, file, expected in cases:
        try:
            read(folder / file)
            passed = kind == "positive" or (kind == "eval" and canonical(folder / file) == canonical(folder / expected))
        except InputError:
            passed = kind == "negative"
        failed += [] if passed else [name]
    assert not failed


def test_literals_and_types_describe_entities(tmp_path):
    turtle = """\ufeff@prefix : <http://v/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :a a :City ; rdfs:label "Köln"@de, "Cologne"@en-GB ; rdfs:comment "on the Rhine" ; :size 7 ; :near :New%20York .
        :City rdfs:label "city" . :near rdfs:label "is near" . :a :near [ :near :a ] ."""
    graph = read(path := written(tmp_path, turtle, "a.ttl")).graph()
    assert graph.entities.names[1:] == ["New York", "Cologne"]
    assert (graph.entities.descriptions[2], graph.relations.names, graph.types.names) == (
        "on the Rhine",
        ["is near"],
        ["city"],
    )
    assert read(path).graph().entities == graph.entities  # the blank node too
    assert read(path).rows == {"fact": 3, "literal": 6, "type": 1}


def test_the_graphs_of_quads_are_merged(tmp_path):
    quads = "<a:a> <a:r> <a:b> <a:g> .\n<a:a> <a:r> <a:b> <a:h> .\n"
    assert read(written(tmp_path, quads, "a.nq")).facts == [("a:a", "a:r", "a:b")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_rdf_xml_with_entities_in_any_usual_encoding(tmp_path, encoding):
    head = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?><!DOCTYPE r [<!ENTITY v "http://v/">]>'
    content = (head + XML.format(FACT.format("&v;"))).encode(encoding)
    assert read(written(tmp_path, content, "a.owl")).facts == [("http://v/é", "http://v/r", "http://v/b")]


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.rdf", f"<!DOCTYPE r [{LAUGHS}]>" + XML.format(""), "longer than the limit"),
        ("a.rdf", f"<!DOCTYPE r [<!-- {LAUGHS} -->]>" + XML.format(""), "in a comment"),
        ("a.rdf", f'<!DOCTYPE r [<!ENTITY e "{"a" * 9999}">]>' + XML.format("&e;" * 9999), "amplification"),
        ("a.rdf", '<!DOCTYPE r [<!ENTITY e SYSTEM "other.txt">]>' + XML.format("&e;"), "nothing is fetched"),
        ("a.rdf", XML.format(FACT.format("http://v/"))[:-10], "not well-formed"),
        ("a.rdf", XML.format("<v:a>" * 2000), "nested deeper"),
        ("a.ttl", "<a> <b> " + "<<( <a> <b> " * 100_000, "nests statements deeper"),
        ("a.nt", "<a:a> <a:r> <a:b> .\n<a:a> <a:r> b .", "line 2"),
    ],
    ids=range(8),
)
def test_broken_and_explosive_files_are_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(written(tmp_path, content, name))
