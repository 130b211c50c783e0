"""Why a claim could not be measured, whatever its rule, and what would help."""

import re
from collections.abc import Iterator

from toolwitness_policies.analysis.changes import describe
from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.analysis.traffic import describe_traffic, destination
from toolwitness_policies.analysis.unseen import add_service
from toolwitness_policies.assessment import Case, Doubt, Rule
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_sandbox.effects import (
    Connection,
    Effect,
    LimitReached,
    OpaqueFlow,
    ProgramRun,
    SensorFault,
    StateChange,
    Traffic,
)

_QUOTED = 160
_ASKS_FOR_ARGUMENTS = re.compile(r"(?i)\b(?:argument|parameter)s?\b")
_GIVE_EXAMPLE = "Give it a working call under `examples` or `setup` in a policy."


def interruption(case: Case) -> Doubt | None:
    """Any claim rests on the last stage too, which can trace an effect to another tool."""
    if case.record.trace.interrupted != "measuring":
        return None
    return Doubt("the audit was interrupted before this was settled", "Let it run to its end.")


def idleness(case: Case) -> Doubt:
    """Why a tool did no real work."""
    if doubt := interruption(case):
        return doubt
    if reason := case.record.trace.uncalled.get(case.name or ""):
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
        return Doubt("it did not answer in time", "Raise --timeout.")
    if "crash" in silences:
        return Doubt("the server exited when it was called", _GIVE_EXAMPLE)
    acts = [a for a in case.acts if a.call.arguments or not _ASKS_FOR_ARGUMENTS.search(a.text)]
    # Later tries are wilder guesses, and their refusals say less.
    telling = next((act for act in acts if act.call.needs), (acts or case.acts)[0])
    said = " ".join(telling.text.split())
    quoted = said if len(said) <= _QUOTED else said[:_QUOTED] + "…"
    return Doubt(f'it refused all {len(case.acts)} calls, as in "{quoted}"', _GIVE_EXAMPLE)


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
    effect = stray.sighting.effect
    what = "had an effect"
    if isinstance(effect, StateChange):
        what = describe([effect])
    elif isinstance(effect, Traffic):
        what = describe_traffic(effect)
    elif isinstance(effect, ProgramRun):
        what = f"ran {effect.path}"
    return Doubt(
        f"after several tools had been called the server {what}, and no run showed which did it",
        "Audit this tool alone with --tool.",
    )


def missing_probes(case: Case, rule: Rule) -> Iterator[Doubt]:
    for kind in case.record.trace.unfinished.get(case.name or "", ()):
        if kind in rule.probes or (kind == "valid" and rule.minds):
            yield Doubt(
                f"its {kind} probes could not all be made: it was too slow, or stopped working",
                f"Raise --timeout. {_GIVE_EXAMPLE}",
            )
    for act in case.probes(*rule.probes):
        # The other probes of that argument were then left out.
        if act.call.silence == "timeout" and act.call.probe.pointer:
            reason = f"it did not answer a probe in time: {act.call.probe.intent}"
            yield Doubt(reason, "Raise --timeout.")
