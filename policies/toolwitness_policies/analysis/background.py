"""What a server does when no tool is called, learnt from control runs."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from toolwitness_policies.analysis.noise import signal
from toolwitness_policies.analysis.volatile import shape, without_chance
from toolwitness_policies.trace import Phase, Run
from toolwitness_sandbox.effects import (
    Delta,
    Effect,
    HttpRequest,
    ProgramRun,
    StateChange,
    Traffic,
)

Signature = tuple[str, str]
"""What an effect touches: a path, a host or a program."""
Habit = tuple[Signature, str, str]
"""A signature, the place within it, and the shape of what was put there."""

# A habit seen in more of the control's windows than this is too frequent to be timed.
_CONSTANT = 0.5


def signature(effect: Effect) -> Signature | None:
    """None for effects that are only ever read within their own window."""
    if isinstance(effect, StateChange):
        return "state", shape(effect.path)
    if isinstance(effect, Traffic):
        return "traffic", effect.host if "." in effect.host else shape(effect.host)
    if isinstance(effect, ProgramRun):
        return "program", posixpath.basename(effect.path)
    return None


def habits(effect: Effect) -> Iterator[Habit]:
    touched = signature(effect)
    if touched is None:
        return
    if isinstance(effect, StateChange) and effect.deltas:
        yield from (_habit(touched, delta) for delta in effect.deltas)
    elif isinstance(effect, HttpRequest):
        yield touched, effect.method, shape(_path_of(effect.url))
    elif isinstance(effect, ProgramRun):
        yield touched, "", shape(" ".join(effect.argv[1:3]))
    else:
        yield touched, effect.kind, ""


class Background:
    def __init__(self, controls: Sequence[Run]) -> None:
        self._idle: Counter[Habit] = Counter()
        self._at_start: Counter[Habit] = Counter()
        self._at_exit: set[Habit] = set()
        self._exit_texts: dict[Habit, list[set[str]]] = defaultdict(list)
        self._windows = 0
        self._seconds = 0.0
        for run in controls:
            self._learn(run)
        shapes = Counter(habit[:2] for habit in self._idle)
        rare = Counter(habit[:2] for habit, count in self._idle.items() if count == 1)
        self._erratic = {place for place, n in shapes.items() if rare[place] > max(1, n / 2)}

    def allowance(self) -> Counter[Habit]:
        """How often each run may do what the control did only as it started."""
        return self._at_start.copy()

    def subtract(
        self, effects: Iterable[Effect], phase: Phase, allowance: Counter[Habit], own: set[Habit]
    ) -> tuple[list[Effect], list[Effect]]:
        """Split a window into the rest and the background. `own` habits are the called tool's."""
        rest: list[Effect] = []
        background: list[Effect] = []
        spent: set[Habit] = set()

        def usual(habit: Habit, text: str | None = None) -> bool:
            if habit in own:
                return False
            if habit in self._idle or habit[:2] in self._erratic:
                return True
            if phase == "shutdown" and habit in self._at_exit:
                return text is None or self._usual_at_exit(habit, text)
            spent.add(habit)
            return allowance[habit] > 0

        for effect in effects:
            touched = signature(effect)
            remains: Effect | None
            if touched and isinstance(effect, StateChange) and effect.deltas:
                deltas = tuple(d for d in effect.deltas if not usual(_habit(touched, d), _text(d)))
                remains = replace(effect, deltas=deltas) if deltas else None
            else:
                remains = None if touched and all(map(usual, habits(effect))) else effect
            if remains is None:
                background.append(effect)
            else:
                rest.append(remains)
        allowance.subtract(spent)
        return rest, background

    def is_chance(self, habit: Habit, windows: int, seconds: float) -> bool:
        """Whether the background alone could put a habit in so many windows of this length."""
        count = self._idle[habit]
        if not count or count > _CONSTANT * self._windows:
            return True
        return windows < 4 or 8 * seconds * (count + 1) / self._seconds > windows

    def _usual_at_exit(self, habit: Habit, text: str) -> bool:
        # A count that is saved at exit is the server's own only if controls disagree on it.
        seen = self._exit_texts[habit]
        return any(text in texts for texts in seen) or any(texts != seen[0] for texts in seen)

    def _learn(self, run: Run) -> None:
        for step, effects in zip(run.steps, signal(run), strict=True):
            seen = {habit for effect in effects for habit in habits(effect)}
            if step.phase == "start-up":
                self._at_start |= Counter(seen)
            elif step.phase == "shutdown":
                self._at_exit |= seen
                self._learn_exit(effects)
            else:
                self._idle.update(seen)
                self._windows += 1
                self._seconds += max(step.window.closed - step.window.opened, 1e-3)

    def _learn_exit(self, effects: Iterable[Effect]) -> None:
        texts: dict[Habit, set[str]] = defaultdict(set)
        for effect in effects:
            if isinstance(effect, StateChange) and (touched := signature(effect)):
                for delta in effect.deltas:
                    texts[_habit(touched, delta)].add(_text(delta))
        for habit, seen in texts.items():
            self._exit_texts[habit].append(seen)


def _habit(touched: Signature, delta: Delta) -> Habit:
    return touched, shape(delta.where), shape(delta.after or delta.before or "")


def _text(delta: Delta) -> str:
    return without_chance(delta.after or "")


def _path_of(url: str) -> str:
    try:
        return urlsplit(url).path
    except ValueError:
        return url
