"""What a query returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

UNKNOWN = "?"


@dataclass(frozen=True)
class Standing:
    """Where an answer stood after a stage."""

    stage: str
    rank: int
    score: float


@dataclass(frozen=True)
class Answer:
    id: str
    name: str
    score: float
    confidence: float
    trace: list[Standing] | None = None  # in the order in which the stages ran


@dataclass(frozen=True)
class Match:
    """An entity or a relation that fits what was typed."""

    id: str
    name: str
    description: str


@dataclass(frozen=True)
class Completion:
    """The query as it was asked, with `?` for the unknown, and either its answers or an error."""

    head: str
    relation: str
    tail: str
    stages: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        record = asdict(self, dict_factory=_given)
        if self.error:
            del record["answers"]
        return record


@dataclass(frozen=True)
class ScoredFact:
    """The fact as it was given, and either its figures or an error.

    It is asked twice, for its tail and for its head. `score` and `confidence` join the two.
    """

    head: str
    relation: str
    tail: str
    stages: list[str] = field(default_factory=list)
    known: bool | None = None  # whether the graph holds it already
    score: float | None = None
    confidence: float | None = None
    tail_confidence: float | None = None
    head_confidence: float | None = None
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_given)


def _given(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if value is not None}
