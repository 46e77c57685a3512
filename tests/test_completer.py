import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import MANY_QUERIES, scores_of, to_the_bit

import kgc
from kgc.demo import GRAPH, QUESTIONS
from kgc.graph import both_directions
from kgc.io.folders import read_folder
from kgc.io.graphs import Source
from kgc.pipeline import Pipeline
from kgc.prompts.facts import telling_facts
from kgc.rerank.local import LocalModel


def test_it_finds_facts_that_it_never_saw(trained):
    model = kgc.load(trained)
    completion = model.complete(head="Portugal", relation="borders", k=3)
    assert completion.answers[0].name == "Spain"
    assert completion.stages == ["retrieval", "refine"]
    assert 1 > completion.answers[0].confidence > completion.answers[2].confidence >= 0
    assert model.evaluate(GRAPH)["mrr"] > 0.8


def test_known_facts_are_left_out_in_both_directions(trained):
    model, facts = kgc.load(trained), set(Source.read(GRAPH, "train").facts)
    tails = model.complete(head="Brazil", relation="borders", k=5000).answers
    heads = model.complete(tail="Europe", relation="is on continent", k=5000).answers
    assert min(len(tails), len(heads)) > 256
    assert facts.isdisjoint(("Brazil", "borders", answer.id) for answer in tails)
    assert facts.isdisjoint((answer.id, "is on continent", "Europe") for answer in heads)


def test_a_batch_answers_as_single_queries_do(tuned):
    model = kgc.load(tuned)
    batch = model.complete_many([QUESTIONS[0], ("Atlantis", "borders", "?"), *QUESTIONS[1:]], k=3)
    assert "unknown entity 'Atlantis'" in batch.pop(1).error
    for together, question in zip(batch, QUESTIONS, strict=True):
        [alone] = model.complete_many([question], k=3)
        assert together.stages == ["retrieval", "rerank", "refine"]
        assert [a.score for a in together.answers] == pytest.approx([a.score for a in alone.answers], abs=2e-3)


@to_the_bit
def test_the_test_file_changes_no_weight_tuned_value_candidate_or_prompt(tuned, tiny_llama, tmp_path, monkeypatch):
    graph = shutil.copytree(GRAPH, tmp_path / "graph")
    with (graph / "test.tsv").open("a", encoding="utf-8") as test:
        test.write("Portugal\tborders\tFrance\nPortugal\tborders\tAtlantis\nMali\trules\tLaos\n")
    kgc.train(graph).finetune(tiny_llama, beta=0.5).save(tmp_path / "model")
    assert read_folder(tmp_path / "model") == read_folder(tuned)

    # The same queries with other answers, and so with another filter.
    seen, log_odds = [], LocalModel.log_odds
    monkeypatch.setattr(LocalModel, "log_odds", lambda *args: seen.append(args[1]) or log_odds(*args))
    reports = []
    for pairs in [("Portugal", "Spain"), ("Uruguay", "Brazil")], [("Portugal", "Brazil"), ("Uruguay", "Spain")]:
        lines = ["head,relation,tail", *(f"{head},has capital,{tail}" for head, tail in pairs)]
        (tmp_path / "test.csv").write_text("\n".join(lines))
        reports.append(kgc.load(tuned).evaluate(tmp_path / "test.csv"))
    assert reports[0]["mrr"] != reports[1]["mrr"]
    assert seen[0] == seen[1]


def test_a_reranker_that_does_not_help_is_never_asked(trained, tiny_llama, monkeypatch):
    monkeypatch.setattr("kgc.finetune.training.LEARNING_RATE_TIMES_WIDTH", 0.0)
    monkeypatch.setattr("kgc.finetune.training.EPOCHS", 0)
    model = kgc.load(trained).finetune(tiny_llama)
    assert model.model.reranker.weights.beta == 0
    assert model.complete_many(QUESTIONS) == kgc.load(trained).complete_many(QUESTIONS)


def test_cosc_keeps_the_papers_order_and_reorders_only_its_twenty(trained, tiny_llama, tmp_path):
    kgc.load(trained).finetune(tiny_llama, method="cosc", time="8s").save(tmp_path)
    retrieved, reranked, refined = kgc.load(tmp_path).pipeline.run(np.array([[entity, 0] for entity in range(20)]))
    assert (reranked.name, refined.name) == ("rerank", "refine")
    assert (np.sort(retrieved.candidates.entities[:, :20]) == np.sort(reranked.candidates.entities[:, :20])).all()
    assert (reranked.candidates.entities[:, 10:] == refined.candidates.entities[:, 10:]).all()


