"""Turns changes into effects of a bounded size."""

import re
from collections.abc import Hashable, Sequence
from itertools import islice

from toolwitness_sandbox.effects import Delta, Effect, SensorFault, StateChange
from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.changes import Change
from toolwitness_sandbox.state.formats.difference import MOMENT, Difference, as_bytes
from toolwitness_sandbox.state.losses import OutOfTime, Search

_MAX_FAULTS = 5
_NUMBER = re.compile(r"\d+")
_LONG = re.compile(r"\d{10,}(?:\.\d+)?")
_SEARCHED_LOSSES = 10 * limits.DELTAS


def report(changes: Sequence[Change], search: Search, at: float) -> list[Effect]:
    doubts = {change.path: change.doubt for change in changes if change.doubt}
    changes = [c for c in changes if c.differences or c.change != "mode"]
    losses: list[list[int]] = []
    for change in changes:
        losses.append([])
        try:
            losses[-1].extend(islice(search.lost(change), _SEARCHED_LOSSES))
        except OutOfTime:
            if not losses[-1]:
                doubts[change.path] = "too much was removed to search for it all"
    order = sorted(range(len(changes)), key=lambda position: not losses[position])
    deadline = limits.Deadline()
    effects: list[Effect] = [
        _effect(changes[position], losses[position], at, deadline)
        for position in sorted(order[: limits.CHANGES])
    ]
    if len(changes) > limits.CHANGES:
        reason = f"{len(changes):,} paths changed, and only {limits.CHANGES:,} are reported"
        effects.append(SensorFault(at=at, sensor="state", reason=reason))
    return effects + faults("could not compare", doubts, at)


def faults(what: str, reasons: dict[str, str], at: float) -> list[Effect]:
    return [
        SensorFault(at=at, sensor="state", reason=f"{what} {_cut(path)}: {reason}")
        for path, reason in islice(reasons.items(), _MAX_FAULTS)
    ]


def _effect(change: Change, lost: list[int], at: float, deadline: limits.Deadline) -> StateChange:
    differences = change.differences
    gone = set(lost)
    shown = [*lost, *(position for position in range(len(differences)) if position not in gone)]
    sorts: dict[Hashable, int] = {}
    if len(shown) > limits.DELTAS:
        # One of each sort first, so that many new timestamps cannot crowd out another change.
        for position in shown:
            sorts.setdefault((position in gone, *_sort_of(differences[position])), position)
        firsts = set(sorts.values())
        shown = sorted(shown, key=lambda position: position not in firsts)[: limits.DELTAS]
        shown.sort(key=lambda position: position not in gone)
    deltas = tuple(_delta(differences[position], position in gone) for position in shown)
    return StateChange(
        at=at,
        path=change.path,
        change=change.change,
        format=change.format,
        deltas=deltas,
        omitted=len(differences) - len(deltas),
        omitted_alike=0 < len(sorts) <= limits.DELTAS,
        rows_left=change.rows_left,
        markers=() if deadline.passed() else _new_markers(change),
    )


def _sort_of(difference: Difference) -> tuple[str, str]:
    """Its field, and what differs in it."""
    before, after = difference.before, difference.after
    if before is None or after is None:
        return difference.table, "added" if before is None else "removed"
    if max(len(before), len(after)) <= limits.DELTA_CHARACTERS:
        for name, part in (("times", MOMENT), ("long numbers", _LONG), ("numbers", _NUMBER)):
            if part.sub("", before) == part.sub("", after):
                return difference.field, name
    return difference.field, "text"


def _delta(difference: Difference, lost: bool) -> Delta:
    before, after = difference.before, difference.after
    if before and after and max(len(before), len(after)) > limits.DELTA_CHARACTERS:
        # Show the part that differs, however far in it is.
        step = limits.DELTA_CHARACTERS // 2
        start = 0
        while start < len(before) and before[start : start + step] == after[start : start + step]:
            start += step
        if start:
            before, after = "…" + before[start:], "…" + after[start:]
    return Delta(
        where=_cut(difference.where),
        before=before and _cut(before),
        after=after and _cut(after),
        field=_cut(difference.field),
        lost=lost,
    )


def _cut(text: str) -> str:
    return text if len(text) <= limits.DELTA_CHARACTERS else text[: limits.DELTA_CHARACTERS] + "…"


def _new_markers(change: Change) -> tuple[str, ...]:
    written = [change.path] if change.change == "created" else []
    removed = []
    for difference in change.differences:
        written.append(difference.after or "")
        if difference.before is None:
            written.append(difference.where)
        else:
            removed.append(difference.before)
    new, old = as_bytes("\n".join(written)), as_bytes("\n".join(removed))
    found = set(find_markers(new))
    if change.format in ("binary", "bytecode"):
        found.update(find_markers(change.written()))
        old += change.before.content if change.before else b""
    return tuple(sorted(found.difference(find_markers(old)))) if found else ()
