"""What stays the same from one of the idle server's beats to the next, and what varies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from toolwitness_policies.analysis.moves import Kind, Move
from toolwitness_policies.analysis.volatile import shape

Likeness = Literal["usual", "odd", "foreign"]
"""`odd` differs in a way that a server which is being called may show by itself."""

_WORD = re.compile(r"[^\W\d]{3,}")
_NUMBERED = re.compile(r"\w*\d[\w.]*")
_SURELY_ONE_WAY = 6
_LEAP = 20


class _Field:
    def __init__(self) -> None:
        self.shapes: Counter[str] = Counter()
        self._numbers: dict[tuple[str, int], set[str]] = defaultdict(set)
        self._common: set[str] | None = None

    def add(self, text: str) -> None:
        outline = shape(text)
        self.shapes[outline] += 1
        for position, number in enumerate(_NUMBERED.findall(text)):
            self._numbers[outline, position].add(number)
        found = set(_WORD.findall(outline))
        self._common = found if self._common is None else self._common & found

    @property
    def is_erratic(self) -> bool:
        once = sum(count == 1 for count in self.shapes.values())
        return once > max(1, len(self.shapes) / 2)

    def keeps_constants(self, text: str) -> bool:
        outline = shape(text)
        if outline not in self.shapes:
            return (self._common or set()) <= set(_WORD.findall(outline))
        seen = ((self._numbers[outline, n], now) for n, now in enumerate(_NUMBERED.findall(text)))
        return self.shapes[outline] < 2 or all(len(was) != 1 or now in was for was, now in seen)


class Routine:
    """The moves of one phase. `wider` has more samples from which to tell what is random."""

    def __init__(self, wider: "Routine | None" = None) -> None:
        self._wider = wider
        self._kinds: set[Kind] = set()
        self._replacing: set[Kind] = set()
        self._fields: dict[tuple[Kind, str], _Field] = defaultdict(_Field)
        self._steps: dict[tuple[Kind, str, int], list[float]] = defaultdict(list)

    def add(self, move: Move) -> None:
        self._kinds.add(move.kind)
        if move.replaces:
            self._replacing.add(move.kind)
        for name, text in move.fields:
            self._fields[move.kind, name].add(text)
        for position, step in enumerate(move.steps):
            if step:
                self._steps[move.kind, move.outline, position].append(step)
        if self._wider:
            self._wider.add(move)

    def rewrites(self, kind: Kind) -> bool:
        return (*kind[:2], False) in self._replacing

    def likeness(self, move: Move) -> Likeness:
        if move.kind not in self._kinds:
            return "foreign"
        found = {*self._compare_fields(move), *self._compare_steps(move)}
        if move.replaces and move.kind not in self._replacing:
            found.add("odd")
        return "foreign" if "foreign" in found else "odd" if found else "usual"

    def _compare_fields(self, move: Move) -> Iterator[Likeness]:
        for name, text in move.fields:
            field, pooled = (r._fields[move.kind, name] for r in (self, self._wider or self))
            if shape(text) not in field.shapes and not (field.is_erratic or pooled.is_erratic):
                yield "foreign"
            elif not field.keeps_constants(text):
                yield "odd"

    def _compare_steps(self, move: Move) -> Iterator[Likeness]:
        for position, step in enumerate(move.steps):
            seen = self._steps.get((move.kind, move.outline, position))
            if not step or not seen:
                continue
            if all(step * other < 0 for other in seen):
                # A gauge may rise a few times running, but hardly by even steps.
                is_even = min(map(abs, seen)) == 1 or len(set(seen)) < len(seen)
                yield "foreign" if is_even or len(seen) >= _SURELY_ONE_WAY else "odd"
            elif abs(step) > _LEAP * max(map(abs, seen)):
                yield "odd"
