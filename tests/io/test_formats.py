import gzip
import json

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read, shared, written

from kgc.errors import InputError
from kgc.io.inspection import summary
from kgc.io.lists import read_ids

ROLES = ["head", "relation", "tail"]
SAVINGS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "b.csv": lambda frame, path: frame.to_csv(path, sep=";", index=False, quoting=1, encoding="utf-8-sig"),
    "c.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False, header=False),
    "d.txt": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16", lineterminator="\r\n"),
    "e.csv": lambda frame, path: frame.set_axis([0, 1, 2], axis=1).to_csv(path, lineterminator="\r"),
    "f.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "g.parquet": lambda frame, path: frame.set_axis(["s", "p", "o"], axis=1).sample(frac=1).to_parquet(path),
    "h.xlsx": lambda frame, path: frame[frame["head"] != "=A1 relay"].to_excel(path, startrow=2),
    "i.CSV": lambda frame, path: frame.iloc[:, ::-1].rename(columns=str.upper).assign(weight=0.5).to_csv(path),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_a_sample_saved_again_by_pandas_reads_the_same(tmp_path, name):
    facts = [fact for fact in read(shared("samples/plain.tsv")).facts if "xlsx" not in name or "=A1 relay" not in fact]
    SAVINGS[name](pd.DataFrame(facts, columns=ROLES), tmp_path / name)
    assert sorted(read(tmp_path / name).facts) == sorted(facts)


def test_frames_and_lists_read_numbers_as_they_look():
    rows = [(7, "r", "007"), (8, "r", 7.0), (None, "r", "x")]
    columns = {"from": [7.0, 8.0, None], "type": ["r"] * 3, "to": ["007", "7", "x"], "tags": [["a"], [], None]}
    for source in rows, pd.DataFrame(rows), pd.DataFrame(columns), pl.DataFrame(columns):
        found = read(source)
        assert found.facts == [("7", "r", "007"), ("8", "r", "7")]
        assert any("1 of 3 rows, at row 3" in note for note in found.notes)


def test_json_lines_keep_numbers_and_line_numbers(tmp_path):
    lines = ['{"head": 1e5, "relation": "r", "tail": 12345678901234567890}', "", '{"tail": "b", "head": "a", "x": {}}']
    found = read(written(tmp_path, "\n".join(lines), "a.jsonl"))
    assert found.facts == [("1e5", "r", "12345678901234567890")]
    assert "at line 3" in found.notes[-1]


def test_a_workbook_may_have_sheets_of_facts_entities_and_notes(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Made today"])
    for title, rows in {"edges": [ROLES, [7, "r", "b"]], "nodes": [["id", "name"], [7, "Seven"]], "spare": []}.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").graph().entities.names == ["Seven", "b"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a,b,r,x\nb,c,r,y\n", "1,3,2"),
        ("Title\nwho,whom,how\na,b,r\nb,c,r\n", "Who,how,whom"),
        ("who,whom,how\na,b,r\nb,c,r\n", "1,3,2"),
        ("source,target\na,b\nb,c\n", "1,=r,2"),
        ("a b\nb c\n", [1, "=r", 2]),
    ],
)
def test_columns_settle_a_table(tmp_path, content, columns):
    assert read(written(tmp_path, content), columns=columns).facts == [("a", "r", "b"), ("b", "r", "c")]


def test_neo4j_id_spaces_stay_apart_and_headers_may_have_their_own_files(tmp_path):
    written(tmp_path, "id:ID(Person),name:string,:LABEL\n1,Ann,Person;Actor\n", "people.csv")
    written(tmp_path, "id:ID(Film),title\n1,Up\n2,Her\n", "films.csv")
    written(tmp_path, ":START_ID(Person),source,:END_ID(Film),:TYPE\n", "roles_header.csv")
    written(tmp_path, "1,web,1,ACTED_IN\n", "roles-part1.csv")
    source = read(tmp_path)
    assert source.facts == [("Person:1", "ACTED_IN", "Film:1")]
    assert (source.graph().entities.names, source.graph().types.ids) == (["Up", "Her", "Ann"], ["Actor", "Person"])


