"""Model folders: a manifest, and the files that it lists by their hashes.

Files are named after their content, so a save never touches a file that the earlier model needs. It takes effect
with one atomic rename of the manifest, and only then are the earlier files removed.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kgc.errors import ModelFolderError
from kgc.progress import log

FORMAT = "kgc-model"
VERSION = 3
MANIFEST, LOCK, PARTIAL = "manifest.json", ".kgc-lock", ".kgc-partial"
SECONDS_TO_WAIT = 60  # for another writer
_STORED_NAME = re.compile(r"[a-z_]+-[0-9a-f]{16}\.(safetensors|parquet|json)")


def check_writable(folder: Path) -> None:
    """Raise now, before any long work, if a model could not be saved there."""
    if folder.exists() and not (folder.is_dir() and _is_ours(folder)):
        raise ModelFolderError(f"{folder} exists and is not a model folder; it is left alone, so choose another")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ModelFolderError(f"{folder} cannot be written: {nearest} is not a writable folder")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. If it is new and nothing comes of the work, it is taken away again."""
    check_writable(folder)
    is_new, lock = not folder.exists(), FileLock(folder.resolve() / LOCK, is_singleton=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.warning("Waiting for another program that is writing %s.", folder)
            lock.acquire(timeout=SECONDS_TO_WAIT)
    except Timeout as error:
        raise ModelFolderError(f"another program is writing {folder}; try again when it has ended") from error
    except OSError as error:
        raise ModelFolderError(f"{folder} cannot be written: {error.strerror}") from error
    try:
        yield
    finally:
        if is_new and [file.name for file in folder.iterdir()] == [LOCK]:
            with suppress(OSError):
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()


def write_folder(folder: Path, manifest: dict[str, Any], files: dict[str, bytes]) -> None:
    stored = {name: _stored_name(name, content) for name, content in files.items()}
    manifest = {"format": FORMAT, "version": VERSION, **manifest, "files": stored}
    manifest["checksum"] = _checksum(manifest)
    with writing(folder):
        earlier = {file.name for file in folder.iterdir()}
        try:
            for name, content in files.items():
                write_atomically(folder / stored[name], content, folder / PARTIAL)
            write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1).encode(), folder / PARTIAL)
        except OSError as error:
            _remove_others(folder, earlier)  # a full disk gets its room back
            cause = f"{folder} could not be saved: {error}"
            raise ModelFolderError(f"{cause}. A model that was there is unchanged") from error
        _remove_others(folder, set(stored.values()))


def is_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and FORMAT.encode() in (folder / MANIFEST).read_bytes()


def check_readable(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise ModelFolderError(f"{folder} is not a model folder: {cause}. `kgc train` makes one")


def read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A reader takes no lock. If a save removes a file under it, it starts again from the new manifest."""
    check_readable(folder)
    while True:
        before = (folder / MANIFEST).stat()
        try:
            return _read_once(folder)
        except ModelFolderError:
            if (folder / MANIFEST).stat().st_mtime_ns == before.st_mtime_ns:
                raise


def _read_once(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    with _reporting_damage(folder, MANIFEST):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT and manifest["version"] > VERSION:
            raise ModelFolderError(
                f"{folder} has format version {manifest['version']}, and this kgc reads up to {VERSION}; upgrade kgc"
            )
        if manifest.pop("checksum") != _checksum(manifest):
            raise ValueError("its checksum is wrong")
    files = {}
    for name, stored in manifest["files"].items():
        with _reporting_damage(folder, stored):
            files[name] = (folder / Path(stored).name).read_bytes()
            if _stored_name(name, files[name]) != stored:
                raise ValueError("its checksum is wrong")
    return manifest, files


def write_atomically(path: Path, content: bytes, partial: Path) -> None:
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_ours(folder: Path) -> bool:
    """An empty folder, a model, or what a first save left when it was stopped."""
    names = (file.name for file in folder.iterdir())
    return is_model(folder) or all(name.startswith(".kgc-") or _STORED_NAME.fullmatch(name) for name in names)


def _remove_others(folder: Path, kept: set[str]) -> None:
    for file in folder.iterdir():
        if _STORED_NAME.fullmatch(file.name) and file.name not in kept:
            with suppress(OSError):
                file.unlink()


def _stored_name(name: str, content: bytes) -> str:
    return name.replace(".", f"-{hashlib.sha256(content).hexdigest()[:16]}.")


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def _reporting_damage(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else f"no {error}" if type(error) is KeyError else error
        raise ModelFolderError(
            f"{folder} is damaged: {name}: {cause}. Restore it, or train into a new folder"
        ) from error
