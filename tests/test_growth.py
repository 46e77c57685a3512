"""Updates, and what is kept across them."""

import numpy as np
import pytest
from support import read, scores_of, written

import kgc
from kgc.demo import GRAPH
from kgc.errors import InputError

FACTS = read(GRAPH).splits["train"].rows()
NEW = [("Atlantis", "borders", "Portugal"), ("Atlantis", "borders", "Morocco"), ("Spain", "borders", "Atlantis")]


def codes(model):
    return {id_: tuple(code) for id_, code in model.embeddings().select("id", "code").iter_rows()}


def test_a_new_entity_is_answered_at_once_and_old_codes_stay(tuned, tmp_path):
    model = kgc.load(tuned)
    before = codes(model)
    report = model.update([*NEW, FACTS[0]])
    assert (report.added, report.already_held, report.new_entities, report.retraining_due) == (3, 1, 1, [])
    model.save(tmp_path)
    again = kgc.load(tmp_path)
    assert codes(again).items() > before.items()
    assert len(set(codes(again).values())) == len(before) + 1
    completion = again.complete("Atlantis", relation="borders", k=3)
    assert completion == model.complete("Atlantis", relation="borders", k=3)
    assert completion.answers[0].id == "Spain"


def test_removing_what_was_added_gives_the_earlier_answers(trained):
    model, queries = kgc.load(trained), [(*fact[:2], "?") for fact in FACTS[::40]]
    before, parts = model.complete_many(queries), model.model.refinement.parts
    model.update(NEW)
    assert model.update(remove=[*NEW, ("no", "such", "fact")]) == kgc.Update(0, 0, 3, 1, 0, 0, 1, [])
    assert scores_of(model.complete_many(queries)) == scores_of(before)
    assert np.array_equal(model.model.refinement.parts, parts)


def test_an_entity_with_a_row_stays_without_facts_and_gets_no_confidence(trained):
    model = kgc.load(trained)
    model.update(NEW, entities=[("Atlantis", "Lost Island", "", "myth")])
    with pytest.raises(InputError, match="no id, but the name of 'Atlantis'"):
        model.update([("Lost Island", "borders", "Spain")])
    assert model.update(remove=NEW).gone_entities == 0
    completion = model.complete("Lost Island", relation="borders").to_dict()
    assert "has no fact" in completion["note"]
    assert {answer["confidence"] for answer in completion["answers"]} == {None}
    [scored] = model.score(NEW[:1])
    assert (scored.confidence, scored.score < 0) == (None, True)


def test_facts_of_a_new_relation_wait_for_training_on_the_model_itself(model_copy, caplog):
    model = kgc.load(model_copy)
    report = model.update([("Spain", "trades with", "Atlantis")], reviewed=[("Laos", "borders", "Chile", "no")])
    assert "'trades with'" in report.retraining_due[0]
    assert "Retraining is due" in caplog.text
    assert "needs `kgc train" in model.score([("Spain", "trades with", "Atlantis")])[0].error
    assert "rejected" in model.score([("Laos", "borders", "Chile")])[0].note
    model.save(model_copy)
    retrained = kgc.train(model_copy, time=2)
    assert retrained.score([("Spain", "trades with", "Atlantis")])[0].known
    assert len(retrained.model.split.held_out) == len(model.model.split.held_out)
    assert retrained.model.remarks.rejected.rows() == [("Laos", "borders", "Chile")]


def test_drift_adds_up_over_updates(trained):
    model = kgc.load(trained)
    assert not model.update(remove=FACTS[:300]).retraining_due
    assert "600 facts have changed" in model.update(remove=FACTS[300:600]).retraining_due[0]
    with pytest.raises(InputError, match="no fact to answer from"):
        model.update(remove=FACTS)


def test_a_first_row_of_new_entities_is_no_header(trained, tmp_path):
    assert kgc.load(trained).update(written(tmp_path, "Mu,borders,Ys\nOz,has capital,Emerald\n")).added == 2


def test_a_tiny_graph_can_outgrow_its_codes():
    model = kgc.train([("a", "r", "b"), ("b", "r", "c")], time=1)
    model.update([(f"n{number}", "r", "a") for number in range(300)])
    assert len(model.complete("n7", relation="r").answers) == 10


def test_a_new_id_that_differs_only_in_case_is_pointed_out(trained, caplog):
    assert kgc.load(trained).update([("portugal", "borders", "France"), ("Mu", "borders", "Spain")]).new_entities == 2
    assert "new entities: 'portugal' beside 'Portugal'." in caplog.text
