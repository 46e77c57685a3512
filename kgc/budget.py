"""Wall-time budgets, and the training loop that spends them."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from kgc.errors import InputError
from kgc.progress import batches, progress_bar

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600}


@dataclass
class Clock:
    """Seconds, less those that were excused."""

    excused: float = 0.0

    def __call__(self) -> float:
        return time.monotonic() - self.excused


@dataclass
class Budget:
    deadline: float = math.inf
    clock: Clock = field(default_factory=Clock)  # shared with the budget's parts
    limit: float = math.inf  # in seconds, as it was given

    @classmethod
    def parse(cls, duration: str | float | Budget | None) -> Budget:
        """Start the clock on seconds, or on text such as "90s", "20m" or "1h30m"."""
        if duration is None or isinstance(duration, Budget):
            return duration or cls()
        if isinstance(duration, str):
            part = r"(\d+(?:\.\d+)?)([smh])"
            if not re.fullmatch(f"({part})+", duration):
                raise InputError(f"{duration!r} is not a duration; write it like 90s, 20m or 1h30m")
            duration = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(part, duration))
        if not duration > 0:
            raise InputError("the time limit must be above zero")
        return cls(time.monotonic() + duration, limit=duration)

    @property
    def limited(self) -> bool:
        return self.deadline < math.inf

    @property
    def remaining(self) -> float:
        return max(self.deadline - self.clock(), 0.0)

    def share(self, fraction: float) -> Budget:
        """A budget for this fraction of the time that is left."""
        return Budget(self.clock() + fraction * self.remaining, self.clock, self.limit)

    def less(self, seconds: float) -> Budget:
        return Budget(self.deadline - seconds, self.clock, self.limit)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock for a first download or a compilation."""
        stopped_at = self.clock()
        try:
            yield
        finally:
            self.clock.excused += self.clock() - stopped_at

    def batches(self, count: int, size: int, title: str) -> Iterator[slice]:
        """Slices of `count` items, for as long as the next is likely to end in time, and at least one."""
        for rows in batches(count, size, title):
            started = self.clock()
            yield rows
            if self.clock() - started > self.remaining:
                return

    def steps(self, limit: int, title: str, first: int = 0, resumed: float = 0.0) -> Iterator[float]:
        """Yield the share of training that is done, until the steps or the time run out.

        The clock takes over only when it is clearly ahead, so ample time gives the same run as no limit.
        A run that is taken up again goes on from step `first`, with the share `resumed` behind it.
        """
        started, allowed = self.clock(), max(self.remaining, 1e-9)
        with progress_bar(title) as report:
            for taken, step in enumerate(range(first, limit)):
                spent = (self.clock() - started) / allowed
                next_step_ends = spent * (taken + 1) / max(taken, 1)
                if taken and next_step_ends >= 1:
                    return
                done = max(step / limit, resumed + (1 - resumed) * (min(spent, 1.0) if spent > 0.01 else 0.0))
                report(done)
                yield done
