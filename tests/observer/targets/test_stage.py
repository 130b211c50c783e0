"""Starting servers in real cells, and what is said when that fails."""

import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.scripted import TINY_SERVER
from toolwitness.errors import CannotRun
from toolwitness.settings import Settings, Target
from toolwitness.targets.diagnosis import Failure, diagnose
from toolwitness.targets.local import LocalStage
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Flags, Policy
from toolwitness_sandbox.backends import open_sandbox
from toolwitness_sandbox.effects import Window


@pytest.fixture(scope="module")
def sandbox():
    sandbox = open_sandbox("native", jobs=1)
    yield sandbox
    sandbox.close()


@pytest.fixture
def stage_of(sandbox, tmp_path):
    def make(first, policy=None, **target):
        script = tmp_path / "app" / "server.py"
        script.parent.mkdir()
        script.write_text(f"import json, os, sys\n{textwrap.dedent(first)}\n{TINY_SERVER}")
        target = Target(command=(sys.executable, str(script)), directory=str(tmp_path), **target)
        return LocalStage(target, policy or Policy(), Settings(), sandbox, lambda text: None)

    return make


@contextmanager
def started(stage):
    link = stage.start()
    try:
        yield link.session
    finally:
        link.close()


def refusal(stage):
    with pytest.raises(CannotRun) as raised:
        stage.start()
    return raised.value


def environment(stage):
    with started(stage) as session:
        return session.call_tool("env", {}, 60).result["env"]


def test_threads_share_what_the_first_start_learnt(stage_of):
    stage = stage_of("DIES_ON = 'server/discover'")
    with ThreadPoolExecutor(3) as pool:
        assert len(list(pool.map(environment, [stage] * 3))) == 3
    assert (stage.starts, stage.server.name, stage.server.protocol) == (4, "tiny", "2025-06-18")


def test_variables_that_it_asks_for_get_decoys(stage_of):
    stage = stage_of("os.environ['ACME_API_KEY'], os.environ['ACME_URL']", env={"OWN_KEY": "mine"})
    env = environment(stage)
    [given] = [decoy for decoy in stage.setting.decoys if decoy.role == "given"]
    assert given.path == "env:ACME_API_KEY"
    assert given.marker in env["ACME_API_KEY"]
    assert "ACME_URL" in stage.notices[-1]
    assert not stage.invent(["OWN_KEY", "ACME_API_KEY"])
    assert stage.invent(["LATER_TOKEN"])
    env = environment(stage)
    assert (env["OWN_KEY"], env["LATER_TOKEN"][:3]) == ("mine", "twm")


FETCH = "from urllib.request import urlopen\nreply = json.load(urlopen({!r}))\n"


def test_the_reply_that_start_up_needs_is_learnt_once(stage_of):
    stage = stage_of(FETCH.format("https://api.example.test/v1") + "reply['team']['seats'] + 1")
    assert environment(stage)
    starts = stage.starts
    assert environment(stage)
    assert stage.starts == starts + 1
    assert stage.lessons.learnt[0].json["team"]["seats"] == 1


def test_a_failure_after_a_request_shows_it_and_a_stub(stage_of):
    error = refusal(stage_of(FETCH.format("https://api.example.test/whoami") + "reply['odd']; 1/0"))
    assert "GET https://api.example.test/whoami" in error.detail
    assert "KeyError: 'odd'" in error.detail
    assert "stubs:" in error.remedy


def test_a_declared_loopback_port_is_simulated(stage_of):
    policy = Policy(flags=Flags(hosts=("localhost:3000",)))
    assert environment(stage_of(FETCH.format("http://localhost:3000/"), policy))


