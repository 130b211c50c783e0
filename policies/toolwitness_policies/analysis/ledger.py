"""Gives each effect to the call that caused it, to the server itself, or to nobody yet.

An effect in a call's window is that call's, unless the tool was run apart and did not repeat it.
An effect that came later is traced by elimination: a tool is cleared of it by an `isolate` run
that could have shown it and lacks it, and owns it once no other tool that was called is left.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolwitness_policies.analysis.acts import Act, Aside, Sighting
from toolwitness_policies.analysis.background import Background
from toolwitness_policies.analysis.ignoring import Ignorer
from toolwitness_policies.analysis.moves import Signature, signature
from toolwitness_policies.analysis.noise import Noise
from toolwitness_policies.analysis.outcomes import settle
from toolwitness_policies.analysis.traffic import what_it_did
from toolwitness_policies.analysis.watchers import take_reactions
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.requests import classify
from toolwitness_policies.trace import Run, Trace
from toolwitness_sandbox.effects import (
    Effect,
    HttpRequest,
    Leftover,
    LimitReached,
    SensorFault,
    StateChange,
)

_SEEN_BY = {"state": {"state"}, "traffic": {"network", "syscalls"}, "program": {"syscalls"}}


@dataclass(frozen=True, eq=False)
class Stray:
    """An effect that is not yet known to be, or not to be, some tool's."""

    sighting: Sighting
    suspects: frozenset[str]
    explained: bool
    """One tool that was called is known to cause such effects. Others may too."""