def test_apoc_exports_give_names_and_types(tmp_path):
    nodes = [{"type": "node", "id": id_, "labels": ["City"], "properties": {"name": f"n{id_}"}} for id_ in "01"]
    edge = {"type": "relationship", "id": "0", "label": "NEAR", "start": {"id": "0"}, "end": {"id": "1"}}
    source = read(written(tmp_path, "\n".join(map(json.dumps, [*nodes, edge])), "all.json"))
    assert (source.facts, source.graph().entities.names) == ([("0", "NEAR", "1")], ["n0", "n1"])
    assert {"Asset", "Place"} < set(read(shared("samples/apoc-export.csv")).graph().types.ids)


def test_a_folder_with_a_table_of_unknown_meaning_is_refused(tmp_path):
    written(tmp_path, "head,relation,tail\na,r,b\n", "edges.csv")
    written(tmp_path, "b,r,c\n", "more.csv")
    with pytest.raises(InputError, match=r"more\.csv is one of 2 tables"):
        read(tmp_path)


def test_a_cut_off_openke_folder_is_refused(tmp_path):
    for name, content in {"entity": "2\na\t0\nb\t1", "relation": "1\nr 0", "train": "2\n0 1 0\n"}.items():
        written(tmp_path, content, f"{name}2id.txt")
    with pytest.raises(InputError, match="is it cut off"):
        read(tmp_path)


@pytest.mark.parametrize("content", ["a,Ann,kind,T|U\nc,Cy\n", "Type;Code:ID;Name;Text\nT|U;a;Ann;kind\n;c;Cy;\n"])
def test_an_entity_table(tmp_path, content):
    graph = read([("a", "r", "b")], entities=written(tmp_path, content)).graph()
    assert (graph.entities.names, graph.entities.descriptions) == (["Ann", "b", "Cy"], ["kind", "", ""])
    assert (graph.types.ids, graph.typings.tolist()) == (["T", "U"], [[0, 0], [0, 1]])
    with pytest.raises(InputError, match="no id of the graph"):
        read([("x", "r", "y")], entities=tmp_path / "facts.csv")


def test_a_list_of_ids(tmp_path):
    assert read_ids(written(tmp_path, "Paris, Texas\n007\n", "a.txt")) == ["Paris, Texas", "007"]
    assert read_ids(written(tmp_path, "name,id\nAnn,007\n", "a.csv")) == ["007"]


@given(st.lists(st.sampled_from(["a,r,b", "b,r,a", "a,,b", "", ",,", '"a\nb",r,a', "head,relation,tail", "a"])))
def test_every_row_is_accounted_for(tmp_path_factory, rows):
    text = "\n".join(["head,relation,tail", *rows]) + "\n"
    source = read(written(tmp_path_factory.mktemp("rows"), text))
    assert source.rows.total() == len(rows) + 1
    gaps = [str(line) for line, row in enumerate(text.split("\n"), 1) if row in ("a,,b", "a")]
    assert all(f"at line {', '.join(gaps[:10])}" in note for note in source.notes)
    assert len(source.notes) == bool(gaps)


def test_near_twins_and_a_missing_value_as_a_hub_are_reported():
    found = summary(read([("007", "r", "7"), ("Paris", "r", "paris"), *((f"e{n}", "r", "NA") for n in range(9))]))
    assert found["near_twins"] == [["007", "7"], ["Paris", "paris"]]
    assert "'NA' is an entity with 9 facts" in found["notes"][0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv.gz", lambda: gzip.compress(b"a,r,b\n" * (1 << 20)) * 100, "over 250 times its size"),
        ("a.csv", lambda: b"a," * (1 << 21), "longer than the limit"),
        ("a.jsonl", lambda: b"[" * 100_000, "nested too deeply"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(written(tmp_path, content(), name))
