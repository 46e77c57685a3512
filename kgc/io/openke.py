"""OpenKE's folders: numbered names, and facts as the numbers of head, tail and relation."""

from collections import Counter
from pathlib import Path

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES, Contents, details
from kgc.io.files import read_text
from kgc.io.tables import cleaned

NAME, FACT = r"^(?<name>.+?)\s+(?<number>\d+)$", r"^(?<head>\d+)\s+(?<tail>\d+)\s+(?<relation>\d+)$"


def is_openke(folder: Path) -> bool:
    return (folder / "entity2id.txt").is_file() and (folder / "train2id.txt").is_file()


def read_openke(folder: Path, splits: list[str]) -> dict[str, Contents]:
    entities, relations = (
        _rows(folder / f"{kind}2id.txt", NAME, "a name and a number") for kind in ("entity", "relation")
    )
    found = {}
    for split in splits:
        if (path := folder / f"{split}2id.txt").is_file():
            rows = _rows(path, FACT, "the numbers of head, tail and relation")
            for role, names in zip(ROLES, (entities, relations, entities), strict=True):
                rows = rows.with_columns(pl.col(role).replace_strict(names["number"], names["name"], default=None))
            for line in rows.filter(pl.any_horizontal(pl.all().is_null()))["line"][:1]:
                raise InputError(f"{path}, line {line}: it has a number that no entity or relation has")
            found[split] = Contents(rows.select(ROLES), rows=Counter({"header or title": 1}))
    for first in list(found.values())[:1]:
        first.details = details(entities["name"], "row")
    return found


def _rows(path: Path, pattern: str, expected: str) -> pl.DataFrame:
    lines = pl.DataFrame({"text": cleaned(pl.Series(read_text(path).split("\n")))}).with_row_index("line", 1)
    lines = lines.filter(pl.col("text") != "")
    if not len(lines) or lines["text"][0] != str(len(lines) - 1):
        raise InputError(
            f"{path} must start with the number of its rows, and has {max(len(lines) - 1, 0)}; is it cut off?"
        )
    rows = lines[1:].select("line", pl.col("text").str.extract_groups(pattern)).unnest("text")
    for line in rows.filter(pl.any_horizontal(pl.all().is_null()))["line"][:1]:
        raise InputError(f"{path}, line {line}: expected {expected}")
    for line in rows.filter(~pl.col("number").is_first_distinct())["line"][:1] if "number" in rows else ():
        raise InputError(f"{path}, line {line}: its number is taken by an earlier row")
    return rows
