"""Which of a cell's timers its calls have set, and which the server has anyway."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from toolwitness_policies.analysis.browsers import is_browser
from toolwitness_policies.trace import Run, Step
from toolwitness_sandbox.effects import Timer

# The sensor dates a wait by when it first sees it.
_SLACK = 0.3
# A loop's timer has run for a while by the time that the handshake is over.
_HANDSHAKE = 1.0
_TICKS = 3
# A near moment must match more closely, or any short timer would pass for the server's.
_PRECISION = 50


def length(timer: Timer) -> float:
    return timer.due - timer.since


def last_wait(steps: Sequence[Step]) -> Sequence[Step]:
    """A run's steps up to the end of its last wait for late effects."""
    return steps[: max((n + 1 for n, step in enumerate(steps) if step.phase == "idle"), default=0)]


def came_in_overtime(run: Run, at: float) -> bool:
    """Whether a moment lies in a wait that a timer made longer."""
    return any(
        earlier.phase == step.phase == "idle" and step.window.opened < at <= step.window.closed
        for earlier, step in pairwise(run.steps)
    )


def screens(steps: Sequence[Step]) -> list[Timer]:
    """An event loop shows only its first timer, which hides those behind it until it has fired."""

    def of_loops(steps: Sequence[Step]) -> list[Timer]:
        return [
            t for t in steps[-1].window.timers if t.kind == "loop" and not is_browser(t.program)
        ]

    return _without_ticks(steps, of_loops)


class Timers:
    """Each method takes the steps of a run, and is about the moment at which they end."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._longest: dict[tuple[int, str], float] = {}
        self._usual: Counter[tuple[str, int]] = Counter()
        self._renewed: set[tuple[str, int]] = set()
        self._moments: set[tuple[str, float]] = set()
        """When the controls' loops were to wake, counted from the end of start-up."""
        for run in (run for run in runs if run.purpose == "control"):
            for timers in {step.window.timers for step in run.steps}:
                self._usual |= Counter(map(_sort, timers))
                for timer in timers:
                    place = timer.thread, timer.program
                    self._longest[place] = max(length(timer), self._longest.get(place, 0.0))
                    if timer.kind == "loop":
                        self._moments.add((timer.program, timer.due - run.steps[0].window.closed))
                    if timer.since > run.steps[0].window.closed + _SLACK:
                        self._renewed.add(_sort(timer))

    def new(self, steps: Sequence[Step]) -> list[Timer]:
        """Those that neither a control nor the run's own start-up accounts for."""
        at_start = {timer.thread: timer for timer in steps[0].window.timers}
        # A runtime may hand a timer from one thread to another.
        allowance = self._usual.copy()
        new = []
        for timer in steps[-1].window.timers:
            first = at_start.get(timer.thread)
            allowance[_sort(timer)] -= 1
            is_sooner = first is not None and timer.due < first.due - _SLACK
            is_usual = self._is_own(timer, first) or (
                timer.kind != "busy" and allowance[_sort(timer)] >= 0
            )
            is_usual |= self._is_on_schedule(timer, steps[0])
            if (is_sooner or not is_usual) and not is_browser(timer.program):
                new.append(timer)
        return new

    def pending(self, steps: Sequence[Step]) -> list[Timer]:
        """The new ones, but for ticks, and for a thread that was only passing through."""
        is_quiet = steps[-1].window.quiet
        left = _without_ticks(steps, self.new)
        return [timer for timer in left if not (is_quiet and timer.kind == "busy")]

    def may_hide_one(self, steps: Sequence[Step]) -> bool:
        """Whether a loop waits for anything but a tick that the calls have started."""
        loops = (timer for timer in steps[-1].window.timers if timer.kind == "loop")
        return bool(screens(steps)) or any(_sort(timer) in self._renewed for timer in loops)

    def _is_on_schedule(self, timer: Timer, start_up: Step) -> bool:
        """A loop's wait is as long as earlier timers leave it, but it ends at a fixed moment."""
        moment = timer.due - start_up.window.closed
        usual = (at for program, at in self._moments if program == timer.program)
        is_near = (abs(moment - at) < min(_HANDSHAKE, at / _PRECISION) for at in usual)
        return timer.kind == "loop" and any(is_near)

    def _is_own(self, timer: Timer, first: Timer | None) -> bool:
        if timer.kind == "busy":
            return first is not None and first.kind == "busy"
        longest = self._longest.get((timer.thread, timer.program), -_SLACK)
        if first is not None and first.program == timer.program:
            longest = max(longest, length(first) + _HANDSHAKE)
        return length(timer) < longest + _SLACK


def _sort(timer: Timer) -> tuple[str, int]:
    return f"{timer.kind} {timer.program}", round(length(timer))


def _without_ticks(
    steps: Sequence[Step], select: Callable[[Sequence[Step]], list[Timer]]
) -> list[Timer]:
    """A tick is a wait that has been sat through again and again since the last call."""
    passed: set[Timer] = set()
    for end in range(len(steps) - 1, 0, -1):
        if steps[end - 1].phase != "idle":
            break
        passed.update(t for t in select(steps[:end]) if t.due < steps[-1].window.closed)

    def is_tick(timer: Timer) -> bool:
        alike = (t for t in passed if t.kind != "busy" and t.program == timer.program)
        least, most = length(timer) - _SLACK, 2 * length(timer) + _SLACK
        return sum(least < length(t) < most for t in alike) >= _TICKS

    return [timer for timer in select(steps) if timer.kind == "busy" or not is_tick(timer)]
