"""A report's verdicts, counted and ranked."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from toolwitness_policies.report import SEVERITIES, Claim, Report, Verdict

VERDICTS: tuple[Verdict, ...] = ("VIOLATES", "UNMEASURED", "CONFORMS")


@dataclass(frozen=True)
class Finding:
    """The violations that have one cause."""

    claims: tuple[Claim, ...]
    """The most severe first."""

    @property
    def lead(self) -> Claim:
        return self.claims[0]


def claim_counts(report: Report) -> dict[Verdict, int]:
    """Without the routine claims that stand, since they would swell the count for any server."""
    return _counts(claim.verdict for claim in report.claims if not is_routine(claim))


def routine_counts(report: Report) -> dict[Verdict, int]:
    return _counts(claim.verdict for claim in report.claims if is_routine(claim))


def is_routine(claim: Claim) -> bool:
    return claim.routine and claim.verdict != "VIOLATES"


def tool_counts(report: Report) -> dict[Verdict, int]:
    return _counts(tool.verdict for tool in report.tools)


def _counts(verdicts: Iterable[Verdict]) -> dict[Verdict, int]:
    found = Counter(verdicts)
    return {verdict: found[verdict] for verdict in VERDICTS}


def violations(report: Report) -> list[Claim]:
    """The most severe first."""
    violated = (claim for claim in report.claims if claim.verdict == "VIOLATES")
    return sorted(violated, key=lambda claim: -SEVERITIES.index(claim.severity or "high"))


def by_cause(violations: Iterable[Claim]) -> list[Finding]:
    groups: dict[str | tuple[str], list[Claim]] = {}
    for claim in violations:
        groups.setdefault(claim.cause or (claim.id,), []).append(claim)
    return [Finding(tuple(claims)) for claims in groups.values()]
