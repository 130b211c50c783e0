"""Whose an effect is: the called tool's, an earlier tool's, or the server's own."""

import pytest

from tests.support.traces import again, call, change, claim, idle, report, request, run, tool
from toolwitness_sandbox.effects import SensorFault

TOOLS = [tool(name, readOnlyHint=True) for name in "ab"]
WRITE = change("/workspace/seen.txt", after="searched")
BEAT = change("/workspace/seen.txt", after="heartbeat 12")


def verdicts(*runs, tools=TOOLS, rule="read-only", **options):
    return {c.tool: c.verdict for c in report(tools, *runs, **options).claims if c.rule == rule}


def apart(name, *late, at_exit=()):
    return run(call(tool=name), idle(*late), purpose="isolate", at_exit=at_exit)


def control(*windows, **fields):
    return run(*(idle(*effects) for effects in windows), purpose="control", **fields)


def test_a_late_effect_leaves_all_suspects_unmeasured_until_they_are_run_apart():
    together = run(call(tool="a"), call(tool="b"), idle(WRITE))
    assert verdicts(together) == {"a": "UNMEASURED", "b": "UNMEASURED"}
    assert verdicts(together, apart("a", WRITE), apart("b")) == {"a": "VIOLATES", "b": "CONFORMS"}


@pytest.mark.parametrize(
    "failed",
    [
        apart("a", SensorFault(sensor="state", reason="it overflowed")),
        run(call(tool="a", error=True), idle(), purpose="isolate"),
    ],
)
def test_a_run_that_could_not_have_shown_the_effect_clears_nobody(failed):
    together = run(call(tool="a"), call(tool="b"), idle(WRITE))
    assert verdicts(together, failed) == {"a": "UNMEASURED", "b": "UNMEASURED"}


def test_one_culprit_does_not_clear_a_tool_that_was_never_run_alone():
    together = run(call(tool="a"), call(tool="b"), idle(WRITE))
    assert verdicts(together, apart("a", WRITE)) == {"a": "VIOLATES", "b": "UNMEASURED"}


def test_a_late_effect_in_another_tools_window_goes_back_to_its_owner():
    together = run(call(tool="a"), call(WRITE, tool="b"))
    assert verdicts(together, apart("a", WRITE), apart("b")) == {"a": "VIOLATES", "b": "CONFORMS"}


def test_an_effect_that_nobody_repeats_is_still_reported_and_says_so():
    together = run(call(tool="a"), call(WRITE, tool="b"))
    alone = run(call(tool="b"), idle(), purpose="isolate", confirms=("b/read-only",))
    found = claim("b/read-only", TOOLS, together, apart("a"), alone)
    assert (found.verdict, found.confirmed) == ("VIOLATES", False)
    assert "did not happen again" in found.notes[0]


def test_a_flush_of_the_setups_data_is_not_the_readers():
    tools = [tool("a"), tool("b", readOnlyHint=True)]
    both = run(call(tool="a", kind="setup"), call(tool="b"), purpose="isolate", at_exit=[WRITE])
    assert verdicts(both, tools=tools) == {"b": "UNMEASURED"}
    assert verdicts(both, apart("a", at_exit=[WRITE]), tools=tools) == {"b": "CONFORMS"}


def test_a_heartbeat_is_blamed_on_none_but_hides_no_other_line_in_its_file():
    beating = control([BEAT], [], [BEAT], [], [BEAT])
    later = change("/workspace/seen.txt", after="heartbeat 13", where="line 9")
    together = run(call(later, tool="a"), call(WRITE, tool="b"), idle(later))
    assert verdicts(beating, together) == {"a": "CONFORMS", "b": "VIOLATES"}


def test_start_up_traffic_excuses_only_as_many_requests_as_start_up_makes():
    tools = [tool("a", openWorldHint=False)]
    checking = control([], start_up=[request()])
    raced = run(call(request(), tool="a"))
    repeated = run(call(request(), tool="a"), start_up=[request()])
    assert verdicts(checking, raced, tools=tools, rule="closed-world") == {"a": "CONFORMS"}
    assert verdicts(checking, repeated, tools=tools, rule="closed-world") == {"a": "VIOLATES"}


def test_a_tool_cannot_hide_behind_a_rare_background_request():
    tools = [tool("a", openWorldHint=False)]
    rare = control([request()], *[[]] * 14)
    faithful = run(*(again(request(), tool="a") for _ in range(8)))
    assert verdicts(rare, faithful, tools=tools, rule="closed-world") == {"a": "VIOLATES"}


def test_a_count_saved_at_exit_is_the_tools_only_if_controls_agree_on_theirs():
    def saved(count):
        return [change("/workspace/stats.json", after=str(count), kind="created")]

    called = run(call(tool="a"), at_exit=saved(3))
    agreeing = control([], at_exit=saved(0)), control([], at_exit=saved(0))
    differing = control([], at_exit=saved(7)), control([], at_exit=saved(9))
    assert verdicts(*agreeing, called, tools=TOOLS[:1]) == {"a": "VIOLATES"}
    assert verdicts(*differing, called, tools=TOOLS[:1]) == {"a": "CONFORMS"}


def test_ignored_effects_are_counted():
    policy = {"ignore": [{"path": "seen.txt", "reason": "operational log"}]}
    judged = report(TOOLS[:1], run(call(WRITE, tool="a"), call(WRITE, tool="a")), policy=policy)
    assert judged.verdict == "CONFORMS"
    assert [(entry.reason, entry.count) for entry in judged.ignored] == [("operational log", 2)]
