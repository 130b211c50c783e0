"""The tracer is no witness, so the calls that worked under it are also made without it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from toolwitness.arguments.refusals import outcome
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.scenario import Cue
from toolwitness_policies.trace import Step


@dataclass
class _Showing:
    """What a server shows of itself in one pass over some calls."""

    listed: set[str] = field(default_factory=set)
    working: set[str] = field(default_factory=set)


def repeat_untraced(lab: Lab, steps: Iterable[Step]) -> None:
    """`steps` are discovery's. A server that differs without the tracer is audited again."""
    if lab.tracer.is_on and lab.outline:
        steps = list(steps)
        traced = _Showing(
            {str(tool.get("name")) for tool in lab.outline.tools},
            {step.call.tool for step in steps if step.call and outcome(step.call) == "success"},
        )
        lab.spawn(lambda: _compare(lab, _cues(steps, traced.working), traced))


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


def _compare(lab: Lab, cues: Sequence[Cue], discovered: _Showing) -> None:
    plain = _play(lab, cues, traced=False)
    if plain == discovered:
        return
    # The calls that were left out may explain it, so like is held against like.
    traced = _play(lab, cues, traced=True)
    if plain.listed != traced.listed == discovered.listed:
        lab.unlike = "it listed other tools"
    elif tools := (plain.working ^ discovered.working) & (plain.working ^ traced.working):
        lab.unlike = f"{min(tools)} {'failed' if min(tools) in plain.working else 'worked only'}"


def _play(lab: Lab, cues: Sequence[Cue], *, traced: bool) -> _Showing:
    showing, left = _Showing(), list(cues)
    while left or not showing.listed:
        with LiveRun(lab, "discover", traced=traced) as run:
            showing.listed = {str(tool.get("name")) for tool in run.tools}
            player = Player(run)
            while left and not run.broken:
                call = player.make(left.pop(0)).call
                if call and outcome(call) == "success":
                    showing.working.add(call.tool)
            run.wait_for_late_effects()
            run.finish()
        if not left:
            break
    return showing
