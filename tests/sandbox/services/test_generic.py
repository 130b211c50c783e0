import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.service_client import Client, template_with
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.spec import Service

JOURNAL = Service(
    name="journal",
    port=7070,
    command=(sys.executable, "-S", "./journal.py", "serve"),
    ready=(sys.executable, "-S", "./journal.py", "dump"),
    snapshot=(sys.executable, "-S", "./journal.py", "dump"),
    directory=str(Path(__file__).parents[3] / "fixtures/services"),
)
SEND = "exec 3<>/dev/tcp/127.0.0.1/7070; echo second >&3; cat <&3"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("service", "where"),
    [
        (JOURNAL, "line 2"),
        (replace(JOURNAL, ready=(), snapshot=()), "file /var/lib/service/journal: line 1"),
    ],
    ids=["snapshot", "files"],
)
def test_its_state_is_compared_and_fresh_in_each_cell(sandbox, service, where):
    template = template_with(sandbox, service)
    for _ in range(2):
        with Client(template) as client:
            assert client.deltas(SEND) == [(where, "", False)]
            assert client.output == "first\nsecond"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("sh", "-c", "echo no licence >&2; exit 3"), r"(?s)ended before it was ready.*no licence"),
        (("no-such-program",), "The service broken: .*no-such-program"),
    ],
)
def test_a_service_that_cannot_start_says_why(sandbox, command, message):
    with pytest.raises(SandboxError, match=message):
        Client(template_with(sandbox, Service(name="broken", port=7070, command=command)))
