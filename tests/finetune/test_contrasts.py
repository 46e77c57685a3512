import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc.candidates import Candidates
from kgc.finetune.contrasts import RIVALS, contrasts

PLACES, DRAWS = 16, 4000


@given(st.lists(st.booleans(), min_size=2, max_size=PLACES).filter(lambda marks: any(marks) and not all(marks)))
def test_an_answer_comes_first_and_the_rivals_stand_for_all_wrong_candidates(marks):
    candidates, right = Candidates.none_for(np.zeros((DRAWS, 2), int), PLACES), np.zeros((DRAWS, PLACES), bool)
    places = np.arange(len(marks))
    candidates.entities[:, places], candidates.scores[:, places], right[:, places] = places, -0.4 * places, marks
    answers, wrong = places[marks], np.delete(places, marks)

    drawn = contrasts(candidates, right, 10, np.random.default_rng(0))
    assert set(drawn.entities[:, 0]) == set(answers)
    assert (drawn.scores[:, 0] == -0.4 * drawn.entities[:, 0].clip(max=9)).all()
    assert (np.isin(drawn.entities[:, 1:], wrong).sum(1) == min(RIVALS, len(wrong))).all()
    assert np.exp(drawn.scores[:, 1:]).sum(1).mean() == pytest.approx(np.exp(-0.4 * wrong).sum(), rel=0.04)
