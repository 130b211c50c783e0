import pytest

from toolwitness_sandbox.backends import open_sandbox


@pytest.fixture(scope="module")
def sandbox():
    sandbox = open_sandbox("native", jobs=1)
    yield sandbox
    sandbox.close()
