"""Each compiled loop against its definition."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from support import ENTITIES, RELATIONS, all_queries, fact_arrays

from kgc.graph import Adjacency, Graph, Vocabulary, both_directions
from kgc.refine import PathRules, Words, paths, traits

QUERIES = all_queries(4)
EVERYTHING = np.tile(np.arange(ENTITIES), (len(QUERIES), 1))


def edge_cube(facts):
    cube = np.zeros((ENTITIES, 2 * RELATIONS, ENTITIES))
    cube[tuple(both_directions(facts).T)] = 1
    return cube


@given(fact_arrays)
def test_trait_evidence(facts):
    adjacency, cube = Adjacency.of(facts, ENTITIES, RELATIONS), edge_cube(facts)
    has = cube.reshape(ENTITIES, -1)
    holders = has.sum(0)
    vectors = has * np.log((ENTITIES + 1) / holders.clip(min=1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    cosines = vectors @ vectors.T
    found = traits.Traits.of_graph(adjacency).evidence(adjacency, QUERIES, EVERYTHING)
    for (entity, relation), evidence in zip(QUERIES, found, strict=True):
        asks, answers = cube[:, relation], cube[entity, relation]
        likeness = cosines[entity, :, None] * asks
        hits = (has * has[entity]).T @ asks
        forwards = hits / (holders[:, None] + traits.UNSEEN_CASES)
        backwards = has * (answers @ has) / (holders + traits.UNSEEN_CASES)
        expected = [
            cosines[entity],
            *(np.linalg.norm(likeness, power, axis=0) for power in (2, 4, np.inf)),
            likeness.sum(0) / (asks.sum(0) + 1),
            forwards.max(0),
            np.square(forwards).sum(0),
            (hits / (has.T @ asks.any(1) + traits.UNSEEN_CASES)[:, None]).max(0),
            answers @ cosines / max(answers.sum(), 1),
            backwards.max(1),
            np.square(backwards).sum(1),
        ]
        np.testing.assert_allclose(evidence.T, expected, atol=1e-4)


@given(fact_arrays)
def test_path_evidence(facts):
    adjacency, cube = Adjacency.of(facts, ENTITIES, RELATIONS), edge_cube(facts)
    two_steps = np.einsum("apm,mqb->apqb", cube, cube)
    found = PathRules.mine(adjacency, seed=0).evidence(adjacency, QUERIES, EVERYTHING)
    for (entity, relation), evidence in zip(QUERIES, found, strict=True):
        holds, has = cube[:, relation], cube[:, relation].any(1)
        one = np.einsum("apb,ab->p", cube, holds) / (cube[has].sum((0, 2)) + paths.UNSEEN_CASES)
        one[relation] = 0
        two = np.einsum("apqb,ab->pq", two_steps, holds) / (two_steps[has].sum((0, 3)) + paths.UNSEEN_CASES)
        expected = [
            (one[:, None] * cube[entity]).max(0),
            (two[..., None] * (two_steps[entity] > 0)).max((0, 1)),
            (two[..., None] * two_steps[entity]).sum((0, 1)),
            cube[entity].sum(0),
            cube[entity].sum(0) / adjacency.degrees.clip(min=1) @ cube.sum(1),
        ]
        np.testing.assert_allclose(evidence.T, expected, atol=1e-4)


def words_of(names, descriptions, typings=()):
    entities = Vocabulary(list(map(str, range(len(names)))), names, descriptions)
    types = Vocabulary(["t"], ["t"], [""])
    return Words.of(Graph(entities, types, np.empty((0, 3), int), types, np.array(typings, int).reshape(-1, 2)))


def test_mentions_see_through_case_and_endings():
    words = words_of(["Sheep dog", "DOG", "herding", "Зверь", "?"], ["", "a зверь", "done by sheep dogs", "", ""])
    mentions = words.mentions(np.array([[0, 0], [1, 0]]), np.tile(np.arange(5), (2, 1)))
    assert mentions[0, 1, :2] == pytest.approx([1, 0])  # the name holds all of "DOG"
    assert 0 < mentions[0, 1, 3] < 0.5  # and "DOG" holds only the commoner word of the name
    assert mentions[0, 2, 3:5] == pytest.approx([0, 1])
    assert mentions[1, 3, :3] == pytest.approx([0, 1, 0.5**0.5])
    assert not mentions[:, 4].any()


def test_numbers_that_start_alike_share_nothing_but_a_type():
    words = words_of(["00260881", "00260882", "00260883"], [""] * 3, typings=[(0, 0), (2, 0)])
    assert Counter(np.diff(words.traits.holder_starts).tolist()) == {1: 3, 2: 1}


def test_a_graph_without_a_word():
    assert not words_of(["+", "-"], ["", ""]).mentions(np.array([[0, 0]]), np.array([[0, 1]])).any()
