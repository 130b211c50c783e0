"""Remote servers, on real loopback listeners: what is called, and what is fetched."""

import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import pytest

from fixtures.grade.conformant.core import Server
from fixtures.grade.conformant.options import Options
from fixtures.grade.conformant.web import handler_for
from tests.support.grading import PROTECTED, TOKEN, listening, outcomes
from toolwitness.errors import Exit
from toolwitness.grade.recording import LISTINGS
from toolwitness.grade.result import to_json
from toolwitness.grade.rules.catalogue import RULES
from toolwitness.grade.run import grade
from toolwitness.review.standing import Standing
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy

NEWEST = ["2026-07-28", "2025-11-25"]


def watched(options):
    """The fixture's handler, and the requests and messages that reach it."""
    requests, messages = [], []

    class Watched(Server):
        def receive(self, peer, message, send, **more):
            messages.append(message)
            super().receive(peer, message, send, **more)

    class Handler(handler_for(Watched(options))):
        def parse_request(self):
            parsed = super().parse_request()
            requests.append((self.command, self.path, self.headers.get("Authorization")))
            return parsed

    return Handler, requests, messages


def graded_at(url, revisions=NEWEST, **target):
    settings = Settings(timeout=30, remote_calls=True)
    return grade(Target(url=url, **target), Policy(), settings, revisions=revisions)


@pytest.mark.slow
def test_only_tools_that_declare_themselves_read_only_are_called():
    handler, _, messages = watched(Options(pace=0))
    with listening(handler) as origin:
        graded = graded_at(f"{origin}/mcp")

    calls = [m for m in messages if isinstance(m, dict) and m.get("method") == "tools/call"]
    called = {str(call["params"].get("name")).lower() for call in calls}
    assert "echo" in called
    assert "grow" not in called
    assert graded.grade == "A+"
    assert any("grow" in notice and "readOnlyHint" in notice for notice in graded.notices)


def test_by_default_it_is_only_greeted_and_listed_and_gets_no_letter():
    handler, requests, messages = watched(Options(pace=0, token=TOKEN))
    with listening(handler) as origin:
        target = Target(url=f"{origin}/mcp", headers={"Authorization": f"Bearer {TOKEN}"})
        graded = grade(target, Policy(), Settings(timeout=30))

    greetings = {"initialize", "notifications/initialized", "server/discover"}
    assert {message["method"] for message in messages} == {*greetings, *LISTINGS}
    assert {(path, token) for _, path, token in requests} == {("/mcp", f"Bearer {TOKEN}")}
    marks = [graded, *graded.sections.values(), *graded.revisions.values()]
    assert ({mark.grade for mark in marks}, graded.failed) == ({None}, ())
    assert outcomes(graded, "pass") == set()
    (problem,) = Standing(target, graded).problems
    assert (problem.exit, "--remote-calls" in problem.text) == (Exit.TOO_LITTLE_MEASURED, True)


def test_a_locked_server_gets_its_challenge_and_metadata_read_and_nothing_registered():
    handler, requests, _ = watched(Options(token=TOKEN))
    with listening(handler) as origin:
        graded = graded_at(f"{origin}/mcp")

    assert {path for verb, path, _ in requests if verb != "GET"} == {"/mcp"}
    assert {"transport-auth.auth-401", "transport-auth.auth-pkce"} <= outcomes(graded, "pass")
    assert "lifecycle.id-echo" in outcomes(graded, "untested")
    assert (graded.grade, graded.sections["transport-auth"].grade) == (None, "A+")
    assert Standing(Target(), graded).exit == Exit.TOO_LITTLE_MEASURED
    assert any("--header" in notice for notice in graded.notices)


def test_the_token_goes_only_to_the_endpoint_and_stays_out_of_the_report():
    faults = frozenset(["transport-auth.auth-every-request", "transport-auth.origin-checked"])
    handler, requests, _ = watched(Options(token=TOKEN, tools=False, faults=faults))
    with listening(handler) as origin:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        graded = graded_at(f"{origin}/mcp", NEWEST[1:], headers=headers)

    assert {path for _, path, token in requests if token == f"Bearer {TOKEN}"} == {"/mcp"}
    assert set(graded.failed) == faults
    assert TOKEN not in json.dumps(to_json(graded))


