import numpy as np
import pytest
from hypothesis import given
from support import ENTITIES, RELATIONS, all_queries, fact_arrays, graph_of, random_facts

from kgc.candidates import Candidates
from kgc.graph import Adjacency, Fold, Split, both_directions
from kgc.refine import Judge, Support, cosc_scores, similar_entity_support


def check_against_the_definition(facts, entities, queries):
    pairs = [set() for _ in range(entities)]
    for head, relation, tail in both_directions(facts).tolist():
        pairs[head].add((relation, tail))
    everything = np.tile(np.arange(entities), (len(queries), 1))
    candidates = Candidates(queries, everything, np.zeros(everything.shape))
    support = similar_entity_support(Adjacency.of(facts, entities, RELATIONS), candidates)
    for row, (head, relation) in enumerate(queries.tolist()):
        overlaps = {other: len(pairs[head] & pairs[other]) for other in range(entities) if other != head}
        similar = sorted(overlaps, key=lambda other: -overlaps[other])[:50]
        expected = [sum(overlaps[other] for other in similar if (relation, e) in pairs[other]) for e in range(entities)]
        assert support.sums[row].tolist() == expected
        assert support.totals[row, 0] == sum(overlaps[other] for other in similar)


@given(fact_arrays)
def test_support_is_as_the_paper_defines_it(facts):
    check_against_the_definition(facts, ENTITIES, all_queries())


def test_only_the_fifty_most_similar_count():
    check_against_the_definition(random_facts(90, RELATIONS, 3000), 90, all_queries(3))


def test_cosc_formula():
    scores = cosc_scores(Support(np.array([[0, 5.0, *[0] * 18]]), np.ones((1, 1))), alpha=0.5)
    assert scores.shape == (1, 10)
    assert scores[0, [0, 1, 9]] == pytest.approx([1, 8 / 9 + 0.5 * (1 - np.exp(-1)), 0])


def test_real_evidence_gets_weight_and_a_clear_gain_but_noise_seldom_does():
    split = Split.of(graph_of(random_facts(200, RELATIONS, 5000), 200), None, 0)
    judge, queries, rng = Judge(split), split.queries(Fold.RERANKER), np.random.default_rng(0)
    everything = Candidates(queries, np.tile(np.arange(200), (len(queries), 1)), np.zeros((len(queries), 200)))
    before = everything.rescored(rng.normal(size=everything.scores.shape) + 2 * judge.right(everything))
    evidence = judge.right(before) + rng.normal(size=before.scores.shape)
    assert judge.best_weight([0, 0.5, 9], lambda weight: before.corrected(weight * evidence)) == 0.5
    assert judge.gain(before, before.corrected(0.5 * evidence)).is_clear
    noisy = [judge.gain(before, before.corrected(0.1 * rng.normal(size=evidence.shape))) for _ in range(20)]
    assert sum(gain.is_clear for gain in noisy) <= 2
