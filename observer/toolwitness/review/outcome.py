"""What a report is made from: each audit, its standing with the baseline, and why it fails."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

from toolwitness.audit.result import Audit, saw_work
from toolwitness.errors import Exit, ToolwitnessError, UsageError
from toolwitness.grade.result import Grade, from_json
from toolwitness.review import tally
from toolwitness.review.baseline import Comparison
from toolwitness.review.repeat import repeat_command
from toolwitness.text.escape import shorten
from toolwitness.text.words import counted, listed
from toolwitness_policies.report import SEVERITIES, Claim, Report, Severity, Verdict
from toolwitness_policies.trace import Server

PARTIAL = "the audit was interrupted, so this report is partial"


def server_title(server: Server) -> str:
    """What a server calls itself is often its SDK's name, or a version that nobody raised."""
    name, _, version = server.package.rpartition(" ")
    is_its_sdks = name and server.version != version and server.version in server.packages.values()
    own = server.name if is_its_sdks else f"{server.name} {server.version}".strip()
    said = shorten(own if server.name else server.label, 120)
    if said in (name, server.package):
        return server.package or said
    return f"{said} ({server.package})" if server.package else said


def failed_musts(grade: Grade, baseline: Comparison) -> Iterator[str]:
    """One text for those that the baseline does not list, if there are any."""
    failed = [rule.id for rule in grade.rules if (rule.level, rule.outcome) == ("MUST", "fail")]
    if unlisted := [id for id in failed if id not in baseline.known]:
        yield f"{counted(len(unlisted), 'failed MUST rule')}: {listed(unlisted, 5)}"


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What fails a run."""

    fail_on: Severity = "low"
    strict: bool = False
    min_exercised: float | None = None


@dataclass(frozen=True)
class Problem:
    exit: Exit
    text: str


@dataclass(frozen=True)
class Review:
    audit: Audit
    """Already masked."""
    gate: Gate = Gate()
    baseline: Comparison = field(default_factory=Comparison)
    bundle: Path | None = None
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    """When the audit ended."""

    @property
    def report(self) -> Report:
        return self.audit.report

    @property
    def title(self) -> str:
        return self.audit.target.name or server_title(self.report.server)

    @cached_property
    def grade(self) -> Grade | None:
        return from_json(self.audit.grade) if self.audit.grade else None

    def repeat(self, claim: Claim) -> str:
        return repeat_command(self.audit, claim, self.bundle)

    def excuse(self, claim: Claim) -> str:
        """Why a violation does not fail the run; empty if it does."""
        if known := self.baseline.excuse(claim.id):
            return known
        if SEVERITIES.index(claim.severity or "high") < SEVERITIES.index(self.gate.fail_on):
            return f"below --fail-on {self.gate.fail_on}"
        return ""

    @cached_property
    def failing(self) -> list[Claim]:
        return [claim for claim in tally.violations(self.report) if not self.excuse(claim)]

    @cached_property
    def findings(self) -> list[tally.Finding]:
        """Those that fail the run come first. An excuse for one tool does not cover another."""
        excused: dict[str, list[Claim]] = {"": self.failing}
        for claim in tally.violations(self.report):
            if excuse := self.excuse(claim):
                excused.setdefault(excuse, []).append(claim)
        return [finding for claims in excused.values() for finding in tally.by_cause(claims)]

    @cached_property
    def problems(self) -> list[Problem]:
        """Every reason for an exit code other than 0."""
        causes, claims = len(tally.by_cause(self.failing)), len(self.failing)
        shared = f", in {claims} claims" if claims > causes else ""
        violations = [counted(causes, "violation") + shared] if causes else []
        failures = [Problem(Exit.VIOLATION, text) for text in (*violations, *self._failures())]
        if self.audit.is_partial:
            return [Problem(Exit.INTERRUPTED, PARTIAL), *failures]
        return failures + [Problem(Exit.TOO_LITTLE_MEASURED, text) for text in self._shortfalls()]

    def warnings(self) -> list[str]:
        """The problems that the findings do not show."""
        if self.audit.is_partial:
            return [PARTIAL, *self._failures()]
        return [*self._failures(), *self._shortfalls()]

    def _failures(self) -> Iterator[str]:
        yield from failed_musts(self.grade, self.baseline) if self.grade else ()
        if stale := [entry.id for entry in self.baseline.stale]:
            yield (
                f"stale in the baseline, as no longer failing: {listed(stale, 8)}; "
                "remove by hand or with --update-baseline"
            )
        for novelty in self.baseline.novelties:
            yield f"not in the baseline: {novelty.text}; if that is meant, use --update-baseline"

    def _shortfalls(self) -> Iterator[str]:
        """The ways in which too little was measured."""
        tools = self.report.tools
        exercised = sum(tool.exercised for tool in tools)
        if not saw_work(self.report):
            yield "no tool did real work" if tools else "there is no tool to audit"
        if lost := self.baseline.lost:
            yield f"did real work in the baseline, but not now: {listed(lost, 8)}"
        wanted = self.gate.min_exercised
        if wanted is not None and 100 * exercised < wanted * len(tools):
            share = f"{exercised} of {len(tools)} tools did real work"
            yield f"{share}, under --min-exercised {wanted:g}%"
        claims = sum(claim.verdict == "UNMEASURED" for claim in self.report.claims)
        open_tools = sum(tool.verdict == "UNMEASURED" and not tool.schema_only for tool in tools)
        if self.gate.strict and (claims or open_tools):
            amount = f"{counted(claims, 'claim')} and {counted(open_tools, 'tool')}"
            yield f"{amount} are UNMEASURED, under --strict"

    def baseline_remarks(self) -> list[str]:
        """What the baseline says without failing the run."""
        remarks = []
        if unmeasured := [entry.id for entry in self.baseline.unmeasured]:
            remarks.append(f"In the baseline, but not measured: {listed(unmeasured, 8)}.")
        if new := self.baseline.new_tools:
            remarks.append(f"Tools that the baseline lacks: {listed(new, 8)}.")
        if unrecorded := self.baseline.without_effects:
            remarks.append(
                f"The baseline records no effects of {listed(unrecorded, 8)}, so new ones cannot "
                "fail the run. Upgrade it: run once with --update-baseline on a version you trust."
            )
        return remarks


@dataclass(frozen=True)
class Unaudited:
    """One of several servers, which could not be audited."""

    name: str
    error: ToolwitnessError


class Reviewed(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def problems(self) -> list[Problem]: ...


R = TypeVar("R", bound=Reviewed)


@dataclass(frozen=True)
class Servers(Generic[R]):
    """All the servers of one command."""

    DONE: ClassVar[str] = "audited"

    reviews: tuple[R, ...]
    unaudited: tuple[Unaudited, ...] = ()
    mistakes: tuple[UsageError, ...] = ()
    """Those that showed only at the end. The run took time, so its reviews are still shown."""

    @property
    def single(self) -> bool:
        return len(self.reviews) == 1 and not self.unaudited

    @property
    def exit(self) -> Exit:
        codes = {problem.exit for review in self.reviews for problem in review.problems}
        codes |= {server.error.exit_code for server in self.unaudited} - {Exit.OK}
        if Exit.INTERRUPTED in codes:
            return Exit.INTERRUPTED
        return Exit.USAGE if self.mistakes else min(codes, default=Exit.OK)

    def reasons(self) -> list[str]:
        """Why the exit code is not 0."""
        problems = [
            problem.text if self.single else f"{review.title}: {problem.text}"
            for review in self.reviews
            for problem in review.problems
        ]
        failed = [
            f"{s.name}: could not be {self.DONE}" for s in self.unaudited if s.error.exit_code
        ]
        return [*(error.cause for error in self.mistakes), *problems, *failed]


@dataclass(frozen=True)
class Outcome(Servers[Review]):
    reviews: tuple[Review, ...]

    @property
    def verdict(self) -> Verdict:
        found = {review.report.verdict for review in self.reviews}
        if self.unaudited or not found:
            found.add("UNMEASURED")
        return next(verdict for verdict in tally.VERDICTS if verdict in found)

    @property
    def is_partial(self) -> bool:
        return self.exit == Exit.INTERRUPTED
