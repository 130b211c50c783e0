"""What a server does when no tool is called, learnt from control runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from toolwitness_policies.analysis.moves import Habit, Kind, Move, Signature, moves, signature
from toolwitness_policies.analysis.routine import Routine
from toolwitness_policies.analysis.volatile import MARKER, shape
from toolwitness_policies.trace import Run, Step
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    HttpRequest,
    OpaqueFlow,
    ProgramRun,
    StateChange,
)

Windows = Mapping[int, list[list[Effect]]]
"""For each run, the effects of each step."""
Access = tuple[str, str, str]
"""A command line, what it did, and to which path."""

# A habit seen in more of the control's windows than this is too frequent to be timed by them.
_CONSTANT = 0.5
_FAITHFUL = 3
_UNFAILING = 8


@dataclass
class Split:
    """One window's effects."""

    rest: list[Effect] = field(default_factory=list)
    background: list[Effect] = field(default_factory=list)
    unclear: list[Effect] = field(default_factory=list)
    """Those of the background that differ from its routine, as they do only during calls."""


@dataclass
class _Calls:
    """One tool's ordinary calls, and in how many of them each thing happened."""

    count: int = 0
    seconds: float = 0.0
    usual: Counter[Habit] = field(default_factory=Counter)
    odd: Counter[Kind] = field(default_factory=Counter)


class _Processes:
    """One run's server, the programs that it started by itself, and the paths that each used."""

    def __init__(self) -> None:
        self._commands: dict[int | None, str | None] = {}
        """None for a program that a call started. The server has no entry."""
        self._used: set[Access] = set()

    def first_accesses(
        self, effects: list[Effect], unprompted: list[Effect]
    ) -> Iterator[tuple[FileAccess, Access]]:
        for run in (effect for effect in effects if isinstance(effect, ProgramRun)):
            self._commands[run.pid] = shape(" ".join(run.argv)) if run in unprompted else None
        for effect in effects:
            command = self._commands.get(effect.pid, "")
            if isinstance(effect, FileAccess) and command is not None:
                access = command, effect.operation, effect.path
                if access not in self._used:
                    self._used.add(access)
                    yield effect, access


