import json
import socket
import subprocess
import sys

import kgc
from kgc.demo import GRAPH
from kgc.io.folders import read_folder


def test_help_loads_no_heavy_library():
    trace = subprocess.run([sys.executable, "-X", "importtime", "-m", "kgc", "--help"], capture_output=True, text=True)
    assert "finetune" in trace.stdout
    assert not {"torch", "transformers", "numba"} & set(trace.stderr.split())


def test_the_demo_prints_named_answers_from_every_stage(run, tiny_llama):
    output = run("demo", "--base", tiny_llama, "--time", "15s")
    assert "(Portugal, borders, ?)" in output
    assert "Stages: retrieval, rerank, refine" in output


def test_train_then_finetune_then_export(run, tiny_llama, tmp_path):
    run("train", GRAPH / "train.tsv", "-o", tmp_path / "model", "--time", "8s", "--encoder", "rrea")
    assert "run `kgc finetune`" in run("export", tmp_path / "model", "-o", tmp_path / "export", status=2)
    run("finetune", tmp_path / "model", "--base", tiny_llama, "--time", "6s")
    for _ in range(2):
        assert run("export", tmp_path / "model", "-o", tmp_path / "export").startswith("vllm serve")
    assert "not an exported model" in run("export", tmp_path / "model", "-o", tmp_path / "model", status=2)


def test_the_command_line_and_python_agree(run, tuned):
    printed = json.loads(run("complete", tuned, "--tail", "germany", "--relation", "is a city of", "-k", 3, "--json"))
    assert printed == kgc.load(tuned).complete(tail="germany", relation="is a city of", k=3).to_dict()
    assert list(printed) == ["head", "relation", "tail", "stages", "answers"]
    assert list(printed["answers"][0]) == ["id", "name", "score", "confidence"]


def test_a_queries_file_gets_one_line_a_row(run, trained, tmp_path):
    (tmp_path / "q.csv").write_text(
        "Portugal,borders,?\n?,nope,Spain\nSpain,borders,France\nSpain,,?\nPortugal,borders,?\n"
    )
    run("complete", trained, "--queries", tmp_path / "q.csv", "-o", tmp_path / "out.jsonl")
    results = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()]
    assert ["error" in result for result in results] == [False, True, True, True, False]
    assert ["answers" in result for result in results] == [True, False, False, False, True]


def test_evaluation_as_json_and_as_a_table(run, tuned):
    report = json.loads(run("evaluate", tuned, GRAPH, "--json"))
    assert report["rankings"] == 120
    assert list(report["stages"]) == ["retrieval", "refine", "rerank"]
    assert report["mrr"] == report["stages"]["rerank"]["mrr"]
    assert json.loads(run("evaluate", tuned, GRAPH, "--json", "--no-llm"))["mrr"] == report["stages"]["refine"]["mrr"]
    assert json.loads(run("evaluate", tuned, GRAPH, "--json", "--limit", 7))["queries"] == 7
    assert f"{report['mrr']:.3f}" in run("evaluate", tuned, GRAPH)


def test_unknown_names(run, trained):
    assert "did you mean 'Portugal'" in run("complete", trained, "--head", "Portugl", "--relation", "borders", status=2)
    assert "unknown relation '[b]'" in run("complete", trained, "--head", "Portugal", "--relation", "[b]", status=2)


def test_an_unreachable_endpoint(run, tuned):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"{url} cannot be reached" in run("evaluate", tuned, GRAPH, "--llm-url", url, status=2)


def test_a_damaged_model(run, model_copy):
    next(model_copy.glob("retrieval*")).write_bytes(b"")
    assert "is damaged: retrieval" in run("evaluate", model_copy, GRAPH, status=2)


def test_a_failed_run_leaves_the_model(run, model_copy, tmp_path):
    before = read_folder(model_copy)
    (tmp_path / "empty.csv").touch()
    assert "empty.csv is empty" in run("train", tmp_path / "empty.csv", "-o", model_copy, status=2)
    assert "cannot be loaded" in run("finetune", model_copy, "--base", tmp_path, status=2)
    assert read_folder(model_copy) == before


def test_a_facts_file_gets_one_score_a_row(run, trained, tmp_path):
    facts = [("Portugal", "borders", "Spain"), ("Portugal", "borders", "?"), ("Laos", "borders", "Chile")]
    (tmp_path / "facts.csv").write_text("\n".join(["tail,relation,head", *(",".join(fact[::-1]) for fact in facts)]))
    run("score", trained, tmp_path / "facts.csv", "-o", tmp_path / "out.jsonl")
    results = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()]
    assert results == [result.to_dict() for result in kgc.load(trained).score(facts)]
    assert ["confidence" in result for result in results] == [True, False, True]
    assert "unknown entity '?'" in run("score", trained, tmp_path / "facts.csv")


def test_suggest_review_update_and_explain(run, model_copy, tmp_path):
    run("suggest", model_copy, "-k", 5, "--relation", "borders", "-o", tmp_path / "list.csv")
    assert run("inspect", tmp_path / "list.csv", "--facts").count('"borders"') == 5
    (tmp_path / "types.csv").write_text("id,type\nLaos,inland\nChad,inland\n")
    assert "added: 5" in run("update", model_copy, "--add", tmp_path / "list.csv", "--entities", tmp_path / "types.csv")
    (tmp_path / "allowed.txt").write_text("Laos\nPeru\n")
    query = "complete", model_copy, "--head", "Portugal", "--relation", "borders", "--explain"
    assert "Laos:\n    No path or similar" in run(*query, "--type", "inland", "--allowed", tmp_path / "allowed.txt")
    assert "-[borders]-" in run(*query)


def test_the_report_is_one_page_in_which_names_stay_text(run, trained, tmp_path):
    (tmp_path / "<b>.csv").write_text("Portugal,borders,Chile\nLaos,<script>,Chad\n")
    report = json.loads(run("evaluate", trained, tmp_path / "<b>.csv", "-o", tmp_path / "report.html", "--json"))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f'<rect width="{report["relations"]["borders"]["mrr"]:.4f}"' in page
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>", "src=", "href="))


def test_the_device_is_checked(run, trained):
    query = "complete", trained, "--head", "Portugal", "--relation", "borders", "--device"
    assert "Spain" in run("complete", trained, "--tail", "Spain", "--relation", "borders", "--device", "cpu")
    assert "cuda:99 cannot be used" in run(*query, "cuda:99", status=2)
    assert "must be cpu, cuda or cuda:N" in run(*query, "gpu", status=2)
