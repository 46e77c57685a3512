"""The paths that only large graphs take, on small ones."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CPU, ENTITIES, RELATIONS, all_queries, fact_arrays

import kgc
from kgc.demo import GRAPH
from kgc.encoders import Space
from kgc.graph import Adjacency
from kgc.retrieval.scout import not_among
from kgc.retrieval.terrain import Terrain


@given(fact_arrays, st.integers(1, 4))
def test_thinning_keeps_some_true_answers_of_every_query(facts, most):
    whole, queries = Adjacency.of(facts, ENTITIES, RELATIONS), all_queries()
    answers = whole.thinned(most).answers(queries, ENTITIES)
    assert [len(set(row) - {-1}) for row in answers] == whole.answer_counts(queries).clip(max=most).tolist()
    assert (whole.holds(queries, answers) == (answers >= 0)).all()


@given(fact_arrays)
def test_log_counts_are_those_of_the_asked_relation_and_its_inverse(facts):
    adjacency, asked = Adjacency.of(facts, ENTITIES, RELATIONS), torch.arange(2 * RELATIONS)
    counts = Terrain(adjacency, CPU).log_counts(torch.arange(ENTITIES).expand(len(asked), -1), asked).expm1().round()
    expected = adjacency.answer_counts(all_queries()).reshape(ENTITIES, -1).T
    np.testing.assert_array_equal(counts, np.dstack([expected, expected[asked ^ 1]]))


@given(st.sets(st.integers(-1, 9)), st.lists(st.integers(-1, 9), min_size=1))
def test_not_among(nodes, kept):
    left = not_among(torch.tensor([list(nodes)], dtype=torch.long), torch.tensor([kept]))
    assert set(left[0].tolist()) - {-1} == nodes - set(kept) - {-1}


def test_training_and_answering_lose_little(trained, monkeypatch):
    exact = kgc.load(trained).evaluate(GRAPH)["stages"]["retrieval"]["mrr"]
    monkeypatch.setattr("kgc.graph.adjacency.MOST_ENTITIES_TO_SCAN", 10)
    monkeypatch.setattr("kgc.retrieval.terrain.MOST_FRONTIER_EDGES", 0)
    model = kgc.train(GRAPH)
    retriever = model.pipeline.retriever
    assert len(retriever.terrain.operations.adjacency.targets) < len(retriever.adjacency.targets)
    assert model.evaluate(GRAPH)["stages"]["retrieval"]["mrr"] > exact - 0.05


def test_the_clustered_search_finds_most_of_the_nearest(monkeypatch):
    monkeypatch.setattr("kgc.encoders.space.MOST_ENTITIES_TO_SCAN", 10)
    monkeypatch.setattr("kgc.encoders.space.SCANNED", 500)
    torch.manual_seed(0)
    vectors = torch.randn(40, 16).repeat(100, 1) + 0.3 * torch.randn(4000, 16)
    queries, known = np.array([(entity, 0) for entity in range(40)]), Adjacency.of(np.array([[50, 0, 51]]), 4000, 1)
    found = Space(vectors, lambda own, _: own).nearest(queries, known, 10).entities
    assert (found[:, :, None] == (vectors[:40] @ vectors.T).topk(10).indices.numpy()[:, None]).any(2).mean() > 0.9
