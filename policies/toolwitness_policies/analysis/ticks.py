"""A server that sweeps up by itself does so in whichever call is in flight."""

from collections.abc import Sequence

from toolwitness_policies.analysis.timers import length
from toolwitness_policies.report import Evidence
from toolwitness_policies.trace import Run
from toolwitness_sandbox.effects import StateChange, Timer

LOOK_EVERY = 0.25
"""How often the timers of a cell that has some are read between calls."""
_NEAR = 0.15


class Ticks:
    """When a run's timers were due. Faster ones do their work before the next call."""

    def __init__(self, run: Run) -> None:
        self._run = run
        timers = (timer for step in run.steps for timer in step.window.timers)
        self._moments: set[tuple[float, float]] = set()
        """When each was set, and when it was due."""
        stirred = (s.call for s in run.steps if s.stirred_until and run.purpose != "confirm")
        self._stirred = {call.id for call in stirred if call}
        """The calls in which a watcher may still have been dealing with our edits."""
        last: dict[int, Timer] = {}
        for timer in (timer for timer in timers if length(timer) > LOOK_EVERY):
            self._moments.add((timer.since, timer.due))
            # One long call may hold several ticks. The thread went back to sleep at the last.
            if timer.kind == "sleep" and (old := last.get(timer.thread)) and old.due < timer.since:
                self._moments.add((old.since, timer.since))
            last[timer.thread] = timer

    def may_explain(self, evidence: Sequence[Evidence]) -> bool:
        """A change in it came as a timer fired that was older than its call, or a watcher woke."""
        call = None
        for item in evidence:
            if item.call in self._stirred and item.effects:
                return True
            call = item if item.call is not None else call
            changed = [effect.at for effect in item.effects if isinstance(effect, StateChange)]
            if call and changed and not self._is_settled(call, item.at):
                dues = (due for since, due in self._moments if since < call.at)
                if any(item.at - _NEAR < due < max(changed) + _NEAR for due in dues):
                    return True
        return False

    def _is_settled(self, call: Evidence, at: float) -> bool:
        """The run repeats a finding, and what earlier calls left has been through a tick."""
        if self._run.purpose != "confirm":
            return False
        ends = [s.window.closed for s in self._run.steps if s.call and s.window.opened < call.at]
        return not ends or any(ends[-1] < due < at - _NEAR for _, due in self._moments)
