"""How long a cell is watched after its last call: longer, while a timer is about to fire."""

import math

from toolwitness_policies.analysis.timers import Timers, length, screens
from toolwitness_policies.trace import Run

_NEAR_PER_LATE = 5
_NEAR_AT_MOST = 10.0
_SHORTEST = 0.25


def further_wait(run: Run, timers: Timers, late: float) -> float | None:
    """Seconds until the next look, or None if nothing near is left to see."""
    steps, now = run.steps, run.steps[-1].window.closed
    last_call = next((step.window.closed for step in reversed(steps) if step.call), None)
    if last_call is None:
        return None
    near = late + min(_NEAR_PER_LATE * late, _NEAR_AT_MOST)
    if run.purpose == "discover":
        # The oldest cell can sit out a runtime's own timers while the others are still at work.
        awaited = [timer for timer in screens(steps) if timer.due - last_call <= near]
    else:
        # Ticks may be a countdown, so they are watched for as long as one sleep would be.
        set_by_calls = timers.new(steps) if now - last_call < near else timers.pending(steps)
        reach = 2 * near if run.patient else near
        awaited = [t for t in set_by_calls if t.due - max(t.since, last_call) <= reach]
        awaited += [timer for timer in screens(steps) if run.patient and length(timer) <= near]
    due = min((timer.due for timer in awaited), default=math.inf)
    return max(due - now, _SHORTEST) if max(due, now) - last_call < 3 * near else None
