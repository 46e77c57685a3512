import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read, shared, written

import kgc
from kgc.choices import Balance
from kgc.demo import GRAPH
from kgc.errors import InputError
from kgc.io.classes import read_classes
from kgc.io.links import read_links
from kgc.matching.classes.balancing import balanced
from kgc.matching.classes.labels import Labels, key
from kgc.matching.classes.profiles import Profile

CITIES = sorted({head for head, relation, _ in read(GRAPH).facts if relation == "is a city of"})[:40]
KINDS = {
    "animals": "lion tiger horse rabbit otter badger wolf zebra camel moose beaver donkey leopard bison gorilla fox",
    "fruits": "apple pear mango banana cherry plum grape melon peach lemon apricot papaya fig lime guava quince",
    "instruments": "violin cello flute oboe piano trumpet harp banjo tuba clarinet viola organ guitar drum horn lute",
    "metals": "iron copper zinc nickel cobalt silver gold tin",
    "sports": "tennis rugby golf cricket hockey boxing rowing judo",
}
WORDS = {kind: words.split() for kind, words in KINDS.items()} | {"cities": CITIES}
LEFT_NAMES = {"animals": "Mammals", "fruits": "fruit", "instruments": "musicinstrument", "cities": "Cities"}
RIGHT_NAMES = {"animals": "Animal", "fruits": "Fruits", "instruments": "MusicalInstrument", "cities": "city"}
# No instance is in both, and each graph has a class with no partner.
LEFT, RIGHT = (
    [(name, word) for kind, name in names.items() for word in WORDS[kind][half::2]]
    for half, names in enumerate([LEFT_NAMES | {"metals": "Metal"}, RIGHT_NAMES | {"sports": "sport"}])
)
PAIRS = {(LEFT_NAMES[kind], RIGHT_NAMES[kind]) for kind in LEFT_NAMES}
ONTOLOGY = """
@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:K1 a owl:Class ; rdfs:label "Obst"@de, "orchard produce"@en ; skos:altLabel "fruit" ; rdfs:subClassOf [ a owl:Class ] .
:Town rdfs:subClassOf owl:Thing . :near a owl:ObjectProperty .
:S%C3%A3o_Paulo a :Town, owl:NamedIndividual . :x a :Town ; rdfs:label "Lima" .
"""


def matched(result):
    return {(link.left, link.right) for link in result.links if link.right}


def coded(rows):
    """Both graphs get the same codes, for different classes."""
    codes = {name: f"C{number}" for number, name in enumerate(sorted({name for name, _ in rows}))}
    return [(codes[name], word) for name, word in rows], codes


@pytest.fixture(scope="module")
def result():
    return kgc.match_classes(LEFT, RIGHT)


def test_names_and_instances_find_partners_and_say_why(result):
    assert matched(result) == PAIRS
    links = {link.left: link for link in result.links}
    assert links["Cities"].evidence["equal names"] == 1
    assert links["Mammals"].evidence["instances"] > 0.3
    assert links["Metal"].confidence > 0.9


def test_row_order_repeats_and_the_reference_change_nothing(result):
    again = kgc.match_classes(LEFT[::-1] + LEFT, RIGHT[::-1], reference=[("Metal", "sport"), ("fruit", "Fruits")])
    assert again.links == result.links
    assert again.report["reference"]["recall"] == 0.5


@pytest.mark.parametrize("method", ["default", "kgmatcher"])
def test_instances_alone_serve_where_names_are_codes(method):
    (left, left_codes), (right, right_codes) = coded(LEFT), coded(RIGHT)
    found = matched(kgc.match_classes(left, right, method=method))
    expected = {(left_codes[own], right_codes[other]) for own, other in PAIRS}
    assert found == expected if method == "default" else found >= expected  # a classifier must choose something


@pytest.mark.parametrize("method", ["default", "kgmatcher"])
def test_a_synonym_serves_where_there_are_no_instances(tmp_path, method):
    found = matched(kgc.match_classes(written(tmp_path, ONTOLOGY, "a.ttl"), [("Fruits", "")], method=method))
    assert found == {("http://example.org/K1", "Fruits")}


def test_what_is_read_of_an_ontology(tmp_path):
    classes = read_classes(written(tmp_path, ONTOLOGY, "a.ttl"))
    assert classes.names == [["orchard produce", "Obst", "fruit"], ["Town"]]
    assert sorted(classes.instances.rows()) == [(1, "Lima"), (1, "São_Paulo")]


@pytest.mark.parametrize("name", ["out.sssom.tsv", "out.rdf", "out.nt", "out.csv", "out.xlsx", "out.jsonl"])
def test_every_format_reads_back(result, tmp_path, name):
    result.write(tmp_path / name)
    assert set(read_links(tmp_path / name, dict(LEFT), dict(RIGHT)).rows()) == PAIRS
    assert name not in ("out.nt", "out.sssom.tsv") or "equivalentClass" in (tmp_path / name).read_text()


