"""Suggestions, evidence and restricted answers."""

from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from support import fact_arrays, read, written

import kgc
from kgc.demo import GRAPH
from kgc.errors import InputError
from kgc.suggesting import _spread

SPLITS = {name: set(facts.rows()) for name, facts in read(GRAPH).splits.items()}


def fact_of(suggestion):
    return suggestion.head, suggestion.relation, suggestion.tail


@pytest.fixture(scope="module")
def suggested(trained):
    return kgc.load(trained).suggest(100)


def test_suggestions_are_new_spread_out_and_often_true(suggested):
    facts = list(map(fact_of, suggested))
    assert len(set(facts) - SPLITS["train"] - SPLITS["valid"]) == 100
    assert all(head != tail for head, _, tail in facts)
    assert max(Counter(end for fact in facts for end in fact[::2]).values()) <= 3
    assert len(SPLITS["test"].intersection(facts[:20])) >= 10
    assert [each.confidence for each in suggested] == sorted((each.confidence for each in suggested), reverse=True)


def test_evidence_is_made_of_the_graphs_facts_and_joins_the_two_entities(suggested):
    reasons = [(each, reason) for each in suggested for reason in each.evidence]
    assert {reason.kind for _, reason in reasons} == {"path", "similar"}
    for each, reason in reasons:
        assert set(map(astuple, reason.facts)) <= SPLITS["train"]
        assert {each.head, each.tail} <= {end for fact in reason.facts for end in (fact.head, fact.tail)}


def test_a_path_shows_its_direction_and_no_evidence_is_said_to_be_none(trained):
    model = kgc.load(trained)
    model.update([("Mu", "borders", "Ys"), ("Oz", "has capital", "Emerald")])
    answers = model.complete("Ys", relation="borders", explain=True, allowed=["Mu", "Emerald"]).answers
    assert [[reason.text for reason in answer.evidence] for answer in answers] == [["Ys <-[borders]- Mu"], []]


def test_a_reviewed_list_is_fed_back(trained, suggested, tmp_path):
    model, (accepted, rejected, undecided) = kgc.load(trained), map(fact_of, suggested[:3])
    table = kgc.to_frame(suggested[:3]).to_pandas().assign(verdict=["Yes", "no", ""])
    table.to_excel(tmp_path / "list.xlsx", index=False)
    with pytest.raises(InputError, match="give it as --reviewed"):
        model.update(tmp_path / "list.xlsx")
    model.update(reviewed=tmp_path / "list.xlsx")
    model.save(tmp_path / "model")
    model = kgc.load(tmp_path / "model")
    assert [each.known for each in model.score([accepted, rejected, undecided])] == [True, False, False]
    assert {accepted, rejected, undecided} & set(map(fact_of, model.suggest(100))) == {undecided}
    assert rejected[2] not in [answer.id for answer in model.complete(rejected[0], relation=rejected[1]).answers]
    assert rejected[0] not in [answer.id for answer in model.complete(tail=rejected[2], relation=rejected[1]).answers]
    with pytest.raises(InputError, match="line 2: a verdict is yes, no or empty, not 'maybe'"):
        model.update(reviewed=written(tmp_path, "head,relation,tail,verdict\na,r,b,maybe"))


@pytest.mark.parametrize("count", [1, 2, 12])
def test_tiny_graphs_of_one_relation_train_and_suggest(count):
    facts = [(f"e{number}", "next", f"e{number + 1}") for number in range(count)]
    found = list(map(fact_of, kgc.train(facts, time=1).suggest(5)))
    assert not set(found) & set(facts)
    assert len(found) == 5 or count < 3


@given(fact_arrays)
def test_spreading_takes_as_many_as_asked_in_order(facts):
    chances = np.random.default_rng(0).random(len(facts))
    chosen = _spread(facts, chances, 20)
    assert len(set(chosen)) == min(20, len(facts))
    assert chosen[0] == chances.argmax()
    assert (np.diff(chances[chosen]) < 0).all()


@pytest.mark.parametrize("scored", [1024, 8])
def test_restriction_reaches_past_the_retrieval_cut(tuned, monkeypatch, scored):
    monkeypatch.setattr("kgc.retrieval.retriever.MOST_ALLOWED_SCORED", scored)
    model = kgc.load(tuned)
    ids = model.model.split.graph.entities.ids
    near = {answer.id for answer in model.complete("Portugal", relation="borders", k=256).answers}
    far = sorted(set(ids) - near - {fact[2] for fact in SPLITS["train"] if fact[:2] == ("Portugal", "borders")})[:30]
    model.update(entities=[(id_, "", "", "remote") for id_ in far])
    answers = model.complete("Portugal", relation="borders", k=8, type="remote").answers
    assert len(answers) == 8
    assert {answer.id for answer in answers} <= set(far)
    assert answers[0].confidence < 0.05  # being the only ones allowed makes them no likelier
    assert [
        each.id
        for each in model.complete("Portugal", relation="borders", type="remote", allowed=[far[3], "Laos"]).answers
    ] == [far[3]]
    assert not model.complete("Portugal", relation="borders", allowed=[]).answers
    with pytest.raises(InputError, match="unknown type 'remot'; did you mean"):
        model.complete("Portugal", relation="borders", type="remot")
