import numpy as np
import pytest
from support import CPU, RELATIONS, graph_of, random_facts

from kgc.budget import Budget
from kgc.candidates import Candidates
from kgc.graph import Split
from kgc.refine import Examples, Judge, part_of, train_refiner


@pytest.mark.parametrize("signal", [0, 2])
def test_held_out_corrections_show_real_evidence_but_no_memorising(signal):
    split = Split.of(graph_of(random_facts(30, RELATIONS, 900), 30), None, 0)
    judge, queries, rng = Judge(split), split.queries(), np.random.default_rng(0)
    before = Candidates(queries, np.tile(np.arange(30), (len(queries), 1)), np.zeros((len(queries), 30)))
    before = before.rescored(0.01 * rng.normal(size=before.scores.shape))
    features = rng.normal(size=(*before.scores.shape, 40)).astype(np.float32)
    features[..., 0] += signal * judge.right(before)
    refiner = train_refiner(Examples(before, features), split.held_out_adjacency, Budget(), 0, CPU)
    fair, memorised = (
        judge.gain(before, before.corrected(refiner.corrections(features, queries, parts)))
        for parts in (part_of(queries[:, 0]), None)
    )
    assert memorised.mrr > 0.5
    assert fair.mrr > 0.2 if signal else not fair.is_clear
