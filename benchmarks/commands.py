"""Run a kgc command as a user does, and measure it."""

import subprocess
import sys
from typing import NamedTuple


class Run(NamedTuple):
    output: str
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


# A child's peak starts from its parent's size, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(f"\\n{time.perf_counter() - started} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}", end="")
sys.exit(status)
"""


def measured(*arguments: object) -> Run:
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "kgc", *map(str, arguments)]
    output, _, figures = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout.rpartition("\n")
    seconds, kibibytes = map(float, figures.split())
    return Run(output, seconds, kibibytes * 1024 / 1e9)
