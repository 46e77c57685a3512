import time

import numpy as np
import pytest
from numba import njit

from kgc.budget import Budget
from kgc.compiled import excusing_compilation
from kgc.errors import InputError


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5m", 90), ("1h30m", 5400), (7, 7)])
def test_durations(clock, text, seconds):
    assert Budget.parse(text).remaining == seconds


@pytest.mark.parametrize("text", ["20", "soon", "0s", "", -1])
def test_bad_durations(text):
    with pytest.raises(InputError):
        Budget.parse(text)


def test_the_schedule_follows_the_clock_when_time_is_short(clock):
    shares = []
    for done in Budget.parse(10).steps(1000, "test"):
        shares.append(done)
        clock[0] += 3
    assert shares == pytest.approx([0, 0.3, 0.6])


def test_ample_time_gives_the_schedule_of_no_limit(clock):
    shares = []
    for done in Budget.parse(1000).steps(4, "test"):
        shares.append(done)
        clock[0] += 3
    assert shares == list(Budget().steps(4, "test")) == [0, 0.25, 0.5, 0.75]


def test_a_pause_extends_the_part_and_the_whole(clock):
    whole = Budget.parse(100)
    part = whole.share(0.1)
    with part.paused():
        clock[0] += 30
    assert (part.remaining, whole.remaining) == (10, 100)


def test_the_clock_stops_while_numba_compiles():
    budget, started = Budget.parse(100), time.monotonic()
    with excusing_compilation(budget):
        assert njit(lambda numbers: np.sort(numbers)[0])(np.array([2, 1])) == 1
    assert 100 - budget.remaining < 0.5 * (time.monotonic() - started)
