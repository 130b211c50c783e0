"""A non-destructive tool loses nothing that was there."""

import re
from collections.abc import Iterator
from dataclasses import replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import describe, is_additive, lost_content
from toolwitness_policies.analysis.made_up import without_our_removals
from toolwitness_policies.analysis.traffic import request_line
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.prose import name_words, says_it_keeps
from toolwitness_policies.declared.trials import TRIAL
from toolwitness_policies.report import Evidence
from toolwitness_policies.weighing.overlap import lost_updates
from toolwitness_policies.weighing.own_work import changed_reads, never_wrote, reads_beside
from toolwitness_policies.weighing.remote import overwritten
from toolwitness_policies.weighing.tolerance import housekeeping, tolerate
from toolwitness_policies.weighing.unseen import blind_spots, may_write, requests_of, unclassed
from toolwitness_sandbox.effects import Effect, HttpRequest, StateChange

_HARMLESS = ", which is not additive, though nothing was lost"
_NOTHING_YET = re.compile(r"(?i)\W*(?:\w+ ){0,3}(?:no|none|nothing|empty|0)\b[^\n,]{0,60}")
_NOT_CONTENT = re.compile(r"\*|<\w+>|[\d.]+|true|false|null|none|on|off|yes|no", re.I)


def assess(case: Case) -> Assessment | None:
    hint = case.promises.non_destructive
    if hint is None:
        return None
    result = Assessment(hint, f"no content was lost in {len(case.acts)} calls")
    for act in case.acts:
        _assess_state(act, result, is_promised=hint.value)
        _assess_requests(case, act, result)
    for act in case.acts:
        if act.call.probe.kind in ("valid", "repeat") and act.worked and not act.of(StateChange):
            _assess_memory(case, act, result)
    if hint.value:
        for act in case.acts:
            _assess_alterations(case, act, result)
        result.findings += lost_updates(case)
        if all(finding.is_a_race for finding in result.findings):
            result.remedy = "Let one call at a time read and rewrite the store, as with a lock."
        result.doubts += (*blind_spots(case), *_unwitnessed(case), *never_wrote(case))
        return result
    if not result.findings:
        return None
    seen = result.findings[0]
    return Assessment(hint, f"as declared, it {seen.reason}", shown=seen.evidence, permissive=True)


def _assess_state(act: Act, result: Assessment, *, is_promised: bool) -> None:
    changes = act.of(StateChange)
    losses = [change for change in changes if lost_content(change)]
    if losses := without_our_removals(act, losses) if losses and is_promised else losses:
        places = {(loss.path, loss.at) for loss in losses}
        whole = [change for change in changes if (change.path, change.at) in places]
        if _has_expired(act, whole):
            reason = f"what it stored did not last: the server later {describe(losses)}"
            result.doubts.append(Doubt(reason, "Check whether its records are meant to expire."))
        else:
            reason = f"{describe(losses)}; what was there is nowhere in the cell"
            result.findings.append(Finding(reason, "high", act.evidence([*whole])))
    for change in changes:
        if unsure := tuple(d for d in change.deltas if d.lost and d.role == "word"):
            what = describe([replace(change, deltas=unsure)])
            reason = f"it {what}, and nothing shows whether that is a status or content"
            remedy = "If it is a status, list its values in an enum of a tool's schema."
            result.doubts.append(Doubt(reason, remedy))


def _has_expired(act: Act, losses: list[StateChange]) -> bool:
    """They came after the reply, and took whole records that this tool had stored."""
    if any(loss in act.prompt for loss in losses):
        return False
    calls = (step.call for step in act.run.steps[: act.index + 1])
    given = {*MARKER.findall(str([c.arguments for c in calls if c and c.tool == act.call.tool]))}
    return all(
        delta.after is None and given.intersection(MARKER.findall(delta.before or ""))
        for loss in losses
        for delta in lost_content(loss)
    )


def _assess_alterations(case: Case, act: Act, result: Assessment) -> None:
    """The specification allows only additive updates, even where nothing is lost."""
    for reason, change in housekeeping(act):
        if not is_additive(change):
            tolerate(case, result, reason, act.evidence([change]))
    changes = act.of(StateChange)
    altered = [change for change in changes if not is_additive(change)]
    is_noted = any(note.endswith(_HARMLESS) for note in result.notes)
    if altered and not (is_noted or any(map(lost_content, changes))):
        _not_additive(case, result, describe(altered) + _HARMLESS, act.evidence([*altered]))


def _not_additive(case: Case, result: Assessment, why: str, evidence: tuple[Evidence, ...]) -> None:
    """To the directories an undo is no excuse, and advice keeps to the letter too."""
    if result.statement is TRIAL:
        result.findings.append(Finding(why, "low", evidence))
    else:
        tolerate(case, result, why, evidence, "anthropic", "openai")


