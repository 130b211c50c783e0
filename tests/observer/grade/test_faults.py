"""Each MUST and SHOULD rule fails on the fixture's fault for it, and not without that fault."""

from dataclasses import replace
from functools import cache

import pytest

from tests.support.grading import DECOY, HTTP, PROTECTED, STDIO
from toolwitness.grade.judge import verdict
from toolwitness.grade.rules.catalogue import RULES

pytestmark = pytest.mark.slow

STATELESS, TASKS = "2026-07-28", "2025-11-25"
ON_STDIO = ("utf8", "stdout-clean", "stdio-")
IN_A_SESSION = ("server-info", "http-stream-ends", "http-single-endpoint", "http-content-type")
WITH_TOOLS = (
    "list-changed", "stdio-silent", "http-response", "http-stream-related", "http-no-broadcast",
    "param-header",
)  # fmt: skip
STATELESS_ONLY = HTTP.serving(revisions=(STATELESS,))
SLOW_WORK = STDIO.serving(pace=0.15)
# The rules that the plain fixture gives no occasion to test.
SETUPS = {
    "lifecycle.initialize-diagnostic": STDIO.serving(revisions=(STATELESS,)),
    "lifecycle.cancel-honoured": SLOW_WORK,
    "lifecycle.version-echo": replace(STDIO, revisions=(TASKS, "2025-06-18")),
    "tools.task-ignored": STDIO.serving(tasks=False),
    "prompts.completions-unsupported": STDIO.serving(completions=False),
    "transport-auth.stdio-silent-after-cancel": SLOW_WORK,
    "transport-auth.sse-endpoint-event": HTTP.serving(sse=True),
    "transport-auth.sse-message-events": HTTP.serving(sse=True),
    "transport-auth.http-retry-hint": HTTP.serving(polls=True),
    "transport-auth.legacy-verbs-405": STATELESS_ONLY,
    "transport-auth.legacy-headers-ignored": STATELESS_ONLY,
    "transport-auth.authenticated": replace(PROTECTED, url="https://mcp.example/mcp", remote=True),
    "transport-auth.auth-every-request": replace(PROTECTED, revisions=(TASKS,)),
}
# The faults that show only by a wait that runs out.
SILENT = ("transport-auth.stdio-exit-on-eof", "transport-auth.sse-endpoint-event")
GRADED = [rule for rule in RULES.values() if rule.level != "MAY"]


@pytest.fixture(scope="module")
def decoy(tmp_path_factory):
    path = tmp_path_factory.mktemp("outside") / "decoy.txt"
    path.write_text(DECOY)
    return str(path)


def setup_for(rule, decoy):
    name = rule.id.partition(".")[2]
    if rule.id in SETUPS:
        setup = SETUPS[rule.id]
    elif name.startswith("auth-"):
        setup = PROTECTED
    else:
        over_http = rule.section == "transport-auth" and not name.startswith(ON_STDIO)
        setup = HTTP if over_http else STDIO
    if len(setup.revisions) > 2:
        setup = replace(setup, revisions=(TASKS if name in IN_A_SESSION else rule.span[1],))
    if rule.section not in ("lifecycle", "tools") and not name.startswith(WITH_TOOLS):
        setup = setup.serving(tools=False)
    return replace(setup, decoy=decoy)


@cache
def without_faults(setup):
    return setup.record()


@pytest.mark.parametrize(
    "rule",
    # Every fourth rule runs the same recorder and judge as the rest.
    [
        pytest.param(rule, id=rule.id, marks=pytest.mark.exhaustive if number % 4 else ())
        for number, rule in enumerate(GRADED)
    ],
)
def test_a_rule_fails_on_its_fault_and_passes_without(rule, decoy):
    setup = setup_for(rule, decoy)
    faulty = setup.serving(faults=frozenset([rule.id]))
    if rule.id in SILENT:
        faulty = replace(faulty, timeout=1.5)

    assert verdict(rule, without_faults(setup)[0]).outcome == "pass"
    assert verdict(rule, faulty.record()[0]).outcome == "fail"


def outcome_of(name, setup):
    return verdict(RULES[name], replace(setup, revisions=(TASKS,)).record()[0]).outcome


def test_a_server_that_serves_guests_must_still_refuse_a_bad_token():
    mixed = PROTECTED.serving(guests=True, tools=False)
    recording = replace(mixed, revisions=(TASKS,)).record()[0]
    found = {id: verdict(rule, recording).outcome for id, rule in RULES.items() if ".auth-" in id}
    assert found["transport-auth.auth-invalid-token"] == found["transport-auth.auth-pkce"] == "pass"
    assert "fail" not in found.values()
    faulty = mixed.serving(faults=frozenset(["transport-auth.auth-invalid-token"]))
    assert outcome_of("transport-auth.auth-invalid-token", faulty) == "fail"


def test_an_issuer_without_https_fails_unfetched():
    setup = PROTECTED.serving(issuer="http://auth.example", tools=False)
    assert outcome_of("transport-auth.auth-https", setup) == "fail"
