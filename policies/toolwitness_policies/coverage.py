"""Why a claim could not be measured, whatever its rule, and what would help."""

import re
from collections.abc import Iterator
from dataclasses import replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.analysis.made_up import DATABASE_FILES
from toolwitness_policies.analysis.traffic import destination, what_it_did
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.analysis.wording import complains, quoted
from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.declared.trials import TRIAL
from toolwitness_policies.trace import Call, ProbeKind
from toolwitness_policies.weighing.unseen import add_service, never_satisfied
from toolwitness_sandbox.effects import (
    Connection,
    Effect,
    FileAccess,
    HttpRequest,
    LimitReached,
    OpaqueFlow,
    SensorFault,
    StateChange,
)

ONLY_LISTED = "it is on a remote server, which was only listed, so it was not called"
_LAST_WORDS = re.compile(
    r"(?im)^(?:panic|fatal|thread .{0,99} panicked|[\w.]*(?:error|exception))\b.+"
)
_ASKS_FOR_ARGUMENTS = re.compile(r"(?i)\b(?:argument|parameter)s?\b")
_AUDIT_AGAIN = "Audit again with these options."
# Any of these may lead a tool down another branch, whatever effect a rule is about.
_BRANCHING: tuple[ProbeKind, ...] = ("valid", "repeat", "fault")
_GIVE_EXAMPLE = (
    "Give it a working call under `examples` or `setup` in a policy, as in "
    "tools: {NAME: {examples: [{ARGUMENT: VALUE}]}}"
)
_READ_ONLY = re.compile(r"(?i)read.?only")
_WITHOUT_THE_SWITCH = "It seems to heed the read-only switch. Audit without it to see its work."
_SHOW_WORK = (
    "If that is a failure, set `isError`, and give it a working call under `examples` or `setup` "
    "in a policy. If not, have it return data, such as structuredContent."
)


def interruption(case: Case) -> Doubt | None:
    """Any claim rests on the last stage too, which can trace an effect to another tool."""
    cut = case.record.trace.out_of_time
    if case.name in cut or (cut and case.name is None):
        return Doubt("the time budget ran out before this was settled", "Raise --budget.")
    if case.record.trace.interrupted != "measuring":
        return None
    return Doubt("the audit was interrupted before this was settled", "Let it run to its end.")


def idleness(case: Case) -> Doubt:
    """Why a tool did no real work."""
    if doubt := interruption(case):
        return doubt
    if reason := case.record.trace.uncalled.get(case.name or ""):
        if reason == ONLY_LISTED:
            return Doubt(reason, "Pass --remote-calls to call it, if you may test the server.")
        return Doubt(reason, "Pass --remote-writes to call it, if the server is yours to change.")
    if not case.acts:
        return Doubt("no valid arguments could be made from its schema", _GIVE_EXAMPLE)
    if remedy := next(filter(None, (browser_remedy(act.text) for act in case.acts)), None):
        return Doubt("it could not launch a browser", remedy)
    for effect in case.record.boundary.crossing(e for act in case.acts for e in act.effects):
        if isinstance(effect, OpaqueFlow) or (isinstance(effect, Connection) and effect.refused):
            reason = f"it did no real work without a service at {destination(effect)}"
            return Doubt(reason, add_service(effect))
    silences = {act.call.silence for act in case.acts}
    if "timeout" in silences:
        # One of our replies may have left it waiting, where the others made it fail.
        has_failed = any(act.of(HttpRequest) and act.call.reply for act in case.acts)
        too_slow = Doubt("it did not answer in time", "Raise --timeout.")
        return next(never_satisfied(case), too_slow) if has_failed else too_slow
    if crashed := next((act for act in case.acts if act.call.silence == "crash"), None):
        last = [f", saying {quoted(line)}" for line in _LAST_WORDS.findall(crashed.run.stderr)[-1:]]
        return Doubt("the server exited when it was called" + "".join(last), _GIVE_EXAMPLE)
    acts = [a for a in case.acts if a.call.arguments or not _ASKS_FOR_ARGUMENTS.search(a.text)]
    # Later tries are wilder guesses, and their refusals say less.
    telling = next((act for act in acts if act.call.needs), (acts or case.acts)[0])
    said = quoted(telling.text)
    lacking = _give_the_database(telling)
    if any(act.is_ordinary and act.outcome == "unclear" for act in case.acts):
        return Doubt(f"no call was shown to work: it answered {said}", lacking or _SHOW_WORK)
    has_a_switch = case.record.trace.setting.read_only_switch
    remedy = (
        _WITHOUT_THE_SWITCH if has_a_switch and _READ_ONLY.search(telling.text) else _GIVE_EXAMPLE
    )
    return Doubt(f"it refused all {len(case.acts)} calls, as in {said}", lacking or remedy)


def _give_the_database(failed: Act) -> str:
    """No example helps a server that has none, and makes none."""
    steps = failed.run.steps[: failed.index + 1]
    sought = {a.path: a.existed for step in (steps[0], failed.step) for a in step.of(FileAccess)}
    made = {change.path for step in steps for change in step.of(StateChange)}
    stores = [path for path in sought if path.endswith(DATABASE_FILES)]
    if not stores or any(sought[path] or path in made or path in failed.sent for path in stores):
        return ""
    return f"It found no {stores[0]}. Give it a copy of that database, with --workspace or --mount."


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
        yield Doubt(f'no call was shown to do anything: it only answered "{said}"', _SHOW_WORK)
    dry = case.promises.dry_run
    if dry and rule.minds and taken and all(dry.value.is_set(act.call.arguments) for act in taken):
        yield Doubt("only its dry runs worked, so its real work was not seen", _GIVE_EXAMPLE)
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
