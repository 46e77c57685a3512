"""What requests may hold, and the replies that are the service's own."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from kgc.answers import UNKNOWN, Completion, Match, ScoredFact
from kgc.server.desk import Complete, Row

MOST_BYTES = 1 << 20
MOST_ROWS, MOST_ANSWERS, MOST_ANSWERS_IN_A_BATCH, MOST_CHARACTERS = 1000, 1000, 100, 2000

Text = Annotated[str, Field(max_length=MOST_CHARACTERS, description="An id or a name.")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Query(_Request):
    """Give the head or the tail. The other is left out, or is `?`."""

    head: Text = UNKNOWN
    relation: Text
    tail: Text = UNKNOWN

    @property
    def row(self) -> Row:
        return self.head, self.relation, self.tail


class Fact(Query):
    head: Text = Field()
    tail: Text = Field()


class _Options(_Request):
    k: int = Field(10, ge=1, le=MOST_ANSWERS, description="How many answers.")
    trace: bool = Field(False, description="Give each answer's rank and score after each stage.")
    explain: bool = Field(False, description="Give the facts that support each answer.")
    type: Text | list[Text] | None = Field(None, description="Answers must have this type, or one of these.")
    allowed: list[Text] | None = Field(None, description="Answers must be among these entities.")

    @property
    def task(self) -> Complete:
        types = [self.type] if isinstance(self.type, str) else self.type
        type_, allowed = (None if names is None else tuple(names) for names in (types, self.allowed))
        return Complete(self.k, self.trace, self.explain, type_, allowed)


class CompleteRequest(_Options, Query):
    pass


class BatchRequest(_Options):
    queries: list[Query] = Field(max_length=MOST_ROWS, fail_fast=True)
    k: int = Field(10, ge=1, le=MOST_ANSWERS_IN_A_BATCH)


class ScoreRequest(_Request):
    facts: list[Fact] = Field(max_length=MOST_ROWS, fail_fast=True)


class Matches(BaseModel):
    matches: list[Match]


class Completions(BaseModel):
    results: list[Completion]


class ScoredFacts(BaseModel):
    results: list[ScoredFact]


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="It is degraded while its vLLM endpoint fails.")
    stages: list[str] = Field(description="The stages that can answer now.")


class Problem(BaseModel):
    error: str
