"""Cuts short the pauses before requests, such as a throttle's or a retry's.

A line is one once a call has slept there and then sent a request. If it outlasts a reply, it is a
timer instead, and keeps its time in this process.
"""

from __future__ import annotations

import sys
import time
from itertools import islice

from . import own, sites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_LONG, _SHORT = 0.25, 0.02
_MAX_LINES = 16
_sleep = time.sleep

is_held = False
"""Until the next reply, every sleep takes its time."""
_was_cut = False
_pending: dict[object, str] = {}
_ended: dict[str, int] = {}
"""For each line, how much this step had sent when its first sleep ended."""
_usual: dict[str, float] = {}
_sat_through: set[str] = set()
_timers: set[str] = set()


class _Sleep:
    """No function, which a class would bind as a method."""

    __name__ = "sleep"

    def __call__(self, seconds: float, /) -> None:
        seconds, end = _begin(seconds, sys._getframe(1))
        _sleep(seconds)
        end()


def prepare() -> None:
    """Modules take their own reference to it as they load."""
    time.sleep = _Sleep()  # type: ignore[assignment]


def switch_on(known: list[str]) -> None:
    """`known` are the lines that calls have sat through in other cells."""
    _sat_through.update(known)
    _ended.clear()
    if not (module := sys.modules.get("asyncio.base_events")):
        return
    real = module.BaseEventLoop.call_later

    def call_later(self: Any, delay: float, callback: Any, *values: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "sleep" and caller.f_globals["__name__"] == "asyncio.tasks":
            delay, end = _begin(delay, caller.f_back)
            values[0].add_done_callback(lambda future: future.cancelled() or end())
        return real(self, delay, callback, *values, **options)

    module.BaseEventLoop.call_later = call_later


def take() -> dict[str, object]:
    global is_held, _was_cut
    _timers.update(list(_pending.values()))
    _pending.clear()
    followed = {line for line, sent in list(_ended.items()) if sent < sites.sent}
    _ended.clear()
    new = sorted(followed - _sat_through - _timers - {""})[:_MAX_LINES]
    _sat_through.update(new)
    was_cut, is_held, _was_cut = _was_cut, False, False
    return {"hurried": was_cut, "sleeps": new}


def _begin(seconds: Any, caller: FrameType | None) -> tuple[Any, Callable[[], object]]:
    """How long to sleep, and what to call after that."""
    global _was_cut
    if not isinstance(seconds, (int, float)) or not seconds >= _LONG:
        return seconds, lambda: None
    # The nearest lines may be a helper's, which a timer uses too.
    callers = (f for f in own.outwards(caller) if f.f_globals.get("__package__") != "asyncio")
    frames = islice(callers, 3)
    line = " ".join(f"{frame.f_code.co_filename[-40:]}:{frame.f_lineno}" for frame in frames)
    _pending[token := object()] = line
    # A program that it waits for would not be any faster.
    if line in _sat_through and not (line in _timers or is_held or sites.has_run_a_program):
        _usual.setdefault(line, seconds)
        seconds, _was_cut = _SHORT, True
    elif line in _usual:  # A throttle may want all that it was cut by.
        seconds = min(seconds, _usual[line])
    return seconds, lambda: _ended.setdefault(_pending.pop(token, ""), sites.sent)