class Ledger:
    def __init__(self, trace: Trace, policy: Policy) -> None:
        self.acts: dict[str, list[Act]] = defaultdict(list)
        self.by_run: dict[int, list[Act]] = defaultdict(list)
        self.unprompted: list[Sighting] = []
        """What the server did by itself: at start-up, in the background and at exit."""
        self.strays: list[Stray] = []
        self.suspected: dict[str | None, list[Stray]] = defaultdict(list)
        """The strays that bear on each tool. Under None, those that fell outside any call."""
        self.faults: list[Sighting] = []
        """Sensors that failed, and limits that were reached, outside any call."""
        self._policy = policy
        self.ignorer = Ignorer(policy, trace.setting)
        self._first_calls: dict[int, dict[str, int]] = defaultdict(dict)
        self._last_seen: dict[int, dict[Signature, int]] = defaultdict(dict)
        self._isolations: dict[str, list[int]] = defaultdict(list)
        self._worked: dict[int, set[str]] = defaultdict(set)
        self._blind: dict[int, set[str]] = defaultdict(set)
        """For each run, the kinds of effect that it may have missed."""

        noise = Noise(trace.runs, (decoy.marker for decoy in trace.setting.decoys), trace.tools)
        self.signal = noise.signal
        """For each run, the effects of each step, without noise."""
        windows = {run: [*map(self.ignorer.keep, steps)] for run, steps in noise.signal.items()}
        for run in trace.runs:
            self.unprompted += take_reactions(run, windows[run.id])
        background = Background(trace.runs, windows)
        loose = [s for run in trace.runs for s in self._enter(run, background, noise)]
        settle(trace, self.acts, self.by_run)
        for number, acts in self.by_run.items():
            self._worked[number] = {act.call.tool for act in acts if act.worked or act.acknowledged}
        loose += self._disowned()
        self._trace(loose)
        if loose:
            settle(trace, self.acts, self.by_run)
        alone = (_subjects(self.by_run[run.id]) for run in trace.runs if run.purpose == "isolate")
        self._run_alone = {tool for tools in alone if len(tools) == 1 for tool in tools}

    def is_open(self, stray: Stray, tool: str | None) -> bool:
        """That another tool has such effects clears a suspect only once it has been run alone."""
        if not stray.explained:
            return True
        return (
            tool in stray.suspects and not stray.sighting.step.call and tool not in self._run_alone
        )

    def unowned(self) -> list[Sighting]:
        """All that happened and is no call's."""
        return self.unprompted + [stray.sighting for stray in self.strays if not stray.explained]

    def _enter(self, run: Run, background: Background, noise: Noise) -> Iterator[Sighting]:
        """Record a run's calls, and yield the effects that fell outside them."""
        called = self._first_calls[run.id]
        for index, (step, split) in enumerate(zip(run.steps, background.split(run), strict=True)):
            rest = split.rest
            self.unprompted += [Sighting(effect, run, index) for effect in split.background]
            self._last_seen[run.id].update((s, index) for e in rest if (s := signature(e)))
            self._blind[run.id].update(kind for effect in rest for kind in _hides(effect))
            if step.call:
                aside = [a for a in noise.aside[run.id, index] if self.ignorer.keep([a.effect])]
                aside += _unclear(split.unclear, self._policy)
                self._add(Act(run, index, step.call, rest, aside=aside))
                continue
            for effect in rest:
                sighting = Sighting(effect, run, index)
                if isinstance(effect, SensorFault | LimitReached):
                    self.faults.append(sighting)
                elif called and signature(effect):
                    yield sighting
                elif not called or isinstance(effect, Leftover):
                    self.unprompted.append(sighting)

    def _add(self, act: Act) -> None:
        tool, run = act.call.tool, act.run
        self.acts[tool].append(act)
        self.by_run[run.id].append(act)
        if tool not in self._first_calls[run.id]:
            self._first_calls[run.id][tool] = act.index
            if run.purpose == "isolate" and run.steps[-1].phase == "shutdown":
                self._isolations[tool].append(run.id)

    def _is_cleared(self, tool: str, touched: Signature, seen_in: Run) -> bool:
        return any(
            self._last_seen[run].get(touched, -1) < self._first_calls[run][tool]
            for run in self._isolations.get(tool, ())
            if touched[0] not in self._blind[run]
            if tool in self._worked[run] or tool not in self._worked[seen_in.id]
        )

    def _disowned(self) -> list[Sighting]:
        """Take from calls the effects that may be an earlier tool's, arriving late."""
        loose = []
        for tool in self._isolations:
            for act in self.acts[tool]:
                if self._callers(act.run, act.index) == {tool} or self._follows_a_wait(act):
                    continue
                doubtful = [
                    effect
                    for effect in act.prompt
                    if (touched := signature(effect)) and self._is_cleared(tool, touched, act.run)
                    if not any(marker in act.sent for marker in effect.markers)
                ]
                act.prompt = [effect for effect in act.prompt if effect not in doubtful]
                loose += [Sighting(effect, act.run, act.index) for effect in doubtful]
        return loose

    def _follows_a_wait(self, act: Act) -> bool:
        """Whether the late effects of every other tool had been waited out before this call."""
        for step in reversed(act.run.steps[: act.index]):
            if step.call is None or step.call.tool != act.call.tool:
                return step.phase == "idle" and act.run.purpose == "confirm"
        return False

    def _callers(self, run: Run, index: int) -> set[str]:
        return {tool for tool, first in self._first_calls[run.id].items() if first <= index}

    def _trace(self, loose: list[Sighting]) -> None:
        cases = []
        owners: dict[Signature, set[str]] = defaultdict(set)
        floating = set[Signature]()
        for sighting in loose:
            touched = signature(sighting.effect)
            assert touched is not None
            callers = self._callers(sighting.run, sighting.index)
            suspects = {t for t in callers if not self._is_cleared(t, touched, sighting.run)}
            if len(callers) == 1:
                suspects = callers
            if sighting.step.call is None:
                floating.add(touched)
                if len(suspects) == 1:
                    owners[touched] |= suspects
            cases.append((sighting, touched, callers, suspects))
        acts = (act for each in self.acts.values() for act in each) if loose else ()
        shown = {(act.call.tool, signature(effect)) for act in acts for effect in act.prompt}
        for sighting, touched, callers, suspects in cases:
            known = owners[touched] & callers
            call = sighting.step.call
            if call and not known and touched not in floating and not suspects:
                self.act_at(sighting).prompt.append(sighting.effect)
                shown.add((call.tool, touched))
                continue
            blamed = self._marked(sighting, known or callers) or self._latest(sighting, known)
            if blamed:
                blamed.late.append(sighting)
            if unsettled := suspects - known:
                usual = touched in floating or any((t, touched) in shown for t in unsettled)
                explained = bool(blamed) or (call is not None and usual)
                self._leave_open(Stray(sighting, frozenset(unsettled), explained))
            elif not blamed and not call:
                self._leave_open(Stray(sighting, frozenset(callers), False))

    def _leave_open(self, stray: Stray) -> None:
        self.strays.append(stray)
        call = stray.sighting.step.call
        # Discovery mixes all tools. Each is called again beside its like, and is judged there.
        if call or stray.sighting.run.purpose != "discover":
            for tool in {*stray.suspects, call.tool if call else None}:
                self.suspected[tool].append(stray)

    def _earlier(self, sighting: Sighting, tools: set[str]) -> list[Act]:
        acts = self.by_run[sighting.run.id]
        return [act for act in acts if act.index <= sighting.index and act.call.tool in tools]

    def act_at(self, sighting: Sighting) -> Act:
        return next(act for act in self.by_run[sighting.run.id] if act.index == sighting.index)

    def _marked(self, sighting: Sighting, tools: set[str]) -> Act | None:
        """The call whose arguments the effect carries, if only one tool was given them."""
        markers = sighting.effect.markers
        if not markers:
            return None
        carriers = [a for a in self._earlier(sighting, tools) if any(m in a.sent for m in markers)]
        return carriers[-1] if len({act.call.tool for act in carriers}) == 1 else None

    def _latest(self, sighting: Sighting, tools: set[str]) -> Act | None:
        earlier = self._earlier(sighting, tools) if tools else []
        worked = [act for act in earlier if act.worked] or earlier
        return worked[-1] if worked else None


def _unclear(effects: list[Effect], policy: Policy) -> Iterator[Aside]:
    for effect in effects:
        is_sent = isinstance(effect, HttpRequest) and classify(effect, policy).effect != "read"
        if is_sent or isinstance(effect, StateChange):
            what = what_it_did(effect)
            yield Aside(effect, f"it {what}, which the idle server does with other values", True)


def _hides(effect: Effect) -> Iterable[str]:
    if isinstance(effect, SensorFault):
        return (kind for kind, sensors in _SEEN_BY.items() if effect.sensor in sensors)
    return _SEEN_BY if isinstance(effect, LimitReached) else ()


def _subjects(acts: list[Act]) -> set[str]:
    """The tools that were called for their own sake, not to prepare another call."""
    needed = {need for act in acts for need in act.call.needs}
    own = (act for act in acts if act.call.id not in needed and act.call.probe.kind != "setup")
    return {act.call.tool for act in own} or {act.call.tool for act in acts[-1:]}
