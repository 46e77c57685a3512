"""Folders that earlier releases wrote, with the answers that those releases gave."""

import json
from pathlib import Path

import pytest

import kgc

FOLDERS = sorted(path.parent for path in (Path(__file__).parent / "released").glob("*/manifest.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_answers_as_it_did_and_after_being_saved_again(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder.parent)  # a reranker's base is named by a path from here
    kgc.load(folder).save(tmp_path)
    for model in kgc.load(folder), kgc.load(tmp_path):
        stages = set()
        for line in folder.with_suffix(".jsonl").read_text("utf-8").splitlines():
            then = json.loads(line)
            [now] = model.complete_many([(then["head"], then["relation"], then["tail"])], k=3)
            assert now.to_dict()["answers"] == [pytest.approx(answer, abs=1e-3) for answer in then["answers"]]
            stages.update(now.stages)  # a query for which the reranker is not asked does not name it
        assert stages == set(then["stages"])
