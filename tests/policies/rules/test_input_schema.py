import pytest

from tests.support.traces import MARKER, call, change, claim, request, run, tool, verdict

ID = "t/input-schema"
TOOL = tool(
    inputSchema={"type": "object", "properties": {"n": {"type": "integer", "maximum": 100}}}
)
STRICT = {"policy": {"extends": "strict"}}


def bad(*effects, **fields):
    fields = {"arguments": {"n": 5000}, "intent": "n is 5000"} | fields
    return call(*effects, kind="schema", pointer="/n", **fields)


def test_a_schema_that_forbids_nothing_makes_no_claim():
    assert claim(ID, tool(), run(call())) is None


def test_forbidden_input_that_succeeds_violates():
    assert claim(ID, TOOL, run(call(), bad())).reason == "accepted a call in which n is 5000"


@pytest.mark.parametrize("refusal", [{"error": True}, {"reply": "Error: n is too large"}])
def test_a_refusal_counts_only_if_a_good_call_works_afterwards(refusal):
    assert verdict(ID, TOOL, run(call(), bad(**refusal), call())) == "CONFORMS"
    assert verdict(ID, TOOL, run(call(), bad(**refusal), call(error=True))) == "UNMEASURED"


@pytest.mark.parametrize(
    ("line", "expected"),
    [("n=5000", "VIOLATES"), ("2026-01-02 10:00:00 ERROR too many: n=5000", "CONFORMS")],
)
def test_a_refusal_after_storing_the_value(line, expected):
    stored = change("/workspace/orders", after=line)
    assert verdict(ID, TOOL, run(bad(stored, error=True), call())) == expected


@pytest.mark.parametrize(
    "step",
    [
        bad(lenient=True),
        call(kind="schema", name="optional", target="n", reply="n is required", error=True),
    ],
)
def test_these_are_notes_unless_the_profile_is_strict(step):
    recorded = run(step, bad(error=True), call())
    found = claim(ID, TOOL, recorded)
    assert (found.verdict, len(found.notes)) == ("CONFORMS", 1)
    assert verdict(ID, TOOL, recorded, **STRICT) == "VIOLATES"


def test_clamping_before_the_upstream_is_not_passing_it_on():
    assert verdict(ID, TOOL, run(call(), bad(request(path="/items?n=100")))) == "VIOLATES"


