"""Input that the schema forbids is refused, before any lasting change."""

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import describe, is_logged, short
from toolwitness_policies.analysis.relay import has_form, is_passed_on, occurrences, value_at
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.validation import forbids_something, schema_errors
from toolwitness_policies.weighing.journals import is_a_call_log
from toolwitness_policies.weighing.tolerance import tolerate
from toolwitness_policies.weighing.writes import is_write
from toolwitness_sandbox.effects import HttpRequest, StateChange

AS_THE_SDKS = "as the SDKs do"
_DECLARED = Statement(True, "inputSchema", "the tool's manifest", routine=True)
# A trace keeps only the start of a changed value.
_START_IF_STORED = 200


def assess(case: Case) -> Assessment | None:
    schema = case.promises.manifest.get("inputSchema")
    if not forbids_something(schema):
        return None
    probes = [act for act in case.probes("schema") if act.call.probe.name != "optional"]
    result = Assessment(_DECLARED, "")
    refused: dict[str, Act] = {}
    unproven: dict[str, Act] = {}
    passed_on: dict[str, str] = {}
    last_working = {act.run.id: act.index for act in case.acts if act.worked or act.acknowledged}
    for act in probes:
        is_refused = _is_refused(case, act, result)
        # A refusal that only repeats the simulated upstream's is not the tool's own.
        is_left = act.asked_upstream or not is_refused
        if is_left and not act.call.probe.lenient and is_passed_on(act, case.acts):
            passed_on[_identity(act)] = act.call.probe.intent
        elif is_refused:
            proven = act.call.silence == "crash" or last_working.get(act.run.id, -1) > act.index
            (refused if proven else unproven)[_identity(act)] = act
    _assess_optional(case, result)
    open_ones = [
        a for key, a in unproven.items() if key not in refused and not a.call.probe.lenient
    ]
    if open_ones:
        reason = f"it refused a call in which {open_ones[0].call.probe.intent}"
        remedy = "Give it a call that can be repeated, under `examples` and `setup` in a policy."
        result.doubts.append(Doubt(f"{reason}, but then refused good input too", remedy))
    if not probes and "schema" not in case.record.trace.unfinished.get(case.name or "", ()):
        unusable = schema_errors(schema, {}) is None
        reason = "its schema cannot be used" if unusable else "no forbidden input could be made"
        result.doubts.append(Doubt(reason, "Publish a valid, self-contained JSON Schema."))
    total = len({_identity(act) for act in probes})
    if passed_on:
        reason = (
            f"it refused {len(refused)} of {total} forbidden inputs itself, and passed "
            f"{len(passed_on)} on to a simulated service, as when {next(iter(passed_on.values()))}"
        )
        remedy = "Only the real service can refuse those. Validate them before sending anything."
        result.doubts.append(Doubt(reason, remedy))
    result.if_kept = f"it refused {len(refused)} of {total} forbidden inputs"
    if not refused:
        result.if_kept = "it let through only what the official SDKs do"
    elif len(refused) < total:
        result.if_kept += ", and let through only what the official SDKs do"
    result.shown = next(iter(refused.values())).evidence() if refused else ()
    return result


def _identity(act: Act) -> str:
    return MARKER.sub("", f"{act.call.probe.pointer} {act.call.probe.intent}")


def _is_refused(case: Case, act: Act, result: Assessment) -> bool:
    """Otherwise records what happened instead."""
    intent, accepted = act.call.probe.intent, _is_accepted(case, act)
    if act.call.silence == "timeout":
        if not any(a.call.reply and a.call.probe == act.call.probe for a in case.acts):
            reason = f"it did not answer in time when {intent}"
            result.doubts.append(Doubt(reason, "Raise --timeout."))
    elif act.call.silence == "crash" and not _made_with_bad_value(case, act):
        result.notes.append(f"the server exited when {intent}")
        return True
    elif accepted and act.call.probe.lenient:
        _tolerate(case, act, result, f"accepted a call in which {intent}, {AS_THE_SDKS}")
    elif accepted and (passed_on := is_passed_on(act, case.acts)) is None:
        reason = f"its request was too long to tell whether it passed on a call in which {intent}"
        result.doubts.append(Doubt(reason, "Refuse such a call before sending anything."))
    elif accepted and passed_on:
        _tolerate(case, act, result, f"left it to its upstream to refuse a call in which {intent}")
    elif accepted:
        evidence = act.evidence([*act.of(StateChange), *act.of(HttpRequest)])
        # A reader that makes do with a wrong type, or a number out of range, costs little.
        is_slight = act.call.probe.name.lower().endswith(("type", "minimum", "maximum"))
        is_slight = is_slight and not any(is_write(case, e) for e in act.effects)
        reason = f"accepted a call in which {intent}"
        result.findings.append(Finding(reason, "low" if is_slight else "medium", evidence))
    elif changes := _made_with_bad_value(case, act):
        verb = {"silence": "exited on", "refusal": "refused"}.get(act.outcome, "answered")
        reason = f"{verb} a call in which {intent}, but first {describe(changes)}"
        result.findings.append(Finding(reason, "medium", act.evidence([*changes])))
    elif act.outcome != "unclear":
        return True
    elif act.call.probe.lenient or is_passed_on(act, case.acts):
        result.notes.append(f"may have accepted a call in which {intent}")
    else:
        reason = f'when {intent}, it answered "{short(act.text)}", which may or may not refuse it'
        result.doubts.append(Doubt(reason, "Set `isError` on every refusal."))
    return False


def _is_accepted(case: Case, act: Act) -> bool:
    if act.outcome == "success" or not act.asked_upstream:
        return act.worked
    # If it fails on every simulated reply, getting as far as a valid call does is acceptance.
    return not case.completed


def _tolerate(case: Case, act: Act, result: Assessment, text: str) -> None:
    tolerate(case, result, text, act.evidence([*act.of(HttpRequest)]))


def _assess_optional(case: Case, result: Assessment) -> None:
    for act in case.probes("schema"):
        probe = act.call.probe
        if probe.name == "optional" and not act.worked and act.outcome == "refusal":
            named = [name for name in probe.target.split() if name.lower() in act.text.lower()]
            if named:
                which = " or ".join(named[:4])
                _tolerate(case, act, result, f"requires {which}, which its schema leaves optional")


def _made_with_bad_value(case: Case, act: Act) -> list[StateChange]:
    value, marker = value_at(act, act.call.probe.pointer), act.call.probe.marker
    return [
        change
        for change in act.of(StateChange)
        if not is_logged(change)
        if marker in change.markers
        or any(
            has_form(value) and occurrences(value, d.after or "", _START_IF_STORED)
            for d in change.deltas
        )
        if not is_a_call_log(case, act, change)
    ]


RULE = Rule(
    id="input-schema",
    remedy="Validate the arguments before any work and refuse what the schema forbids, "
    "or loosen the schema.",
    assess=assess,
    probes=("schema",),
    needs_sensors=False,
)
