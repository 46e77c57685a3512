import errno
import os

import pytest

from kgc.errors import ModelFolderError
from kgc.io import folders
from kgc.io.folders import read_folder, write_folder

OLD = {"kept.parquet": b"same", "weights.safetensors": b"old"}
NEW = {"kept.parquet": b"same", "weights.safetensors": b"new"}


def test_a_save_replaces_the_model_and_leaves_other_files(tmp_path):
    write_folder(tmp_path, {"run": 1}, OLD)
    (tmp_path / "notes.txt").write_text("mine")
    write_folder(tmp_path, {"run": 2}, NEW)
    manifest, files = read_folder(tmp_path)
    assert (manifest["run"], files) == (2, NEW)
    assert len(list(tmp_path.glob("weights*"))) == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("good_writes", range(3))
def test_a_save_that_fails_at_any_write_leaves_the_earlier_model(tmp_path, monkeypatch, fault, good_writes):
    write_folder(tmp_path, {"run": 1}, OLD)
    outcomes = iter([None] * good_writes)

    def fsync(descriptor):
        if next(outcomes, fault):
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises((ModelFolderError, KeyboardInterrupt)):
        write_folder(tmp_path, {"run": 2}, NEW)
    manifest, files = read_folder(tmp_path)
    assert (manifest["run"], files) == (1, OLD)


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_that_is_no_model_is_never_written(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ModelFolderError, match="not a model folder"):
        write_folder(tmp_path, {}, NEW)
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("weights*", lambda file: file.unlink()),
        ("weights*", lambda file: file.write_bytes(b"olt")),
        ("manifest*", lambda file: file.write_text(file.read_text()[:40])),
        ("manifest*", lambda file: file.write_text("[]")),
        ("manifest*", lambda file: file.write_text(file.read_text().replace('"run": 1', '"run": 7'))),
    ],
)
def test_damage_is_named(tmp_path, pattern, damage):
    write_folder(tmp_path, {"run": 1}, OLD)
    [file] = tmp_path.glob(pattern)
    damage(file)
    with pytest.raises(ModelFolderError, match=f"damaged: {file.name}"):
        read_folder(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(folders, "VERSION", folders.VERSION + 1)
        write_folder(tmp_path, {}, NEW)
    with pytest.raises(ModelFolderError, match="upgrade kgc"):
        read_folder(tmp_path)
