"""How long a cell is watched after its last call: longer, while a timer is about to fire."""

import math

from toolwitness_policies.analysis.timers import Timers, length, screens
from toolwitness_policies.trace import Run

_NEAR_PER_LATE = 5
_NEAR_AT_MOST = 10.0
_SHORTEST = 0.25


def further_wait(run: Run, timers: Timers, late: float, *, is_oldest: bool) -> float | None:
    """Seconds until the next look, or None if nothing near is left to see."""
    steps, now = run.steps, run.steps[-1].window.closed
    last = next((step for step in reversed(steps) if step.call), None)
    if last is None:
        return None
    last_call = last.window.closed
    near = late + min(_NEAR_PER_LATE * late, _NEAR_AT_MOST)
    if is_oldest:
        # The oldest cell can sit out a runtime's own timers while the others are still at work.
        awaited = [timer for timer in screens(steps) if timer.due - last_call <= near]
    else:
        # Ticks may be a countdown, so they are watched for as long as one sleep would be.
        set_by_calls = timers.new(steps) if now - last_call < near else timers.pending(steps)
        reach = 2 * near if run.patient else near
        awaited = [t for t in set_by_calls if t.due - max(t.since, last_call) <= reach]
        awaited += [timer for timer in screens(steps) if run.patient and length(timer) <= near]
    if last.made.silence:  # It has had its timeout to finish that work.
        awaited = [timer for timer in awaited if timer.kind != "busy"]
    due = min((timer.due for timer in awaited), default=math.inf)
    return max(due - now, _SHORTEST) if max(due, now) - last_call < 3 * near else None
