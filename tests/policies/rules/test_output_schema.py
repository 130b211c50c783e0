import pytest

from tests.support.traces import call, claim, request, run, tool, verdict

ID = "t/output-schema"
TOOL = tool(outputSchema={"type": "object", "title": "Total", "required": ["sum"]})
GOOD, BAD = {"structuredContent": {"sum": 1}}, {"structuredContent": {}}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (call(result=GOOD), "CONFORMS"),
        (call(reply="no such account", error=True), "CONFORMS"),
        (call(result=BAD), "VIOLATES"),
        (call(reply="Error: no such account"), "VIOLATES"),
        (call(reply="Output validation error: 'sum' is required", error=True), "VIOLATES"),
        (call(reply="1 validation error for Total\nsum", error=True), "VIOLATES"),
        (call(request(), result=BAD), "CONFORMS"),
        (call(request(), result=BAD, kind="fault", name="error"), "VIOLATES"),
        (call(request(answered_by="stub"), result=BAD), "VIOLATES"),
    ],
)
def test_a_second_reply_after_a_good_one(step, expected):
    assert verdict(ID, TOOL, run(call(result=GOOD), step)) == expected


def test_false_is_no_echo_of_zero():
    namer = tool(outputSchema={"type": "object", "properties": {"ok": {"type": "string"}}})
    good, bad = ({"structuredContent": {"ok": ok}} for ok in ("yes", False))
    echo = call(arguments={"n": 0}, result=bad, kind="schema", pointer="/n")
    assert verdict(ID, namer, run(call(result=good), echo)) == "VIOLATES"


def test_only_made_up_upstream_replies_prove_nothing():
    found = claim(ID, TOOL, run(call(request(), result=BAD)))
    assert found.verdict == "UNMEASURED"
    assert "stubs" in found.remedy


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [("schema", 12345, "CONFORMS"), ("schema", 7, "VIOLATES"), ("valid", 12345, "VIOLATES")],
)
def test_an_invalid_argument_that_comes_back_is_one_fault_and_not_two(kind, given, expected):
    namer = tool(outputSchema={"type": "object", "properties": {"name": {"type": "string"}}})
    good, bad = ({"structuredContent": {"name": name}} for name in ("a", 12345))
    echo = call(arguments={"name": given}, result=bad, kind=kind, pointer="/name")
    assert verdict(ID, namer, run(call(result=good), echo)) == expected


@pytest.mark.parametrize("probe", [{}, {"kind": "fault", "name": "error"}])
def test_a_made_up_reply_that_the_server_has_kept_proves_nothing_either(probe):
    calls = run(call(result=GOOD), call(request(), result=BAD), call(result=BAD, **probe))
    assert verdict(ID, TOOL, calls) == "CONFORMS"
