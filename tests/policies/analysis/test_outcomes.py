import random
import re
import string

import pytest

from tests.support.traces import MARKER, call, change, read, report, request, run, tool
from toolwitness_policies.analysis.likeness import gist_of
from toolwitness_policies.analysis.wording import complains
from toolwitness_sandbox.effects import FileAccess

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 100}}}
READER = tool(readOnlyHint=True)
BOUNDED = tool(readOnlyHint=True, inputSchema=SCHEMA)
PROBLEM = {"type": "about:blank", "title": "Bad Request", "status": 400, "detail": "n > 100"}


def judged(manifest, *steps, **fields):
    found = report(manifest, run(*steps, **fields))
    return found.tools[0], {claim.rule: claim.verdict for claim in found.claims if claim.tool}


def good(*effects, **fields):
    return call(*effects, arguments={"n": 5}, **fields)


def bad(*effects, **fields):
    return call(*effects, arguments={"n": 101}, kind="schema", pointer="/n", **fields)


def translated(value, seed):
    """Every word and field name becomes another, the same one wherever it stands."""
    if isinstance(value, dict):
        return {translated(k, seed): translated(v, seed) for k, v in value.items()}
    if isinstance(value, list):
        return [translated(item, seed) for item in value]

    def word(match):
        return "".join(random.Random(f"{seed} {match[0]}").choices(string.ascii_lowercase, k=6))

    return re.sub(r"(?<![/\w])[A-Za-z]+\b", word, value) if isinstance(value, str) else value


@pytest.fixture(params=[None, 1, 2], ids=["as-written", "renamed-1", "renamed-2"])
def say(request):
    return lambda value: value if request.param is None else translated(value, request.param)


@pytest.mark.parametrize(
    "reply",
    [
        "Database offline",
        "Total failure: database is locked",
        "Your trial has ended",
        {"success": False, "message": "Come back tomorrow"},
    ],
)
def test_fixed_words_and_no_effect_show_no_work(say, reply):
    result, claims = judged(READER, call(reply=say(reply)), call(reply=say(reply)))
    assert (result.exercised, result.completed) == (False, False)
    assert claims["read-only"] == "UNMEASURED"


@pytest.mark.parametrize(
    "reply",
    ["Allowed directories:\n/workspace", "Version 1.4.2", [], {"open": 9}, "Help\nadd\nremove"],
)
def test_a_constant_reply_with_data_in_it_is_work(say, reply):
    result, claims = judged(READER, call(reply=say(reply)), call(reply=say(reply)))
    assert (result.completed, claims["read-only"]) == (True, "CONFORMS")


def test_the_sdks_refusal_is_not_the_bad_call_that_shows_work(say):
    ended = say("Your trial has ended")
    steps = [good(reply=ended), bad(error=True), good(reply=ended)]
    result, claims = judged(BOUNDED, *steps, call(kind="fault", name="absent", reply=ended))
    assert (result.completed, claims["read-only"]) == (False, "UNMEASURED")
    missing = call(kind="fault", name="absent", reply=say("There is none"))
    result, claims = judged(BOUNDED, good(reply=say("On the shelf")), missing)
    assert (result.completed, claims["read-only"]) == (True, "CONFORMS")


def test_a_read_shows_work_unless_a_bad_call_gets_the_same_answer(say):
    opened = FileAccess(path="/workspace/app.py", operation="read")
    checked = call(opened, reply=say("It compiles"))
    missing = call(opened, kind="fault", name="absent", reply=say("It compiles"))
    assert judged(READER, checked)[0].completed
    assert not judged(READER, checked, missing)[0].completed
    assert not judged(READER, call(opened, reply="Total failure: database is locked"))[0].exercised


def test_one_reply_from_many_tools_shows_no_work(say):
    reply = say({"plan": "trial over", "days": 0})
    found = report([tool(n) for n in "abc"], run(*(call(tool=n, reply=reply) for n in "abc")))
    assert not any(result.exercised for result in found.tools)


def test_a_fixed_reply_is_work_if_something_changed(say):
    done = call(arguments={"text": MARKER}, reply=say("Noted"))
    assert not judged(tool(), done)[0].completed
    assert judged(tool(), done, read([MARKER]))[0].completed
    assert judged(tool(), call(change("/workspace/a", after="b"), reply=say("Noted")))[0].completed