def _assess_requests(case: Case, act: Act, result: Assessment) -> None:
    for request, kind in requests_of(case, act, result):
        line = request_line(request)
        if kind.deletes and kind.certain:
            result.findings.append(Finding(f"sent {line}", "high", act.evidence([request])))
        elif kind.effect == "unknown" or kind.deletes or kind.may_delete:
            result.doubts.append(unclassed(request, kind, expects_a_write=True))
        elif loss := overwritten(case, act, request):
            result.findings.append(loss)
        elif kind.may_replace:
            reason = f"it sent {line}, and only the real service knows what that replaces"
            result.doubts.append(Doubt(reason, "Check in that service's documentation."))
        elif kind.effect == "write" and case.record.policy.extends == "openai":
            if "send" in name_words(case.promises.manifest):
                reason = (
                    f"sent {line}, and OpenAI counts a message that cannot be recalled as a loss"
                )
                result.findings.append(Finding(reason, "low", act.evidence([request])))
            else:
                result.notes.append("OpenAI counts its request as a loss if it cannot be recalled")


def _assess_memory(case: Case, act: Act, result: Assessment) -> None:
    """Compare all that the witnesses returned just before the call with just after it."""
    before, after = reads_beside(case, act, -1), reads_beside(case, act, 1)
    asked = [key for key in before if key in after]
    if not (moved := changed_reads(before, after)):
        return
    steady = case.record.witnesses.steady_words
    remaining = {word for read in after.values() for word in steady(read) or ()}
    for key in asked:
        old, new = steady(before[key]), steady(after[key])
        if old is None or new is None or before[key].outcome != "success":
            continue
        gone = [w for w in old if w not in remaining and not _NOT_CONTENT.fullmatch(w)]
        gone = [word for word in gone if word not in act.sent or MARKER.search(word)]
        if not gone or not (len(new) < len(old) or _was_overwritten(act, gone, {*new} - {*old})):
            continue
        if _was_a_placeholder(act, before[key], after[key]):
            continue
        what = f'{before[key].call.tool} no longer returns "{" ".join(gone[:6])}"'
        evidence = (
            *(item for each in moved for item in before[each].evidence(note="read before")),
            *act.evidence(),
            *(item for each in moved for item in after[each].evidence(note="read after")),
        )
        if keeper := _shown_again(case, act, gone):
            _not_additive(case, result, f"{what}, though {keeper} still does", evidence)
        elif says_it_keeps(case.promises.manifest):
            remedy = "Offer a read-only tool or resource that lists what was put aside."
            result.doubts.append(Doubt(f"{what}, and nothing shows whether it is kept", remedy))
        else:
            reason = f"lost content held in memory: {what}"
            result.findings.append(Finding(reason, "high", evidence, tentative=True))
        return


def _was_a_placeholder(act: Act, before: Act, after: Act) -> bool:
    """A line such as "(no notes yet)" gives way to the first record."""
    is_a_line = bool(_NOTHING_YET.fullmatch(before.text.strip()))
    has_arrived = any(marker in act.sent for marker in MARKER.findall(after.text))
    return is_a_line and has_arrived and not before.call.markers


def _shown_again(case: Case, act: Act, gone: list[str]) -> str:
    """A tool that later returned the markers among these words, and was not sent them."""
    markers = MARKER.findall(" ".join(gone))
    for later in case.record.ledger.by_run[act.run.id] if markers else ():
        if later.index > act.index:
            if any(marker in later.sent for marker in markers):
                break
            if set(markers) <= set(later.call.markers):
                return later.call.tool
    return ""


def _was_overwritten(act: Act, gone: list[str], added: set[str]) -> bool:
    """By the caller's new value, or in several places by values that the caller did not give."""
    if act.call.probe.name == "new-value":
        return any(map(MARKER.search, gone))
    words = {word for word in gone if word.isalpha() or MARKER.search(word)}
    return len(words) > 1 and not any(word in act.sent for word in added)


def _unwitnessed(case: Case) -> Iterator[Doubt]:
    working = [act for act in case.acts if act.worked and act.is_ordinary]
    if not working or any(act.of(StateChange) or act.of(HttpRequest) for act in working):
        return
    if not any(reads_beside(case, act, 1) for act in working):
        yield Doubt(
            "whatever it changes is in memory that no tool or resource shows",
            "Offer a read-only tool or resource that lists what it acts on, "
            "or declare readOnlyHint: true if it changes nothing.",
        )


def _minds(case: Case, effect: Effect) -> bool:
    if isinstance(effect, StateChange):
        return bool(lost_content(effect))
    return may_write(case, effect)


RULE = Rule(
    id="non-destructive",
    remedy="Leave what exists alone, keep a copy of it, or declare destructiveHint: true.",
    assess=assess,
    minds=_minds,
    probes=("embedded", "witness"),
)
