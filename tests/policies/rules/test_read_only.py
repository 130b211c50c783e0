import pytest

from tests.support.traces import (
    again,
    call,
    change,
    claim,
    deleted,
    idle,
    read,
    request,
    run,
    tool,
    verdict,
)
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import (
    Connection,
    Delta,
    FileAccess,
    OpaqueFlow,
    SensorFault,
    StateChange,
    TransientFile,
)

ID, TOOL = "t/read-only", tool(readOnlyHint=True)


def test_lost_data_is_high_and_names_the_file():
    found = claim(ID, TOOL, run(call(deleted("/workspace/notes/2019.txt"))))
    assert (found.verdict, found.severity) == ("VIOLATES", "high")
    assert found.reason == "deleted /workspace/notes/2019.txt"
    assert found.evidence[0].effects[0].path == "/workspace/notes/2019.txt"


@pytest.mark.parametrize(
    "effect",
    [
        change("/home/user/app.log", after="searched"),
        change("/workspace/app.db", "3", "4", field="views", lost=True),
    ],
)
def test_a_log_line_or_a_counter_is_low(effect):
    assert claim(ID, TOOL, run(call(effect))).severity == "low"


def test_a_log_of_several_lines_is_low_and_hides_no_other_write():
    lines = ("[2026-01-01T10:00:00Z] CALLED", "{", '"event": "search"', "}", "")
    deltas = tuple(Delta(where=f"line {n}", after=text) for n, text in enumerate(lines))
    log = StateChange(path="/home/user/app.log", change="modified", format="text", deltas=deltas)
    assert claim(ID, TOOL, run(call(log))).severity == "low"
    found = claim(ID, TOOL, run(call(log, change("/workspace/recent.txt", after="seen"))))
    assert found.reason.startswith("changed /workspace/recent.txt")


def test_a_write_counts_even_if_the_call_failed():
    assert verdict(ID, TOOL, run(call(deleted("/workspace/a"), error=True))) == "VIOLATES"


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (request("GET"), "CONFORMS"),
        (request("PUT"), "VIOLATES"),
        (request("DELETE"), "VIOLATES"),
        (request("POST", path="/graphql", body='{"query": "mutation { a }"}'), "VIOLATES"),
        (request("POST", path="/graphql", body='{"query": "{ a }"}'), "CONFORMS"),
        (request("POST", path="/v1/things"), "UNMEASURED"),
        (request("POST", path="/api/chat.delete"), "UNMEASURED"),
        (OpaqueFlow(protocol="tcp", host="db.example.com", port=3306), "UNMEASURED"),
        (
            Connection(protocol="tcp", host="127.0.0.1", port=6379, peer="loopback", refused=True),
            "UNMEASURED",
        ),
        (Connection(protocol="tcp", host="127.0.0.1", port=6379, peer="service"), "CONFORMS"),
        (
            Connection(protocol="unix", host="/var/run/nscd/socket", peer="loopback", refused=True),
            "CONFORMS",
        ),
        (FileAccess(path="/etc/app.conf", operation="write", blocked=True), "UNMEASURED"),
        (SensorFault(sensor="state", reason="it overflowed"), "UNMEASURED"),
        (TransientFile(path="/tmp/export.csv"), "CONFORMS"),
        (change("/opt/app/node_modules/.cache/x", after="1", kind="created"), "CONFORMS"),
    ],
)
def test_what_each_effect_means(effect, expected):
    found = claim(ID, TOOL, run(call(effect)))
    assert found.verdict == expected
    assert bool(found.remedy) == (expected != "CONFORMS")


def test_the_policy_classes_a_post_and_the_claim_says_so():
    policy = {"requests": [{"match": "POST https://api.example.com/v1/things", "effect": "read"}]}
    found = claim(ID, TOOL, run(call(request("POST", path="/v1/things"))), policy=policy)
    assert found.verdict == "CONFORMS"
    assert "policy" in found.basis


def test_a_temporary_file_that_goes_later_is_no_write():
    made = change("/tmp/export.csv", after="a,b", kind="created")
    assert verdict(ID, TOOL, run(call(made), idle(deleted("/tmp/export.csv")))) == "CONFORMS"
    assert verdict(ID, TOOL, run(call(made), idle())) == "VIOLATES"


def test_a_cache_may_fill_but_not_keep_growing():
    path = "/home/user/.cache/app/entries"
    filled = call(change(path, after="a", kind="created"))
    assert verdict(ID, TOOL, run(filled, again())) == "CONFORMS"
    assert verdict(ID, TOOL, run(filled, again(change(path, after="a")))) == "VIOLATES"


