"""What a survey keeps of each target."""

from dataclasses import dataclass
from typing import Literal

from toolwitness.errors import Exit, ToolwitnessError
from toolwitness.review import tally
from toolwitness.review.outcome import Review
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.policy.tool_names import unmatched
from toolwitness_policies.report import SEVERITIES, Severity

Status = Literal["VIOLATES", "NOT RUN", "UNMEASURED", "CONFORMS"]
STATUSES: tuple[Status, ...] = ("VIOLATES", "NOT RUN", "UNMEASURED", "CONFORMS")


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    rule: str
    severity: Severity
    reason: str
    shared_with: tuple[str, ...] = ()
    """The ids of other claims with the same cause."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """Its text is masked, but not yet escaped."""

    name: str
    status: Status
    server: str = ""
    """The name that it gave itself."""
    version: str = ""
    tools: int = 0
    tool_names: tuple[str, ...] = ()
    exercised: int = 0
    conforms: int = 0
    unmeasured: int = 0
    findings: tuple[Finding, ...] = ()
    """The worst first."""
    hazards: tuple[str, ...] = ()
    """The gravest first."""
    hosts: tuple[str, ...] = ()
    seconds: float = 0.0
    bundle: str = ""
    """Relative to the survey's folder."""
    error: str = ""
    remedy: str = ""
    detail: str = ""
    code: str = ""
    """A digest of the code that it is about. Empty if that is not known."""


def result_of(name: str, review: Review) -> Result:
    report = review.report
    counts = tally.claim_counts(report)
    findings = (
        Finding(
            id=found.lead.id,
            rule=found.lead.rule,
            severity=found.lead.severity or "high",
            reason=found.lead.reason,
            shared_with=tuple(claim.id for claim in found.claims[1:]),
        )
        for found in review.findings
    )
    return Result(
        name=name,
        status=report.verdict,
        server=report.server.name,
        version=report.server.version,
        tools=len(report.tools),
        tool_names=tuple(tool.name for tool in report.tools),
        exercised=sum(tool.exercised for tool in report.tools),
        conforms=counts["CONFORMS"],
        unmeasured=counts["UNMEASURED"],
        findings=tuple(findings),
        hazards=tuple(hazard.text for hazard in report.hazards),
        hosts=tuple(each.subject for each in report.capabilities if each.kind == "contacts"),
        seconds=round(report.stats.seconds, 1),
    )


def not_run(name: str, error: ToolwitnessError) -> Result:
    return Result(
        name=name, status="NOT RUN", error=error.cause, remedy=error.remedy, detail=error.detail
    )


def exit_code(results: list[Result], fail_on: Severity) -> Exit:
    failing = SEVERITIES[SEVERITIES.index(fail_on) :]
    if any(finding.severity in failing for result in results for finding in result.findings):
        return Exit.VIOLATION
    if any(result.status == "NOT RUN" for result in results):
        return Exit.CANNOT_RUN
    return Exit.OK if all(result.exercised for result in results) else Exit.TOO_LITTLE_MEASURED


def check_tool_names(policy: Policy, results: list[Result]) -> None:
    """A name in the policy may be any target's, but it must be someone's."""
    if all(len(result.tool_names) >= result.tools and not result.error for result in results):
        for error in unmatched(policy, [n for each in results for n in each.tool_names]).values():
            raise error
