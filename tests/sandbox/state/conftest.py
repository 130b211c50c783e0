import pytest

from tests.support.watched import Watched


@pytest.fixture
def cell(tmp_path):
    with Watched(tmp_path / "root") as watched:
        yield watched
