"""What files say, with the users' own ids."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

import polars as pl

type Triple = tuple[str, str, str]
type Field = Literal[
    "row",  # that the entity exists, with or without facts
    "name",
    "description",
    "type",
    "attribute",
    "value",
    "relation name",
    "relation description",
    "type name",
    "type description",
]

ROLES = ["head", "relation", "tail"]
NO_FACTS = pl.DataFrame(schema=dict.fromkeys(ROLES, pl.String))
NO_DETAILS = pl.DataFrame(schema=dict.fromkeys(["id", "field", "text"], pl.String))


@dataclass
class Contents:
    facts: pl.DataFrame = field(default_factory=NO_FACTS.clone)
    details: pl.DataFrame = field(default_factory=NO_DETAILS.clone)  # of two that disagree, the later counts
    rows: Counter[str] = field(default_factory=Counter)  # the rows that are no facts, by what they are
    notes: list[str] = field(default_factory=list)
    has_verdicts: bool = False  # as a reviewed list has

    @classmethod
    def join(cls, parts: Iterable[Contents]) -> Self:
        parts = [cls(), *parts]
        return cls(
            pl.concat(part.facts for part in parts),
            pl.concat(part.details for part in parts),
            sum((part.rows for part in parts), Counter()),
            [note for part in parts for note in part.notes],
            any(part.has_verdicts for part in parts),
        )


def details(ids: pl.Series, field: Field, texts: pl.Series | None = None) -> pl.DataFrame:
    frame = pl.DataFrame({"id": ids, "text": ids if texts is None else texts}, {"id": pl.String, "text": pl.String})
    return frame.filter(pl.col("id") != "", pl.col("text") != "").select("id", field=pl.lit(field), text="text")


def texts_of(frame: pl.DataFrame, field: Field) -> pl.DataFrame:
    return frame.filter(field=field).drop("field")


def entity_ids(facts: pl.DataFrame) -> pl.Series:
    return pl.concat([facts["head"], facts["tail"]]).unique()
