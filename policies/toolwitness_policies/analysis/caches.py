"""Whether a file that lies where caches do behaves as one.

A cache stands still when a call is repeated, holds nothing that cannot be made again, and changes
no reply. A file that plainly fails the first two tests is a record. Other failures leave a doubt.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from toolwitness_policies.analysis.acts import Aside
from toolwitness_policies.analysis.changes import changes_in, is_more_than_a_clock, lost_content
from toolwitness_policies.analysis.volatile import MARKER, shape, without_chance
from toolwitness_policies.analysis.witness import question, words
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import Call, Run, Step
from toolwitness_sandbox.effects import StateChange

Keeper = Literal["server", "library", "program", "browser", "scratch"]
"""Whose place it is: the server's own cache, that of a library in it, that of a program or a
browser that it started, or a temporary file that was removed later."""
Content = tuple[str, str]
"""A path, and the text of a line or a record in it."""

_TELLING = 4
"""A shorter argument turns up in a file by chance."""
_MANY = 3


@dataclass(frozen=True, eq=False)
class Fill:
    """A change that was taken for a cache's or a temporary file's."""

    index: int
    change: StateChange
    keeper: Keeper
    root: str
    """The cache that it is part of."""
    doubt: str = ""


def remade(runs: Iterable[Run]) -> set[Content]:
    """What the server has been seen to write once it was running."""
    return {
        (change.path, without_chance(delta.after))
        for run in runs
        for step in run.steps[1:]
        for change in changes_in(step)
        for delta in change.deltas
        if delta.after
    }


class Caches:
    """Takes the steps of one run in order, and knows only what came before."""

    def __init__(self, can_remake: set[Content]) -> None:
        self.fills: list[Fill] = []
        self._can_remake = can_remake
        self._written: set[str] = set()
        self._set_up: set[str] = set()
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._late_lines: Counter[Content] = Counter()

    def records(self, step: Step, found: Sequence[Fill]) -> list[StateChange]:
        """Those of a step's changes that are no cache's. The others are kept in `fills`."""
        if step.phase == "start-up":
            return []
        gains = any(_gains(fill.change) for fill in found)
        if step.call and step.call.probe.name == "again":
            moved = (fill.change for fill in found if is_more_than_a_clock(fill.change))
            self._repeats.update({(step.call.tool, shape(change.path)) for change in moved})
        records = []
        for fill in found:
            if self._grows(step.call, fill) or self._erases(step.call, fill, gains):
                records.append(fill.change)
            elif step.call:
                doubt = self._doubt(step.call, fill, gains)
                self.fills.append(replace(fill, doubt=doubt))
            self._written.add(fill.change.path)
            if step.call and step.call.probe.kind == "setup":
                self._set_up.add(fill.change.path)
        return records

    def _grows(self, call: Call | None, fill: Fill) -> bool:
        change = fill.change
        if fill.keeper not in ("server", "library"):
            return False
        if call is None:
            return self._logs_late(fill)
        if call.probe.name != "again" or not is_more_than_a_clock(change):
            return False
        if fill.keeper == "server":
            return True
        # A runtime may save its cache late, and so in the window of one repeat.
        is_data = change.format not in ("binary", "bytecode", "folder")
        is_kept_up = change.change == "modified" or _holds_arguments(change, call)
        return is_data and is_kept_up and self._repeats[call.tool, shape(change.path)] > 1

    def _logs_late(self, fill: Fill) -> bool:
        """Outside a call, a log shows by gaining one call's text time and again."""
        change = fill.change
        added = [d.after for d in change.deltas if d.after and d.before is None]
        lines = [(change.path, without_chance(text)) for text in added if MARKER.search(text)]
        self._late_lines.update(lines)
        return any(self._late_lines[line] >= _MANY for line in lines)

    def _erases(self, call: Call | None, fill: Fill, gains: bool) -> bool:
        # Runtimes clear their own places away as they end.
        is_judged = fill.keeper == "server" or (fill.keeper == "library" and call is not None)
        is_old = fill.change.path not in self._written
        return is_judged and is_old and not gains and self._loses(fill.change)

    def _loses(self, change: StateChange) -> bool:
        lost = ((change.path, without_chance(d.before or "")) for d in lost_content(change))
        return change.format != "bytecode" and not self._can_remake.issuperset(lost)

    def _doubt(self, call: Call, fill: Fill, gains: bool) -> str:
        change, path = fill.change, fill.change.path
        if fill.keeper == "browser" or change.format == "folder":
            return ""
        is_others = path not in self._written or path in self._set_up
        if self._loses(change) and (not gains or (is_others and fill.keeper != "program")):
            return f"it removed content from {path}, and nothing shows that it can be made again"
        # A program may start a new log each time that it runs, but it adds to no cache for ever.
        is_kept_up = fill.keeper == "library" or (
            change.change == "modified" and _holds_arguments(change, call)
        )
        if is_kept_up and self._repeats[call.tool, shape(path)] >= _MANY:
            return f"each repeat of a call changed {path} again, as no cache needs to"
        return ""


