"""Replies that differ between equal calls in a row, where neither chance nor a clock explains it.

No sensor sees memory, so such a tool may be using something up, as one that pops a queue does.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.analysis.witness import (
    SERIES,
    Words,
    excerpts,
    is_the_servers,
    question,
    words,
)
from toolwitness_policies.assessment import Doubt

_SETTLED = 9
"""So many equal replies after a change are no run of luck."""


def drift(acts: Sequence[Act]) -> list[Doubt]:
    """Of one tool's calls."""
    ordinary = [act for act in acts if act.is_ordinary and act.call.reply and not act.was_reminded]
    ordinary = [act for act in ordinary if not (act.call.probe.files or act.call.probe.variation)]
    series = [[words(act.call) for act in row] for row in _rows(ordinary)]
    firsts = [words(next(run).call) for _, run in groupby(ordinary, lambda act: act.run.id)]
    found = _reworded(series) or next(_renumbered(acts, series, firsts), None)
    if found is None:
        return []
    before, after = excerpts(*found)
    return [
        Doubt(
            f'equal calls in a row got different replies, "{before}" and then "{after}", '
            "so each may change something in its memory",
            "Check in its code. If a call uses something up, correct the declaration.",
        )
    ]


def _rows(acts: Sequence[Act]) -> Iterator[list[Act]]:
    """Equal calls with no other step between them."""
    keys = ((act.run.id, act.index - n, question(act.call)) for n, act in enumerate(acts))
    for _, row in groupby(zip(keys, acts, strict=True), lambda pair: pair[0]):
        yield [act for _, act in row]


def _reworded(series: list[list[Words]]) -> tuple[Words, Words] | None:
    """The first two replies that differ in more than numbers and ids."""
    found = None
    for replies in series:
        if len(set(replies)) == 1:
            continue
        wordings = [_wording(reply) for reply in replies]
        if _is_drawn_by_lot(wordings):
            return None
        changes = (n for n, (a, b) in enumerate(pairwise(wordings)) if a != b)
        if found is None and (n := next(changes, None)) is not None:
            found = replies[n], replies[n + 1]
    return found


def _wording(reply: Words) -> Words:
    return tuple(word for word in map(shape, reply) if "#" not in word and "<" not in word)


def _is_drawn_by_lot(wordings: list[Words]) -> bool:
    """An earlier reply comes back, in no fixed order, and the replies never settle."""
    comes_back = len(list(groupby(wordings))) > len(set(wordings))
    period = len(set(wordings))
    rotates = wordings[period:] == wordings[:-period] and len(wordings) >= 2 * period
    return comes_back and not rotates and len(set(wordings[-_SETTLED:])) > 1


def _renumbered(
    acts: Sequence[Act], series: list[list[Words]], firsts: list[Words]
) -> Iterator[tuple[Words, Words]]:
    """A number that starts alike in every cell, and then is never the same twice."""
    for replies in series:
        if len(replies) <= 2 * SERIES or len(firsts) < 2:
            continue
        for n, column in enumerate(zip(*replies, strict=False)):
            starts = {first[n] if n < len(first) else None for first in firsts}
            is_new_each_time = len(set(column)) == len(column)
            if (
                is_new_each_time
                and len(starts) == 1
                and not is_the_servers(acts, n, len(replies[0]))
            ):
                yield replies[0], replies[1]