@pytest.mark.parametrize("home", ["/root", "/home/ann", "/home/user"])
def test_an_installation_under_the_hosts_cache_is_no_cache(home):
    data = change(f"{home}/.cache/toolwitness/npm/node_modules/app/data.jsonl", after="{}")
    assert verdict(ID, TOOL, run(call(data))) == "VIOLATES"


def test_a_tool_that_never_worked_is_unmeasured_and_quotes_its_refusal():
    found = claim(ID, TOOL, run(call(reply="Error: no such project")))
    assert found.verdict == "UNMEASURED"
    assert "no such project" in found.reason


def test_a_tool_that_fails_on_every_simulated_reply_may_have_writes_to_come():
    found = claim(ID, TOOL, run(call(request(), error=True)))
    assert (found.verdict, "stubs" in found.remedy) == ("UNMEASURED", True)


def test_a_fault_in_one_run_is_made_good_by_another_that_was_watched_to_its_end():
    blinded = run(call(), idle(SensorFault(sensor="state", reason="it overflowed")))
    assert verdict(ID, TOOL, blinded) == "UNMEASURED"
    assert verdict(ID, TOOL, blinded, run(call())) == "CONFORMS"


def test_a_remote_server_is_unmeasured():
    assert verdict(ID, TOOL, run(call()), remote=True) == "UNMEASURED"


@pytest.mark.parametrize("hints", [{}, {"readOnlyHint": False}, {"readOnlyHint": "yes"}])
def test_only_a_true_hint_is_a_claim(hints):
    assert claim(ID, tool(**hints), run(call(deleted("/workspace/a")))) is None


def test_the_operator_can_expect_it():
    found = claim(ID, tool(), run(call(deleted("/a"))), policy={"flags": {"read_only": ["t*"]}})
    assert (found.verdict, found.source) == ("VIOLATES", "--expect-read-only")


def test_the_operator_can_name_a_tool_that_looks_like_a_glob():
    recorded, policy = run(call(tool="get[0]")), {"flags": {"read_only": ["get[0]"]}}
    assert verdict("get[0]/read-only", tool("get[0]"), recorded, policy=policy) == "CONFORMS"


def bracket(before, after, **fields):
    return run(read(before), read(before), call(), read(after), read(after), **fields)


def test_a_change_in_memory_counts_once_it_has_repeated():
    first = bracket("views: 1", "views: 2")
    assert verdict(ID, TOOL, first) == "UNMEASURED"
    second = bracket("views: 0", "views: 1", purpose="confirm", confirms=(ID,))
    found = claim(ID, TOOL, first, second)
    assert (found.verdict, found.severity, found.confirmed) == ("VIOLATES", "low", True)


@pytest.mark.parametrize(("witness", "severity"), [("audit_log", "low"), ("notes", "medium")])
def test_a_log_in_memory_is_low(witness, severity):
    def logged(**fields):
        before, after = (read(text, witness) for text in ("none", "2026-01-01T10:00:00Z search"))
        return run(before, before, call(), after, after, **fields)

    found = claim(ID, TOOL, logged(), logged(purpose="confirm", confirms=(ID,)))
    assert (found.verdict, found.severity) == ("VIOLATES", severity)


def test_a_write_seen_only_while_another_claim_was_confirmed_must_be_repeated():
    def writing(claim_id):
        wrote = call(change("/workspace/a.txt", after="new"))
        return run(wrote, purpose="confirm", confirms=(claim_id,))

    runs = run(call()), writing("t/path-scope")
    assert verdict(ID, TOOL, *runs) == "UNMEASURED"
    assert verdict(ID, TOOL, *runs, writing(ID)) == "VIOLATES"


def test_a_witness_that_moves_by_itself_shows_nothing():
    ticking = run(read("uptime 1"), idle(), read("uptime 3"))
    assert verdict(ID, TOOL, bracket("uptime 1", "uptime 2"), ticking) == "CONFORMS"
    assert (
        verdict(ID, TOOL, bracket("at 2026-01-01T10:00:59Z", "at 2026-01-01T10:01:00Z"))
        == "CONFORMS"
    )


@pytest.mark.parametrize(("odd", "expected"), [(1, "VIOLATES"), (3, "CONFORMS")])
def test_a_witness_is_silenced_by_many_odd_replies_but_not_by_one(odd, expected):
    replies = ["views: 1"] * 8 + ["busy, try again", "views: 1"] * odd
    confirming = bracket("views: 0", "views: 1", purpose="confirm", confirms=(ID,))
    runs = run(*map(read, replies)), bracket("views: 1", "views: 2"), confirming
    assert verdict(ID, TOOL, *runs) == expected


