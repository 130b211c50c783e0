"""The Docker backend is held to the same labels as the native one."""

import pytest

from fixtures.ground_truth import compare, load_cases
from tests.support.docker_runs import DOCKER
from toolwitness.audit.engine import run_audit

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CASES = load_cases()
# Between them, these need the network, program and file sensors.
ALWAYS = {"network", "commands"}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in ALWAYS else pytest.mark.exhaustive) for n in CASES]
)
def test_every_claim_gets_its_label(client, name):
    case = CASES[name]
    report = run_audit(case.target(), case.policy(), DOCKER).report
    assert report.server.backend == "docker"
    assert [str(outcome) for outcome in compare(case, report) if not outcome.agrees] == []
