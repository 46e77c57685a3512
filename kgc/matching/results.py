"""What alignment returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kgc.graph import Graph
from kgc.io.links import LINK_FORMATS, write_links
from kgc.io.results import check_result_path, json_lines, write_file
from kgc.matching.assignment import accepted, places_by_group
from kgc.matching.merging import write_merged
from kgc.matching.task import Outcome, Task

MOST_RUNNERS_UP = 3


@dataclass(frozen=True)
class RunnerUp:
    right: str
    name: str
    confidence: float


@dataclass(frozen=True)
class Link:
    """An entity of the left graph. With no match, `right` is none, and the confidence is that it has no partner."""

    left: str
    right: str | None
    confidence: float
    left_name: str
    right_name: str | None
    seed: bool = False
    runners_up: list[RunnerUp] = field(default_factory=list)


@dataclass(frozen=True)
class Alignment:
    links: list[Link] = field(repr=False)
    report: dict[str, Any]
    left: Graph = field(repr=False)
    right: Graph = field(repr=False)

    def to_frame(self) -> pl.DataFrame:
        rows = [
            vars(link) | {"runners_up": " | ".join(f"{each.right} ({each.confidence})" for each in link.runners_up)}
            for link in self.links
        ]
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(["right", "right_name"], pl.String))

    def write(self, path: str | Path) -> None:
        """As .jsonl or a table; or only the matches, as .sssom.tsv, Alignment XML (.rdf), or owl:sameAs (.nt)."""
        check_result_path(path := Path(path), LINK_FORMATS)
        if path.suffix.lower() == ".jsonl":
            write_file(path, json_lines(map(asdict, self.links)))
        else:
            write_links(path, self.to_frame())

    def merge(self, path: str | Path) -> None:
        """Write both graphs as one: as a file of facts, or with no extension as a folder that keeps names too."""
        write_merged(Path(path), self.left, self.right, self.to_frame().drop_nulls("right"))


def links_of(outcome: Outcome, task: Task) -> list[Link]:
    """One for each entity of the left graph, in the order of their ids."""
    pairs, chances, left, right = outcome.pairs, outcome.chances, task.left.graph.entities, task.right.graph.entities
    found, places = accepted(pairs, chances), places_by_group(pairs.lefts, chances)
    partners, confidences = np.full(len(left), -1), 1 - np.bincount(pairs.lefts, chances, len(left)).clip(max=1)
    partners[pairs.lefts[found]], confidences[pairs.lefts[found]] = pairs.rights[found], chances[found]
    partners[task.seeds[:, 0]], confidences[task.seeds[:, 0]] = task.seeds[:, 1], 1

    runners_up: list[list[RunnerUp]] = [[] for _ in left.ids]
    listed = np.flatnonzero(~found & (places < MOST_RUNNERS_UP + (partners[pairs.lefts] >= 0)))
    for pair in listed[places[listed].argsort(kind="stable")]:
        other = pairs.rights[pair]
        runners_up[pairs.lefts[pair]].append(
            RunnerUp(right.ids[other], right.names[other], round(float(chances[pair]), 4))
        )

    def link(entity: int, partner: int, confidence: float) -> Link:
        id_, name = (right.ids[partner], right.names[partner]) if partner >= 0 else (None, None)
        is_seed = bool(task.pools[0][entity] < 0)
        return Link(left.ids[entity], id_, round(confidence, 4), left.names[entity], name, is_seed, runners_up[entity])

    return list(map(link, range(len(left)), partners.tolist(), confidences.tolist()))
