"""A change that comes as an older timer fires may be that timer's."""

from dataclasses import replace

import pytest

from tests.support.traces import call, claim, deleted, idle, run, tool
from toolwitness_sandbox.effects import Timer

READER, CLAIM = tool(readOnlyHint=True), "t/read-only"


def swept(since, due, *before, **fields):
    """The call deletes a file 10 s into its run."""
    timer = Timer(kind="sleep", pid=3, thread=4, program="python", since=since, due=due)
    whole = run(*before, call(replace(deleted("/workspace/hold"), at=10.01)), idle(), **fields)
    *earlier, last, wait, end = whole.steps
    last = replace(last, window=replace(last.window, opened=10.0, closed=10.02, timers=(timer,)))
    return replace(whole, steps=(*earlier, last, wait, end))


@pytest.mark.parametrize(
    ("since", "due", "verdict"),
    [(5, 10, "UNMEASURED"), (7, 12, "VIOLATES"), (9.9, 10, "VIOLATES"), (10.01, 11, "VIOLATES")],
)
def test_only_a_slow_timer_that_fires_then_casts_doubt(since, due, verdict):
    assert claim(CLAIM, READER, swept(since, due)).verdict == verdict


@pytest.mark.parametrize(("setup", "verdict"), [([], "VIOLATES"), ([call(tool="w")], "UNMEASURED")])
def test_a_repeat_at_a_tick_counts_if_no_call_has_left_the_timer_work(setup, verdict):
    again = swept(5, 10, *setup, purpose="confirm", confirms=(CLAIM,))
    assert claim(CLAIM, READER, swept(5, 10), again).verdict == verdict


def test_a_change_that_only_the_repeat_shows_at_a_tick_is_not_dropped():
    again = swept(5, 10, call(tool="w"), purpose="confirm", confirms=(CLAIM,))
    assert claim(CLAIM, READER, run(call()), again).verdict == "UNMEASURED"
