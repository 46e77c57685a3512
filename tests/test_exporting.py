import csv
import json

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

import kgc
from kgc.io.results import FACT_FORMATS, write_table
from kgc.io.tables import clean

AWKWARD = [
    "007",
    "7",
    "NA",
    "null",
    "1e5",
    "=A1",
    "'=A1",
    "-1",
    "@a",
    '"a" b',
    "a,b;c\td",
    "a\nb",
    "東京",
    "<b>",
    "#N/A",
]
AWKWARD += ["urn:kgc:a%20b", "http://v/é", "_:b0", "head"]
FACTS = [(head, "+r", AWKWARD[(place + step) % len(AWKWARD)]) for place, head in enumerate(AWKWARD) for step in (1, 2)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    kgc.train(FACTS, time=1).save(folder := tmp_path_factory.mktemp("awkward"))
    return kgc.load(folder)


@pytest.mark.parametrize("extension", FACT_FORMATS)
def test_awkward_ids_survive_from_training_to_every_format(model, tmp_path, extension):
    suggestions, path = model.suggest(60), tmp_path / f"out{extension}"
    kgc.write(suggestions, path)
    assert read(path).facts == [(each.head, each.relation, each.tail) for each in suggestions]
    kgc.write(model.score([*FACTS, ("nobody", "+r", "7")]), path)
    assert read(path).facts == FACTS
    completions = model.complete_many([("nobody", "+r", "?"), *(("?", "+r", id_) for id_ in AWKWARD)], k=2)
    kgc.write(completions, path)
    if extension == ".jsonl":
        assert [json.loads(line)["tail"] for line in path.read_text("utf-8").splitlines()[1:]] == AWKWARD
        with pytest.raises(kgc.InputError, match="holds queries"):
            read(path)
    else:
        assert read(path).facts == [(answer.id, "+r", each.tail) for each in completions for answer in each.answers]


def test_no_cell_starts_like_a_formula(model, tmp_path):
    for name in "a.csv", "a.xlsx":
        kgc.write(model.suggest(60), tmp_path / name)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s", "n"}


def test_tables_hold_ids_where_names_were_asked(trained):
    table = kgc.to_frame(kgc.load(trained).complete_many([("portugal", "BORDERS", "?")], k=2, explain=True))
    assert table.select("head", "relation", "rank").rows() == [("Portugal", "borders", 1), ("Portugal", "borders", 2)]
    assert table["evidence"].null_count() == 0


def test_embeddings_come_with_their_ids(model, tmp_path):
    for name in "a.parquet", "a.tsv":
        write_table(tmp_path / name, model.embeddings())
    whole, flat = pl.read_parquet(tmp_path / "a.parquet"), pl.read_csv(tmp_path / "a.tsv", separator="\t")
    assert whole["id"].to_list() == sorted(AWKWARD)
    assert flat["code_3"].to_list() == whole["code"].arr.last().to_list()
    assert flat["embedding_0"].to_list() == pytest.approx(whole["embedding"].arr.first().to_list())


ids = st.text(st.sampled_from("a7 ,;|\"'=-@é中#%:<\\\n\t"), min_size=1, max_size=5).map(clean).filter(bool)


@given(st.lists(st.tuples(ids, ids, ids), min_size=1, max_size=5, unique=True), st.sampled_from(FACT_FORMATS))
def test_any_ids_read_back(tmp_path_factory, facts, extension):
    path = tmp_path_factory.mktemp("out") / f"a{extension}"
    kgc.write([kgc.ScoredFact(*fact, confidence=0.5) for fact in facts], path)
    assert read(path).facts == facts