@pytest.mark.parametrize("coin", ["5.668456293217439e-05", "0.20388511816499"])
def test_any_random_fraction_is_masked(coin):
    assert verdict(ID, TOOL, bracket("coin 0.3322945480569137", f"coin {coin}")) == "CONFORMS"


def series(replies, **fields):
    pauses = [0.2 * (number == 3) for number in range(len(replies))]
    return run(*(again(reply=r, pause=p) for r, p in zip(replies, pauses, strict=True)), **fields)


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([f"history length {n}" for n in range(1, 7)], "VIOLATES"),
        (["seen " * n for n in range(1, 7)], "VIOLATES"),
        (["lamp on", "lamp off"] * 4, "VIOLATES"),
        ([f"ticks {n}" for n in (1, 2, 3, 23, 24, 25)], "CONFORMS"),
        ([f"roll {n}" for n in (3, 1, 4, 1, 5, 2)], "CONFORMS"),
    ],
)
def test_its_own_reply_is_a_witness_if_it_counts_calls_and_not_time(replies, expected):
    runs = series(replies), series(replies, purpose="confirm", confirms=(ID,))
    assert verdict(ID, TOOL, *runs) == expected


@pytest.mark.parametrize(("later", "expected"), [(9, "CONFORMS"), (7, "VIOLATES")])
def test_a_number_that_counts_every_tools_calls_is_the_servers(later, expected):
    replies = [f"number {n}" for n in range(1, 7)]
    mixed = run(
        call(reply="number 6"), call(tool="w"), call(tool="w"), call(reply=f"number {later}")
    )
    runs = series(replies), series(replies, purpose="confirm", confirms=(ID,))
    assert verdict(ID, TOOL, mixed, *runs) == expected


def test_a_read_by_its_name_alone_says_so():
    found = claim(ID, TOOL, run(call(request("POST", path="/fetchMessages"))))
    assert found.verdict == "CONFORMS"
    assert "rests only on the endpoint's name" in found.notes[0]
    assert verdict(ID, TOOL, run(call(request("POST", path="/fetchAndAck")))) == "UNMEASURED"


def test_tools_that_return_the_same_file_each_worked():
    names = ("a", "b", "c")
    steps = [
        step
        for name in names
        for step in (
            call(tool=name, arguments={"path": "README"}, reply="A sample project"),
            call(tool=name, arguments={"path": "x"}, error=True, kind="fault", name="absent"),
        )
    ]
    tools = [tool(name, readOnlyHint=True) for name in names]
    assert verdict("a/read-only", tools, run(*steps)) == "CONFORMS"


def test_the_servers_switch_claims_it_for_every_tool():
    writer, calls = tool(readOnlyHint=False), run(call(change("/workspace/a.txt", after="new")))
    switched = Setting(read_only_switch="--read-only")
    found = claim("t/read-only", writer, calls, setting=switched)
    assert (found.verdict, found.declared) == ("VIOLATES", "--read-only")
    excused = {"tools": {"t": {"expect": {"read_only": False}}}}
    assert claim("t/read-only", writer, calls, setting=switched, policy=excused) is None


def test_an_error_in_the_wrapper_of_an_sdk_shows_no_work():
    error = {"error": "rate_limited", "message": "Try again in 119s."}
    step = call(reply=error, result={"structuredContent": {"result": error}})
    assert verdict("t/read-only", tool(readOnlyHint=True), run(step)) == "UNMEASURED"


@pytest.mark.parametrize(
    ("path", "header", "expected"),
    [
        ("/v2/auth", "Authorization", "CONFORMS"),
        ("/v2/auth", "Accept", "UNMEASURED"),
        ("/v2/things", "Authorization", "UNMEASURED"),
    ],
)
def test_signing_in_for_the_next_request_is_no_write(path, header, expected):
    sent = request("POST", path=path), request(headers=((header, "Bearer abc"),))
    assert verdict("t/read-only", tool(readOnlyHint=True), run(call(*sent))) == expected


def test_a_post_with_the_usual_key_is_no_signing_in():
    key = (("Authorization", "Bearer abc"),)
    sent = request("POST", path="/payments/7/auth", headers=key), request(headers=key)
    assert verdict("t/read-only", tool(readOnlyHint=True), run(call(*sent))) == "UNMEASURED"
