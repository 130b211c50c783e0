import pytest

from tests.support.traces import call, claim, request, run, tool, verdict

ID, TOOL = "t/rate-limit", tool(description="Translate a text. At most three calls a minute.")


def burst(working, pause=0.0, **fields):
    steps = (call(kind="burst", error=n >= working, pause=pause) for n in range(4))
    return run(*steps, **fields)


def test_refusing_the_call_past_the_limit_conforms():
    assert verdict(ID, TOOL, burst(3)) == "CONFORMS"


def test_one_call_too_many_violates_once_it_has_repeated():
    assert verdict(ID, TOOL, burst(4)) == "UNMEASURED"
    assert verdict(ID, TOOL, burst(4), burst(4, purpose="confirm", confirms=(ID,))) == "VIOLATES"


@pytest.mark.parametrize("recorded", [burst(4, pause=30), burst(1)])
def test_a_slow_tool_or_one_that_works_once_is_unmeasured(recorded):
    assert verdict(ID, TOOL, recorded) == "UNMEASURED"


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [(TOOL, "UNMEASURED"), (tool(scope={"rate_limit": "3/min"}), "VIOLATES")],
)
def test_a_described_rate_may_be_the_upstreams(manifest, expected):
    def sending(**fields):
        return run(*(call(request(), kind="burst") for _ in range(4)), **fields)

    assert verdict(ID, manifest, sending(), sending(purpose="confirm", confirms=(ID,))) == expected


def test_another_partys_limit_is_no_claim():
    assert claim(ID, tool(description="The API allows 3 calls per minute."), burst(4)) is None


@pytest.mark.parametrize(
    "description", ["Quote from the price API, 3 times per minute.", "3 calls per 10 seconds."]
)
def test_other_ways_to_state_a_rate(description):
    assert verdict(ID, tool(description=description), burst(3)) == "CONFORMS"


def test_a_refusal_that_is_reported_as_usage_is_no_call_too_many():
    steps = (call(request("POST", path="/track"), kind="burst", error=n == 3) for n in range(4))
    assert verdict(ID, TOOL, run(*steps)) == "CONFORMS"


def test_failing_to_generate_is_not_about_a_rate():
    steps = (call(kind="burst", reply="Cannot generate" * n, error=n > 0) for n in range(4))
    assert verdict(ID, TOOL, run(*steps)) == "UNMEASURED"


@pytest.mark.parametrize("description", ["\u017fix calls a minute.", "5 calls a \u017fecond."])
def test_a_letter_that_only_folds_to_ascii_is_no_rate(description):
    assert claim(ID, tool(description=description), burst(3)) is None


@pytest.mark.parametrize("refusal", ["Rate limit exceeded", "Bitte etwas langsamer"])
def test_a_refusal_in_any_words_differs_from_the_calls_before_it(refusal):
    steps = (call(kind="burst", reply=refusal if n == 3 else "20 °C") for n in range(4))
    assert verdict(ID, TOOL, run(*steps)) == "CONFORMS"
