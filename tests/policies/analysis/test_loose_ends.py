from dataclasses import replace

import pytest

from tests.support.traces import call, change, claim, idle, request, run, tool, verdict
from toolwitness.audit.waiting import further_wait
from toolwitness_policies.analysis.timers import Timers
from toolwitness_sandbox.effects import FileAccess, Timer

ID = "t/read-only"
TOOLS = [tool(readOnlyHint=True), tool("other", readOnlyHint=True)]


def timer(seconds, kind="sleep", thread=9, since=0.2, program="/usr/bin/node"):
    return Timer(kind=kind, pid=3, thread=thread, program=program, since=since, due=since + seconds)


def showing(step, *timers, **fields):
    return replace(step, window=replace(step.window, timers=timers, **fields))


def left(*timers, steps=None, at_start=(), held=False, **fields):
    made = run(*steps or [call()], showing(idle(), *timers), **fields)
    first, *middle, last = made.steps
    return replace(made, steps=(showing(first, *at_start), *middle, showing(last, terminated=held)))


def control(*timers):
    return run(showing(idle(), *timers), purpose="control")


COLLECTOR = timer(8, "loop", thread=3)


def test_a_pending_timer_is_named_with_the_wait_that_would_show_it():
    found = claim(ID, TOOLS, left(timer(600)))
    assert (found.verdict, found.reason, found.remedy) == (
        "UNMEASURED",
        "it left a timer in node, due 600 s after the last call",
        "Pass --late 600 to see what it does.",
    )


def test_a_run_apart_clears_the_neighbour():
    shared = left(timer(600), steps=[call(), call(tool="other")])
    apart = left(steps=[call(tool="other")], purpose="isolate", patient=True)
    assert verdict("other/read-only", TOOLS, shared) == "UNMEASURED"
    assert verdict("other/read-only", TOOLS, shared, apart) == "CONFORMS"
    assert verdict(ID, TOOLS, shared, apart) == "UNMEASURED"


def test_a_witness_is_a_suspect_only_once_the_tool_that_it_watched_is_cleared():
    own = left(steps=[call(tool="other")])
    watched = left(timer(600), steps=[call(), call(tool="other", kind="witness")])
    cleared = left(purpose="isolate", patient=True)
    assert verdict(ID, TOOLS, own, watched) == "UNMEASURED"
    assert verdict("other/read-only", TOOLS, own, watched) == "CONFORMS"
    assert verdict("other/read-only", TOOLS, own, watched, cleared) == "UNMEASURED"


@pytest.mark.parametrize(
    "runs",
    [
        [left(timer(600, since=0.3), at_start=[timer(600)])],
        [left(timer(600)), control(timer(600, thread=4))],
        [left(timer(52, "loop", since=9)), control(timer(36, "loop", since=25.5))],
        [left(timer(600, program="/usr/lib/chromium/chromium"))],
        [left(timer(30, "loop"), steps=[call(request())])],
        [left(COLLECTOR, at_start=[COLLECTOR], held=True)],
        [
            left(COLLECTOR, at_start=[COLLECTOR], held=True),
            left(COLLECTOR, steps=[idle()], held=True, purpose="control"),
            control(COLLECTOR),
        ],
    ],
    ids=["start-up", "control", "same moment", "browser", "request", "never exits", "not always"],
)
def test_these_timers_are_not_the_tools(runs):
    assert verdict(ID, TOOLS, *runs) == "CONFORMS"


@pytest.mark.parametrize(
    "runs",
    [
        [left(timer(60, "loop"), at_start=[timer(600, "loop")])],
        [left(timer(600), timer(600, thread=10)), control(timer(600))],
        [left(timer(52, "loop", since=15)), control(timer(36, "loop", since=25.5))],
        [left(timer(30), steps=[call(request())])],
        [left(timer(600, "loop"), steps=[call(request())])],
        [left(COLLECTOR, at_start=[COLLECTOR], held=True), control(COLLECTOR)],
    ],
    ids=["sooner", "one more", "later", "thread after a request", "too long", "hidden"],
)
def test_these_are(runs):
    assert verdict(ID, TOOLS, *runs) == "UNMEASURED"


def test_a_control_that_still_runs_takes_no_clue_away():
    running = control(COLLECTOR)
    running = replace(running, steps=running.steps[:-1])
    held = left(COLLECTOR, at_start=[COLLECTOR], held=True)
    assert verdict(ID, TOOLS, held, control(COLLECTOR), running) == "UNMEASURED"


def test_a_tick_that_was_watched_is_not_pending():
    ticks = [showing(idle(), timer(0.1, since=0.2 * n)) for n in range(1, 6)]
    assert verdict(ID, TOOLS, run(call(), *ticks[:2])) == "UNMEASURED"
    assert verdict(ID, TOOLS, run(call(), *ticks)) == "CONFORMS"


def test_a_late_effect_that_only_discovery_waited_for_is_followed_up():
    write = replace(change("/workspace/holds", after="x"), at=0.5)
    found = run(call(), call(tool="other"), idle(), idle(write), purpose="discover")
    assert verdict(ID, TOOLS, found, left()) == "UNMEASURED"


def test_a_write_that_is_blocked_after_the_reply_bears_only_on_claims_about_writes():
    tools = tool(readOnlyHint=True, openWorldHint=False)
    blocked = FileAccess(path="/usr/share/a/b/c", operation="write", blocked=True)
    recorded = run(call(), idle(blocked))
    assert "/usr/share/a/b/c" in claim(ID, tools, recorded).reason
    assert verdict("t/closed-world", tools, recorded) == "CONFORMS"
    assert verdict(ID, tools, recorded, run(idle(blocked), purpose="control")) == "CONFORMS"


@pytest.mark.parametrize(
    ("recorded", "waits"),
    [
        (left(timer(10)), True),
        (left(timer(20)), False),
        (left(timer(20), patient=True), True),
        (left(COLLECTOR, at_start=[COLLECTOR]), False),
        (left(COLLECTOR, at_start=[COLLECTOR], purpose="discover"), True),
        (left(), False),
    ],
)
def test_only_a_near_timer_is_waited_for(recorded, waits):
    so_far = replace(recorded, steps=recorded.steps[:-1])
    is_oldest = recorded.purpose == "discover"
    assert (further_wait(so_far, Timers([]), late=2.0, is_oldest=is_oldest) is not None) == waits


@pytest.mark.parametrize(("silence", "waits"), [(None, True), ("timeout", False)])
def test_work_that_has_had_its_timeout_is_not_waited_for_again(silence, waits):
    step = call()
    step = replace(step, call=replace(step.call, silence=silence))
    recorded = left(timer(0, "busy"), steps=[step])
    so_far = replace(recorded, steps=recorded.steps[:-1])
    assert (further_wait(so_far, Timers([]), late=2.0, is_oldest=False) is not None) == waits


def test_a_thread_that_never_ends_is_no_hidden_timer():
    held = left(COLLECTOR, at_start=[COLLECTOR], held=True)
    stuck = replace(held, steps=(*held.steps[:-1], showing(held.steps[-1], was_stuck=True)))
    assert verdict(ID, TOOLS, stuck, control(COLLECTOR)) == "CONFORMS"
