import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kgc.calibration import Calibration
from kgc.candidates import Candidates
from kgc.eval.reliability import reliability


@given(arrays(float, 8, elements=st.floats(-30, 0)), arrays(float, 4, elements=st.floats(-50, 50)), st.integers(0, 8))
def test_a_correction_reorders_only_the_shortlist(scores, correction, count):
    before = Candidates.none_for(np.zeros((1, 2), int), 8)
    before.entities[0, :count], before.scores[0, :count] = range(count), np.sort(scores)[::-1][:count]
    after = before.corrected(correction[None])
    assert sorted(after.entities[0, :4]) == sorted(before.entities[0, :4])
    assert (after.entities[0, 4:] == before.entities[0, 4:]).all()
    assert (np.isfinite(after.scores) == after.present).all()
    assert np.exp(after.scores[0, :4]).sum() == pytest.approx(np.exp(before.scores[0, :4]).sum())
    summed = (before.scores[0, :4] + correction)[after.entities[0, : min(count, 4)]]
    assert (np.diff(summed) <= 1e-9).all()


def test_calibration_recovers_the_true_chances():
    rng = np.random.default_rng(0)
    scores, known = rng.normal(size=(5000, 10)), rng.integers(0, 20, 5000)
    right = rng.random(scores.shape) < 1 / (1 + np.exp(2 - 2 * scores) / (1 + known[:, None]) ** 0.8)
    calibration = Calibration.fit(scores, right, known)
    chances = calibration(np.array([[-1.0, 0.0, 1.0, 2.0]] * 2), np.array([0, 10]))
    np.testing.assert_allclose(chances, [[0.018, 0.119, 0.5, 0.881], [0.111, 0.48, 0.872, 0.98]], atol=0.04)
    assert (np.diff(calibration(np.linspace(-9, 9, 200)[None], np.array([0]))) >= 0).all()


def test_reliability_tells_honest_confidences_from_boastful_ones():
    rng = np.random.default_rng(0)
    chances = rng.random(50_000)
    right = rng.random(50_000) < chances
    honest, boastful = reliability(chances, right), reliability(np.sqrt(chances), right)
    assert honest["error"] < 0.01
    assert honest["brier"] == pytest.approx(1 / 6, abs=0.01)
    assert boastful["error"] == pytest.approx(1 / 6, abs=0.01)
    assert sum(each["answers"] for each in honest["bins"]) == 50_000
