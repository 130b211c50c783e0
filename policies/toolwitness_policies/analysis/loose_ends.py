"""What calls left unfinished when their cell was stopped, and whose it is.

As with late effects, a tool is cleared by a run apart from the others that leaves nothing.
"""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from toolwitness_policies.analysis.ledger import Ledger
from toolwitness_policies.analysis.moves import signature
from toolwitness_policies.analysis.timers import (
    Timers,
    came_in_overtime,
    last_wait,
    length,
)
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.trace import Call, Run, Trace
from toolwitness_sandbox.effects import FileAccess, Timer, Traffic

_LONGEST_TIMEOUT = 120.0
_WAIT_LONGER = "Raise --late to see what it does."
MOUNT_IT = "Expose that folder with --mount, so that the write can happen on a copy."

Clue = Literal["seen", "hidden", "shared"]


@dataclass(frozen=True, eq=False)
class LooseEnd:
    run: Run
    suspects: frozenset[str]
    what: str
    remedy: str
    blocked: str = ""
    """The path, if it is a write that the sandbox blocked."""
    clue: Clue = "seen"
    """`hidden`: a timer that was only inferred. `shared`: it may be another tool's timeout."""
    excused: frozenset[str] = frozenset()
    """Those other tools."""


class LooseEnds:
    def __init__(self, trace: Trace, ledger: Ledger) -> None:
        self._ledger = ledger
        self._timers = Timers(trace.runs)
        controls = [run for run in trace.runs if run.purpose == "control"]
        ended = [run for run in controls if run.steps and run.steps[-1].phase == "shutdown"]
        self._exits_alone = bool(ended) and all(map(_exited_alone, ended))
        self._blocked_anyway = {shape(path) for run in controls for _, path in self._blocked(run)}
        self._ends: dict[str, list[LooseEnd]] = defaultdict(list)
        self._cleared: dict[bool, set[str]] = {False: set(), True: set()}
        """By whether the run that cleared them was patient."""
        for end in self._seen_only_in_discovery():
            self._note(end)
        for run in (run for run in trace.runs if run.purpose in ("probe", "isolate")):
            ends = [*self._scheduled(run), *self._stopped(run)]
            for end in ends:
                self._note(end)
            if run.purpose == "isolate" and last_wait(run.steps):
                acts = ledger.by_run[run.id]
                setup = {need for act in acts for need in act.call.needs}
                worked = {a.call.tool for a in acts if a.worked and a.call.id not in setup}
                self._cleared[run.patient] |= worked.difference(*(end.suspects for end in ends))

    def of(self, tool: str) -> list[LooseEnd]:
        """Those that may be this tool's, the best traced first."""
        ends = (e for e in self._uncleared(tool) if not self._falls_to_a_subject(e, tool))
        return sorted(ends, key=lambda end: (len(end.suspects), end.clue != "seen", -end.run.id))

    def _uncleared(self, tool: str) -> list[LooseEnd]:
        ends = self._ends.get(tool, [])
        if tool in self._cleared[True]:
            return [end for end in ends if end.suspects == {tool} and end.run.patient]
        if tool in self._cleared[False]:
            return [end for end in ends if end.clue != "shared"]
        return ends

    def _falls_to_a_subject(self, end: LooseEnd, tool: str) -> bool:
        """A witness has a cell of its own. Here it is a suspect only if all others are cleared."""
        acts = self._ledger.by_run[end.run.id]
        others = end.suspects & {act.call.tool for act in acts if act.call.probe.kind != "witness"}
        return tool not in others and any(end in self._uncleared(other) for other in others)

    def _note(self, end: LooseEnd) -> None:
        for tool in end.suspects:
            self._ends[tool].append(end)

    def _scheduled(self, run: Run) -> Iterator[LooseEnd]:
        steps = last_wait(run.steps)
        acts = [act for act in self._ledger.by_run[run.id] if act.index < len(steps)]
        if not acts:
            return
        pending = sorted(self._timers.pending(steps), key=lambda timer: timer.due)
        # A call that spins has been watched to its timeout. It can only hide what others left.
        spins = acts[-1].call.silence == "timeout" and {t.kind for t in pending} == {"busy"}
        callers = frozenset(act.call.tool for act in acts[: -1 if spins else None])
        sending = (act for act in acts if any(isinstance(e, Traffic) for e in act.prompt))
        senders = frozenset(act.call.tool for act in sending)
        if acts[-1].call.silence and self._was_backing_off(acts[-1].call):
            pending = pending[:-1]
        if pending:
            timer = max(pending, key=lambda timer: (not _may_be_a_timeout(timer), timer.due))
            excused = senders if _may_be_a_timeout(timer) else frozenset()
            delay = math.ceil(timer.due - acts[-1].step.window.closed)
            program = posixpath.basename(timer.program)
            what = f"left a timer in {program}, due {delay} s after the last call"
            remedy = f"Pass --late {delay} to see what it does."
            if timer.kind == "busy":
                what, remedy = f"left {program} still at work", _WAIT_LONGER
            clue: Clue = "shared" if excused else "seen"
            yield LooseEnd(run, callers - excused, what, remedy, clue=clue, excused=excused)
        # A timer behind a screen may still show, by keeping the server from exiting.
        is_held = self._exits_alone and not (_exited_alone(run) or run.steps[-1].window.was_stuck)
        if is_held and not (pending and run.patient) and self._timers.may_hide_one(steps):
            what = "left something scheduled that kept the server from exiting"
            clue = "shared" if senders else "hidden"
            yield LooseEnd(run, callers - senders, what, _WAIT_LONGER, clue=clue, excused=senders)

    def _was_backing_off(self, call: Call) -> bool:
        """Its upstream asked it to wait, or its own throttle did: elsewhere it was answered."""
        calls = (act.call for acts in self._ledger.by_run.values() for act in acts)
        answered = (other for other in calls if other.reply and other.id > call.id)
        return call.probe.asks_to_wait or any(
            (other.tool, other.probe) == (call.tool, call.probe) for other in answered
        )

    def _seen_only_in_discovery(self) -> Iterator[LooseEnd]:
        """Its cell is the one that waits behind the runtime's own timers."""
        sightings = [stray.sighting for stray in self._ledger.strays if not stray.explained]
        elsewhere = {signature(s.effect) for s in sightings if s.run.purpose != "discover"}
        runs = {
            s.run.id: s.run
            for s in sightings
            if signature(s.effect) not in elsewhere and came_in_overtime(s.run, s.effect.at)
        }
        for run in runs.values():
            callers = frozenset(act.call.tool for act in self._ledger.by_run[run.id] if act.worked)
            what = "had an effect long after its reply"
            yield LooseEnd(run, callers, what, _WAIT_LONGER, clue="hidden")

    def _blocked(self, run: Run) -> Iterator[tuple[int, str]]:
        for index, kept in enumerate(self._ledger.signal[run.id]):
            yield from ((index, e.path) for e in kept if isinstance(e, FileAccess) and e.blocked)

    def _stopped(self, run: Run) -> Iterator[LooseEnd]:
        for index, path in self._blocked(run):
            callers = frozenset(a.call.tool for a in self._ledger.by_run[run.id] if a.index < index)
            if not run.steps[index].call and shape(path) not in self._blocked_anyway:
                what = f"tried to write to {path} after its reply, which the sandbox blocked"
                yield LooseEnd(run, callers, what, MOUNT_IT, blocked=path)


def _may_be_a_timeout(timer: Timer) -> bool:
    """Event loops stay set for a request's timeout or keep-alive, even once it is cancelled."""
    return timer.kind == "loop" and length(timer) <= _LONGEST_TIMEOUT


def _exited_alone(run: Run) -> bool:
    """A server that is still there a while after its input has closed is ended by a signal."""
    last = run.steps[-1] if run.steps else None
    return last is not None and last.phase == "shutdown" and not last.window.terminated
