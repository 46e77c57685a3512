"""The state of an unfinished run, in one file."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from kgc import cluster
from kgc.budget import Budget
from kgc.io.folders import write_atomically
from kgc.optimizer import Optimizer
from kgc.progress import log

SECONDS_BETWEEN_SAVES = 20.0
MOST_SAVING_SHARE = 0.02  # of the time; a large state is saved less often


def restored[Module: nn.Module](module: Module, state: dict[str, Tensor], device: torch.device) -> Module:
    module.load_state_dict(state)
    return module.to(device).eval()


class Checkpoint:
    """The stages that have ended, and the optimiser of the one under way.

    `run` stands for all that decides the training. A file of another run is passed over.
    """

    def __init__(self, path: Path | None = None, run: str = "", budget: Budget | None = None) -> None:
        self.path, self.due = path if cluster.is_main() else None, time.monotonic() + SECONDS_BETWEEN_SAVES
        self.parts: dict[str, dict[str, Tensor]] = {}
        self.notes: dict[str, Any] = {"run": run}
        if self.path and self.path.exists():
            self._read(self.path)
        self.budget = budget or Budget()  # a resumed run has the time that was left
        self.budget.deadline = min(self.budget.deadline, self.budget.clock() + self.notes.get("left", float("inf")))

    def keep(self, stage: str, tensors: dict[str, Tensor]) -> None:
        self.parts[stage] = tensors
        self._write()

    def restore(self, optimizer: Optimizer) -> float:
        """Put back the weights and the optimiser's state, and return the share of training that was done."""
        state, self.notes = cluster.from_main(lambda: (self.parts.get("optimizer"), self.notes))
        if state is None:
            return 0.0
        optimizer.restore(state)
        log.info("Resuming from step %d, with %.0f%% of the training done.", optimizer.steps, 100 * self.notes["done"])
        return self.notes["done"]

    def save_if_due(self, optimizer: Optimizer, done: float, **notes: Any) -> None:
        if self.path and (time.monotonic() >= self.due or done == 1):
            self.notes |= {"done": done, **notes}
            self.keep("optimizer", optimizer.state())

    def _read(self, path: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = json.loads((file.metadata() or {})["notes"])
            for key, tensor in safetensors.torch.load(path.read_bytes()).items():
                stage, name = key.split("/")
                parts[stage][name] = tensor
        except OSError, KeyError, ValueError, safetensors.SafetensorError:
            notes = {}
        if notes.get("run") == self.notes["run"]:
            self.parts, self.notes = dict(parts), notes
        else:
            log.warning("%s is damaged, or of a run with other data or settings, so training starts afresh.", path)

    def _write(self) -> None:
        if not self.path:
            return
        started, notes = time.monotonic(), self.notes | {"left": self.budget.remaining}
        tensors = {
            f"{stage}/{name}": tensor.detach().cpu().contiguous()
            for stage, part in self.parts.items()
            for name, tensor in part.items()
        }
        content = safetensors.torch.save(tensors, {"notes": json.dumps(notes)})
        try:
            write_atomically(self.path, content, self.path.with_name(f"{self.path.name}.partial"))
        except OSError as error:
            log.warning("%s could not be written: %s. Training goes on.", self.path, error.strerror)
        self.due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, (time.monotonic() - started) / MOST_SAVING_SHARE)
