import itertools
import json
import random
import re

import jsonschema
import pytest

from tests.support.scripted import DISCOVERY, GREETING, ScriptedPipes, error, result
from toolwitness.client import conversation, opening, session
from toolwitness.client.answers import answer
from toolwitness.client.opening import NotOpened, open_stdio
from toolwitness.client.revisions import HANDSHAKE_REVISIONS
from toolwitness.client.wire import MAX_DEPTH, decode

STATELESS = {"server/discover": lambda r: [result(r, DISCOVERY)]}


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(opening, "_GRACE_SECONDS", 0.05)


def opened(handlers, **options):
    pipes = ScriptedPipes(handlers)
    return open_stdio(pipes, **options), pipes


@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
@pytest.mark.parametrize("counter_offer", [True, False])
def test_each_handshake_revision(revision, counter_offer):
    def initialize(request):
        if counter_offer or request["params"]["protocolVersion"] == revision:
            return [result(request, {**GREETING, "protocolVersion": revision})]
        return [error(request, -32602, "Unsupported protocol version")]

    client, pipes = opened({"initialize": initialize})
    assert (client.era, client.protocol) == ("handshake", revision)
    assert pipes.seen[-1] == {"jsonrpc": "2.0", "method": "notifications/initialized"}


@pytest.mark.parametrize(
    ("discover", "era"),
    [
        (lambda r: [result(r, DISCOVERY)], "stateless"),
        (lambda r: [error(r, -32021)], "stateless"),
        (lambda r: [error(r, -32602)], "handshake"),
        (lambda r: [result(r, {})], "handshake"),
        (lambda r: [], "handshake"),
    ],
)
def test_the_era_is_found_in_one_process(discover, era):
    assert opened({"server/discover": discover})[0].era == era


def test_a_known_era_is_not_discovered_again():
    _, pipes = opened({}, era="handshake")
    assert pipes.seen[0]["method"] == "initialize"


def test_death_from_discovery_asks_for_a_fresh_process():
    with pytest.raises(NotOpened) as raised:
        opened({"server/discover": lambda r: [b"Traceback\n", b""]})
    assert (raised.value.try_era, raised.value.stray_text) == ("handshake", "Traceback")


def slow_starter(initialize):
    late = [result({"id": 1}, DISCOVERY)]
    return {"server/discover": lambda r: [], "initialize": lambda r: [*late, initialize(r)]}


def test_the_era_does_not_depend_on_how_fast_a_server_starts():
    assert opened(slow_starter(lambda r: error(r, -32022)))[0].era == "stateless"
    with pytest.raises(NotOpened) as raised:
        opened(slow_starter(lambda r: result(r, GREETING)))
    assert raised.value.try_era == "stateless"


