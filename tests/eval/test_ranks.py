import numpy as np
import pytest
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import FixedModel
from pykeen.triples import KGInfo
from support import random_facts

from kgc.candidates import Candidates, Stage
from kgc.eval.report import evaluate
from kgc.graph import Adjacency, both_directions, distinct_queries

ENTITIES, RELATIONS = 40, 3
FACTS = np.random.default_rng(0).permutation(random_facts(ENTITIES, RELATIONS, 700))
TEST = FACTS[:200]


class TableModel(FixedModel):
    """PyKEEN's view of a table of scores [entity, directed relation, answer]."""

    def __init__(self, table):
        super().__init__(triples_factory=KGInfo(ENTITIES, RELATIONS, create_inverse_triples=False))
        self.table = torch.from_numpy(table)

    def score_t(self, hr_batch, **options):
        return self.table[hr_batch[:, 0], 2 * hr_batch[:, 1]]

    def score_h(self, rt_batch, **options):
        return self.table[rt_batch[:, 1], 2 * rt_batch[:, 0] + 1]


def report_of(table, test=TEST, true=FACTS):
    """Entities that score below zero are left out, as those that retrieval missed."""

    def run(queries):
        scores = table[queries[:, 0], queries[:, 1]]
        missed = scores < 0
        found = Candidates(queries, np.where(missed, -1, np.arange(ENTITIES)), scores)
        return [Stage("only", found.rescored(scores), 0.0)]

    answers, true = (Adjacency.of(facts, ENTITIES, RELATIONS) for facts in (test, true))
    return evaluate(run, distinct_queries(both_directions(test))[0], answers, true, ["a", "b", "c"], batch_size=50)


@pytest.mark.parametrize(("lowest", "highest"), [(0, 10**6), (0, 4), (-1, 3), (-1, 0), (0, 1)])
def test_metrics_equal_those_of_pykeen(lowest, highest):
    table = np.random.default_rng(1).integers(lowest, highest, (ENTITIES, 2 * RELATIONS, ENTITIES)).astype(float)
    ours = report_of(table)
    cases = [("both", ours, TEST), ("both", ours["relations"]["b"], TEST[TEST[:, 1] == 1])]
    cases += [(side, ours["directions"][side], TEST) for side in ("head", "tail")]
    for side, figures, facts in cases:
        theirs = RankBasedEvaluator().evaluate(
            TableModel(table), torch.tensor(facts), 64, additional_filter_triples=[torch.tensor(FACTS)], use_tqdm=False
        )
        for metric in "mrr", "hits@1", "hits@3", "hits@10":
            assert figures[metric] == pytest.approx(theirs.get_metric(f"{side}.realistic.{metric}"), abs=1e-6)


def test_a_constant_scorer_gets_the_rank_that_chance_expects():
    edges = both_directions(FACTS)
    rivals = np.array([ENTITIES - (edges[:, :2] == edge[:2]).all(1).sum() for edge in both_directions(TEST)])
    report = report_of(np.ones((ENTITIES, 2 * RELATIONS, ENTITIES)))
    assert report["mrr"] == pytest.approx(np.mean(1 / (1 + rivals / 2)))
    assert report["hits@10"] == 0


def test_best_answer_counts_each_query_once():
    test = np.array([[0, 0, 1], [0, 0, 4]])
    report = report_of(np.tile(100.0 - np.arange(ENTITIES), (ENTITIES, 2 * RELATIONS, 1)), test, test)
    assert (report["rankings"], report["queries"]) == (4, 3)
    assert report["mrr"] == pytest.approx((1 / 2 + 1 / 4 + 1 + 1) / 4)
    assert report["best_answer"]["mrr"] == pytest.approx((1 / 2 + 1 + 1) / 3)


def test_nan_is_an_error():
    with pytest.raises(FloatingPointError):
        report_of(np.full((ENTITIES, 2 * RELATIONS, ENTITIES), np.nan))
