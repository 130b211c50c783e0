from dataclasses import replace

from tests.support.traces import again, call, read, run
from toolwitness.audit.scenario import Scenario


def needing(step, *earlier):
    return replace(step, call=replace(step.call, needs=tuple(each.call.id for each in earlier)))


MAKE, OTHER, LOOK = call(tool="make"), call(tool="other"), read("a")
FIRST = needing(call(), MAKE)
REPEAT = needing(again(), FIRST)
RUN = run(MAKE, OTHER, LOOK, FIRST, REPEAT)


def roles(scenario):
    return [(cue.call.tool, cue.role) for cue in scenario.cues]


def test_a_scenario_holds_what_its_calls_need_in_order_and_no_more():
    scenario = Scenario.of_run(RUN, [REPEAT.call.id, LOOK.call.id], ["t"])
    assert roles(scenario) == [
        ("make", "setup"),
        ("w", "witness"),
        ("t", "subject"),
        ("t", "repeat"),
    ]


def test_joined_scenarios_share_calls_and_keep_every_subject():
    one = Scenario.of_run(RUN, [MAKE.call.id], ["make"])
    other = Scenario.of_run(RUN, [FIRST.call.id], ["t"])
    assert roles(one | other) == roles(other | one) == [("make", "subject"), ("t", "subject")]
