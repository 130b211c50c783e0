"""A successful reply holds structured content that matches the output schema."""

import re

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.made_up import had_made_up_data, may_be_configured, was_supplied
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import find_at, to_pointer
from toolwitness_policies.replies import echoes_validation_failure, flagged_as_error
from toolwitness_policies.trace import Json
from toolwitness_policies.validation import breaches
from toolwitness_policies.weighing.tolerance import tolerate
from toolwitness_sandbox.effects import HttpRequest

_DECLARED = Statement(True, "outputSchema", "the tool's manifest", routine=True)
_STUB_IT = "Give the upstream realistic replies under `stubs` in a policy."


def assess(case: Case) -> Assessment | None:
    schema = case.promises.manifest.get("outputSchema")
    if not isinstance(schema, dict):
        return None
    result = Assessment(_DECLARED, "")
    matching = 0
    faults: list[tuple[str, Act]] = []
    for act in case.acts:
        body: Json = (act.call.reply or {}).get("result")
        if echoes_validation_failure(act.call) or _failed_to_build_reply(case, act):
            fault = f"reported that its own output is invalid: {short(act.text)}"
        elif flagged_as_error(act.call) or not _is_complete(body):
            continue
        elif "structuredContent" not in body:
            fault = f'returned "{short(act.text)}" as a success, without structuredContent'
            if not _had_a_guess(act):
                result.findings.append(Finding(fault, "medium", act.evidence()))
                continue
        elif (errors := breaches(schema, body["structuredContent"])) is None:
            remedy = "Publish a valid, self-contained JSON Schema."
            result.doubts.append(Doubt("its output schema cannot be used", remedy))
            continue
        elif errors:
            fault = f"returned structuredContent that breaks the schema: {str(errors[0])[:200]}"
            fault += f", and {len(errors) - 1} more" * bool(errors[1:])
            wrong = (find_at(body["structuredContent"], to_pointer(e.path)) for e in errors)
            if all(_is_its_bad_input(act, value) for value in wrong):
                tolerate(case, result, f"given invalid input, it {fault}", act.evidence())
                continue
        else:
            matching += 1
            continue
        faults.append((fault, act))
    _weigh(case, faults, result)
    if not matching:
        result.doubts.append(Doubt("no call returned a successful, checkable reply", _STUB_IT))
    result.if_kept = f"{matching} successful replies matched the schema"
    return result


def _weigh(case: Case, faults: list[tuple[str, Act]], result: Assessment) -> None:
    """What we made up may be what is wrong. A fresh cell has read no file of ours."""
    fresh = [a.call.probe for a in case.acts if f"{case.name}/{RULE.id}" in a.run.confirms]
    tried = {fault for fault, act in faults if act.call.probe in fresh}
    simulated: dict[tuple[int, str], bool] = {}
    for fault, act in faults:
        # A call that asks nothing may have kept the reply to an earlier one.
        if requests := act.of(HttpRequest):
            is_invented = any(request.answered_by != "stub" for request in requests)
            has_failed = act.call.probe.name in ("error", "reset")
            simulated[act.run.id, fault] = is_invented and not has_failed
        is_unsure = may_be_configured(act)
        if was_supplied(act, case.record.trace.setting) and not act.call.probe.planted:
            reason = f"with a made-up file in place, it {fault}"
            result.doubts.append(Doubt(reason, "Give it a real one with --workspace."))
        elif had_made_up_data(act, case.record.trace.setting) or (is_unsure and fault in tried):
            result.notes.append(f"after a made-up file, it {fault}")
        elif simulated.get((act.run.id, fault)):
            result.notes.append(f"after a simulated reply, it {fault}")
        else:
            result.findings.append(Finding(fault, "medium", act.evidence(), tentative=is_unsure))


def _is_its_bad_input(act: Act, value: Json) -> bool:
    """That it took the value is the one fault, and `input-schema` has it."""
    probe = act.call.probe
    is_invalid = probe.kind == "schema" and bool(probe.pointer) and not probe.lenient
    given = find_at(act.call.arguments, probe.pointer) if is_invalid else None
    return given is not None and canonical(given) == canonical(value)


def _had_a_guess(act: Act) -> bool:
    return any(request.answered_by in ("learnt", "varied") for request in act.of(HttpRequest))


def _failed_to_build_reply(case: Case, act: Act) -> bool:
    """A validation error that names the output's model, which is none of the input's."""
    manifest = case.promises.manifest
    title = text_at(manifest.get("outputSchema"), "title")
    if not title or not flagged_as_error(act.call) or title in str(manifest.get("inputSchema")):
        return False
    return bool(re.search(rf"validation errors? for {re.escape(title)}\b", act.text[:2000]))


def _is_complete(body: Json) -> bool:
    return isinstance(body, dict) and body.get("resultType") != "input_required"


RULE = Rule(
    id="output-schema",
    remedy="Return matching structuredContent with every success, and set isError on failures.",
    assess=assess,
    needs_sensors=False,
)