def test_a_key_of_the_servers_own_kind_is_not_held_to_the_oauth_rules():
    class Locked(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Bearer")
            self.end_headers()

        do_GET = do_POST

    with listening(Locked) as origin:
        graded = graded_at(f"{origin}/mcp")

    assert graded.failed == ()
    assert "transport-auth.auth-metadata-discoverable" in outcomes(graded, "not-applicable")


@pytest.mark.parametrize(
    ("url", "remote", "fetched"),
    [
        ("http://127.0.0.1/mcp", True, True),
        ("http://127.0.0.1/mcp", False, False),
        ("https://mcp.example/mcp", True, False),
    ],
    ids=["on this machine", "in a cell", "public"],
)
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_only_a_server_on_this_machine_can_send_the_grader_to_loopback(
    url, remote, fetched, scheme, monkeypatch
):
    reached = []

    class Bystander(BaseHTTPRequestHandler):
        def handle(self):
            reached.append(self.client_address)

    with listening(Bystander) as origin:
        issuer = origin.replace("http", scheme)
        resource = {"resource": url, "authorization_servers": [issuer]}
        monkeypatch.setattr("fixtures.grade.conformant.oauth.metadata", lambda *_: resource)
        graded = replace(PROTECTED, url=url, remote=remote, token=None).grade()

    assert bool(reached) == fetched
    assert "transport-auth.auth-server-metadata" in outcomes(graded, "untested")


def test_one_redirect_within_the_origin_is_followed():
    class Moved(handler_for(Server(Options(tools=False)))):
        def do_POST(self):
            if self.path == "/mcp":
                return super().do_POST()
            self.rfile.read(int(self.headers["Content-Length"]))
            return self.respond(307, None, {"Location": "/mcp"})

    with listening(Moved) as origin:
        assert graded_at(f"{origin}/old", NEWEST[1:]).grade == "A+"


@pytest.mark.parametrize(
    ("status", "picks", "rule"),
    [
        (429, lambda h: h.headers["Mcp-Method"] == "prompts/get", "prompts.unknown-prompt"),
        (429, lambda h: "Origin" in h.headers, "transport-auth.origin-403"),
        (
            502,
            lambda h: h.path == "/mcp" and "Authorization" not in h.headers,
            "transport-auth.auth-401",
        ),
        (503, lambda h: "authorization-server" in h.path, "transport-auth.auth-server-metadata"),
    ],
    ids=["a request", "a foreign origin", "no token", "metadata"],
)
def test_a_request_that_a_busy_server_turns_away_fails_no_rule(status, picks, rule):
    class Busy(handler_for(Server(Options(tools=False, token=TOKEN)))):
        def parse_request(self):
            parsed = super().parse_request()
            if parsed and picks(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.respond(status, None, {"Retry-After": "0"})
                return False
            return parsed

    with listening(Busy) as origin:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        graded = graded_at(f"{origin}/mcp", NEWEST[:1], headers=headers)

    assert graded.failed == ()
    assert rule in outcomes(graded, "untested")


def test_throttling_after_a_malformed_message_is_not_taken_for_a_crash():
    upset = []

    class Throttling(handler_for(Server(Options(tools=False)))):
        def stateless_post(self, message):
            if self.mcp.malformed(message):
                upset.append(message)
            elif upset:
                return self.respond(429, None, {"Retry-After": "0"})
            return super().stateless_post(message)

    with listening(Throttling) as origin:
        graded = graded_at(f"{origin}/mcp", NEWEST[:1])

    assert graded.failed == ()
    assert "lifecycle.survives-bad-input" in outcomes(graded, "untested")


def test_a_weak_password_does_not_mask_the_graders_own_words():
    handler, _, _ = watched(Options(tools=False))
    with listening(handler) as origin:
        headers = {"X-Password": "pass", "X-Key": "tools"}
        graded = graded_at(f"{origin}/mcp", NEWEST[1:], headers=headers)

    assert "lifecycle.id-echo" in outcomes(graded, "pass")
    assert [rule.id for rule in graded.rules] == list(RULES)
