"""Results as plain rows, from which SARIF and JUnit are made. Text in them is not yet escaped."""

from dataclasses import dataclass
from typing import Literal

from toolwitness.review.baseline import Comparison, Result

Level = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Location:
    path: str
    """Relative to the working directory, with forward slashes."""
    line: int = 1
    snippet: str = ""


@dataclass(frozen=True, kw_only=True)
class Check:
    id: str
    """Unique among a server's failures, and the same from run to run."""
    rule: str
    result: Result
    message: str
    level: Level = "error"
    group: str = ""
    """The tool or section."""
    detail: str = ""
    """The evidence, in several lines."""
    rule_summary: str = ""
    help_url: str = ""
    excuse: str = ""
    """Why this failure does not fail the run."""
    security: bool = False
    location: Location | None = None
    """Where the server's own location is not exact enough."""


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The checks of one server."""

    name: str
    location: Location
    checks: tuple[Check, ...] = ()
    seconds: float = 0.0
    error: str = ""
    """Why the server could not be checked, or not to the end."""
    summary: str = ""
    """What a reader should know before the checks."""


def stale_checks(baseline: Comparison) -> list[Check]:
    return [
        Check(
            id=f"stale-baseline/{entry.id}",
            rule="stale-baseline",
            group="baseline",
            result="fail",
            message=f"{entry.id} is in the baseline, but no longer fails",
            detail="Remove the entry, or run again with --update-baseline.",
            rule_summary="Every entry of the baseline still fails.",
        )
        for entry in baseline.stale
    ]
