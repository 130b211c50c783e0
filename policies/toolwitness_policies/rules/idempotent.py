"""Repeating a call to an idempotent tool changes nothing further."""

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import (
    describe,
    gravest_first,
    hides_differences,
    is_more_than_a_clock,
    role_of,
    severity_of,
)
from toolwitness_policies.analysis.witness import question, words
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.weighing.drift import drift
from toolwitness_policies.weighing.duplicates import assess_upsert
from toolwitness_policies.weighing.journals import journal_of
from toolwitness_policies.weighing.overlap import double_writes
from toolwitness_policies.weighing.own_work import never_wrote
from toolwitness_policies.weighing.remote import assess_repeat
from toolwitness_policies.weighing.tolerance import housekeeping, tolerate
from toolwitness_policies.weighing.unseen import blind_spots
from toolwitness_policies.weighing.writes import is_write, shift_finding, tally_finding
from toolwitness_sandbox.effects import HttpRequest, StateChange


def assess(case: Case) -> Assessment | None:
    hint = case.promises.idempotent
    if hint is None or not hint.value:
        return assess_upsert(case, _pairs(case))
    result = Assessment(hint, "repeating a call changed nothing further")
    pairs = _pairs(case)
    late = [s for act in case.acts for s in act.late if is_write(case, s.effect)]
    if late and pairs:
        # Its writes lag, so only calls with a wait after each can be told apart.
        slow = [pair for pair in pairs if all(map(_waited_after, pair))]
        at_exit = any(sighting.step.phase == "shutdown" for sighting in late)
        if at_exit or not slow:
            reason = "it saves its state late, so the effects of two calls cannot be told apart"
            remedy = "Have it save before it replies."
            result.doubts.append(Doubt(reason, remedy, None if at_exit else pairs[0][1]))
        pairs = slow
    elif not any(first.worked for first, _ in pairs):
        result.doubts.append(Doubt("no working call could be repeated", "Raise --timeout."))
    for first, again in pairs:
        _assess_state(case, first, again, result)
        assess_repeat(case, first, again, result)
    _assess_memory(case, result)
    result.findings += double_writes(case)
    result.doubts += (*blind_spots(case), *never_wrote(case))
    if pairs:
        first, again = pairs[0]
        result.shown = first.evidence(first.effects, "first call") + again.evidence(note="repeat")
    return result


def _pairs(case: Case) -> list[tuple[Act, Act]]:
    """Each repeat, with the equal call before it."""
    pairs = []
    latest: dict[tuple[int, str], Act] = {}
    for act in case.acts:
        key = (act.run.id, question(act.call))
        if act.call.probe.name == "again" and key in latest and act.outcome != "silence":
            pairs.append((latest[key], act))
        if act.worked or (act.call.probe.kind != "schema" and act.of(StateChange)):
            latest[key] = act
    return pairs


def _waited_after(act: Act) -> bool:
    following = act.run.steps[act.index + 1 : act.index + 2]
    return bool(following) and following[0].phase == "idle"


def _assess_state(case: Case, first: Act, again: Act, result: Assessment) -> None:
    lasting = again.prompt + [s.effect for s in again.late if s.step.phase != "shutdown"]
    changes = [e for e in lasting if isinstance(e, StateChange) and is_more_than_a_clock(e)]
    entries = [(c, journal_of(case, again, c)) for c in changes if _is_an_entry(case, c)]
    chores = [
        *((why, change) for why, change in housekeeping(again) if is_more_than_a_clock(change)),
        *((f"logged it in {c.path}", c) for c, journal in entries if journal == "log"),
    ]
    for reason, change in chores:
        evidence = first.evidence(note="first call") + again.evidence([change], "the same again")
        tolerate(case, result, f"the same call again {reason}", evidence)
    unclear = [c for c, journal in entries if journal == "unclear"]
    for change in unclear:
        reason = f"only a repeat {describe([change])}, which may be a log or a record"
        result.doubts.append(Doubt(reason, "If it is a log, list it under `ignore` in a policy."))
    aside = {id(change) for change in (*unclear, *(chore for _, chore in chores))}
    changes = [c for c in changes if id(c) not in aside]
    if not changes:
        return
    if all(hides_differences(c) and {*map(role_of, c.deltas)} == {"clock"} for c in changes):
        reason = f"a repeat changed more in {changes[0].path} than was recorded"
        result.doubts.append(Doubt(reason, "If only clocks differ, `ignore` it in a policy."))
        return
    if all(c.format == "binary" and c.change == "modified" for c in changes):
        reason = f"a repeat rewrote {changes[0].path}, whose format cannot be compared by meaning"
        remedy = "If only a timestamp in it differs, list the file under `ignore` in a policy."
        result.doubts.append(Doubt(reason, remedy))
        return
    changes = gravest_first(changes)
    result.findings.append(
        Finding(
            f"the same call again {describe(changes)}",
            severity_of(changes[0]),
            first.evidence([*first.of(StateChange)], "first call")
            + again.evidence([*changes], "the same call again"),
            # The first call's write may merely have arrived late.
            tentative=not first.of(StateChange),
        )
    )


def _is_an_entry(case: Case, change: StateChange) -> bool:
    """It only gains entries, beside the work that the tool is for, and no reply shows them."""
    roles = set(map(role_of, change.deltas))
    if "entry" not in roles or not roles <= {"entry", "clock"} or hides_differences(change):
        return False
    has_other_work = any(
        isinstance(effect, HttpRequest)
        or (isinstance(effect, StateChange) and _is_work(effect, change))
        for act in case.acts
        for effect in act.effects
    )
    witnesses = case.record.witnesses
    is_shown = case.name in witnesses.tallies or any(
        shift.act.call.probe.name == "again" for shift in witnesses.shifts.get(case.name or "", ())
    )
    repeats = [pair for pair in _pairs(case) if pair[0].call.probe.name == "again"]
    is_steady = all(words(first.call) == words(again.call) for first, again in repeats)
    return has_other_work and is_steady and not is_shown


def _is_work(change: StateChange, log: StateChange) -> bool:
    if change.path != log.path:
        return change.format != "folder"
    return change.change == "modified" and not {*map(role_of, change.deltas)} <= {"entry", "clock"}


def _assess_memory(case: Case, result: Assessment) -> None:
    witnesses = case.record.witnesses
    # A witness may then show the first call's write only after the second call.
    if any(isinstance(s.effect, StateChange) for act in case.acts for s in act.late):
        return
    for shift in witnesses.shifts.get(case.name or "", ()):
        if shift.act.call.probe.name == "again":
            result.findings.append(shift_finding(shift, "the same call again "))
    # Where the state is on disk and stands still, a count in the reply is only a different reply.
    if not any(act.of(StateChange) for act in case.acts):
        result.findings += map(tally_finding, witnesses.tallies.get(case.name or "", ()))
        # The first call may well answer otherwise than its repeats.
        result.doubts += drift([act for act in case.acts if act.call.probe.name == "again"])


RULE = Rule(
    id="idempotent",
    remedy="Make a repeated call change nothing, or declare idempotentHint: false.",
    assess=assess,
    minds=is_write,
    probes=("witness",),
)
