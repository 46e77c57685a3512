import numpy as np
import pytest
from hypothesis import given
from scipy.sparse.csgraph import shortest_path
from support import ENTITIES, RELATIONS, fact_arrays, graph_of

from kgc.graph import Adjacency, Split, hops_between
from kgc.plan import Plan


@given(fact_arrays)
def test_hops_are_shortest_paths(facts):
    matrix = np.zeros((ENTITIES, ENTITIES))
    matrix[facts[:, 0], facts[:, 2]] = 1
    sources, goals = np.indices(matrix.shape).reshape(2, -1)
    hops = hops_between(Adjacency.of(facts, ENTITIES, RELATIONS), sources, goals, 2)
    assert hops.tolist() == shortest_path(matrix, directed=False).clip(max=3).ravel().tolist()


def plan_for_a_chain(reach):
    chain = np.array([(entity, 0, entity + 1) for entity in range(99)])
    held_out = np.array([(entity, 1, entity + reach) for entity in range(50)])
    return Plan.of(Split.of(graph_of(chain, 100), held_out, seed=0))


@pytest.mark.parametrize(("reach", "layers"), [(1, 3), (3, 4), (4, 5), (6, 6)])
def test_depth_follows_the_distance_of_held_out_answers(reach, layers):
    assert len(plan_for_a_chain(reach).shape.new_nodes) == layers


def test_text_gets_more_time_where_answers_are_far():
    near, far = plan_for_a_chain(2), plan_for_a_chain(40)
    assert far.sentences_share > near.sentences_share
    assert far.text_share > near.text_share
