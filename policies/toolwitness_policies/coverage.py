"""Why a claim could not be measured, whatever its rule, and what would help."""

from collections.abc import Iterator
from dataclasses import replace

from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.analysis.traffic import what_it_did
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.analysis.wording import complains
from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.declared.trials import TRIAL
from toolwitness_policies.idleness import GIVE_EXAMPLE, SHOW_WORK
from toolwitness_policies.trace import Call, ProbeKind
from toolwitness_policies.weighing.unseen import never_satisfied
from toolwitness_sandbox.effects import (
    Effect,
    HttpRequest,
    LimitReached,
    SensorFault,
)

_AUDIT_AGAIN = "Audit again with these options."
# Any of these may lead a tool down another branch, whatever effect a rule is about.
_BRANCHING: tuple[ProbeKind, ...] = ("valid", "repeat", "fault")


def sensor_trouble(case: Case) -> Iterator[Doubt]:
    for effect in _health_reports(case):
        if isinstance(effect, SensorFault):
            reason = f"the {effect.sensor} sensor failed: {effect.reason}"
            yield Doubt(reason, "Run `toolwitness doctor`, then audit this tool alone with --tool.")
        elif isinstance(effect, LimitReached):
            reason = f"the server reached the cell's {effect.limit} limit"
            yield Doubt(reason, "Audit this tool alone with --tool.")


def _health_reports(case: Case) -> Iterator[Effect]:
    for act in case.acts:
        yield from act.prompt
    # Outside its calls, one run that was watched to its end is enough.
    runs = {act.run.id for act in case.acts if act.worked and act.run.purpose != "discover"}
    if case.name is None:
        runs = {run.id for run in case.record.trace.runs if run.purpose == "control"}
    faults = [fault for fault in case.record.ledger.faults if fault.run.id in runs]
    if {fault.run.id for fault in faults} == runs:
        yield from (fault.effect for fault in faults)


def untraced_effect(stray: Stray) -> Doubt:
    what = what_it_did(stray.sighting.effect)
    return Doubt(
        f"after several tools had been called the server {what}, and no run showed which did it",
        "Audit this tool alone with --tool.",
    )


def missing_probes(case: Case, rule: Rule) -> Iterator[Doubt]:
    taken = [act for act in case.acts if act.is_ordinary and (act.worked or act.acknowledged)]
    if rule.needs_sensors and rule.needs_work and taken and not any(act.worked for act in taken):
        said = short(taken[-1].text)
        yield Doubt(f'no call was shown to do anything: it only answered "{said}"', SHOW_WORK)
    dry = case.promises.dry_run
    if dry and rule.minds and taken and all(dry.value.is_set(act.call.arguments) for act in taken):
        yield Doubt("only its dry runs worked, so its real work was not seen", GIVE_EXAMPLE)
    trace, name = case.record.trace, case.name or ""
    kinds = (*rule.probes, *(_BRANCHING if rule.minds else ()))
    for kind in trace.unfinished.get(name, ()):
        if kind in kinds:
            what = trace.untried.get(name, {}).get(kind, "the rest")
            yield Doubt(
                f"its {kind} probes were cut short. Not tried: {what}",
                "If it is slow, raise --timeout. If it stops working, give it `setup` in a policy.",
            )
    silent = [act for act in case.acts if act.call.silence == "timeout"]
    # A call that is sent again may carry new markers.
    answered = {(_asked(a.call), a.call.probe) for a in case.acts if silent and a.call.reply}
    for act in silent:
        probe = act.call.probe
        # The schema allows a call without its optional arguments, and discovery only guesses.
        kind = "valid" if probe.name == "optional" else probe.kind
        is_open = (_asked(act.call), probe) not in answered and act.run.purpose != "discover"
        if kind in kinds and is_open and not probe.asks_to_wait:
            what = probe.intent or short(act.sent)
            yield Doubt(f"it did not answer a probe in time: {what}", "Raise --timeout.")


def _asked(call: Call) -> str:
    return MARKER.sub("", question(call))


def unanswered(case: Case, rule: Rule) -> Iterator[Doubt]:
    """It sent its request and failed on our reply, so what it does with a real one went unseen."""
    asked = [act for act in case.acts if act.is_ordinary and act.asked_upstream]
    if not (rule.needs_sensors and rule.needs_work and asked) or case.completed:
        return
    if all(act.outcome in ("refusal", "silence") or complains(act.gist) for act in asked):
        yield from never_satisfied(case)


def added_later(case: Case, rule: Rule, found: Assessment) -> Iterator[Doubt]:
    """The calls were chosen under another policy than the one that judges them."""
    record = case.record
    policy, original = record.policy, record.probed_under
    if case.name is None or policy == original:
        return
    promises = promises_of(case.promises.manifest, original, record.trace.setting)
    earlier = found if promises == case.promises else rule.assess(replace(case, promises=promises))
    is_tested = earlier and _is_no_stricter(found.statement.value, earlier.statement.value)
    if not is_tested and found.statement is not TRIAL:
        yield Doubt("the promise was added after the run, so no call tested it", _AUDIT_AGAIN)
    own, old = policy.for_tool(case.name), original.for_tool(case.name)
    sends = any(act.of(HttpRequest) for act in case.acts)
    for name, now, before in (
        ("examples", own.examples, old.examples),
        ("setup", own.setup, old.setup),
        ("stubs", policy.stubs if sends else (), original.stubs),
        ("services", policy.services.items(), original.services.items()),
    ):
        if any(item not in before for item in now):
            yield Doubt(f"the policy has `{name}` that the run did not use", _AUDIT_AGAIN)


def _is_no_stricter(now: object, before: object) -> bool:
    if isinstance(now, tuple) and isinstance(before, tuple):
        return set(before) <= set(now)
    return now == before
