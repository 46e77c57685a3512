import pytest

import kgc
from kgc.demo import GRAPH
from kgc.io.graphs import Source


@pytest.fixture(scope="module")
def model(trained):
    return kgc.load(trained)


def test_a_fact_has_the_confidences_of_its_two_queries(model):
    [fact] = model.score([("Portugal", "borders", "Spain")])
    for given, confidence in ({"head": "Portugal"}, fact.tail_confidence), ({"tail": "Spain"}, fact.head_confidence):
        answers = model.complete(**given, relation="borders").answers
        [answer] = [answer for answer in answers if answer.id in {"Portugal", "Spain"} - set(given.values())]
        assert confidence == pytest.approx(answer.confidence, rel=1e-2)
    assert fact.confidence == pytest.approx((fact.tail_confidence * fact.head_confidence) ** 0.5, rel=1e-2)


def test_every_pair_gets_a_score_of_its_own_however_far_apart(model):
    ids = model.model.split.graph.entities.ids
    facts = [fact for fact in model.score([("Portugal", "borders", id_) for id_ in ids]) if not fact.known]
    assert len(facts) == len(ids)
    assert all(-100 < fact.score < 0 and (fact.note or 0 < fact.confidence < 1) for fact in facts)
    assert len({fact.score for fact in facts}) > 0.5 * len(facts)
    assert max(facts, key=lambda fact: fact.confidence or 0).tail == "Spain"


def test_known_facts_and_bad_rows_keep_their_places(model):
    held = Source.read(GRAPH, "train").facts[0]
    unknown, known, empty, new = model.score(
        [("Atlantis", *held[1:]), held, ("", "", ""), ("Laos", "borders", "Chile")]
    )
    assert (known.known, known.confidence, new.known) == (True, 1, False)
    assert new.confidence < 0.01
    assert "unknown entity" in unknown.error
    assert "empty" in empty.error


def test_confidences_are_calibrated_on_test_facts(model):
    calibration = model.evaluate(GRAPH)["calibration"]
    assert calibration["top_1"]["brier"] < 0.21  # seeds give 0.13 to 0.19, and a constant 0.5 has 0.25
    assert calibration["top_10"]["error"] < 0.04
