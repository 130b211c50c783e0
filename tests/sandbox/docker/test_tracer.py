"""The tracer works in Docker's cells too."""

import shutil
from pathlib import Path

import pytest

from tests.support.tracing import traced_calls
from toolwitness.demo import minimcp

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

FIXTURES = Path(__file__).parents[3] / "fixtures/tracer"


@pytest.mark.parametrize("command", [("python3", "desk.py"), ("node", "desk.js")], ids=str)
def test_a_write_has_its_blocks_and_its_line(client, tmp_path, command):
    for file in (FIXTURES / command[1], minimcp.__file__):
        shutil.copy(file, tmp_path)
    (step,), code = traced_calls(tmp_path, command, [("branch", {"age": 400})], backend="docker")
    assert "save" in {block.name for block in code.blocks if block.id in step.inside.blocks}
    assert {site.subject for site in step.inside.sites} == {"/workspace/out.txt"}
