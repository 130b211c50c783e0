"""A remote server is someone's real one, so it is reached and called only as far as asked."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import toolwitness
from tests.support.bundles import toolwitness as run
from tests.support.scripts import calls_of, verdicts
from toolwitness.audit.engine import run_audit
from toolwitness.demo.minimcp import STRING, Server
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Flags, Policy

server = Server("remote")
received = []
LISTING = {
    "server/discover",
    "initialize",
    "notifications/initialized",
    "tools/list",
    "resources/list",
}


@server.tool({"path": STRING}, read_only=True)
def read_page(path):
    return "text"


@server.tool({"path": STRING})
def publish_page(path):
    return "published"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received.append(message)
        try:
            reply = {"result": server._answer(message["method"], message.get("params") or {})}
        except NotImplementedError:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        body = json.dumps({"jsonrpc": "2.0", "id": message.get("id")} | reply).encode()
        self.send_response(200 if "id" in message else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def target():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield Target(url=f"http://127.0.0.1:{listener.server_port}/mcp")
        listener.shutdown()


def test_only_read_only_tools_get_calls_and_only_valid_or_schema_ones(target):
    audit = run_audit(target, Policy(flags=Flags(read_only=("*",))), Settings(remote_calls=True))
    assert {call.tool for call in calls_of(audit)} == {"read_page"}
    assert {call.probe.kind for call in calls_of(audit)} == {"valid", "schema"}
    claims = {claim.id: claim for claim in audit.report.claims}
    assert claims["read_page/input-schema"].verdict == "CONFORMS"
    assert claims["read_page/read-only"].verdict == "UNMEASURED"
    assert "--remote-writes" in claims["publish_page/input-schema"].remedy


def test_the_user_can_opt_in_to_more(target):
    audit = run_audit(target, Policy(), Settings(remote_writes=True, remote_probes=True))
    assert ("publish_page", "repeat") in {(call.tool, call.probe.kind) for call in calls_of(audit)}


@pytest.mark.parametrize(("wait", "verdict"), [("50ms", "CONFORMS"), ("1 hour", "UNMEASURED")])
def test_a_throttle_is_waited_for_or_else_ends_the_calls(target, monkeypatch, wait, verdict):
    answer, times = server._call, []

    def throttled(name, arguments):
        times.append(time.monotonic())
        text = f"Too many requests. Try again in {wait}."
        refusal = {"content": [{"type": "text", "text": text}], "isError": True}
        return refusal if len(times) == 3 else answer(name, arguments)

    monkeypatch.setattr(server, "_call", throttled)
    audit = run_audit(target, Policy(), Settings(remote_calls=True))
    assert verdicts(audit, "input-schema")["read_page"] == verdict
    assert times[3] - times[2] >= 0.05 if verdict == "CONFORMS" else len(times) == 3


@pytest.fixture(autouse=True)
def nothing_received_yet():
    received.clear()


def methods():
    return {message["method"] for message in received}


def called():
    return {each["params"]["name"] for each in received if each["method"] == "tools/call"}


def configured(folder, **servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return folder / "mcp.json"


def test_by_default_it_is_only_listed_and_nothing_conforms(target, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "tools: {read_page: {examples: {path: a}, setup: {tool: publish_page}},"
        " publish_page: {expect: {non_destructive: false}}}"
    )
    result = toolwitness.audit_server(url=target.url, policy=policy)
    assert "tools/list" in methods() <= LISTING
    assert {each.verdict for each in (*result.claims, *result.tools)} == {"UNMEASURED"}
    assert not result.passed
    assert "only listed" in result.render() and "--remote-calls" in result.render()


@pytest.mark.parametrize(
    ("option", "tools"),
    [
        ("remote_calls", {"read_page"}),
        ("remote_probes", {"read_page"}),
        ("remote_writes", {"read_page", "publish_page"}),
    ],
)
def test_each_option_allows_calls(target, option, tools):
    with pytest.raises(toolwitness.UsageError, match="True or False"):
        toolwitness.audit_server(url=target.url, **{option: "false"})
    toolwitness.audit_server(url=target.url, **{option: True})
    assert called() == tools


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["audit", "--grade", "--config"], 4),
        (["init", "-o", "-", "--config"], 0),
        (["survey", "--out", "{}/survey"], 4),
    ],
    ids=["audit", "init", "survey"],
)
def test_an_entry_is_reached_only_by_name_and_then_only_listed(target, tmp_path, words, code):
    words = [word.format(tmp_path) for word in words]
    words.append(configured(tmp_path, live={"url": target.url}))
    done = run(*words, "--remote-calls")
    assert (done.returncode, received) == (2, [])
    assert "not contacted: live" in done.stderr and "--server" in done.stderr
    done = run(*words, "--server", "live")
    assert "tools/list" in methods()
    assert not methods() & {"tools/call", "resources/read", "prompts/get"}
    # The listener above has no GET, which fails a rule of the grade.
    assert done.returncode == (1 if "--grade" in words else code), done.stderr


@pytest.mark.slow
def test_a_survey_leaves_out_the_urls_in_its_list(target, tmp_path):
    (tmp_path / "list.txt").write_text(f"{target.url}\nno-such-program\n")
    done = run("survey", tmp_path / "list.txt", "--out", tmp_path / "out", "--format", "json")
    assert [each["name"] for each in json.loads(done.stdout)["results"]] == ["no-such-program"]
    assert f"not contacted: {target.url}" in done.stderr
    assert received == []


@pytest.mark.slow
def test_a_replay_needs_the_address_and_leave_of_its_own(target, tmp_path):
    toolwitness.audit_server(url=target.url, remote_writes=True, out=tmp_path / "out")
    received.clear()
    words = ("replay", "--yes", tmp_path / "out", "publish_page/input-schema")
    for given in (["--remote-writes"], ["--url", target.url]):
        assert (run(*words, *given).returncode, received) == (2, [])
    done = run(*words, "--url", target.url, "--remote-calls")
    assert (done.returncode, "--remote-writes" in done.stderr, called()) == (2, True, set())
    done = run(*words, "--url", target.url, "--remote-writes")
    assert (done.returncode, called()) == (0, {"publish_page"}), done.stderr
