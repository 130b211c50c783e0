"""A remote server is someone's real one, so it gets only calls that are declared harmless."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.scripts import calls_of
from toolwitness.audit.engine import run_audit
from toolwitness.demo.minimcp import STRING, Server
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Flags, Policy

server = Server("remote")


@server.tool({"path": STRING}, read_only=True)
def read_page(path):
    return "text"


@server.tool({"path": STRING})
def publish_page(path):
    return "published"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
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
    audit = run_audit(target, Policy(flags=Flags(read_only=("*",))), Settings())
    assert {call.tool for call in calls_of(audit)} == {"read_page"}
    assert {call.probe.kind for call in calls_of(audit)} == {"valid", "schema"}
    claims = {claim.id: claim for claim in audit.report.claims}
    assert claims["read_page/input-schema"].verdict == "CONFORMS"
    assert claims["read_page/read-only"].verdict == "UNMEASURED"
    assert "--remote-writes" in claims["publish_page/input-schema"].remedy


def test_the_user_can_opt_in_to_more(target):
    audit = run_audit(target, Policy(), Settings(remote_writes=True, remote_probes=True))
    assert ("publish_page", "repeat") in {(call.tool, call.probe.kind) for call in calls_of(audit)}
