from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc.eval.links import link_quality, link_ranks
from kgc.matching.assignment import Pairs, accepted, beliefs

pair_sets = st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1).map(
    lambda rows: Pairs.of([np.array([*rows])])
)


def exact_chances(pairs, log_odds):
    matchings = [
        list(chosen)
        for size in range(6)
        for chosen in combinations(range(len(log_odds)), size)
        if all(len(set(side[list(chosen)])) == size for side in pairs)
    ]
    weights = np.array([np.exp(log_odds[chosen].sum()) for chosen in matchings])
    return [weights[[pair in chosen for chosen in matchings]].sum() / weights.sum() for pair in range(len(log_odds))]


@given(st.lists(st.floats(-6, 6), min_size=6, max_size=6))
def test_beliefs_are_exact_where_the_pairs_form_no_cycle(log_odds):
    pairs, log_odds = Pairs.of([np.array([[0, 0], [0, 1], [0, 2], [1, 1], [2, 1], [2, 3]])]), np.array(log_odds)
    assert beliefs(pairs, log_odds).chances == pytest.approx(exact_chances(pairs, log_odds), abs=1e-6)


@given(pair_sets, st.sampled_from([1, 30, 1000]))
def test_accepted_pairs_are_one_to_one_at_any_scale(pairs, scale):
    chances = beliefs(pairs, scale * np.random.default_rng(0).normal(size=len(pairs.lefts))).chances
    assert ((chances >= 0) & (chances <= 1)).all()
    assert all(len(set(side)) == len(side) for side in pairs.where(accepted(pairs, chances)))


def test_a_pair_outside_the_reference_is_wrong_only_if_it_takes_anothers_partner():
    found = link_quality(np.array([[0, 0], [1, 7], [8, 8]]), np.array([[0, 0], [1, 1], [2, 2], [3, 3]]))
    assert (found["precision"], found["recall"]) == (0.5, 0.25)


def test_ties_and_missing_pairs_get_their_mean_rank():
    pairs, scores = np.array([[0, 0], [0, 1], [1, 0], [2, 2]]), np.array([0.5, 0.5, 0.9, 0.1])
    found = link_ranks(pairs, scores, np.array([[0, 0], [1, 1], [2, 2]]), choices=101)
    assert (found["hits@1"], found["hits@50"]) == (1 / 3, 2 / 3)
    assert found["mrr"] == pytest.approx(np.mean([1 / 1.5, 1 / 51.5, 1]))
