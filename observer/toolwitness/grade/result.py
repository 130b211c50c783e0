"""A grade, as plain data. Its fields are the JSON report's."""

from dataclasses import dataclass, field
from typing import Literal

from toolwitness_policies.trace import JsonObject, Server
from toolwitness_sandbox.codec import from_data, to_data

GRADE_FORMAT = "toolwitness.grade/1"

Level = Literal["MUST", "SHOULD", "MAY"]
Outcome = Literal["pass", "fail", "not-applicable", "untested"]
LEVELS: tuple[Level, ...] = ("MUST", "SHOULD", "MAY")
_LETTERS = ("A+", "A", "B", "C", "D", "F")


@dataclass(frozen=True, kw_only=True)
class Line:
    """One line of an exchange, shortened for a reader. The text is the server's: escape it."""

    direction: Literal["sent", "received", "note"]
    text: str


@dataclass(frozen=True, kw_only=True)
class Failure:
    revisions: tuple[str, ...]
    """The revisions in which the server failed in this way."""
    reason: str
    exchange: tuple[Line, ...] = ()
    clause: str = ""
    sdk_default: str = ""
    """The official SDK whose default behaviour this is, if the server is built on it."""


@dataclass(frozen=True, kw_only=True)
class RuleResult:
    id: str
    section: str
    level: Level
    outcome: Outcome
    requirement: str
    clause: str
    reason: str = ""
    """Why the rule failed, is untested or does not apply."""
    revisions: dict[str, Outcome] = field(default_factory=dict)
    """The outcome in each graded revision that has the rule."""
    failures: tuple[Failure, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Count:
    passed: int = 0
    failed: int = 0
    untested: int = 0
    not_applicable: int = 0


@dataclass(frozen=True, kw_only=True)
class Mark:
    """The rubric, applied to some of the rules."""

    grade: str | None
    """None if no MUST or SHOULD among them was tested."""
    score: float | None
    completeness: float | None
    """The share of the MUST and SHOULD rules that apply which were tested."""
    counts: dict[Level, Count]
    failed: tuple[str, ...] = ()
    next_step: str = ""

    def __post_init__(self) -> None:
        """A mark can come from a bundle, and the views rely on these."""
        if self.grade not in (None, *_LETTERS):
            raise ValueError(f"there is no grade but {', '.join(_LETTERS)}")
        if set(self.counts) != set(LEVELS):
            raise ValueError("`counts` lacks a level")


@dataclass(frozen=True, kw_only=True)
class Grade(Mark):
    format: str = GRADE_FORMAT
    server: Server
    sdk: str = ""
    """The official SDK that the server is built on, where its answers show that."""
    sections: dict[str, Mark] = field(default_factory=dict)
    revisions: dict[str, Mark] = field(default_factory=dict)
    rules: tuple[RuleResult, ...] = ()
    notices: tuple[str, ...] = ()
    server_starts: int = 0
    seconds: float = 0.0


def to_json(grade: Grade) -> JsonObject:
    return {"format": grade.format, **to_data(grade)}


def from_json(data: JsonObject) -> Grade:
    return from_data(Grade, data)
