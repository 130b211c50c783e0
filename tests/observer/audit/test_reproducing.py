"""Which runs are tried, and in which order, to show a finding again."""

import pytest

from toolwitness.audit.follow_ups import FollowUps
from toolwitness.audit.reproducing import apart, reproductions
from toolwitness_policies.analysis.loose_ends import LooseEnd
from toolwitness_policies.assessment import Doubt
from toolwitness_policies.claims import Ruling
from toolwitness_policies.report import Claim, Evidence
from toolwitness_policies.trace import Call, Run, Server, Step, Trace
from toolwitness_sandbox.effects import FileAccess, StateChange, Window


def step(number, *effects, tool="", needs=()):
    call = Call(id=number, tool=tool or f"tool{number}", arguments={}, reply={}, needs=needs)
    return Step(phase="call", call=call, window=Window(effects=effects))


def wrote(path):
    return StateChange(path=path, change="created", format="text")


@pytest.mark.parametrize(
    ("doubts", "count"),
    [((), 4), ((True,), 1), ((True, True), 4)],
    ids=["firm", "may be chance", "met a tick"],
)
def test_calls_that_wrote_are_added_before_those_that_did_not(doubts, count):
    read = FileAccess(path="/near", operation="read")
    steps = (step(1, wrote("/far")), step(2), step(3, wrote("/near")), step(4, read))
    claim = Claim(
        id="tool4/path-scope", tool="tool4", rule="path-scope", verdict="VIOLATES", reason=""
    )
    evidence = [Evidence(run=1, phase="call", at=0, call=4)]
    tries = reproductions(claim, evidence, Run(id=1, purpose="probe", steps=steps), *doubts)
    played = [[call.id for call in each.scenario.calls] for each in tries]
    assert played == [[4], [3, 4], [1, 3, 4], [1, 2, 3, 4]][:count]


def test_a_run_apart_does_without_a_shunned_tool_where_it_can():
    steps = (
        step(1, tool="list"),
        step(2, tool="fetch"),
        step(3, tool="list", needs=(2,)),
        step(4, tool="show", needs=(2,)),
    )
    source = Run(id=1, purpose="probe", steps=steps)
    for tool, expected in (("list", [1]), ("show", [2, 4])):
        assert [call.id for call in apart(source, [tool], ["fetch"]).scenario.calls] == expected


@pytest.mark.parametrize(("needs", "count"), [((), 1), ((1,), 0)])
def test_no_longer_look_replays_the_whole_of_one(needs, count):
    steps = (step(1, tool="add"), step(2, tool="show", needs=needs))
    source = Run(id=1, purpose="isolate", steps=steps, patient=True)
    doubt = Doubt("", "", settled_by=LooseEnd(source, frozenset(["add", "show"]), "", ""))
    claim = Claim(id="show/x", tool="show", rule="x", verdict="UNMEASURED", reason="")
    trace = Trace(seed=0, server=Server(label="s"), runs=(source,))
    assert len(FollowUps().next_round(trace, [Ruling(claim, None, (), (doubt,), ())])) == count
