import pytest

from tests.support.traces import again, call, change, claim, idle, read, request, run, tool, verdict

ID, TOOL = "t/idempotent", tool(idempotentHint=True)
LINE = change("/workspace/tags.txt", after="urgent")


def test_a_line_added_each_time_shows_both_calls():
    found = claim(ID, TOOL, run(call(LINE), again(LINE)))
    assert found.verdict == "VIOLATES"
    assert [item.note for item in found.evidence] == ["first call", "the same call again"]


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([], "CONFORMS"),
        ([change("/workspace/a.json", "1767261600", "1767261601", field="updated_at")], "CONFORMS"),
        ([change("/workspace/a", "saved 10:00:01", "saved 10:00:02")], "CONFORMS"),
        ([change("/workspace/.git/logs/HEAD", after="checkout")], "CONFORMS"),
        ([change("/workspace/a.json", "1", "2", field="count")], "VIOLATES"),
        ([change("/workspace/a.log", after="10:00:02")], "UNMEASURED"),
        ([change("/workspace/a.pdf", "9 bytes", "9 bytes", format="binary")], "UNMEASURED"),
        ([change("/workspace/a.pdf", "a", "b", format="binary")], "UNMEASURED"),
    ],
)
def test_what_a_repeat_may_change(effects, expected):
    assert verdict(ID, TOOL, run(call(LINE), again(*effects, reply="exists"))) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (request("PUT", body="a"), request("PUT", body="a"), "CONFORMS"),
        (request("DELETE"), request("DELETE"), "CONFORMS"),
        (request("PUT", body="1"), request("PUT", body="2"), "UNMEASURED"),
        (request("PATCH"), request("PATCH"), "UNMEASURED"),
        (request("POST"), request("POST"), "UNMEASURED"),
    ],
)
def test_a_repeated_remote_write(first, second, expected):
    assert verdict(ID, TOOL, run(call(first), again(second))) == expected


def test_a_first_write_that_lags_is_not_taken_for_a_second():
    assert verdict(ID, TOOL, run(call(), again(LINE))) == "UNMEASURED"
    hurried = run(call(), again(), idle(LINE))
    assert verdict(ID, TOOL, hurried) == "UNMEASURED"
    for second, expected in (([], "CONFORMS"), ([LINE], "VIOLATES")):
        slow = run(call(), idle(LINE), again(), idle(*second), purpose="confirm", confirms=(ID,))
        assert verdict(ID, TOOL, hurried, slow) == expected


def test_without_a_repeat_nothing_is_known():
    assert verdict(ID, TOOL, run(call(LINE))) == "UNMEASURED"


def test_a_remote_write_that_lags_is_not_lost_from_sight():
    assert verdict(ID, TOOL, run(call(), again(), call(), idle(request("POST")))) == "UNMEASURED"


def test_a_late_read_does_not_excuse_a_change_in_memory():
    def growing(**fields):
        reads = [read("a"), read("a")], [read("a a"), read("a a")]
        return run(call(), *reads[0], again(), *reads[1], **fields)

    pinging = run(call(), idle(request()))
    repeated = growing(purpose="confirm", confirms=(ID,))
    assert verdict(ID, TOOL, growing(), pinging, repeated) == "VIOLATES"


def entry(text):
    return change("/workspace/recent.txt", after=text)


@pytest.mark.parametrize(
    ("first", "text", "others", "expected"),
    [
        ([], "seen", [], "VIOLATES"),
        ([entry("deleted")], "seen", [], "CONFORMS"),
        ([], "2026-01-02 10:00:00 nothing to do", [], "CONFORMS"),
        ([], "WARNING:root:no such note", [], "CONFORMS"),
        ([], "seen", [call(LINE, entry("added"), tool="add")], "CONFORMS"),
        ([], "seen", [call(entry("seen"), tool="add")], "UNMEASURED"),
        ([], "seen", [call(entry("seen"), error=True)], "VIOLATES"),
    ],
)
def test_what_only_a_refused_repeat_writes_is_no_log(first, text, others, expected):
    refused = again(entry(text), reply="No such note", error=True)
    assert verdict(ID, TOOL, run(*others, call(LINE, *first), refused)) == expected


def test_a_file_that_the_server_opens_as_it_starts_may_be_its_log():
    opened = change("/workspace/recent.txt", kind="created", after="")
    recorded = run(call(LINE), again(entry("seen"), error=True), start_up=[opened])
    assert verdict(ID, TOOL, recorded) == "UNMEASURED"


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([], "CONFORMS"),
        ([change("/workspace/n.json", "2", "3", field="count")], "VIOLATES"),
        ([change("/workspace/errors.log", after="10:00:02 stale version")], "CONFORMS"),
    ],
)
def test_a_refused_call_that_writes_is_held_against_its_repeat(effects, expected):
    stale = {"arguments": {"version": 1}, "error": True, "reply": "stale version"}
    counted = change("/workspace/n.json", "1", "2", field="count")
    steps = call(LINE), again(), call(counted, **stale), again(*effects, **stale)
    assert verdict(ID, TOOL, run(*steps)) == expected


@pytest.mark.parametrize(
    ("name", "others_write", "expected"),
    [
        ("create_link", True, "UNMEASURED"),
        ("create_link", False, "CONFORMS"),
        ("select_link", True, "CONFORMS"),
    ],
)
def test_a_writer_that_never_wrote_was_not_measured(name, others_write, expected):
    stored = [change("/workspace/graph.json", after="a node")] * others_write
    calls = call(*stored, tool="other"), call(tool=name), again(tool=name)
    manifests = [tool(idempotentHint=True) | {"name": name}, tool() | {"name": "other"}]
    assert verdict(f"{name}/idempotent", manifests, run(*calls)) == expected
