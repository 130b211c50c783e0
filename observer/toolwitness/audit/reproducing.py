"""The calls of a run that should show a finding again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from toolwitness.audit.experiments import Experiment, Wait
from toolwitness.audit.scenario import Scenario
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.moves import signature
from toolwitness_policies.analysis.timers import came_in_overtime
from toolwitness_policies.report import Claim, Evidence
from toolwitness_policies.trace import Run
from toolwitness_sandbox.effects import FileAccess, StateChange

# Their evidence can be no other call's, so replays for several tools can share a cell.
SHOWN_IN_REPLIES = ("input-schema", "output-schema", "path-scope", "injection")


def reproductions(
    claim: Claim,
    evidence: Sequence[Evidence],
    source: Run,
    tentative: bool = False,
    met_a_tick: bool = False,
) -> list[Experiment]:
    """Ever more of the run, since a finding may need a record that no argument names.

    First the calls that it is known to need, then those that wrote to its files, then those that
    wrote anywhere, and then all.
    """
    least = reproduction(claim, evidence, source, tentative)
    shown = {item.call for item in evidence if item.call is not None}
    if (tentative and not met_a_tick) or not shown:  # More tries would only give chance more room.
        return [least]
    steps = [(step.call, step) for step in source.steps if step.call and not step.call.silence]
    effects = (e for call, step in steps if call.id in shown for e in step.window.effects)
    paths = {effect.path for effect in effects if isinstance(effect, FileAccess | StateChange)}
    earlier = [(call.id, step) for call, step in steps if call.id < min(shown)]
    changed = {id: {change.path for change in changes_in(step)} for id, step in earlier}
    near = [id for id in changed if changed[id] & paths]
    ladder = {len(least.scenario.cues): least}
    for call_ids in (near, filter(changed.get, changed), changed):
        longer = replace(least, scenario=least.scenario.after(source, call_ids))
        ladder.setdefault(len(longer.scenario.cues), longer)
    return list(ladder.values())


def reproduction(
    claim: Claim, evidence: Sequence[Evidence], source: Run, tentative: bool = False
) -> Experiment:
    """The fewest calls of a run that show this evidence."""
    call_ids = [item.call for item in evidence]
    if claim.rule == "stable-manifest":
        call_ids = [step.call.id for step in source.steps if step.call and not step.call.silence]
    elif claim.rule == "rate-limit":
        calls = (step.call for step in source.steps if step.call and step.call.tool == claim.tool)
        call_ids = [c.id for c in calls if (call_ids[0] or 0) <= c.id <= (call_ids[-1] or 0)]
    effects = [effect for item in evidence for effect in item.effects if signature(effect)]
    waits: set[Wait] = set()
    if any(item.phase in ("idle", "shutdown") for item in evidence):
        waits.add("at-end")
    sent = str([item.arguments for item in evidence])
    is_marked = any(marker in sent for effect in effects for marker in effect.markers)
    if effects and not is_marked and claim.rule not in SHOWN_IN_REPLIES:
        waits.add("after-setup")
    if effects and tentative:
        waits.add("after-each")
    return Experiment(
        purpose="confirm",
        scenario=Scenario.of_run(source, call_ids, [claim.tool or ""]),
        confirms=(claim.id,),
        waits=frozenset(waits),
        patient=source.patient or any(came_in_overtime(source, item.at) for item in evidence),
    )


def apart(source: Run, tools: Iterable[str], shunned: Collection[str] = ()) -> Experiment:
    """Every answered call that these tools got in a run, without the other tools' calls.

    A call that stands on a `shunned` tool's is left out, unless its own tool got no other.
    """
    subjects = frozenset(tools)
    made = [step.call for step in source.steps if step.call]
    tainted: set[int] = set()
    for call in made:
        if call.tool in shunned or not tainted.isdisjoint(call.needs):
            tainted.add(call.id)
    free = {call.tool for call in made if call.id not in tainted}
    calls = [c for c in made if c.tool in subjects and not (c.id in tainted and c.tool in free)]
    call_ids = [c.id for c in calls if not c.silence] or [c.id for c in calls]
    return Experiment(
        purpose="isolate",
        scenario=Scenario.of_run(source, call_ids, subjects),
        waits=frozenset(["after-setup", "at-end"]),
        patient=source.patient,
    )