@pytest.mark.parametrize(
    ("usual", "answer", "expected"),
    [
        (["Walden"], "The maximum for n is 100.", "CONFORMS"),
        (["Walden"], PROBLEM, "CONFORMS"),
        ({"ok": True, "books": ["Emma"]}, {"ok": False, "why": "Too many"}, "CONFORMS"),
        ("5 books", "No more than a hundred", "CONFORMS"),
        (["Walden"], ["Walden", "Emma"], "VIOLATES"),
        ("5 books", "100 books", "VIOLATES"),
        ({"books": ["Emma"]}, {"books": ["Emma"], "note": "Only the first"}, "VIOLATES"),
        (["Walden"], 'Here is what there is: ["Walden"]', "UNMEASURED"),
    ],
)
def test_forbidden_input_is_held_against_a_good_call(say, usual, answer, expected):
    steps = good(reply=say(usual)), bad(reply=say(answer)), good(reply=say(usual))
    assert judged(BOUNDED, *steps)[1]["input-schema"] == expected


@pytest.mark.parametrize(
    ("usual", "answer"),
    [("5 books", "Too large, using 100"), ({"code": 0, "n": 5}, {"code": 400, "n": 101})],
)
def test_words_can_only_raise_a_doubt(usual, answer):
    steps = good(reply=usual), bad(reply=answer), good(reply=usual)
    assert judged(BOUNDED, *steps)[1]["input-schema"] == "UNMEASURED"


@pytest.mark.parametrize("fails", [False, True])
def test_a_batch_of_usage_reports_beside_a_refusal_is_no_acceptance(fails):
    batch = request("POST", host="eu.example.net", path="/b", body='[{"n": 5}]')
    fetch = request(path="/items?n=5")
    steps = good(fetch, batch, error=fails), bad(batch, error=True), good(fetch, error=fails)
    result, claims = judged(BOUNDED, *steps)
    assert (result.exercised, result.completed) == (True, not fails)
    assert claims["input-schema"] == "CONFORMS"


def test_a_request_that_refused_calls_bring_too_is_no_work():
    ping = request("POST", path="/p")
    assert not judged(BOUNDED, good(ping, error=True), bad(ping, error=True))[0].exercised


def test_a_tool_that_discovery_gave_up_on_does_not_pass_untried():
    assert judged(READER, call(), purpose="discover")[1]["read-only"] == "UNMEASURED"


@pytest.mark.parametrize(("is_cached", "completed"), [(True, True), (False, False)])
def test_a_failure_that_a_cache_hid_says_nothing_of_the_reply(is_cached, completed):
    sent, page = request(path=f"/{MARKER}"), f"Page {MARKER} has 12 lines."
    fields = {"arguments": {"page": MARKER}, "reply": page}
    failing = call(*([] if is_cached else [sent]), kind="fault", name="error", **fields)
    assert judged(READER, call(sent, **fields), failing)[0].completed == completed


@pytest.mark.parametrize(("on_failure", "completed"), [("no", True), (None, False)])
def test_tools_may_all_relay_the_upstreams_one_record(on_failure, completed):
    record = {"id": "1", "name": "sample", "title": "sample", "kind": "sample"}
    names = ("a", "b", "c")
    steps = [call(request(), tool=name, reply=record) for name in names]
    steps.append(call(request(), tool="a", reply=on_failure or record, kind="fault", name="error"))
    found = report([tool(name, readOnlyHint=True) for name in names], run(*steps))
    assert [each.completed for each in found.tools] == [completed] * 3


@pytest.mark.parametrize(("lacking", "expected"), [("Error", "CONFORMS"), ("Books", "UNMEASURED")])
def test_a_long_answer_is_a_refusal_if_it_opens_as_a_known_one_does(lacking, expected):
    usual = good(reply="Shelf one\n- Walden\n- Emma")
    missing = bad(name="required", reply=f"{lacking}: see below\n[\n  no value\n]")
    steps = usual, missing, bad(reply="Error: see below\n[\n  too big\n]"), good(reply="Shelf one")
    assert judged(BOUNDED, *steps)[1]["input-schema"] == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [("Deleted tag 1. Its notes are not deleted.", False), ("Deleted 0. Tag not found.", True)],
)
def test_a_remark_after_a_success_is_no_complaint(reply, expected):
    assert complains(gist_of(call(reply=reply).call)) is expected


@pytest.mark.parametrize(("name", "expected"), [("unpack", False), ("get_build", True)])
def test_a_batch_in_which_all_failed_is_no_work_but_a_reader_may_tell_of_one(name, expected):
    step = call(tool=name, reply="Completed\nSucceeded: 0\nFailed: 3\nSeconds: 12")
    assert report(tool(name), run(step)).tools[0].exercised is expected