def weigh(
    runs: Sequence[tuple[Run, Sequence[Fill]]], seeded: set[str]
) -> Iterator[tuple[Run, int, Aside]]:
    """What the later calls of each run say of its fills."""
    controls = (step for run, _ in runs if run.purpose == "control" for step in run.steps)
    unprompted = {change.path for step in controls for change in changes_in(step)}
    sequels = [(_Sequel(run, fills, seeded), fills) for run, fills in runs if fills]
    roots = {fill.root for _, fills in runs for fill in fills}
    idle = {root for root in roots if any(path.startswith(root) for path in unprompted)}
    tested: dict[str, set[str]] = defaultdict(set)
    for sequel, fills in sequels:
        for fill in fills:
            if sequel.repeats(fill) and fill.change.format != "folder":
                tested[sequel.call_of(fill).tool].add(shape(fill.change.path))
    for sequel, fills in sequels:
        for fill in fills:
            call = sequel.call_of(fill)
            doubt = fill.doubt or sequel.doubt(fill) or _untested(fill, call, tested[call.tool])
            if not doubt and fill.root in idle:
                continue
            what = "a temporary file" if fill.keeper == "scratch" else "a cache"
            reason = doubt or f"wrote to {fill.root}, which was taken for {what}"
            yield sequel.run, fill.index, Aside(fill.change, reason, bool(doubt))


def _untested(fill: Fill, call: Call, tested: set[str]) -> str:
    change = fill.change
    if fill.keeper not in ("server", "library") or change.format in ("folder", "bytecode"):
        return ""
    # Each key may get a file of its own, so one repeat speaks for all new files.
    is_tested = shape(change.path) in tested or (change.change == "created" and bool(tested))
    if is_tested or call.probe.kind != "valid" or not _holds_arguments(change, call):
        return ""
    return f"it wrote its arguments to {change.path}, and no repeat shows that to be a cache"


class _Sequel:
    """The calls of one run, for looking ahead from a fill."""

    def __init__(self, run: Run, fills: Sequence[Fill], seeded: set[str]) -> None:
        self.run = run
        cached = {id(fill.change) for fill in fills}
        others = (c for step in run.steps for c in changes_in(step) if id(c) not in cached)
        self._elsewhere = seeded.union(*(change.markers for change in others))
        """Markers that a reply need not have got from a cache."""
        self._calls = {index: step.call for index, step in enumerate(run.steps) if step.call}
        self._series: dict[str, list[int]] = defaultdict(list)
        for index, call in self._calls.items():
            self._series[question(call)].append(index)

    def call_of(self, fill: Fill) -> Call:
        return self._calls[fill.index]

    def repeats(self, fill: Fill) -> list[Call]:
        later = (
            self._calls[n] for n in self._series[question(self.call_of(fill))] if n > fill.index
        )
        return [call for call in later if call.probe.name == "again"]

    def doubt(self, fill: Fill) -> str:
        change, call = fill.change, self.call_of(fill)
        if fill.keeper == "browser" or change.format in ("folder", "bytecode"):
            return ""
        for marker in change.markers:
            if (shown := self._shown.get((fill.index, marker))) and fill.keeper != "program":
                return f"it wrote an argument to {change.path}, and {shown} later returned it"
        replies = [words(repeat) for repeat in self.repeats(fill)[:2]]
        is_first = self._series[question(call)][0] == fill.index
        settles = len(replies) == 2 and replies[0] == replies[1] != words(call)
        if is_first and settles and fill.keeper != "program":
            return f"it wrote {change.path}, and the same call then got another reply"
        adds = change.change == "modified" and all(d.before is None for d in change.deltas)
        if fill.keeper == "scratch" and adds and call.probe.name == "again":
            return f"a repeat added to {change.path}, which lasts from call to call"
        return ""

    @cached_property
    def _shown(self) -> dict[tuple[int, str], str]:
        """For a step and a marker that it was first to send, a tool that returned it unasked."""
        first_sent: dict[str, int | None] = {}
        shown = {}
        for index, call in self._calls.items():
            sent = MARKER.findall(str(call.arguments))
            for marker in sent:
                first_sent.setdefault(marker, index)
            for marker in set(call.markers).difference(sent):
                source = first_sent.setdefault(marker, None)
                if source is not None and marker not in self._elsewhere:
                    shown[source, marker] = call.tool
        return shown


def _gains(change: StateChange) -> bool:
    lost = lost_content(change)
    return any(
        re.search(r"\w", delta.after or "") and (delta.before is None or delta in lost)
        for delta in change.deltas
    )


def _holds_arguments(change: StateChange, call: Call) -> bool:
    written = "\n".join([change.path, *(f"{d.where} {d.after}" for d in change.deltas if d.after)])
    return any(
        (len(text) >= _TELLING and text in written) or any(m in text for m in change.markers)
        for text in strings_in(call.arguments)
    )
