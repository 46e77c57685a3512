"""A command under `accelerate launch`."""

import logging

from kgc import cluster
from kgc.progress import console, log


def join(device: str | None) -> None:
    """The main process speaks for all, except of their errors."""
    cluster.join_processes(device)
    if not cluster.is_main():
        log.setLevel(logging.ERROR)
        console.is_interactive = False