def test_input_required_is_answered_with_the_state_unchanged():
    def call(request):
        if "inputResponses" not in request["params"]:
            asked = {"where": {"method": "roots/list"}}
            wish = {"resultType": "input_required", "inputRequests": asked, "requestState": "s"}
            return [result(request, wish)]
        return [result(request, {"resultType": "complete", "got": request["params"]})]

    client, _ = opened({**STATELESS, "tools/call": call}, roots=["/my work"])
    got = client.call_tool("t", {"a": 1}, 30).result["got"]
    assert (got["requestState"], got["arguments"]) == ("s", {"a": 1})
    assert got["inputResponses"]["where"]["roots"][0]["uri"] == "file:///my%20work"
    assert got["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"


def test_endless_input_required_is_no_reply():
    wish = {"resultType": "input_required", "requestState": "s"}
    client, _ = opened({**STATELESS, "tools/call": lambda r: [result(r, wish)]})
    assert client.call_tool("t", {}, 30).silence == "timeout"


def test_a_task_only_tool_is_followed_to_its_result():
    tools = [{"name": "t", "execution": {"taskSupport": "required"}}]
    created = {"task": {"taskId": "7"}}
    client, _ = opened(
        {
            "tools/list": lambda r: [result(r, {"tools": tools})],
            "tools/call": lambda r: [result(r, created) if "task" in r["params"] else error(r, 1)],
            "tasks/result": lambda r: [result(r, {"of": r["params"]["taskId"]})],
        }
    )
    client.list_all("tools/list", "tools")
    assert client.call_tool("t", {}, 30).result == {"of": "7"}


@pytest.mark.parametrize(
    ("following", "count", "complete"),
    [
        (lambda n: str(n + 1) if n < 2 else None, 3, True),
        (lambda n: "", 1, True),
        (lambda n: "1", 1, False),
        (lambda n: str(n + 1), session.MAX_PAGES, False),
    ],
)
def test_paging_ends(following, count, complete):
    def page(request):
        n = int(request["params"].get("cursor", 0))
        return [result(request, {"tools": [{"name": str(n)}, 5], "nextCursor": following(n)})]

    client, _ = opened({"tools/list": page})
    assert len(client.list_all("tools/list", "tools")) == count
    assert ("tools/list" not in client.incomplete) == complete


@pytest.mark.parametrize(
    ("after", "names"),
    [
        (lambda r: result(r, {"tools": [{"name": "b"}]}), ["a", "b"]),
        (lambda r: result(r, {"tools": [{"name": "a"}], "nextCursor": ""}), ["a"]),
        (lambda r: error(r, -32602), ["a"]),
    ],
    ids=["a second page", "the first again", "refused"],
)
def test_an_empty_cursor_is_followed_in_the_stateless_era(after, names):
    def page(request):
        first = result(request, {"tools": [{"name": "a"}], "nextCursor": ""})
        return [after(request) if "cursor" in request["params"] else first]

    client, _ = opened({**STATELESS, "tools/list": page})
    assert [tool["name"] for tool in client.list_all("tools/list", "tools")] == names
    assert not client.incomplete


def test_a_servers_request_is_not_taken_for_the_reply_with_its_id():
    def call(request):
        asks = [{"jsonrpc": "2.0", "id": request["id"], "method": m} for m in ("ping", "what")]
        return [*asks, result(request, {"done": True})]

    client, pipes = opened({"tools/call": call})
    assert client.call_tool("t", {}, 30).result == {"done": True}
    assert (pipes.seen[-2]["result"], pipes.seen[-1]["error"]["code"]) == ({}, -32601)


def test_a_late_reply_is_kept_and_answers_nothing_else():
    def call(request):
        if request["params"]["name"] == "slow":
            return []
        late = [result({"id": request["id"] - 1}, {"late": True}), error({"id": None}, -32603)]
        return [*late, result(request, {"late": False})]

    client, _ = opened({"tools/call": call})
    assert client.call_tool("slow", {}, 0.02).silence == "timeout"
    assert client.call_tool("fast", {}, 30).result == {"late": False}
    assert client.messages[-3].body["result"] == {"late": True}


def test_text_on_stdout_is_kept_and_passed_over():
    def call(request):
        return [b"\xff hello\n", b"working..." + json.dumps(result(request, {})).encode()]

    client, _ = opened({"tools/call": call})
    assert client.call_tool("t", {}, 30).result == {}
    assert [m.body for m in client.messages[-3:-1]] == ["\ufffd hello", "working..."]


def test_a_flood_ends_at_the_timeout_and_is_not_all_kept(monkeypatch):
    monkeypatch.setattr(conversation, "MAX_KEPT_MESSAGES", 10)
    change = "notifications/tools/list_changed"
    noise = ({"method": f"n/{n}" if n != 300 else change} for n in itertools.count())
    client, _ = opened({"tools/call": lambda r: noise})
    assert client.call_tool("t", {}, 0.3).silence == "timeout"
    assert len(client.messages) == 10
    assert client.notified(change)


def depth(value):
    return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0


def test_hostile_json_becomes_storable():
    deep = "[" * 400 + '"inside"' + "]" * 400
    [body] = decode(f'{{"a":[NaN,-Infinity,1e999,{"9" * 5000}],"b":{deep}}}'.encode())
    assert body["a"] == ["NaN", "-Infinity", "1e999", "9" * 5000]
    assert depth(body["b"]) < MAX_DEPTH
    assert "inside" in json.dumps(body, allow_nan=False)
    assert isinstance(decode(b"[" * 200_000)[0], str)


def test_elicited_values_fit_the_schema():
    fields = {
        "mail": {"type": "string", "format": "email"},
        "long": {"type": "string", "minLength": 20},
        "short": {"type": "string", "maxLength": 2},
        "low": {"type": "integer", "maximum": -2.5},
        "part": {"type": "number", "minimum": 0.2, "maximum": 0.4},
        "pick": {"type": "string", "oneOf": [{"const": "a", "title": "A"}]},
        "many": {"type": "array", "minItems": 2, "items": {"enum": ["x", "y", "z"]}},
        "sure": {"type": "boolean"},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    reply = answer("elicitation/create", {"requestedSchema": schema})
    assert reply["action"] == "accept"
    jsonschema.validate(reply["content"], schema, format_checker=jsonschema.FormatChecker())


WORDS = re.findall(
    r"\S+",
    """id method params result error code tools nextCursor name inputSchema properties
    x-mcp-header execution taskSupport required task taskId resultType input_required inputRequests
    requestState supportedVersions capabilities serverInfo protocolVersion _meta requestedSchema
    type array integer enum items minimum minLength format oneOf elicitation/create roots/list""",
)


def junk(rng, levels=4):
    if levels == 0 or rng.random() < 0.25:
        return rng.choice([*WORDS, None, True, -1, 2, 10**400, float("nan"), "\ud800", "", [], {}])
    if rng.random() < 0.2:
        return [junk(rng, levels - 1) for _ in range(3)]
    return {word: junk(rng, levels - 1) for word in rng.sample(WORDS, 5)}


@pytest.mark.parametrize("seed", range(40))
def test_no_reply_breaks_the_client(seed):
    rng = random.Random(seed)

    def reply(request):
        form = {"requestedSchema": {"properties": {str(n): junk(rng, 1) for n in range(30)}}}
        ask = {"id": junk(rng, 1), "method": "elicitation/create", "params": form}
        body = {"tools": [{"name": "t", "inputSchema": junk(rng, 2)}], rng.choice(WORDS): junk(rng)}
        last = {"id": request["id"], rng.choice(["result", "error"]): rng.choice([body, junk(rng)])}
        return [rng.randbytes(20), json.dumps(junk(rng, 2)).encode(), ask, last]

    handlers = dict.fromkeys(("tools/list", "tools/call", "tasks/result"), reply)
    client, _ = opened({**handlers, **(STATELESS if seed % 2 else {})})
    assert all(isinstance(tool, dict) for tool in client.list_all("tools/list", "tools"))
    assert client.call_tool("t", junk(rng, 2), 30).silence != "crash"
    received = [message.body for message in client.messages if message.direction == "received"]
    assert json.dumps(received, allow_nan=False)


def test_a_task_is_polled_to_its_end_and_its_questions_are_answered_once():
    asking = {"status": "input_required", "inputRequests": {"q": {"method": "elicitation/create"}}}
    states = iter([asking, asking, {"status": "failed", "error": {"code": 1, "message": "full"}}])
    handlers = {
        "tools/call": lambda r: [result(r, {"resultType": "task", "taskId": "7"})],
        "tasks/get": lambda r: [result(r, next(states))],
        "tasks/update": lambda r: [result(r, {})],
    }
    client, pipes = opened(STATELESS | handlers)
    assert client.call_tool("slow", {}, 30, "decline").error["message"] == "full"
    [update] = [m["params"] for m in pipes.seen if m["method"] == "tasks/update"]
    assert (update["taskId"], update["inputResponses"]) == ("7", {"q": {"action": "decline"}})
    declared = update["_meta"]["io.modelcontextprotocol/clientCapabilities"]["extensions"]
    assert set(declared) == {"io.modelcontextprotocol/tasks", "io.modelcontextprotocol/ui"}


def test_a_task_that_never_ends_is_a_timeout():
    working = {"resultType": "task", "taskId": "7", "status": "working", "pollIntervalMs": 10**30}
    handlers = dict.fromkeys(("tools/call", "tasks/get"), lambda r: [result(r, working)])
    assert opened(STATELESS | handlers)[0].call_tool("slow", {}, 0.1).silence == "timeout"


def test_a_template_is_filled_plainly_and_then_strictly():
    client, pipes = opened({})
    client.call_tool("resource:notes://{name}{?page}", {"name": "../a b"}, 30)
    uris = [m["params"]["uri"] for m in pipes.seen if m["method"] == "resources/read"]
    assert uris == ["notes://../a%20b", "notes://..%2Fa%20b"]
