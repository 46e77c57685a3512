"""What entity alignment and class matching return."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgc.candidates import Floats
from kgc.graph import Graph, Ints
from kgc.io.links import EQUIVALENT_CLASS, LINK_FORMATS, NO_LINKS, SAME_AS, write_links
from kgc.io.results import check_result_path, json_lines, write_file
from kgc.matching.assignment import Pairs, places_by_group
from kgc.matching.merging import write_merged

MOST_RUNNERS_UP = 3


@dataclass(frozen=True)
class RunnerUp:
    right: str
    name: str
    confidence: float


@dataclass(frozen=True)
class Link:
    """One of the left graph. With no match, `right` is none, and the confidence is that it has no partner."""

    left: str
    right: str | None
    confidence: float
    left_name: str
    right_name: str | None
    seed: bool = False
    runners_up: list[RunnerUp] = field(default_factory=list)


@dataclass(frozen=True)
class ClassLink(Link):
    evidence: dict[str, float] = field(default_factory=dict)
    shared_instances: list[str] = field(default_factory=list)  # a few of them


@dataclass(frozen=True)
class _Links[AnyLink: Link]:
    links: list[AnyLink] = field(repr=False)
    report: dict[str, Any]
    predicate: ClassVar[str]

    def to_frame(self) -> pl.DataFrame:
        rows = [{key: _cell(value) for key, value in vars(link).items()} for link in self.links]
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(["right", "right_name"], pl.String))

    def write(self, path: str | Path) -> None:
        """As .jsonl or a table; or only the matches, as .sssom.tsv, Alignment XML (.rdf), or statements (.nt)."""
        check_result_path(path := Path(path), LINK_FORMATS)
        if path.suffix.lower() == ".jsonl":
            write_file(path, json_lines(map(asdict, self.links)))
        else:
            write_links(path, self.to_frame(), self.predicate)


class ClassMatches(_Links[ClassLink]):
    predicate = EQUIVALENT_CLASS


@dataclass(frozen=True)
class Alignment(_Links[Link]):
    left: Graph = field(repr=False)
    right: Graph = field(repr=False)
    predicate = SAME_AS

    def merge(self, path: str | Path) -> None:
        """Write both graphs as one: as a file of facts, or with no extension as a folder that keeps names too."""
        write_merged(Path(path), self.left, self.right, self.to_frame().drop_nulls("right"))


class Named(NamedTuple):
    ids: list[str]
    names: list[str]


def links_of(
    pairs: Pairs, chances: Floats, found: NDArray[np.bool_], left: Named, right: Named, seeds: Ints = NO_LINKS
) -> list[Link]:
    """One for each id on the left, in their order."""
    places, count, seeded = places_by_group(pairs.lefts, chances), len(left.ids), set(seeds[:, 0].tolist())
    partners, confidences = np.full(count, -1), 1.0 - np.bincount(pairs.lefts, chances, count).clip(max=1)
    partners[pairs.lefts[found]], confidences[pairs.lefts[found]] = pairs.rights[found], chances[found]
    partners[seeds[:, 0]], confidences[seeds[:, 0]] = seeds[:, 1], 1

    runners_up: list[list[RunnerUp]] = [[] for _ in left.ids]
    listed = np.flatnonzero(~found & (chances > 0) & (places < MOST_RUNNERS_UP + (partners[pairs.lefts] >= 0)))
    for pair in listed[places[listed].argsort(kind="stable")]:
        other = pairs.rights[pair]
        runners_up[pairs.lefts[pair]].append(
            RunnerUp(right.ids[other], right.names[other], round(float(chances[pair]), 4))
        )

    def link(own: int, partner: int, confidence: float) -> Link:
        id_, name = (right.ids[partner], right.names[partner]) if partner >= 0 else (None, None)
        return Link(left.ids[own], id_, round(confidence, 4), left.names[own], name, own in seeded, runners_up[own])

    return list(map(link, range(count), partners.tolist(), confidences.tolist(), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return " | ".join(f"{name}: {figure}" for name, figure in value.items())
    if isinstance(value, list):
        return " | ".join(each if isinstance(each, str) else f"{each.right} ({each.confidence})" for each in value)
    return value
