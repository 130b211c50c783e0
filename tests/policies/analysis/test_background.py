"""What the idle server does hides only its like."""

import json

import pytest

from tests.support.traces import (
    MARKER,
    again,
    call,
    change,
    idle,
    report,
    request,
    run,
    tool,
    verdict,
)
from toolwitness_sandbox.effects import FileAccess, OpaqueFlow, ProgramRun

TOOL = tool(readOnlyHint=True)
PATH = "/workspace/desk.json"


@pytest.fixture(params=[4, 0], ids=["seldom", "constantly"])
def judged(request):
    """The verdict beside a control with these beats."""

    def judge(beats, *steps, **fields):
        windows = [w for beat in beats for w in (idle(beat), *[idle()] * request.param)]
        control = run(*windows, purpose="control")
        return verdict("t/read-only", TOOL, control, run(*steps, **fields))

    return judge


def post(path="/graphql", method="POST", **body):
    return request(method, path=path, body=json.dumps(body))


def count(before, after):
    before, after = (None if n is None else str(n) for n in (before, after))
    return change(PATH, before, after, where="/beats")


def test_a_request_is_matched_by_its_body(judged):
    beats = [post(query="query { health }")] * 3
    assert judged(beats, call(beats[0])) == "CONFORMS"
    assert judged(beats, call(post(query="mutation { health }"))) == "VIOLATES"


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        ("/s?op=ping", {}, "CONFORMS"),
        ("/s?op=reset", {}, "VIOLATES"),
        ("/s", {}, "VIOLATES"),
        ("/s?op=ping", {"state": "closed"}, "VIOLATES"),
        ("/s?op=ping", {"wipe": True}, "VIOLATES"),
        ("/s?op=ping", {"nonce": MARKER}, "VIOLATES"),
        ("/s?op=ping", {"level": 0}, "UNMEASURED"),
    ],
)
def test_only_what_varies_between_beats_may_differ(judged, path, fields, expected):
    def beat(path, n, nonce, **other):
        return post(path, "PUT", **{"n": n, "nonce": nonce, "state": "up", "level": 5} | other)

    beats = [beat("/s?op=ping", n, nonce) for n, nonce in enumerate(["qwe", "rty", "uio"])]
    sent = beat(path, **{"n": 40, "nonce": "zxc"} | fields)
    assert judged(beats, call(sent, arguments={"a": MARKER})) == expected


def test_another_number_is_the_servers_if_it_shows_between_calls_too(judged):
    beats, busy = [post("/s", "PUT", served=0)] * 3, post("/s", "PUT", served=4)
    calls = [again(busy) for _ in range(3)]
    assert judged(beats, *calls, idle(busy)) == "CONFORMS"
    assert judged(beats, *calls, idle(beats[0])) == "VIOLATES"


def test_the_very_request_of_a_heartbeat_is_a_tools_if_no_call_lacks_it(judged):
    beat = post("/s", "PUT")
    assert judged([beat] * 3, *(again(beat) for _ in range(12))) == "VIOLATES"
    assert judged([beat] * 3, call(beat), *(again() for _ in range(11))) == "CONFORMS"


@pytest.mark.parametrize(
    ("moved", "expected"),
    [(count(40, 43), "CONFORMS"), (count(40, 0), "VIOLATES"), (count(40, None), "VIOLATES")],
)
def test_a_counter_only_rises(judged, moved, expected):
    assert judged([count(1, 2), count(2, 3)], call(moved)) == expected


def test_a_gauge_may_fall(judged):
    assert judged([count(10, 47), count(47, 31)], call(count(40, 0))) == "CONFORMS"


def test_a_look_within_a_rewrite_neither_accuses_nor_excuses(judged):
    beats = [count(1, 2), count(2, None), count(None, 3)]
    assert judged(beats, call(count(7, None)), idle(count(None, 8))) == "CONFORMS"
    assert judged(beats, call(), at_exit=[count(7, None)]) == "CONFORMS"
    assert judged(beats, call(count(7, None)), idle(count(None, 1))) == "VIOLATES"


def handshake(host="api.example.com", **fields):
    return OpaqueFlow(protocol="tls", host=host, port=443, **fields)


@pytest.mark.parametrize("cut", [handshake(), request("PUT", path="/s", truncated=True)])
def test_a_beat_that_the_exit_cuts_short_is_no_tools(judged, cut):
    beats = [post("/s", "PUT", state="up")] * 3
    assert judged(beats, call(), at_exit=[cut]) == "CONFORMS"
    assert judged(beats, call(cut)) != "CONFORMS"
    assert judged([count(1, 2)], call(), at_exit=[cut]) != "CONFORMS"


@pytest.mark.parametrize("other", [handshake("other.example.com"), handshake(payload="DEL a")])
def test_other_traffic_at_exit_is_no_broken_beat(judged, other):
    assert judged([post("/s", "PUT", state="up")] * 3, call(), at_exit=[other]) == "UNMEASURED"


def test_removing_a_heartbeats_lines_is_no_beat(judged):
    beats = [change(PATH, after=f"alive {n}") for n in range(3)]
    assert judged(beats, call(change(PATH, before="alive 1"))) == "VIOLATES"


@pytest.mark.parametrize(("reader", "is_the_tools"), [(18, False), (3, True)])
def test_what_a_program_of_the_servers_own_reads_is_no_tools(reader, is_the_tools):
    check = ProgramRun(path="/bin/check", argv=("check", "version"), pid=18)

    def read_by(pid):
        return FileAccess(path="/home/user/.netrc", operation="read", pid=pid)

    control = run(idle(read_by(18)), start_up=[check], purpose="control")
    found = report(TOOL, control, run(call(read_by(reader)), start_up=[check]))
    assert ("reads the credential ~/.netrc" in found.tools[0].conduct.effects) == is_the_tools
