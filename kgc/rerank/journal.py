"""Keep a long job's replies on disk, so that the same job, run again, asks only for the rest."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from kgc.candidates import Floats
from kgc.errors import EndpointError
from kgc.progress import log
from kgc.prompts import Branches
from kgc.rerank.methods import LanguageModel


@contextmanager
def journalled(model: LanguageModel, path: Path) -> Iterator[LanguageModel]:
    """The file outlives only a job that did not end."""
    try:
        yield Journal(model, path)
    except EndpointError as error:
        if path.exists():
            raise type(error)(f"{error}. The replies so far are kept, and the same command resumes") from error
        raise
    with suppress(OSError):
        path.unlink()


class Journal:
    """A line for each batch, with the hashes of its prompts and their replies."""

    def __init__(self, model: LanguageModel, path: Path) -> None:
        self.model, self.path, self.writable = model, path, True
        self.replies: dict[str, Any] = {}
        with suppress(OSError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # the last line of a job that was killed
                    self.replies |= json.loads(line)
        if self.replies:
            log.info("Resuming: the language model has answered %d of this job's queries.", len(self.replies))

    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        def ask(new: list[Branches]) -> list[list[float]]:
            ends = np.cumsum([len(prompt.continuations) for prompt in new])
            return [part.tolist() for part in np.split(self.model.log_odds(new, tokens), ends[:-1])]

        return np.concatenate(self._replies_to(prompts, ask))

    def write(self, prompts: Sequence[list[int]], allowed: list[int], stop: int, limit: int) -> list[list[int]]:
        return self._replies_to(prompts, lambda new: self.model.write(new, allowed, stop, limit))

    def _replies_to(self, prompts: Sequence[Any], ask: Callable[[list[Any]], list[Any]]) -> list[Any]:
        keys = [hashlib.sha256(json.dumps(prompt).encode()).hexdigest()[:24] for prompt in prompts]
        if new := {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in self.replies}:
            replies = dict(zip(new, ask(list(new.values())), strict=True))
            self.replies |= replies
            if self.writable:
                self._append(replies)
        return [self.replies[key] for key in keys]

    def _append(self, replies: dict[str, Any]) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(replies))
        except OSError as error:
            self.writable = False
            log.warning("This job could not be resumed if it stopped: %s: %s.", self.path, error.strerror)
