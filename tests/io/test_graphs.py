import csv
import gzip
import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read, shared, written

from kgc.demo import GRAPH
from kgc.errors import InputError
from kgc.io import benchmarks
from kgc.io.graphs import Source
from kgc.io.inspection import summary
from kgc.io.tables import clean

FACTS = [("007", "knows", "7"), ("NA", "knows", "007"), ("Zoë", "lives in", "NA")]


@pytest.mark.parametrize(
    "content",
    [
        "007,knows,7\nNA,knows,007\nZoë,lives in,NA\n",
        "007\tknows\t7\r\n\r\nNA\tknows\t007\r\n Zoe\u0308 \tlives in\tNA\r\n007\tknows\t7",
        "\ufeffsep=;\nHead;Relation;Tail\n007;knows;7\nNA;knows;007\nZoë;lives in;NA\n;;\n",
        "who,how,whom\n007,knows,7\nNA,knows,007\nZoë,lives in,NA\n".encode("cp1252"),
        "object\tweight\tsubject\tpredicate\n7\t1\t007\tknows\n007\t1\tNA\tknows\nNA\t2\tZoë\tlives in".encode(
            "utf-16"
        ),
        ",0,1,2\n0,007,knows,7\n1,NA,knows,007\n2,Zoë,lives in,NA\n",
        '"head" "relation" "tail"\n"1" "007" "knows" "7"\n"2" "NA" "knows" "007"\n"3" "Zoë" "lives in" "NA"\n',
        "# made today\nhead|relation|tail|\n007|knows|7|\rNA|knows|007|\rhead|relation|tail|\rZoë|lives in|NA|",
        "Source,Target,Type,Label\n007,7,Directed,knows\nNA,007,Directed,knows\nZoë,NA,Directed,lives in\n",
    ],
)
def test_ordinary_savings_give_the_same_facts(tmp_path, content):
    assert read(written(tmp_path, content)).facts == FACTS


ids = st.text(st.sampled_from("ab7 ,;|\"'é中#=\n"), min_size=1, max_size=6).map(clean).filter(bool)


@given(st.lists(st.tuples(ids, ids, ids), min_size=1, max_size=8, unique=True), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_reads_back(tmp_path_factory, facts, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("head", "relation", "tail"), *facts])
    assert read(written(tmp_path_factory.mktemp("csv"), text.getvalue())).facts == facts


def test_a_fact_that_reads_like_a_header_drops_nothing_above_it(tmp_path):
    assert len(read(written(tmp_path, "a,type,b\nsubject,type,object\nb,type,a\n")).facts) == 3


def test_rows_with_an_empty_cell_are_reported_by_line(tmp_path):
    source = read(written(tmp_path, "a,r,b\nb,,c\nb,r,a\nc,r\n"))
    assert source.facts == [("a", "r", "b"), ("b", "r", "a")]
    assert "2 of 4 rows, at line 2, 4" in source.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "head,relation,tail\n", "holds no fact"),
        ("a.csv", "a,b\nb,c\n", "line 1: three columns"),
        ("a.csv", "a,r,b\nb,r,c\nParis, France,r,c\n", "line 3: 4 cells"),
        ("a.csv", 'a,r,b\nb,r,"c\nc,r,a\n', "line 2: a quote is not closed"),
        ("a.csv", bytes(range(256)), "not a text table"),
        ("a.csv.gz", gzip.compress(b"a,r,b\n" * 99, mtime=0)[:-9], "cannot be read"),
        ("a.csv", "from,to,rel\na,b,knows\nb,c,knows\n", "does not look like relations"),
        ("a.csv", "Москва,столица,Россия\n".encode("cp1251"), "save it as UTF-8"),
        ("a.xls", "", "save it as CSV or .xlsx"),
        ("a.xlsx", "a,r,b", "not a whole workbook"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("a.jsonl", '["a", "r", "b"]\n["b", "r"', "line 2: this is not JSON Lines"),
        ("a.json", '[{"head": "a", "relation": "r", "tail": "b"}]', "each line must be one object"),
        ("a.csv", "x,y,kind\n" + "".join(f"a{n},b{n},r\n" for n in range(9)), "does not look like relations"),
    ],
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(written(tmp_path, content, name)).required("train")


def test_row_order_changes_nothing(tmp_path):
    header, *rows = (GRAPH / "train.tsv").read_text("utf-8").splitlines()
    turned = read(written(tmp_path, "\n".join([header, *reversed(rows)]))).graph()
    original = read(GRAPH / "train.tsv").graph()
    assert turned.entities == original.entities
    assert (turned.facts == original.facts).all()


def test_side_files_give_names_and_add_entities(tmp_path):
    written(tmp_path, "a\tr\tb\nb\tr\ta\n", "train.tsv")
    written(tmp_path, 'a\t"Weird Al" Yankovic\nc\tCarol\n', "entity_names.tsv")
    written(tmp_path, gzip.compress(b"b\tone, two\n"), "entity_descriptions.tsv.gz")
    entities = read(tmp_path).graph().entities
    assert entities.names == ['"Weird Al" Yankovic', "b", "Carol"]
    assert entities.descriptions == ["", "one, two", ""]


def test_every_sample():
    samples = shared("samples")
    cases = [line.split("\t")[:2] for line in (samples / "cases.tsv").read_text("utf-8").splitlines()[1:]]
    assert len(cases) > 25
    for name, expected in cases:
        if expected == "refused":
            with pytest.raises(InputError, match=name):
                read(samples / name)
        else:
            lines = (samples / expected).read_text("utf-8").splitlines()
            assert set(read(samples / name).facts) == {tuple(json.loads(line)) for line in lines}, name


def test_a_benchmark_is_found_by_name(monkeypatch):
    monkeypatch.setenv("KGC_DATA", str(shared("data")))
    found = summary(read("FB15k-237"))
    assert found["splits"] == {"train": 272_115, "valid": 17_535, "test": 20_466}
    assert (found["entities"], found["relations"]) == (14_541, 237)


def test_a_benchmark_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "tiny.tar.gz", "w:gz") as archive:
        archive.add(shutil.copy(GRAPH / "train.tsv", tmp_path), "release/train.txt")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/tiny.tar.gz"
        monkeypatch.setitem(benchmarks.DOWNLOADS, "tiny", benchmarks.Download(url, "sha256:" + "0" * 64))
        with pytest.raises(InputError, match="could not be downloaded"):
            read("tiny")
        monkeypatch.setitem(benchmarks.DOWNLOADS, "tiny", benchmarks.Download(url, None))
        downloaded = read("tiny").facts
        server.shutdown()
    assert downloaded == read("tiny").facts == read(GRAPH / "train.tsv").facts


def test_types_come_from_a_folders_side_files(tmp_path):
    (tmp_path / "train.tsv").write_text("a\tr\tb\nb\tr\tc\n")
    (tmp_path / "entity_types.csv").write_text("entity,type\nb,T2\na,T1\nb,T1\nb,T1\nelsewhere,T3\nc,\n")
    (tmp_path / "types.tsv").write_text("T1\tcity\ta large town\nT3\triver\n")
    graph = Source.read(tmp_path, "train").graph()
    assert (graph.types.ids, graph.types.names) == (["T1", "T2"], ["city", "T2"])
    assert graph.typings.tolist() == [[0, 0], [1, 0], [1, 1]]
