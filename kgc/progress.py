"""Progress bars, on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

console = Console(stderr=True)
log = logging.getLogger("kgc")

QUIET_SECONDS = 0.5
SECONDS_BETWEEN_LOG_LINES = 30.0


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Quick work shows nothing; a log file gets a few lines."""
    bar = Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console, transient=True)
    task = bar.add_task(title, total=1.0)
    last_line = time.monotonic()

    def report(share: float) -> None:
        nonlocal last_line
        waited = time.monotonic() - last_line
        if console.is_terminal and waited > QUIET_SECONDS:
            bar.start()
            bar.update(task, completed=share)
        elif waited > SECONDS_BETWEEN_LOG_LINES:
            log.info("%s: %.0f%%", title, 100 * share)
            last_line = time.monotonic()

    try:
        yield report
    finally:
        bar.live.stop()


def batches(count: int, size: int, title: str) -> Iterator[slice]:
    """Cut `count` items into slices, under a progress bar."""
    with progress_bar(title) as report:
        for start in range(0, count, size):
            yield slice(start, min(start + size, count))
            report(min(start + size, count) / count)
