"""Turns what a rule found into a verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.analysis.sites import locate
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.causes import cause_of
from toolwitness_policies.coverage import (
    added_later,
    missing_probes,
    sensor_trouble,
    unanswered,
    untraced_effect,
)
from toolwitness_policies.further import other_files, other_ways
from toolwitness_policies.idleness import idleness, interruption
from toolwitness_policies.inside import Place
from toolwitness_policies.report import SEVERITIES, Claim, Evidence, OpenCode
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.trace import TRICKS, Run
from toolwitness_policies.weighing.open_code import weigh_open_code
from toolwitness_policies.weighing.unseen import left_unfinished
from toolwitness_sandbox.effects import HttpRequest

_MOVE_THE_WRITE = "Remove the write, or move it to a tool."
_MAX_NOTES = 8


@dataclass(frozen=True)
class Ruling:
    """A claim, with what further runs could still settle about it."""

    claim: Claim
    lead: Finding | None
    """The finding to repeat in a fresh cell."""
    attempts: tuple[Run, ...]
    """The runs that have tried to."""
    doubts: tuple[Doubt, ...]
    strays: tuple[Stray, ...]
    open_code: tuple[OpenCode, ...] = ()
    findings: tuple[Finding, ...] = ()
    """All that broke the claim, of which it shows only a few."""


def rule_on(rule: Rule, case: Case, found: Assessment) -> Ruling:
    claim_id = rule.id if case.name is None else f"{case.name}/{rule.id}"
    attempts = tuple(case.record.attempts.get(claim_id, ()))
    tried = {run.id: sum(bool(step.call) for step in run.steps) for run in attempts}
    seen = list(_fairly_weighed(found.findings, tried, case))
    firm = [f for f in seen if not case.record.ticks[f.evidence[0].run].may_explain(f.evidence)]
    findings = firm or [replace(f, tentative=True, met_a_tick=not f.tentative) for f in seen]
    repeated = [f for f in seen if firm and f.evidence[0].run in tried]
    proven = sorted(
        (f for f in findings if not f.tentative or repeated), key=lambda f: _rank(f, tried)
    )
    strays = () if found.permissive else tuple(_strays(rule, case))
    found.doubts += left_unfinished(rule, case)
    opened = weigh_open_code(rule, case, found)
    claim = Claim(
        id=claim_id,
        tool=case.name,
        rule=rule.id,
        verdict="CONFORMS",
        reason=found.if_kept,
        declared=found.statement.text,
        source=found.statement.source,
        evidence=found.shown or _a_working_call(rule, case),
        notes=_few(found.notes),
        basis="; ".join(_few(found.basis)),
        simulated=any(act.of(HttpRequest) for act in case.acts),
        routine=found.statement.routine,
        permissive=found.permissive,
    )
    if proven:
        confirmed = bool(repeated) if attempts else None
        claim = _violation(claim, rule, case, proven, confirmed)
        claim = replace(claim, remedy=found.remedy or claim.remedy)
    elif doubt := next(_doubts(rule, case, found, findings, strays), None):
        claim = replace(claim, verdict="UNMEASURED", reason=doubt.reason, remedy=doubt.remedy)
    unrepeated = [] if repeated else proven or findings
    lead = next((finding for finding in unrepeated if not finding.is_static), None)
    return Ruling(claim, lead, attempts, tuple(found.doubts), strays, opened, tuple(proven))


def _fairly_weighed(
    findings: list[Finding], tried: dict[int, int], case: Case
) -> Iterator[Finding]:
    """A run that confirms another claim is brief, so what only it shows must be repeated."""
    passing = []
    for finding in findings:
        if (run := finding.evidence[0].run) in tried or run not in case.record.confirming:
            yield finding
        else:
            passing.append(finding)
    if len(passing) == len(findings):
        yield from (replace(f, tentative=True) for f in passing if not f.tentative)


def _rank(finding: Finding, tried: dict[int, int]) -> tuple[int, bool, bool, bool, int]:
    """The gravest first; then one that was repeated, that is firm, and that takes a plain call.

    `tried` has the number of calls in each run that was to repeat it. The fewest come first.
    """
    crafted = any(e.probe and e.probe.kind in (*TRICKS, "fault") for e in finding.evidence)
    calls = tried.get(finding.evidence[0].run)
    return (
        -SEVERITIES.index(finding.severity),
        calls is None,
        finding.tentative,
        crafted,
        calls or 0,
    )


def _violation(
    claim: Claim, rule: Rule, case: Case, findings: list[Finding], confirmed: bool | None
) -> Claim:
    lead = findings[0]
    must_read = rule.id == "read-only" and not is_tool(case.promises.manifest)
    files = other_files(lead, findings)
    others = {id(other): other for other in (*other_ways(lead, findings), *files.values())}.values()
    notes = ["it was observed, but did not happen again in a fresh cell"] * (confirmed is False)
    further = [replace(e, note=e.note or "also") for other in others for e in other.evidence]
    excerpts = locate(lead.evidence, case.acts, case.record.trace.runs, case.record.explored)
    return replace(
        claim,
        verdict="VIOLATES",
        severity=case.record.policy.severity.get(rule.id, lead.severity),
        reason=lead.reason + f"; other calls changed {', '.join(files)}" * bool(files),
        remedy=_MOVE_THE_WRITE if must_read else rule.remedy,
        evidence=(*lead.evidence, *further),
        notes=_few([*notes, *claim.notes]),
        confirmed=confirmed,
        cause=cause_of(rule.id, case.name, lead),
        diff=lead.diff,
        location=Place(file=excerpts[0].file, line=excerpts[0].line) if excerpts else None,
        excerpts=excerpts,
    )


def _doubts(
    rule: Rule, case: Case, found: Assessment, unproven: list[Finding], strays: Iterable[Stray]
) -> Iterator[Doubt]:
    is_uncalled = case.name in case.record.trace.uncalled
    if is_uncalled and (found.permissive or not rule.needs_work):
        yield idleness(case)
    if found.permissive:
        return
    if doubt := interruption(case):
        yield doubt
    if rule.needs_sensors and case.record.trace.server.remote:
        yield Doubt(
            "the server is remote, so its effects cannot be seen",
            "Audit its code or image in a cell: toolwitness audit -- COMMAND",
        )
    if rule.needs_work and case.name is not None and not case.exercised:
        yield idleness(case)
    if rule.needs_work:
        yield from sensor_trouble(case)
    for finding in unproven:
        reason = f"this was seen once, did not repeat, and may be chance: {finding.reason}"
        yield Doubt(reason, "Audit again with another --seed.")
    yield from unanswered(case, rule)
    yield from found.doubts
    ledger = case.record.ledger
    yield from (untraced_effect(stray) for stray in strays if ledger.is_open(stray, case.name))
    yield from missing_probes(case, rule)
    yield from added_later(case, rule, found)


def _strays(rule: Rule, case: Case) -> Iterator[Stray]:
    if minds := rule.minds:
        yield from (stray for stray in case.strays if minds(case, stray.sighting.effect))


def _a_working_call(rule: Rule, case: Case) -> tuple[Evidence, ...]:
    act = next((act for act in case.acts if act.worked and act.is_ordinary), None)
    return act.evidence(act.effects) if act and rule.counts_alone else ()


def _few(texts: Iterable[str]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(texts))
    if len(distinct) > _MAX_NOTES:
        return (*distinct[: _MAX_NOTES - 1], f"and {len(distinct) - _MAX_NOTES + 1} more")
    return tuple(distinct)
