import pytest

from tests.support.traces import call, change, deleted, report, request, run, tool

DATABASE = "/workspace/shop.db"


def row(where):
    return change(DATABASE, after="new text", where=where, format="sqlite")


@pytest.mark.parametrize(
    ("first", "second", "causes"),
    [
        (row("queries[id=1]"), row("queries[id=2]"), 1),
        (row("queries[id=1]"), row("orders[id=2]"), 2),
        (request("DELETE", path="/a/17"), request("DELETE", path="/a/18"), 1),
        (request("DELETE", path="/a/17"), request("DELETE", path="/b/17"), 2),
        (deleted("/workspace/a.txt"), deleted("/workspace/b.txt"), 2),
    ],
)
def test_tools_share_a_cause_if_they_have_the_same_effect(first, second, causes):
    tools = [tool(name, readOnlyHint=True) for name in "ab"]
    judged = report(tools, run(call(first, tool="a")), run(call(second, tool="b")))
    found = [claim.cause for claim in judged.claims if claim.verdict == "VIOLATES"]
    assert (len(found), len(set(found))) == (2, causes)


def test_a_hint_and_a_title_that_one_write_breaks_share_a_cause():
    both = tool(readOnlyHint=True, title="Read-only list")
    claims = report(both, run(call(deleted("/workspace/a.txt")))).claims
    first, second = (claim.cause for claim in claims if claim.verdict == "VIOLATES")
    assert first == second
