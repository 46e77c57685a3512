"""What a query returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

UNKNOWN = "?"
NO_EVIDENCE = "No path or similar entity supports this."


@dataclass(frozen=True)
class Fact:
    head: str
    relation: str
    tail: str


@dataclass(frozen=True)
class Reason:
    """Facts of the graph that speak for another."""

    kind: Literal["path", "similar"]
    text: str
    strength: float  # how often such a path comes with such a fact, or how alike the two entities are
    facts: list[Fact]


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
    confidence: float | None  # none if nothing is known of the query's entity
    trace: list[Standing] | None = None  # in the order in which the stages ran
    evidence: list[Reason] | None = None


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
    note: str | None = None
    ids: Fact | None = field(default=None, repr=False)  # what was asked may be names

    def to_dict(self) -> dict[str, Any]:
        return _record(self, "answers")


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
    note: str | None = None
    ids: Fact | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return _record(self, "confidence")


@dataclass(frozen=True)
class Suggestion:
    """A fact that the graph may be missing, by id."""

    head: str
    relation: str
    tail: str
    confidence: float
    head_name: str
    relation_name: str
    tail_name: str
    evidence: list[Reason]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Update:
    """How many facts and entities an update changed."""

    added: int
    already_held: int  # of those to add
    removed: int
    not_held: int  # of those to remove
    rejected: int
    new_entities: int
    gone_entities: int
    retraining_due: list[str]  # the reasons, if there are any


def _record(result: Completion | ScoredFact, unless_error: str) -> dict[str, Any]:
    record = asdict(result, dict_factory=_given)
    return {key: value for key, value in record.items() if key != "ids" and not (result.error and key == unless_error)}


def _given(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if value is not None or key == "confidence"}
