import numpy as np

import kgc
from kgc.budget import Budget
from kgc.graph import Fold, among, as_facts
from kgc.rehearsal import Rehearsal


def test_no_fact_that_judges_a_reranker_was_an_example_from_either_end(trained):
    rehearsal = Rehearsal(kgc.load(trained).model, "verdict", shortlist=24)
    examples, right, _ = rehearsal.examples(Budget())
    taught = as_facts(np.column_stack([examples.queries[right.nonzero()[0]], examples.entities[right]]))
    queries = np.concatenate([rehearsal.split.queries(Fold.WEIGHTS), rehearsal.split.queries(Fold.ESTIMATE)])

    def judged_by(judge):
        answers = judge.answers.answers(queries, 20)
        return as_facts(np.column_stack([queries[(answers >= 0).nonzero()[0]], answers[answers >= 0]]))

    assert among(judged_by(rehearsal.judge), taught).any()
    assert len(judged_by(rehearsal.fair_judge)) > 50
    assert not among(judged_by(rehearsal.fair_judge), taught).any()
