import numpy as np
import pytest
from support import graph_of, random_facts, shared

from kgc.budget import Budget
from kgc.graph import Fold, Split, among, both_directions, distinct_queries
from kgc.training import read_split

FACTS = random_facts(60, 3, 2000)


def test_a_single_file_holds_out_a_slice_and_answers_from_the_whole():
    split = Split.of(graph_of(FACTS, 60), None, seed=0)
    assert len(split.held_out) == len(FACTS) // 10
    assert len(split.fitting_facts) + len(split.held_out) == len(split.graph.facts) == len(FACTS)
    assert not among(split.held_out, split.fitting_facts).any()


def test_validation_facts_that_repeat_training_facts_are_not_held_out():
    split = Split.of(graph_of(FACTS[:1500], 60), FACTS[1400:], seed=0)
    assert (split.held_out == FACTS[1500:]).all()
    assert (split.fitting_facts == FACTS[:1500]).all()


def test_each_held_out_query_is_in_exactly_one_fold():
    split = Split.of(graph_of(FACTS, 60), None, seed=0)
    folds = [split.queries(fold).tolist() for fold in Fold]
    assert all(folds)
    assert (
        sorted(query for fold in folds for query in fold)
        == distinct_queries(both_directions(split.held_out))[0].tolist()
    )


@pytest.mark.parametrize(("graph", "avoids"), [("fb15k-237", True), ("umls", False)])
def test_training_asks_like_the_validation_facts(graph, avoids):
    split, _ = read_split(shared(f"data/{graph}"), 0, Budget())
    shown, hidden = split.hide(0.04, np.random.default_rng(0))
    asked = split.like_held_out(hidden, shown)
    assert split.avoids_joined_pairs == avoids
    assert among(asked[:, ::2], both_directions(shown)[:, ::2]).any() != avoids