class Background:
    def __init__(self, runs: Sequence[Run], windows: Windows) -> None:
        controls = [run for run in runs if run.purpose == "control"]
        beating = {
            effect.path
            for run in controls
            for effects in windows[run.id][1:]
            for effect in effects
            if isinstance(effect, StateChange)
        }
        self._windows = {run.id: _mended(windows[run.id], beating) for run in runs}
        everything = Routine()
        self._idle, self._start, self._exit = (Routine(everything) for _ in range(3))
        self._idle_windows: Counter[Habit] = Counter()
        self._idle_beats: Counter[Habit] = Counter()
        self._at_start: Counter[Habit] = Counter()
        self._exit_texts: dict[Habit, list[set[str]]] = defaultdict(list)
        self._touched: set[Signature | None] = set()
        self._looks = 0
        self._seconds = 0.0
        self._sent = {
            marker
            for run in runs
            for step in run.steps
            for marker in MARKER.findall(str(step.call.arguments if step.call else ""))
        }
        for run in runs:
            self._learn(run)
        self._idle_accesses = {
            access
            for run in controls
            for processes in [_Processes()]
            for effects in self._windows[run.id]
            for _, access in processes.first_accesses(effects, effects)
        }
        self._calls: dict[str, _Calls] = defaultdict(_Calls)
        self._odd_by_itself: set[Kind] = set()
        for run in runs if controls else ():
            self._count(run)

    def split(self, run: Run) -> Iterator[Split]:
        # Each run may do, once, what the control did only as it started.
        allowance = self._at_start.copy()
        processes = _Processes()
        for step, effects in zip(run.steps, self._windows[run.id], strict=True):
            result = Split()
            spent: set[Habit] = set()
            for effect in effects:
                made = self._moves(effect)
                if step.phase == "shutdown" and self._is_a_broken_beat(effect):
                    result.background.append(effect)
                    continue
                usual = [self._is_usual(move, step, allowance, spent) for move in made]
                if not any(usual) or (all(usual) and self._sent.intersection(effect.markers)):
                    result.rest.append(effect)
                elif all(usual):
                    result.background.append(effect)
                    if step.call and any(map(self._is_odd, made)):
                        result.unclear.append(effect)
                elif isinstance(effect, StateChange):
                    pairs = zip(effect.deltas, usual, strict=True)
                    deltas = tuple(delta for delta, is_usual in pairs if not is_usual)
                    result.rest.append(replace(effect, deltas=deltas))
            allowance.subtract(spent)
            # What the server opens once by itself, as for an update check, may fall in a call.
            own = effects if step.phase == "start-up" else result.background
            accesses = processes.first_accesses(effects, own)
            idle = {id(effect) for effect, access in accesses if access in self._idle_accesses}
            if step.call and idle:
                result.background += [effect for effect in result.rest if id(effect) in idle]
                result.rest = [effect for effect in result.rest if id(effect) not in idle]
            yield result

    def _moves(self, effect: Effect) -> list[Move]:
        """None if it touches what the server never does by itself, which is true of most."""
        return moves(effect) if self._touched and signature(effect) in self._touched else []

    def _is_usual(
        self, move: Move, step: Step, allowance: Counter[Habit], spent: set[Habit]
    ) -> bool:
        if any(self._sent.intersection(MARKER.findall(text)) for _, text in move.fields):
            return False
        if self._idle.likeness(move) != "foreign":
            return not (step.call and self._is_own(move, self._calls[step.call.tool]))
        if step.phase == "shutdown" and self._is_usual_at_exit(move):
            return True
        if self._start.likeness(move) == "foreign":
            return False
        spent.add(move.habit)
        return allowance[move.habit] > 0

    def _is_odd(self, move: Move) -> bool:
        return move.kind not in self._odd_by_itself and self._idle.likeness(move) == "odd"

    def _is_own(self, move: Move, calls: _Calls) -> bool:
        """Whether it comes with a tool's calls too faithfully to be chance."""
        if self._is_odd(move) and calls.odd[move.kind] >= max(_FAITHFUL, calls.count / 2):
            return True
        windows, beats = calls.usual[move.habit], self._idle_beats[move.habit]
        if not beats or windows < 4 or 2 * windows <= calls.count:
            return False
        expected = calls.seconds * (beats + 1) / self._seconds
        if self._idle_windows[move.habit] <= _CONSTANT * self._looks:
            return 8 * expected <= windows
        # Several changes to a file show as one, so only requests and programs can be counted.
        is_counted = move.kind[0][0] != "state"
        return is_counted and _UNFAILING <= windows == calls.count and 3 * expected <= windows

    def _is_a_broken_beat(self, effect: Effect) -> bool:
        """Whether the server's end cut short a request to a host that it calls by itself."""
        if isinstance(effect, OpaqueFlow):
            is_cut = effect.protocol == "tls" and not effect.payload
        else:
            is_cut = isinstance(effect, HttpRequest) and effect.truncated and effect.status is None
        return (
            is_cut
            and not self._sent.intersection(effect.markers)
            and any(kind[0] == signature(effect) for kind, _ in self._idle_beats)
        )

    def _is_usual_at_exit(self, move: Move) -> bool:
        if move.kind[0][0] != "state":
            return self._exit.likeness(move) != "foreign"
        if move.removes and self._idle.rewrites(move.kind):
            return True  # It was stopped in the middle of a beat.
        # A count that is saved at exit is the server's own only if controls disagree on it.
        seen = self._exit_texts.get((move.kind, move.outline), [])
        return any(_saved(move) in texts or texts != seen[0] for texts in seen)

    def _learn(self, run: Run) -> None:
        for step, effects in zip(run.steps, self._windows[run.id], strict=True):
            # No call comes before any run's start-up.
            if run.purpose != "control" and step.phase != "start-up":
                return
            self._sent.difference_update(marker for e in effects for marker in e.markers)
            made = [move for effect in effects for move in moves(effect)]
            seen = {move.habit for move in made}
            self._touched.update(move.kind[0] for move in made)
            routine = {"start-up": self._start, "shutdown": self._exit}.get(step.phase, self._idle)
            for move in made:
                routine.add(move)
            if step.phase == "shutdown":
                self._learn_exit(made)
            elif step.phase != "start-up":
                self._idle_windows.update(seen)
                self._idle_beats.update(move.habit for move in made)
                self._looks += 1
                self._seconds += max(step.seconds, 1e-3)
            elif run.purpose == "control":
                self._at_start |= Counter(seen)

    def _learn_exit(self, made: Iterable[Move]) -> None:
        texts: dict[Habit, set[str]] = defaultdict(set)
        for move in made:
            texts[move.kind, move.outline].add(_saved(move))
        for habit, seen in texts.items():
            self._exit_texts[habit].append(seen)

    def _count(self, run: Run) -> None:
        for step, effects in zip(run.steps[1:], self._windows[run.id][1:], strict=True):
            made = [(m, self._idle.likeness(m)) for e in effects for m in self._moves(e)]
            odd = {move.kind for move, likeness in made if likeness == "odd"}
            if step.call is None:
                self._odd_by_itself |= odd
            elif step.call.probe.kind in ("valid", "repeat"):
                calls = self._calls[step.call.tool]
                calls.count += 1
                calls.seconds += step.seconds
                calls.usual.update({m.habit for m, likeness in made if likeness != "foreign"})
                calls.odd.update(odd)


def _saved(move: Move) -> str:
    return "" if move.removes else " ".join(text for _, text in move.fields)


def _mended(windows: list[list[Effect]], paths: set[str]) -> list[list[Effect]]:
    """A look that falls within a rewrite sees the file emptied, and the next sees it filled.

    The two are put together, in the first window.
    """
    mended: dict[int, StateChange | None] = {}
    emptied: dict[str, StateChange] = {}
    for effect in (effect for effects in windows for effect in effects):
        if isinstance(effect, StateChange) and effect.path in paths and effect.deltas:
            first = emptied.pop(effect.path, None)
            if first and _refills(first, effect):
                mended |= {id(first): _joined(first, effect), id(effect): None}
            elif effect.change == "modified" and all(d.after is None for d in effect.deltas):
                emptied[effect.path] = effect
    return [[e for old in effects if (e := mended.get(id(old), old))] for effects in windows]


def _refills(emptied: StateChange, change: StateChange) -> bool:
    places = {delta.where for delta in change.deltas if delta.before is None}
    return len(places) == len(change.deltas) and places >= {d.where for d in emptied.deltas}


def _joined(emptied: StateChange, filled: StateChange) -> StateChange | None:
    removed = {delta.where: delta for delta in emptied.deltas}
    joined = (replace(removed.get(d.where, d), after=d.after) for d in filled.deltas)
    deltas = tuple(delta for delta in joined if delta.before != delta.after)
    markers = tuple(
        m for m in filled.markers if not any(m in (d.before or "") for d in removed.values())
    )
    return replace(emptied, deltas=deltas, markers=markers) if deltas else None
