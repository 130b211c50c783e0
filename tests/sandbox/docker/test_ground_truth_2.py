import pytest

from tests.support.docker_runs import disagreements, share_of_cases

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.mark.parametrize("name", share_of_cases(2))
def test_every_claim_gets_its_label(client, name):
    assert disagreements(name) == []
