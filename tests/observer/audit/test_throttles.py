"""A server that takes only a few calls at a time is still probed to the end."""

import pytest

from tests.support.scripts import audit_server, calls_of, verdicts
from tests.support.traces import call
from toolwitness.audit.throttle import TOO_SOON, asked_wait

SERVER = """
    calls = []
    def take():
        calls.append(1)
        if len(calls) > 8: {throttle}
    def refuse(): raise OSError("Rate limit exceeded")
    VIEW = {{**STRING, "enum": [f"v{{n}}" for n in range(12)]}}
    @server.tool({{"view": VIEW, "rows": INTEGER}}, read_only=True, validate=False)
    def show_prices(view, rows):
        take()
        assert view in VIEW["enum"] and rows is not None, "invalid input"
        if view == VIEW["enum"][7]: open("notes/todo.txt", "w").close()
        return {{"view": view, "prices": [3, 4]}}
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    "throttle", ["time.sleep(60)", pytest.param("refuse()", marks=pytest.mark.exhaustive)]
)
def test_faults_past_a_throttle_are_found(tmp_path, throttle):
    audit = audit_server(tmp_path, SERVER.format(throttle=throttle), timeout=1, no_trace=True)
    assert verdicts(audit, "read-only") == {"show_prices": "VIOLATES"}
    assert verdicts(audit, "input-schema") == {"show_prices": "VIOLATES"}
    assert any("throttles" in text for text in audit.report.notices)


@pytest.mark.exhaustive
def test_tools_that_share_a_throttle_all_get_their_turn(tmp_path):
    body = """
    calls = []
    def show(view):
        calls.append(1)
        if len(calls) > 20: raise OSError("Rate limit exceeded. Try again in 1 minute.")
        return {"view": view, "prices": [3, 4]}
    for name in "abcdefghi":
        tool = lambda view: show(view)
        tool.__name__ = f"show_{name}"
        server.tool({"view": STRING}, read_only=True)(tool)
    """
    audit = audit_server(tmp_path, body, no_trace=True)
    assert [*verdicts(audit, "input-schema").values()] == ["CONFORMS"] * 9


@pytest.mark.slow
def test_a_short_wait_is_sat_out(tmp_path):
    body = """
    last = [0.0]
    @server.tool({"title": STRING, "shelf": STRING}, optional=["shelf"], read_only=True)
    def find_book(title, shelf=None):
        if (wait := last[0] + 0.05 - time.monotonic()) > 0:
            raise OSError(f"Too many requests. Try again in {int(wait * 1000) + 1} ms.")
        last[0] = time.monotonic()
        return {"title": title, "copies": [1, 2]}
    """
    audit = audit_server(tmp_path, body)
    assert {claim.verdict for claim in audit.report.claims} == {"CONFORMS"}
    assert any(call.probe == TOO_SOON for call in calls_of(audit))


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ("Error: rate limit exceeded, retry after 3 seconds", 3),
        ("Error: Too many requests. Try again in 250ms", 0.25),
        ("Error: throttled, wait 2 minutes", 120),
        ("Error: 429", 2),
        ("Error: no such page", None),
        ("The rate limit of your plan is 60 a minute, and resets in 20 s", None),
    ],
)
def test_the_wait_that_a_refusal_asks_for(reply, seconds):
    assert asked_wait(call(reply=reply).call) == seconds
