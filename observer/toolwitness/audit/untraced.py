"""The tracer is no witness, so what was seen under it is held against runs without it.

Where the two differ, `lab.unlike` is set, and the audit starts again without the tracer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from toolwitness.arguments.refusals import outcome
from toolwitness.audit.control import control
from toolwitness.audit.experiments import Experiment, perform
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.scenario import Cue, Scenario
from toolwitness_policies.judge import Hearing
from toolwitness_policies.subjects import PROMPT, RESOURCE
from toolwitness_policies.trace import JsonObject, Step

_MAX_RETRIED = 8


@dataclass
class _Showing:
    """What a server shows of itself in one pass over some calls."""

    listed: set[str]
    working: set[str]


def repeat_untraced(lab: Lab, steps: Iterable[Step]) -> None:
    """`steps` are discovery's. They are played beside the probes, at the cost of one start."""
    if lab.tracer.was_loaded:
        steps = list(steps)
        working = set(_first_successes(steps))
        lab.spawn(lambda: _compare(lab, _cues(steps, working), working), aside=True)


def repeat_the_rest(lab: Lab) -> None:
    """Mostly there is none: a tool that has worked, and only under the tracer."""
    runs = [run for _, run in sorted(lab.runs.copy().items()) if not run.earlier]
    seen = set(_first_successes(s for run in runs if not run.traced for s in run.steps))
    cues: list[Cue] = []
    subjects: set[str] = set()
    for run in runs if lab.tracer.was_loaded and not lab.unlike else ():
        new = {tool: id for tool, id in _first_successes(run.steps).items() if tool not in seen}
        cues += Scenario.of_run(run, new.values(), new).cues
        seen |= set(new)
        subjects |= set(new)
    if cues:
        with control(lab):
            lab.spawn(lambda: _compare(lab, cues, subjects))
            lab.join()


def retry_unconfirmed(lab: Lab, hearing: Hearing) -> None:
    """A finding that did not happen again is tried once more, traced as it was when it did."""
    doubtful = [
        ruling
        for ruling in hearing.rulings
        if ruling.claim.confirmed is False
        and any(lab.runs[evidence.run].traced for evidence in ruling.claim.evidence)
    ][:_MAX_RETRIED]
    for ruling in doubtful:
        run = max(ruling.attempts, key=lambda attempt: len(attempt.steps))
        calls = (step.call.id for step in run.steps if step.call)
        again = Experiment(
            purpose="confirm",
            scenario=Scenario.of_run(run, calls, [ruling.claim.tool or ""]),
            confirms=(ruling.claim.id,),
            waits=frozenset(["after-setup", "at-end"]),
            traced=True,
        )
        lab.spawn(partial(perform, lab, again))
    lab.join()
    if doubtful:
        runs = tuple(run for _, run in sorted(lab.runs.items()))
        rulings = Hearing(replace(hearing.record.trace, runs=runs), lab.policy).rulings
        repeated = {ruling.claim.id for ruling in rulings if ruling.claim.confirmed}
        if broken := sorted(repeated & {ruling.claim.id for ruling in doubtful}):
            lab.unlike = f"only then did it break {broken[0]}"


def _first_successes(steps: Iterable[Step]) -> dict[str, int]:
    found: dict[str, int] = {}
    for call in (step.call for step in steps if step.call):
        is_plain = call.probe.kind in ("valid", "setup") and call.tool not in found
        if is_plain and outcome(call) == "success":
            found[call.tool] = call.id
    return found


def _cues(steps: Sequence[Step], working: set[str]) -> list[Cue]:
    """Each call that worked, and of a tool that never did, its best try."""
    best = {}
    for step in sorted(steps, key=lambda step: len(step.window.effects)):
        if step.call and step.call.tool not in working:
            best[step.call.tool] = step.call.id
    cues, tidies = [], False
    for step in steps:
        tidies |= bool(step.restored)
        if (call := step.call) and (outcome(call) == "success" or call.id == best.get(call.tool)):
            cues.append(Cue("subject", call, tidies))
            tidies = False
    return cues


def _compare(lab: Lab, cues: Sequence[Cue], working: set[str]) -> None:
    """`working` are the subjects that worked under the tracer."""
    assert lab.outline
    listed = _names(lab.outline.tools)
    plain = _play(lab, cues, traced=False)
    if plain == _Showing(listed, working):
        return
    # The calls that were left out may explain it, so like is held against like.
    traced = _play(lab, cues, traced=True)
    if plain.listed != traced.listed == listed:
        lab.unlike = "it listed other tools"
    elif tools := sorted((plain.working ^ working) & (plain.working ^ traced.working)):
        tool = tools[0]
        lab.unlike = f"{tool} failed" if tool in plain.working else f"only then did {tool} work"


def _play(lab: Lab, cues: Sequence[Cue], *, traced: bool) -> _Showing:
    working, left = set(), list(cues)
    while True:
        with LiveRun(lab, "discover", traced=traced) as run:
            player = Player(run)
            while left and not run.broken:
                call = player.make(cue := left.pop(0)).call
                if call and cue.role == "subject" and outcome(call) == "success":
                    working.add(call.tool)
            run.wait_for_late_effects()
            run.finish()
        if not left:
            return _Showing(_names(run.tools), working)


def _names(tools: Iterable[JsonObject]) -> set[str]:
    names = (str(tool.get("name")) for tool in tools)
    return {name for name in names if not name.startswith((RESOURCE, PROMPT))}
