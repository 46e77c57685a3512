"""Results to files."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgc.errors import InputError
from kgc.io.folders import write_atomically


def check_result_path(path: Path) -> None:
    if path.suffix != ".jsonl":
        raise InputError(f"{path}: results are written as JSON Lines, so the name must end in .jsonl")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: it is a folder, or {path.parent} is not a writable folder")


def write_results(path: Path, records: Iterable[dict[str, Any]]) -> None:
    content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    try:
        write_atomically(path, content, path.with_name(f".{path.name}.{os.getpid()}"))
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}") from error
