"""How the numba loops are compiled."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from numba import get_num_threads, njit
from numba.core import event
from numpy.typing import NDArray

from kgc.budget import Budget

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}

kernel = njit(cache=True, parallel=True, fastmath=_FAST_MATH, error_model="numpy")
routine = njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
# For sums that would be reordered in one way when just compiled, and in another when read from the cache.
orderly_routine = njit(cache=True, nogil=True, error_model="numpy")

FEWEST_ROWS_FOR_A_THREAD = 16


def excusing_compilation(budget: Budget) -> AbstractContextManager:
    """Within this, the budget's clock stops while numba compiles."""
    pauses: list[AbstractContextManager] = []

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            pauses.append(budget.paused())
            pauses[-1].__enter__()

        def on_end(self, _: event.Event) -> None:
            pauses.pop().__exit__(None, None, None)

    return event.install_listener("numba:compile", Listener())


def across_threads(compute: Callable[..., NDArray], tables: tuple[Any, ...], *by_row: NDArray) -> NDArray:
    """`compute(*tables, *by_row)`, with each thread taking some of the rows. It compiles far faster than a kernel."""
    threads = min(get_num_threads(), len(by_row[0]) // FEWEST_ROWS_FOR_A_THREAD)
    if threads < 2:
        return compute(*tables, *by_row)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(partial(compute, *tables), *(np.array_split(rows, threads) for rows in by_row))
        return np.concatenate(list(parts))


@routine
def dot(left: NDArray, left_row: int, right: NDArray, right_row: int) -> np.float32:
    total = np.float32(0)
    for channel in range(left.shape[1]):
        total += left[left_row, channel] * right[right_row, channel]
    return total
