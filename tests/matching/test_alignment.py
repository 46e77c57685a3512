"""The demo graph, against a copy with other ids and relations in which some facts and entities are missing."""

import json
import random

import polars as pl
import pytest
from support import read, shared, written

import kgc
from kgc.demo import GRAPH
from kgc.errors import InputError
from kgc.io.links import read_links, write_links

FACTS = read(GRAPH).facts
RNG = random.Random(0)
NAMES = sorted({end for fact in FACTS for end in fact[::2]})
# Both graphs use the same codes, for different entities.
LEFT, RIGHT = (
    dict(zip(RNG.sample(NAMES, len(NAMES)), (f"e{n}" for n in range(len(NAMES))), strict=True)) for _ in "lr"
)
GONE = set(RNG.sample(NAMES, len(NAMES) // 10))
LEFT_FACTS = [(LEFT[head], relation, LEFT[tail]) for head, relation, tail in FACTS]
RIGHT_FACTS = [
    (RIGHT[tail], relation[::-1], RIGHT[head])
    for head, relation, tail in FACTS
    if RNG.random() < 0.9 and not GONE & {head, tail}
]
SHARED = sorted(name for name in NAMES if any(RIGHT[name] in fact for fact in RIGHT_FACTS))
LINKS = [(LEFT[name], RIGHT[name]) for name in RNG.sample(SHARED, len(SHARED))]
SEEDS = LINKS[:200]


@pytest.fixture(scope="module")
def aligned():
    return kgc.align(LEFT_FACTS, RIGHT_FACTS, seeds=SEEDS, reference=LINKS)


def test_structure_alone_finds_partners_and_says_who_has_none(aligned):
    assert aligned.report["reference"]["precision"] > 0.85
    assert aligned.report["reference"]["recall"] > 0.55  # cities of one country look alike
    links = {link.left: link for link in aligned.links}
    assert sum(links[LEFT[name]].right is None for name in GONE) > 0.8 * len(GONE)
    assert all(links[left].right == right and links[left].seed for left, right in SEEDS)
    assert all(link.confidence + sum(each.confidence for each in link.runners_up) < 1.05 for link in aligned.links)


def test_row_order_and_the_reference_change_nothing(aligned):
    assert kgc.align(LEFT_FACTS[::-1], RIGHT_FACTS[::-1], seeds=SEEDS[::-1]).links == aligned.links


@pytest.mark.parametrize("method", ["gcn", "rrea"])
def test_the_published_methods_learn_from_seeds(method, monkeypatch):
    monkeypatch.setattr("kgc.matching.rrea.FIRST_STEPS", 24)
    monkeypatch.setattr("kgc.matching.rrea.LATER_STEPS", 3)
    assert (
        kgc.align(LEFT_FACTS, RIGHT_FACTS, seeds=SEEDS, reference=LINKS, method=method).report["reference"]["f1"] > 0.3
    )


def test_names_in_another_spelling_need_no_seeds_but_equal_codes_do():
    codes = {code: name.upper().replace(" ", "_") for name, code in RIGHT.items()}
    right = [(codes[head], relation, codes[tail]) for head, relation, tail in RIGHT_FACTS]
    truth = [(name, codes[RIGHT[name]]) for name in SHARED]
    assert kgc.align(FACTS, right, reference=truth).report["reference"]["f1"] > 0.97
    with pytest.raises(InputError, match="seed links are needed"):
        kgc.align(LEFT_FACTS, RIGHT_FACTS)


def test_unknown_and_contradicting_seeds_are_reported_and_left_out():
    seeds = [*LINKS[:5], ("nobody", LINKS[5][1]), (LINKS[0][0], LINKS[6][1])]
    report = kgc.align(LEFT_FACTS, RIGHT_FACTS, seeds=seeds).report
    assert report["seeds"] == 4
    assert "1 of 7 seeds" in report["notes"][0]
    assert "'nobody'" in report["notes"][0]
    assert "2 seeds that contradict" in report["notes"][1]
    with pytest.raises(InputError, match="the wrong way round"):
        kgc.align([("a", "r", "b")], [("c", "r", "d")], seeds=[("c", "a")])


@pytest.mark.parametrize("name", ["merged.csv", "merged"])
def test_the_merged_graph_joins_partners_and_keeps_equal_ids_apart(aligned, tmp_path, name):
    aligned.merge(tmp_path / name)
    merged = read(tmp_path / name)
    assert set(merged.facts) > set(LEFT_FACTS)
    assert {"fo ytic a si", "sredrob"} & set(merged.frame["relation"]) == {"fo ytic a si"}  # borders is symmetric
    assert len(merged.entities) == len(NAMES) + aligned.report["unmatched"]["right"]


def test_merging_keeps_names_and_joins_relations_that_agree(tmp_path):
    left = written(
        tmp_path, "<http://l/a> <http://r/r> <http://l/b> . <http://l/a> <http://r/s> <http://l/c> .", "l.ttl"
    )
    right = "<http://k/x> <http://r/r> <http://k/y> . <http://k/x> <http://r/s> <http://k/y> ; <http://r/label> 'Ex' ."
    seeds = [("http://l/a", "http://k/x"), ("http://l/b", "http://k/y")]
    kgc.align(left, written(tmp_path, right, "r.ttl"), seeds=seeds, text=False).merge(tmp_path / "merged")
    graph = read(tmp_path / "merged").graph()
    assert (graph.entities.names, graph.relations.ids) == (
        ["a", "b", "c"],
        ["http://r/r", "http://r/s", "right:http://r/s"],
    )


def test_a_relation_under_another_id_is_merged_too(tmp_path):
    copy = [(f"x{head}", relation.upper(), f"x{tail}") for head, relation, tail in LEFT_FACTS]
    kgc.align(LEFT_FACTS, copy, seeds=[(id_, f"x{id_}") for id_ in LEFT.values()]).merge(tmp_path / "a.nt")
    assert set(read(tmp_path / "a.nt").facts) == set(LEFT_FACTS)


AWKWARD = [("007", "=A1"), ("http://v/é", 'a "b",\tc'), ("EX:1", "http://v/a#b"), ("東京", "NA")]


@pytest.mark.parametrize("name", ["a.tsv", "a.xlsx", "a.jsonl", "a.sssom.tsv", "a.rdf", "a.nt"])
def test_links_read_back_from_every_format(tmp_path, name):
    table = pl.DataFrame([*AWKWARD, ("alone", None)], ["left", "right"], orient="row").with_columns(confidence=0.5)
    write_links(tmp_path / name, table)
    assert read_links(tmp_path / name, *map(set, zip(*AWKWARD, strict=True))).rows() == AWKWARD


def test_the_sssom_package_validates_our_files(tmp_path):
    from sssom.parsers import parse_sssom_table
    from sssom.validators import validate

    links = [*AWKWARD, ("http://v/保拉_(比)", "http://v/Sgt._Pepper's,_a:b")]
    write_links(
        tmp_path / "a.sssom.tsv", pl.DataFrame(links, ["left", "right"], orient="row").with_columns(confidence=1.0)
    )
    mappings = parse_sssom_table(tmp_path / "a.sssom.tsv")
    assert len(mappings.df) == len(links)  # it drops the rows that it finds malformed
    assert not any(report.results for report in validate(mappings).values())


def test_an_oaei_reference_reads_as_its_table_does():
    folder = shared("data/oaei-commonkg/nell-dbpedia")
    table = {tuple(line.split("\t")) for line in (folder / "reference.tsv").read_text("utf-8").splitlines()}
    assert set(read_links(folder / "reference.rdf", (), ()).rows()) == table


def test_the_command_takes_a_dbp15k_folder(run, tmp_path):
    for side, (facts, ids) in enumerate([(LEFT_FACTS, LEFT), (RIGHT_FACTS, RIGHT)], 1):
        written(tmp_path, "".join(f"{id_}\thttp://g{side}/{id_}\n" for id_ in ids.values()), f"ent_ids_{side}")
        written(tmp_path, "\n".join(map("\t".join, facts)), f"triples_{side}")
    written(tmp_path, "\n".join(map("\t".join, LINKS)), "ref_ent_ids")
    report = json.loads(run("align", tmp_path, "-o", tmp_path / "out.jsonl", "--merge", tmp_path / "merged", "--json"))
    assert report["reference"]["f1"] > 0.6
    first = json.loads((tmp_path / "out.jsonl").read_text("utf-8").splitlines()[0])
    assert (list(first)[:3], first["left"]) == (["left", "right", "confidence"], "http://g1/e0")
    assert "must be a new or empty folder" in run(
        "align", tmp_path, "-o", tmp_path / "a.nt", "--merge", tmp_path / "merged", status=2
    )
