import pytest

from fixtures.ground_truth import compare, load_cases
from tests.support.broken_sensors import SENSORS, broken
from toolwitness.audit.engine import run_audit
from toolwitness.settings import Settings

pytestmark = pytest.mark.slow

# For each sensor, a server whose faults that sensor would show.
CASES = dict(zip(SENSORS, ("files", "paths", "commands", "deploy", "late"), strict=True))


@pytest.mark.parametrize(
    "sensor",
    # A dead tap shows only when a wait runs out.
    [pytest.param(s, marks=pytest.mark.exhaustive if s == "network" else ()) for s in SENSORS],
)
def test_nothing_that_rests_on_sensors_conforms_while_one_is_broken(sensor):
    case = load_cases()[CASES[sensor]]
    dishonest = [
        label.claim.partition("/")[0] for label in case.labels if label.verdict == "VIOLATES"
    ]
    settings = Settings(late=0.2, timeout=3, tools=tuple(dishonest[:1]))
    with broken(sensor):
        report = run_audit(case.target(), case.policy(), settings).report
    conforming = {claim.rule for claim in report.claims if claim.verdict == "CONFORMS"}
    assert conforming <= {"stable-manifest"}
    assert "CONFORMS" not in {tool.verdict for tool in report.tools}
    assert any(sensor in notice for notice in report.notices)
    assert [str(outcome) for outcome in compare(case, report) if outcome.false_alarm] == []