def test_without_the_encoder_equal_names_and_shared_instances_remain(monkeypatch):
    monkeypatch.setattr("kgc.encoders.sentences._load", lambda *_: None)
    result = kgc.match_classes(LEFT, RIGHT + [("element", word) for word in WORDS["metals"]])
    assert matched(result) >= {("Cities", "city"), ("fruit", "Fruits"), ("Metal", "element")}
    assert "cannot be loaded" in result.report["notes"][0]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("<http://a/x> <http://a/p> <http://a/y> .", "a.nt", "a.nt has no class"),
        ("<http://a/x> a", "a.ttl", "a.ttl, line 1: this is not Turtle"),
        ("head,relation,tail\na,b,c\n", "a.csv", "a table of facts"),
        ("a,b,c\nd,e,f\n", "a.csv", "3 cells, where 2 are expected"),
        ("".join(f"{city}\tcity\n" for city in CITIES), "a.tsv", "wrong way round"),
        ("class,instance\nC1,\nC2,\n", "a.csv", "only codes for names"),
        ('<!DOCTYPE r [<!ENTITY e SYSTEM "other.xml">]><r>&e;</r>', "a.rdf", "nothing is fetched"),
    ],
)
def test_bad_graphs(tmp_path, content, name, cause):
    with pytest.raises(InputError, match=cause):
        kgc.match_classes(written(tmp_path, content, name), RIGHT)


def test_bad_options():
    with pytest.raises(InputError, match="all 1 reference links name a class that its graph lacks"):
        kgc.match_classes(LEFT, RIGHT, reference=[("a", "b")])
    with pytest.raises(InputError, match="only the kgmatcher method"):
        kgc.match_classes(LEFT, RIGHT, balance="smote")


@pytest.mark.parametrize(
    "content",
    [
        "Laptops,Air\n",
        "Product Category,Item Title\nLaptops,Air\n",
        "product,type\nAir,Laptops\n",
        "sku,name,category\n1,Air,Laptops\n",
    ],
)
def test_headers(tmp_path, content):
    classes = read_classes(written(tmp_path, content))
    assert (classes.ids, classes.instances.rows()) == (["Laptops"], [(0, "Air")])


def test_signs_and_digits_in_names_count():
    names = [["C"], ["C++"], ["C#"], ["3D Printers"], ["MP3 Players"], ["4K Screens"], ["5G Phones"]]
    assert len(set(Labels.of(names).keys) - {""}) == len(names)
    assert not any(Labels.of([[f"class_{number}"] for number in range(5)]).names)


def test_an_input_is_not_written_over(run, tmp_path):
    table = written(tmp_path, "Laptops,Air\n")
    assert "would be lost" in run("match-classes", table, table, "-o", table, status=2)


def test_spellings_of_one_label():
    labels = Labels.of([["PlaceOfWorship"], ["places_of_worship"], ["placeofworship"], ["Place (worship)"]])
    assert len(set(labels.keys)) == 1
    assert key("bass") != key("base")


@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.sampled_from(Balance.__args__))
def test_balancing_moves_classes_to_the_mean(sizes, balance):
    classes = np.arange(len(sizes)).repeat(sizes)
    instances = pl.DataFrame({"class": classes, "name": [f"w{row % 7} w{row}" for row in range(len(classes))]})
    vectors = (100 * classes[:, None] + np.random.default_rng(0).random((len(classes), 3))).astype(np.float32)
    vectors, classes, weights = balanced(instances, vectors, balance, 0)
    mean = round(np.mean(sizes))
    least, most = mean * balance.endswith(("oversample", "smote")), mean if balance[0] in "tu" else 30
    assert np.bincount(classes).tolist() == np.clip(sizes, least, most).tolist()
    assert (vectors[:, 0] // 100 == classes).all()
    assert balance != "weights" or np.ptp(np.bincount(classes, weights)) < 1e-6


def test_tfidf_keeps_the_instances_that_are_typical():
    names = ["tag", "red river", "x", "blue river", "tag", "y"]
    instances = pl.DataFrame({"class": [0, 0, 0, 0, 1, 2], "name": names})
    assert balanced(instances, np.arange(6.0)[:, None], "tfidf", 0)[0].ravel().tolist() == [1, 3, 4, 5]


def test_two_graphs_sample_the_same_names(monkeypatch):
    monkeypatch.setattr("kgc.matching.classes.profiles.MOST_SAMPLED", 20)
    left, right = (
        Profile.of(read_classes([("a", spelling.format(number)) for number in range(500)])).sample
        for spelling in ("Item_{}_(thing)", "item {}")
    )
    assert len(left) == 20
    assert left.equals(right)


def test_nell_and_dbpedia_from_the_command_line(run, tmp_path):
    folder = shared("data/oaei-commonkg/nell-dbpedia")
    graphs, options = (folder / "source.rdf.gz", folder / "target.rdf.gz"), ("--method", "kgmatcher", "--json")
    report = run("match-classes", *graphs, "--reference", folder / "reference.rdf", *options, "-o", tmp_path / "a.tsv")
    assert json.loads(report)["reference"]["f1"] > 0.93
