"""The state of an unfinished run, in one file."""

import time
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from kgc.io.folders import write_atomically
from kgc.optimizer import Optimizer
from kgc.progress import log

SECONDS_BETWEEN_SAVES = 20.0
MOST_SAVING_SHARE = 0.02  # of the time; a large adapter is saved less often


class Checkpoint:
    """`run` stands for all that decides the training. A file of another run is passed over."""

    def __init__(self, path: Path | None, run: str) -> None:
        self.path, self.run, self.due = path, run, time.monotonic() + SECONDS_BETWEEN_SAVES

    def restore(self, optimizer: Optimizer) -> float:
        """Put back the weights and the optimiser's state, and return the share of training that was done."""
        if not (self.path and self.path.exists()):
            return 0.0
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                about = file.metadata() or {}
        except (OSError, safetensors.SafetensorError):
            about = {}
        if about.get("run") != self.run:
            log.warning("%s is damaged, or of a run with other settings, so training starts afresh.", self.path)
            return 0.0
        optimizer.restore(safetensors.torch.load_file(self.path))
        done = float(about["done"])
        log.info("Resuming from step %d, with %.0f%% of the training done.", optimizer.steps, 100 * done)
        return done

    @torch.no_grad()
    def save_if_due(self, optimizer: Optimizer, done: float) -> None:
        started = time.monotonic()
        if not self.path or (started < self.due and done < 1):
            return
        content = safetensors.torch.save(optimizer.state(), {"run": self.run, "done": repr(done)})
        try:
            write_atomically(self.path, content, self.path.with_name(f"{self.path.name}.partial"))
        except OSError as error:
            log.warning("%s could not be written: %s. Training goes on.", self.path, error.strerror)
        self.due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, (time.monotonic() - started) / MOST_SAVING_SHARE)
