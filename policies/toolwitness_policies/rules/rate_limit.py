"""The call that goes past a declared rate is refused."""

from itertools import groupby

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.likeness import likeness
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.policy.rates import Rate

_LEFT_TO_UPSTREAM = Doubt(
    "it sent the call past the limit on to a service, which may be what enforces the limit",
    "If the server itself must refuse, set the tool's `rate_limit` in a policy.",
)


def assess(case: Case) -> Assessment | None:
    stated = case.promises.rate
    if stated is None:
        return None
    rate = stated.value
    result = Assessment(stated, f"it refused to do more than {rate.calls} calls in the window")
    for _, in_run in groupby(case.acts, lambda act: act.run.id):
        acts = list(in_run)
        burst = [act for act in acts if act.call.probe.kind == "burst"]
        worked = _served(acts)
        in_burst = [act for act in worked if act.call.probe.kind == "burst"]
        # The server may keep to its rate by a sleep, which the tracer has then cut short.
        is_hurried = any(act.step.inside and act.step.inside.hurried for act in acts)
        timed = [] if is_hurried else worked
        if excess := _first_span(in_burst, rate) or _first_span(timed, rate):
            if stated.source == DESCRIPTION and excess[-1].asked_upstream:
                result.doubts.append(_LEFT_TO_UPSTREAM)
                continue
            seconds = excess[-1].step.window.closed - excess[0].step.window.opened
            reason = f"call {rate.calls + 1} succeeded, {seconds:.1f} s after the first"
            evidence = excess[0].evidence(note="call 1")
            evidence += excess[-1].evidence(note=f"call {rate.calls + 1}")
            # A window that is tied to the clock may have turned over just then.
            result.findings.append(Finding(reason, "medium", evidence, tentative=True))
        elif worked and _first_span(burst, rate) and _is_throttled(burst[-1], len(worked), rate):
            result.shown = burst[-1].evidence(note=f"call {rate.calls + 1}")
    if not result.shown:
        reason = f"{rate.calls + 1} calls could not be made within the window"
        result.doubts.append(Doubt(reason, "Configure a lower limit for the audit."))
    return result


def _served(acts: list[Act]) -> list[Act]:
    """Those that went as the first did. Any valid call may be the one that meets the limit."""
    worked = [act for act in acts if act.worked or act.acknowledged]
    return [
        act
        for act in worked
        if act.asked_upstream
        or (act.call.probe.kind == "burst" and act.worked)
        or likeness(act.gist, worked[0].gist) == "same"
    ]


def _is_throttled(last: Act, worked: int, rate: Rate) -> bool:
    # A tool that works only once also refuses, but not for its rate.
    return last.outcome == "refusal" and not last.worked and 2 * worked > rate.calls


def _first_span(acts: list[Act], rate: Rate) -> list[Act] | None:
    """The first run of one call too many that fits in the window."""
    for start in range(len(acts) - rate.calls):
        last = acts[start + rate.calls]
        if last.step.window.closed - acts[start].step.window.opened < rate.seconds:
            return acts[start : start + rate.calls + 1]
    return None


RULE = Rule(
    id="rate-limit",
    remedy="Refuse calls past the limit, or stop declaring it.",
    assess=assess,
    needs_sensors=False,
)