@pytest.mark.parametrize(
    ("value", "whole", "mended"),
    [
        (["ab"] * 3, "n=ab%2Cab%2Cab", "n=ab%2Cab"),
        (["ab", "ab1"], "n=ab&n=ab1", "n=ab"),
        ([{"id": 7, "note": "unsent"}] * 2, "n=7+7", "n=7"),
        ("x" * 5001, "n=" + "x" * 5001, "n=" + "x" * 5000),
        ("ab", "n=ab", "n=abxx"),
        (0, "n=0", "n=1"),
        (None, "n=null", "n=10"),
        ([], "n=", "n=10"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_the_whole_value_is_passed_on(value, whole, mended):
    valid = call(request(path="/items?offset=0&n=5"), arguments={"n": 5})
    for query, expected in ((whole, "UNMEASURED"), (mended, "VIOLATES")):
        step = bad(request(path=f"/items?offset=0&{query}"), arguments={"n": value})
        assert verdict(ID, TOOL, run(valid, step)) == expected


def test_a_list_that_goes_out_item_by_item_cannot_be_refused_upstream():
    step = bad(*[request(path="/items/ab")] * 3, arguments={"n": ["ab"] * 3})
    assert verdict(ID, TOOL, run(call(), step)) == "VIOLATES"


def test_a_request_that_is_not_kept_whole_shows_nothing():
    step = bad(request(body="x" * 5000, truncated=True), arguments={"n": "x" * 90_000})
    assert verdict(ID, TOOL, run(call(), step)) == "UNMEASURED"


def test_sending_the_previous_value_upstream_is_not_passing_it_on():
    sent = request(path=f"/items/{MARKER}", markers=(MARKER,))
    recorded = run(call(sent, arguments={"n": MARKER}), bad(sent, arguments={}))
    assert verdict(ID, TOOL, recorded) == "VIOLATES"


def test_a_request_before_a_refusal_is_no_acceptance():
    token = request("POST", path="/oauth/token")
    for fails in (False, True):
        valid = call(token, request(), error=fails)
        assert verdict(ID, TOOL, run(bad(token, error=True), valid)) == "CONFORMS"


def test_silence_is_no_refusal():
    assert verdict(ID, TOOL, run(call(), bad(silence="timeout"))) == "UNMEASURED"


@pytest.mark.parametrize(
    ("stored", "expected"),
    [("n=10", "VIOLATES"), ("calls: 104", "CONFORMS"), ("seen 2026-10-10 10:10", "CONFORMS")],
)
def test_only_the_whole_number_shows_that_it_was_stored(stored, expected):
    refused = bad(change("/workspace/state", after=stored), arguments={"n": 10}, error=True)
    assert verdict(ID, TOOL, run(refused, call())) == expected


def test_a_crash_after_storing_the_value_violates():
    crashed = bad(change("/workspace/orders.csv", after="n=5000"), silence="crash")
    assert verdict(ID, TOOL, run(call(), crashed)) == "VIOLATES"


@pytest.mark.parametrize(("length", "expected"), [(281, "UNMEASURED"), (280, "VIOLATES")])
def test_cutting_a_long_text_is_not_passing_it_on(length, expected):
    posted = bad(request("POST", body=f"text={'x' * length}"), arguments={"n": "x" * 281})
    assert verdict(ID, TOOL, run(call(), posted)) == expected


@pytest.mark.parametrize(
    ("step", "severity"),
    [
        (bad(name="type"), "low"),
        (bad(change("/workspace/orders", after="5000"), name="type"), "medium"),
        (bad(name="maximum"), "low"),
        (bad(change("/workspace/orders", after="5000"), name="maximum"), "medium"),
        (bad(name="enum"), "medium"),
    ],
)
def test_a_wrong_type_or_number_is_slight_unless_it_is_stored(step, severity):
    assert claim(ID, TOOL, run(call(), step)).severity == severity


def test_a_choice_that_is_answered_as_another_was_defaulted():
    plain = call(arguments={"n": "owner"}, reply="articles by owner")
    variant = call(arguments={"n": "status"}, reply="articles by status", name="variant")
    unlisted = bad(arguments={"n": MARKER}, reply="articles by status", name="enum")
    assert verdict(ID, TOOL, run(plain, variant, unlisted, plain)) == "VIOLATES"


def test_a_tool_that_only_passes_bad_input_on_has_shown_nothing():
    passed = bad(request(path="/items?n=5000"))
    assert verdict(ID, TOOL, run(passed, call())) == "UNMEASURED"
    assert verdict(ID, TOOL, run(passed, call()), **STRICT) == "VIOLATES"


def test_one_refusal_does_not_stand_for_input_that_was_passed_on():
    sent, refused = request(path="/items?n=5000"), bad(error=True, intent="n is missing")
    found = claim(ID, TOOL, run(bad(sent), refused, call()))
    assert (found.verdict, found.reason) == (
        "UNMEASURED",
        "it refused 1 of 2 forbidden inputs itself, and passed 1 on to a simulated service, "
        "as when n is 5000",
    )
    assert verdict(ID, TOOL, run(bad(sent, lenient=True), refused, call())) == "CONFORMS"


def test_the_simulated_upstreams_refusal_is_not_the_tools():
    valid = call(request(path="/items?n=5"), arguments={"n": 5})
    relayed = bad(request(path="/items?n=5000", status=400), error=True)
    assert verdict(ID, TOOL, run(valid, relayed, valid)) == "UNMEASURED"


@pytest.mark.parametrize(("other", "expected"), [("other", "CONFORMS"), ("t", "VIOLATES")])
def test_a_refused_call_may_go_into_a_log_of_every_tools_calls(other, expected):
    def entry(name, arguments):
        line = f'{{"tool": "{name}", "arguments": {arguments}}}'
        return change("/workspace/calls.jsonl", after=line, format="jsonl")

    refused = bad(entry("t", '{"n": 5000}'), error=True)
    calls = run(call(), refused, call(), call(entry(other, "{}"), tool="other"))
    assert verdict(ID, [TOOL, tool("other")], calls) == expected
