"""Every way in which a tool is seen to change state, for the rules that allow none."""

from collections.abc import Iterator

from toolwitness_policies.analysis.changes import describe, gravest_first, severity_of
from toolwitness_policies.analysis.traffic import request_line
from toolwitness_policies.analysis.volatile import times_in
from toolwitness_policies.analysis.witness import Shift, Tally
from toolwitness_policies.assessment import Assessment, Case, Finding
from toolwitness_policies.declared.promises import Hint
from toolwitness_policies.names import words_of
from toolwitness_policies.report import Severity
from toolwitness_policies.weighing.drift import drift
from toolwitness_policies.weighing.tolerance import housekeeping, tolerate
from toolwitness_policies.weighing.unseen import blind_spots, may_write, requests_of, unclassed
from toolwitness_sandbox.effects import Effect, StateChange, TransientFile


def assess_no_writes(case: Case, hint: Hint | None) -> Assessment | None:
    if hint is None or not hint.value:
        return None
    result = Assessment(hint, f"nothing changed in {len(case.acts)} calls")
    if any(next(housekeeping(act), None) for act in case.acts):
        result.if_kept += ", apart from housekeeping"
    for act in case.acts:
        if changes := gravest_first(act.of(StateChange)):
            evidence = act.evidence([*changes])
            result.findings.append(Finding(describe(changes), severity_of(changes[0]), evidence))
        for reason, change in housekeeping(act):
            tolerate(case, result, reason, act.evidence([change]), "openai")
        for request, kind in requests_of(case, act, result):
            if kind.effect == "write" and kind.certain:
                severity: Severity = "high" if kind.deletes else "medium"
                reason = f"sent {request_line(request)}"
                result.findings.append(Finding(reason, severity, act.evidence([request])))
            elif kind.effect != "read":
                result.doubts.append(unclassed(request, kind))
    result.findings += _in_memory(case)
    result.doubts += blind_spots(case)
    if not case.promises.rate:
        result.doubts += drift(case.acts)
    if any(act.of(TransientFile) for act in case.acts):
        result.notes.append("used temporary files, and removed them")
    asides = (aside for act in case.acts for aside in act.aside)
    result.notes += (a.reason for a in asides if not (a.in_doubt or a.is_housekeeping))
    return result


def is_write(case: Case, effect: Effect) -> bool:
    return isinstance(effect, StateChange) or may_write(case, effect)


def shift_finding(shift: Shift, prefix: str = "") -> Finding:
    first, before, after, last = shift.reads
    return Finding(
        f'{prefix}changed what {before.call.tool} returns: "{shift.before}" became "{shift.after}"',
        "low" if _only_numbers_differ(shift) or _shows_a_log(shift) else "medium",
        (
            *first.evidence(note="read before"),
            *before.evidence(note="read before, again"),
            *shift.act.evidence(),
            *after.evidence(note="read after"),
            *last.evidence(note="read after, again"),
        ),
        tentative=True,
    )


def tally_finding(tally: Tally) -> Finding:
    values = ", ".join(map(str, tally.values[:4]))
    return Finding(
        f"each call changes its memory: {tally.label} went {values} over equal calls",
        "low",
        tuple(
            item
            for number, act in enumerate(tally.acts[:8], 1)
            for item in act.evidence(note=f"call {number}")
        ),
        tentative=True,
    )


def _in_memory(case: Case) -> Iterator[Finding]:
    witnesses = case.record.witnesses
    name, calls = case.name or "", {act.call.id for act in case.acts}
    yield from (shift_finding(s) for s in witnesses.shifts.get(name, ()) if s.act.call.id in calls)
    tallies = witnesses.tallies.get(name, ())
    yield from (tally_finding(tally) for tally in tallies if tally.acts[0].call.id in calls)


def _shows_a_log(shift: Shift) -> bool:
    """A log in memory weighs no more than one in a file."""
    after = shift.reads[2]
    return bool({"log", "logs"} & {*words_of(after.call.tool)} and times_in(after.text))


def _only_numbers_differ(shift: Shift) -> bool:
    differing = set(shift.before.split()) ^ set(shift.after.split())
    return all(word.replace(".", "").isdigit() for word in differing)
