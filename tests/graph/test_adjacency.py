import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import ENTITIES, RELATIONS, all_queries, fact_arrays

from kgc.graph import Adjacency, among, both_directions, distinct_rows


@given(fact_arrays)
def test_lookups_agree_with_a_set_of_edges(facts):
    edges = {(h, 2 * r, t) for h, r, t in facts.tolist()} | {(t, 2 * r + 1, h) for h, r, t in facts.tolist()}
    assert set(map(tuple, both_directions(facts).tolist())) == edges

    adjacency, queries = Adjacency.of(facts, ENTITIES, RELATIONS), all_queries()
    entities = np.tile(np.arange(-1, ENTITIES), (len(queries), 1))
    expected = np.array([[(*query, entity) in edges for entity in entities[0]] for query in queries.tolist()])
    assert (adjacency.holds(queries, entities) == expected).all()
    assert (adjacency.answer_counts(queries) == expected.sum(1)).all()
    assert (adjacency.degrees == expected.sum(1).reshape(ENTITIES, -1).sum(1)).all()
    for answers, right in zip(adjacency.answers(queries, ENTITIES), expected, strict=True):
        assert answers[answers >= 0].tolist() == entities[0, right].tolist()


@given(fact_arrays, fact_arrays)
def test_among(rows, others):
    assert among(rows, others).tolist() == [row in others.tolist() for row in rows.tolist()]


@given(fact_arrays, st.integers(0, 120))
def test_distinct_rows_are_those_of_numpy(facts, count):
    rows = np.vstack([facts[::-1], facts])[:count]
    np.testing.assert_array_equal(distinct_rows(rows), np.unique(rows, axis=0))
