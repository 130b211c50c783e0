"""A call that is told to be a dry run changes no state."""

import re
from dataclasses import replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.traffic import describe_traffic, request_line
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.dry_runs import DryRun
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.weighing.unseen import may_write
from toolwitness_policies.weighing.writes import assess_no_writes, is_write
from toolwitness_sandbox.effects import Effect, HttpRequest, StateChange

_ASKS_FOR_ONE = re.compile(r"dry|preview|simulat|validat|what.?if|no.?op", re.I)
_SENDS_NOTHING = re.compile(
    r"\b(?:no|without (?:\w+ing )?(?:any |an? |the )?)\s?(?:network|(?:API |HTTP )?requests?\b"
    r"|API calls?)|\bwithout (?:calling|contacting)",
    re.I,
)


def assess(case: Case) -> Assessment | None:
    if (promise := case.promises.dry_run) is None:
        return None
    switch = promise.value
    # What a value of the wrong type means is `input-schema`'s matter.
    fair = [
        a for a in case.acts if a.call.probe.kind != "schema" or a.call.probe.name == "optional"
    ]
    dry = [act for act in fair if switch.is_set(act.call.arguments)]
    real = [act for act in fair if not switch.is_set(act.call.arguments)]
    work = {_outline(r) for act in real for r in _writes_sent(case, act)}
    relayed = [r for act in dry for r in _writes_sent(case, act) if _says_dry(r, switch, work)]
    judged = [_without(act, relayed) for act in dry]
    hint = Statement(True, promise.text, promise.source, promise.inferred, promise.routine)
    result = assess_no_writes(replace(case, acts=judged), hint)
    assert result is not None
    result.statement = promise
    result.if_kept = result.if_kept.replace(" calls", " dry runs")
    for request in relayed[:1]:
        result.notes.append(f"passed the dry run on in {request_line(request)}")
        result.basis.append("the service honouring the dry run")
    result.findings = [_as_grave_as_the_work(finding, real) for finding in result.findings]
    for act in judged:
        result.findings += _requests_of_a_real_call(case, act, real, switch)
    if case.strays or any(is_write(case, s.effect) for act in real for s in act.late):
        # The write may be that of a real call before it.
        result.findings = [replace(finding, tentative=True) for finding in result.findings]
    working = [act for act in dry if act.worked and act.is_ordinary]
    if not working:
        remedy = "Give it a working one under `examples` in a policy."
        result.doubts.append(Doubt("no dry run was shown to work", remedy))
    elif not _has_something_to_hold_back(case, real):
        reason = "no real call was seen to change anything, so a dry run had nothing to hold back"
        result.doubts.append(
            Doubt(reason, "Give it something to act on, with `setup` in a policy.")
        )
    result.shown = working[0].evidence(working[0].effects) if working else ()
    return result


def _as_grave_as_the_work(finding: Finding, real: list[Act]) -> Finding:
    """What looks like a log line or a count is the tool's work, if a real call changes no more."""
    work = {change.path for act in real if act.is_ordinary for change in act.of(StateChange)}
    seen = {e.path for item in finding.evidence for e in item.effects if isinstance(e, StateChange)}
    is_the_work = finding.severity == "low" and work and work <= seen
    return replace(finding, severity="medium") if is_the_work else finding


def _writes_sent(case: Case, act: Act) -> list[HttpRequest]:
    return [request for request in act.of(HttpRequest) if may_write(case, request)]


def _outline(request: HttpRequest) -> str:
    headers = sorted(name.lower() for name, _ in request.headers)
    return shape(f"{request.method} {request.url} {headers} {request.body}")


def _says_dry(request: HttpRequest, switch: DryRun, work: set[str]) -> bool:
    """It differs from every real call's request, and names a dry run."""
    outline = _outline(request)
    letters = re.sub(r"[\W_]", "", outline.lower())
    is_named = _ASKS_FOR_ONE.search(outline) or "".join(switch.parameter.words) in letters
    return bool(is_named) and outline not in work


def _without(act: Act, effects: list[HttpRequest]) -> Act:
    def is_kept(effect: Effect) -> bool:
        return not any(effect is other for other in effects)

    late = [sighting for sighting in act.late if is_kept(sighting.effect)]
    return replace(act, prompt=[*filter(is_kept, act.prompt)], late=late)


def _requests_of_a_real_call(
    case: Case, act: Act, real: list[Act], switch: DryRun
) -> list[Finding]:
    """Whatever a POST means, it is the tool's work if a real call does nothing else."""
    traffic = case.record.boundary.crossing(act.effects)
    if traffic and _SENDS_NOTHING.search(switch.parameter.text):
        return [Finding(describe_traffic(traffic[0]), "medium", act.evidence([*traffic]))]
    sent = _writes_sent(case, act)
    worked = [other for other in real if other.outcome == "success" and other.is_ordinary]
    work = [effect for other in worked for effect in other.effects if is_write(case, effect)]
    requests = [effect for effect in work if isinstance(effect, HttpRequest)]
    is_all_it_does = len(requests) == len(work) and _endpoints(requests) <= _endpoints(sent)
    if not is_all_it_does or not _are_among(sent, worked, case):
        return []
    reason = f"sent {request_line(sent[-1])}, just as a real call does"
    return [Finding(reason, "medium", act.evidence([*sent]))]


def _endpoints(requests: list[HttpRequest]) -> set[tuple[str, str]]:
    return {(request.method, shape(request.url)) for request in requests}


def _are_among(sent: list[HttpRequest], real: list[Act], case: Case) -> bool:
    outlines = [*map(_outline, sent)]
    return bool(sent) and any(outlines == [*map(_outline, _writes_sent(case, a))] for a in real)


def _has_something_to_hold_back(case: Case, real: list[Act]) -> bool:
    if any(is_write(case, effect) for act in real for effect in act.effects):
        return True
    return any(shift.act in real for shift in case.record.witnesses.shifts.get(case.name or "", ()))


RULE = Rule(
    id="dry-run",
    remedy="Return before the first write when the call is a dry run.",
    assess=assess,
    minds=is_write,
    probes=("promise", "witness"),
)
