import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from support import CPU, DEVICE, ENTITIES, RELATIONS, all_queries, fact_arrays, random_facts, shared

from kgc.budget import Budget
from kgc.checkpoint import Checkpoint
from kgc.encoders import Links, Space
from kgc.encoders.gcn import convolve
from kgc.encoders.profiles import Profiles
from kgc.encoders.rrea import attend_to_reflections
from kgc.graph import Adjacency, both_directions
from kgc.plan import Plan
from kgc.training import Run, read_split


def assert_same_with_gradients(ours, by_the_paper, inputs):
    torch.testing.assert_close(ours, by_the_paper, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(ours)
    gradients = (torch.autograd.grad(output, inputs, upstream) for output in (ours, by_the_paper))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@given(fact_arrays)
def test_gcn_is_the_normalised_adjacency_product(facts):
    torch.manual_seed(0)
    edges, matrix = both_directions(facts), torch.eye(ENTITIES)
    for sender, relation, receiver in edges:
        senders = edges[edges[:, 1] == relation, 0]
        matrix[receiver, sender] += max(len(set(senders)) / len(senders), 0.3)
    scales, vectors = matrix.sum(1).rsqrt(), torch.randn(ENTITIES, 6, requires_grad=True)
    ours = convolve(Links(Adjacency.of(facts, ENTITIES, RELATIONS), CPU), vectors)
    assert_same_with_gradients(ours, (scales[:, None] * matrix * scales) @ vectors, [vectors])


@given(fact_arrays)
def test_rrea_attends_to_reflected_neighbours(facts):
    torch.manual_seed(0)
    vectors, attention = torch.randn(ENTITIES, 6, requires_grad=True), torch.randn(2, 6, requires_grad=True)
    normals = F.normalize(torch.randn(2 * RELATIONS, 6), dim=1).requires_grad_()
    edges, for_self, rows = torch.from_numpy(both_directions(facts)), torch.randn(6), []
    for entity in range(ENTITIES):
        senders, relations, _ = edges[edges[:, 2] == entity].T
        h, r = vectors[senders], normals[relations]
        reflected = h - 2 * (h * r).sum(1, keepdim=True) * r
        rows.append((vectors[entity] @ for_self + reflected @ attention[0] + r @ attention[1]).softmax(0) @ reflected)
    ours = attend_to_reflections(Links(Adjacency.of(facts, ENTITIES, RELATIONS), CPU), vectors, normals, attention)
    assert_same_with_gradients(ours, torch.stack(rows), [vectors, normals, attention])


@given(fact_arrays)
def test_each_profile_has_its_entities_counts(facts):
    adjacency = Adjacency.of(facts, ENTITIES, RELATIONS)
    profiles = Profiles(adjacency, CPU)
    counts = profiles.log_counts_of(torch.arange(2 * RELATIONS))[:, profiles.kinds].T.expm1()
    assert counts.flatten().round().tolist() == adjacency.answer_counts(all_queries()).tolist()


@pytest.mark.parametrize("count", [5, 400])
def test_the_nearest_answers_are_the_best_that_are_not_known(count):
    torch.manual_seed(0)
    hub = np.array([(0, 0, tail) for tail in range(200)])  # more known answers than a shallow search could pass
    known = Adjacency.of(np.unique(np.vstack([hub, random_facts(300, RELATIONS, 900)]), axis=0), 300, RELATIONS)
    space = Space(torch.randn(300, 8, device=DEVICE), lambda vectors, relations: vectors + relations[:, None])
    queries = all_queries(4)
    everything = np.tile(np.arange(300), (len(queries), 1))
    scores = np.where(known.holds(queries, everything), -np.inf, space.scores(queries, everything))
    found = space.nearest(queries, known, count)
    np.testing.assert_allclose(found.scores[:, :300], -np.sort(-scores)[:, :count], atol=1e-4)
    assert not known.holds(queries, found.entities).any()
    assert (found.present == np.isfinite(found.scores)).all()


@pytest.mark.parametrize("encoder", ["gcn", "rrea"])
def test_embeddings_and_their_codes_predict_real_links(encoder):
    split, _ = read_split(shared("data/umls"), 0, Budget())
    *_, figures = Run(split, Plan.of(split), Checkpoint(), 0, DEVICE).structure(encoder)
    assert figures["embeddings_mrr"] > 0.55  # chance is 0.05
    assert figures["rebuilt_embeddings_mrr"] > 0.7 * figures["embeddings_mrr"]
