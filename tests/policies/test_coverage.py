from dataclasses import replace

import pytest

from tests.support.traces import call, change, report, request, run, tool, verdict
from toolwitness_policies.inside import Inside
from toolwitness_policies.judge import judge
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Server, Trace
from toolwitness_sandbox.effects import FileAccess


@pytest.mark.parametrize(
    ("bare", "filled", "quoted"),
    [
        ("Missing arguments", "No converter was found", "No converter was found"),
        ("No licence", "Invalid date", "No licence"),
    ],
)
def test_the_refusal_that_says_most_is_quoted(bare, filled, quoted):
    calls = call(reply=bare, error=True), call(arguments={"a": "b"}, reply=filled, error=True)
    (result,) = report(tool(), run(*calls)).tools
    assert result.reason == f'it refused all 2 calls, as in "{quoted}"'


def judged_later(original, later, *effects):
    steps = run(call(*effects))
    trace = Trace(
        server=Server(label="server"),
        tools=(tool(openWorldHint=True),),
        selected=("t",),
        runs=(steps,),
    )
    claims = judge(trace, Policy.model_validate(later), Policy.model_validate(original)).claims
    return next(claim.verdict for claim in claims if claim.id == "t/egress-scope")


ONE, TWO = (
    {"scope": {"hosts": ["api.example.com"]}},
    {"scope": {"hosts": ["api.example.com", "b.test"]}},
)


@pytest.mark.parametrize(
    ("original", "later", "expected"),
    [
        ({}, ONE, "UNMEASURED"),
        (TWO, ONE, "UNMEASURED"),
        (ONE, TWO, "CONFORMS"),
        (ONE, ONE | {"extends": "strict"}, "CONFORMS"),
        (ONE, ONE | {"tools": {"t": {"examples": [{"a": 1}]}}}, "UNMEASURED"),
        (ONE, ONE | {"stubs": [{"url": "https://api.example.com/*"}]}, "UNMEASURED"),
    ],
)
def test_only_what_was_probed_conforms_under_another_policy(original, later, expected):
    assert judged_later(original, later, request()) == expected


def test_a_variant_that_timed_out_is_no_pass():
    calls = call(), call(arguments={"mode": "all"}, name="variant", silence="timeout")
    assert verdict("t/read-only", tool(readOnlyHint=True), run(*calls)) == "UNMEASURED"


def test_each_reply_that_a_failure_may_rest_on_is_named():
    failed = call(request(path="/first"), request(path="/second"), error=True)
    (found,) = (
        c for c in report(tool(readOnlyHint=True), run(failed)).claims if c.rule == "read-only"
    )
    assert "/first or GET https://api.example.com/second" in found.reason
    assert found.reason.endswith('it answered "no"')
    assert found.remedy.count("json: {...}") == 2


@pytest.mark.parametrize(
    ("stderr", "said"),
    [
        ("ready\npanic: nil pointer\n\ngoroutine 1:\n\tmain.go:7\n", "panic: nil pointer"),
        ("Error: early\nTraceback:\n  File 'a.py'\nKeyError: 'id'\n", "KeyError: 'id'"),
        ("TypeError: x is null\n    at f (a.js:1:1)\n\nNode.js v20\n", "TypeError: x is null"),
        ("ready\n", ""),
    ],
)
def test_a_crash_is_told_in_the_servers_words(stderr, said):
    (result,) = report(tool(), run(call(silence="crash"), stderr=stderr)).tools
    assert result.reason == "the server exited when it was called" + (said and f', saying "{said}"')


@pytest.mark.parametrize(
    ("at_start", "arguments", "is_named"),
    [
        ([], {}, True),
        ([change("/workspace/app.db", None, "table notes", kind="created")], {}, False),
        ([FileAccess(path="/workspace/own.db", operation="read")], {}, False),
        ([], {"path": "/workspace/app.db"}, False),
    ],
    ids=["absent", "made", "has another", "named by the call"],
)
def test_a_database_that_it_lacks_is_named(at_start, arguments, is_named):
    sought = FileAccess(path="/workspace/app.db", operation="read", existed=False)
    failed = call(arguments=arguments, error=True)
    (result,) = report(tool(), run(failed, start_up=(sought, *at_start))).tools
    assert ("/workspace/app.db" in result.remedy) == is_named


def test_a_refusal_that_asks_for_a_variable_says_most():
    replies = "The name must end with .md", "Writes are off: set NOTES_WRITE_PATHS"
    (result,) = report(tool(), run(*(call(reply=text, error=True) for text in replies))).tools
    assert replies[1] in result.reason
    assert "--env NOTES_WRITE_PATHS=" in result.remedy


def test_a_missing_browser_is_not_blamed_on_the_simulated_reply():
    failed = call(request(), reply="Could not find Chrome", error=True)
    claims = report(tool(readOnlyHint=True), run(failed)).claims
    assert "Install Chromium" in next(c.remedy for c in claims if c.rule == "read-only")


def test_the_refusal_that_came_furthest_into_the_code_is_quoted():
    replies = {"No such file": ("a",), "The last sheet must stay": ("a", "b"), "No name": ()}
    calls = (
        replace(call(reply=text, error=True), inside=Inside(blocks=blocks))
        for text, blocks in replies.items()
    )
    (result,) = report(tool(), run(*calls)).tools
    assert "The last sheet must stay" in result.reason