@pytest.mark.parametrize("method", ["verdict", "cosc"])
def test_too_few_held_out_queries_give_fixed_weights(trained, tiny_llama, monkeypatch, caplog, method):
    monkeypatch.setattr("kgc.rehearsal.FEWEST_QUERIES", 1000)
    completion = kgc.load(trained).finetune(tiny_llama, method=method, time="2s").complete("Laos", relation="borders")
    assert "weight is fixed" in caplog.text
    assert "rerank" in completion.stages
    assert completion.answers[-1].confidence < 0.2


def test_facts_with_unknown_ids_are_ranked_as_missed(trained, tmp_path):
    (tmp_path / "test.csv").write_text("Portugal,borders,Spain\nPortugal,borders,Atlantis\nMali,rules,Laos\n")
    report = kgc.load(trained).evaluate(tmp_path / "test.csv")
    assert report["rankings"] == 6
    assert report["candidate_recall"]["all"] == pytest.approx(2 / 6)
    assert report["relations"]["rules"]["mrr"] < 0.01


@pytest.mark.parametrize(
    ("queries", "k"), [([("Laos", "borders")], 3), (QUESTIONS[0], 3), (QUESTIONS, "3"), (QUESTIONS, 0)]
)
def test_misshapen_arguments_are_input_errors(trained, queries, k):
    with pytest.raises(kgc.InputError):
        kgc.load(trained).complete_many(queries, k=k)


def test_facts_of_the_graph_itself_are_refused(trained):
    with pytest.raises(kgc.InputError, match="in the model's own graph"):
        kgc.load(trained).evaluate(GRAPH / "train.tsv")


def test_a_tiny_file_trains_and_answers_after_the_file_is_gone(tmp_path, tiny_llama, caplog):
    (tmp_path / "facts.csv").write_text("007,knows,7\n7,knows,NA\n")
    kgc.train(tmp_path / "facts.csv").save(tmp_path / "model")
    assert "alpha is fixed" in caplog.text
    (tmp_path / "facts.csv").unlink()
    model = kgc.load(shutil.move(tmp_path / "model", tmp_path / "moved"))
    assert {answer.id for answer in model.complete("007", relation="knows").answers} == {"007", "NA"}
    with pytest.raises(kgc.InputError, match="too small"):
        model.finetune(tiny_llama)


def test_validation_facts_are_refined_out_of_fold(trained, caplog):
    model = kgc.load(trained)
    fair = Pipeline.of(model.model, held_out=True).refine
    candidates = model.pipeline.retriever.retrieve(model.model.split.queries(), 100)
    assert not np.allclose(fair(candidates), model.pipeline.refine(candidates))
    model.pipeline = replace(model.pipeline, refine=None)  # the one that has seen them must not be called
    assert model.evaluate(GRAPH, split="valid")["mrr"] > 0.5
    assert "held out for tuning" in caplog.text


def test_a_trace_gives_each_stages_own_order(tuned):
    answers = kgc.load(tuned).complete("Laos", relation="borders", trace=True).answers
    before = {
        answer.id: answer.score for answer in kgc.load(tuned, llm=False).complete("Laos", relation="borders").answers
    }
    for place, answer in enumerate(answers, 1):
        _, refined, reranked = answer.trace
        assert reranked == kgc.Standing("rerank", place, answer.score)
        assert refined == kgc.Standing("refine", list(before).index(answer.id) + 1, before[answer.id])


def test_stages_name_the_reranker_only_where_it_was_asked(tuned):
    model, without = kgc.load(tuned), kgc.load(tuned, llm=False).complete_many(MANY_QUERIES[:20])
    model.pipeline = replace(model.pipeline, weights=replace(model.pipeline.weights, least_doubt=0.3))
    results = model.complete_many(MANY_QUERIES[:20])
    changed = [scores_of([now]) != scores_of([then]) for now, then in zip(results, without, strict=True)]
    assert ["rerank" in result.stages for result in results] == changed
    assert any(changed) and not all(changed)


def test_a_time_limit_that_leaves_no_room_to_learn_is_pointed_out(tiny_llama, caplog):
    kgc.train(GRAPH, time=0.01).finetune(tiny_llama, time=0.01)
    assert "left retrieval only 1 steps" in caplog.text
    assert "left the reranker only 1 steps" in caplog.text


def test_tuning_prompts_quote_no_held_out_fact(tiny_llama, monkeypatch):
    """Cut from a single file, those facts are part of the answering graph."""
    model, quoted = kgc.train(GRAPH / "train.tsv", time="3s", text=False), []
    monkeypatch.setattr(
        "kgc.prompts.builder.telling_facts", lambda *args: quoted.append(args[0]) or telling_facts(*args)
    )
    held_out = both_directions(model.finetune(tiny_llama, time="2s", beta=1).model.split.held_out)
    assert quoted and not any(graph.holds(held_out[:, :2], held_out[:, 2:]).any() for graph in quoted)
