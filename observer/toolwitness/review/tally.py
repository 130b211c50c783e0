"""A report's verdicts, counted and ranked."""

from collections import Counter

from toolwitness_policies.report import SEVERITIES, Claim, Report, Verdict

VERDICTS: tuple[Verdict, ...] = ("VIOLATES", "UNMEASURED", "CONFORMS")


def claim_counts(report: Report) -> dict[Verdict, int]:
    found = Counter(claim.verdict for claim in report.claims)
    return {verdict: found[verdict] for verdict in VERDICTS}


def tool_counts(report: Report) -> dict[Verdict, int]:
    found = Counter(tool.verdict for tool in report.tools)
    return {verdict: found[verdict] for verdict in VERDICTS}


def findings(report: Report) -> list[Claim]:
    """The violations, most severe first."""
    violated = (claim for claim in report.claims if claim.verdict == "VIOLATES")
    return sorted(violated, key=lambda claim: -SEVERITIES.index(claim.severity or "high"))