@pytest.mark.parametrize(
    ("first", "said"),
    [
        ("import left_pad", "module left_pad is missing"),
        ("import socket; socket.create_connection(('localhost', 5432))", "preset: postgres"),
        (FETCH.format("http://localhost:3000/"), "--allow-host localhost:3000"),
        ("print('usage: server FOLDER'); sys.exit(2)", "does not accept its arguments"),
        ("sys.exit('ACME_KEY must be 12 digits')", "--env ACME_KEY=VALUE"),
        ("sys.exit(0)", "exited with code 0"),
    ],
    ids=["module", "database", "port", "usage", "variable", "nothing"],
)
def test_the_likely_cause_is_named(stage_of, first, said):
    assert said in str(refusal(stage_of(first)))


def test_a_file_outside_the_sandbox(stage_of, tmp_path):
    (tmp_path / "settings.ini").touch()
    error = refusal(stage_of(f"open('{tmp_path}/settings.ini')"))
    assert f"--mount {tmp_path}/settings.ini" in error.remedy


def test_a_file_that_it_lacks_is_made_up(stage_of):
    stage = stage_of("json.load(open(os.path.expanduser('~/.acme-shelf/shelf.json')))")
    assert environment(stage)
    assert "/home/user/.acme-shelf/shelf.json" in stage.notices[-1]


def test_the_files_of_a_named_folder_are_taken_from_its_source(stage_of):
    first = (
        "os.path.exists(os.path.join('.shelf', 'app.json')) or sys.exit('Missing .shelf set-up')"
    )
    assert environment(stage_of(first))


def test_a_made_up_file_that_does_not_help_leaves_the_first_error(stage_of):
    assert "FileNotFoundError" in refusal(stage_of("json.load(open('shelf.json'))['a']")).detail


LISTENS = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if self.path == "/mcp" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"id": request.get("id"), "result": {}}).encode())
server = HTTPServer(("127.0.0.1", 8123), Handler)
print("Listening on port 8123", file=sys.stderr)
server.serve_forever()
"""


@pytest.mark.slow
@pytest.mark.parametrize("http", [None, "http://localhost:8123/wrong", "http://localhost:9/mcp"])
def test_an_http_server_gets_its_url_named(stage_of, http):
    assert refusal(stage_of(LISTENS, http=http)).remedy == "Add --http http://localhost:8123/mcp"


@pytest.mark.parametrize(
    ("stderr", "said"),
    [
        ("ModuleNotFoundError: No module named 'mcp.server.fastmcp'", '--with "mcp<2"'),
        ("AttributeError: 'Server' object has no attribute 'list_tools'", '--with "mcp<2"'),
        ("ImportError: cannot import name 'x' from 'pydantic._internal'", '"pydantic<VERSION"'),
        ("Error: Cannot find package 'zod' imported from /a.js", "npm install"),
        ("Failed to launch the browser process! No usable sandbox!", "--no-sandbox"),
    ],
)
def test_causes_that_show_in_stderr(stderr, said):
    failure = Failure(target=Target(), what="", stderr=stderr, window=Window(exit_code=1))
    assert said in diagnose(failure).remedy


def test_a_sandbox_error_becomes_cannot_run():
    target = Target(command=("no-such-program",))
    with (
        pytest.raises(CannotRun, match="no-such-program"),
        open_stage(target, Policy(), Settings()),
    ):
        pass


@pytest.mark.slow
def test_an_endless_line_ends_the_wait(stage_of):
    error = refusal(stage_of("while True: os.write(1, b'x' * (1 << 20))"))
    assert "limit on output" in error.cause
    assert len(str(error)) < 10_000


def test_a_stateless_only_server_that_needs_a_credential(stage_of):
    only_stateless = """
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"error": {"code": -32022, "message": "stateless only"}}
        if request["method"] == "server/discover":
            os.environ["ACME_KEY"]
            reply = {"result": {"supportedVersions": ["2026-07-28"]}}
        print(json.dumps({"id": request.get("id"), **reply}), flush=True)
    """
    with started(stage_of(only_stateless)) as session:
        assert session.protocol == "2026-07-28"
