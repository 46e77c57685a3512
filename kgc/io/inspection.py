"""A report on what was read, and on ids that may be mistakes."""

from typing import Any

import polars as pl

from kgc.io.contents import texts_of
from kgc.io.graphs import Source

MOST_LISTED = 10
MISSING_VALUES = ["na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "?", "unknown", "undefined"]
FEWEST_HUB_FACTS, HUB_FACTOR = 5, 3  # the factor is over the mean entity's facts


def summary(source: Source) -> dict[str, Any]:
    relations = source.frame["relation"].unique()
    twins = near_twins(source.entities) + near_twins(relations)
    notes = warnings(source)
    if twins:
        listed = "; ".join(" and ".join(map(repr, group)) for group in twins[:MOST_LISTED])
        notes.append(f"Ids that are nearly the same are kept apart: {listed}" + "; ..." * (len(twins) > MOST_LISTED))
    return {
        "facts": len(source.frame),
        "entities": len(source.entities),
        "relations": len(relations),
        "types": texts_of(source.details, "type")["text"].n_unique(),
        "splits": {name: len(facts) for name, facts in source.splits.items()},
        "rows": dict(source.rows),
        "near_twins": twins,
        "notes": notes,
    }


def warnings(source: Source) -> list[str]:
    """The notes of reading, and one for each hub that looks like a missing value."""
    entities, facts = source.entities, source.frame
    notes = list(source.notes)
    for id_ in entities.filter(entities.str.to_lowercase().is_in(MISSING_VALUES)):
        count = ((facts["head"] == id_) | (facts["tail"] == id_)).sum()
        if count >= max(FEWEST_HUB_FACTS, min(HUB_FACTOR * 2 * len(facts) / len(entities), 0.1 * len(facts))):
            notes.append(
                f"{id_!r} is an entity with {count:,} facts; if it stands for a missing value, empty those cells"
            )
    return notes


def near_twins(ids: pl.Series) -> list[list[str]]:
    """Groups that differ only in letter case, spaces and underscores, or a number's padding."""
    key = pl.col("id").str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.replace(r"^0*(\d+?)(\.0+)?$", "$1")
    keyed = ids.to_frame("id").with_columns(key=key).filter(pl.col("key").is_duplicated())
    return sorted(keyed.group_by("key").agg(pl.col("id").sort())["id"].to_list())
