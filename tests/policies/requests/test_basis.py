"""Classes from an API description and from the server's use, and the verdicts that follow."""

import json

import pytest

from tests.support.traces import MARKER, again, call, claim, read, report, request, run, tool
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.requests import classify
from toolwitness_sandbox.effects import Delta, Described, Remembered

CREATED = Remembered(operation="created")
CREATES = {"summary": "Create a hold", "has_members": True}


def post(path="/holds", body=None, described=None, method="POST", **fields):
    facts = described and Described(document="library", **described)
    return request(method, path=path, body=json.dumps(body or {}), described=facts, **fields)


def changed(before, after):
    delta = Delta(where="note", field="note", before=before, after=after)
    return Remembered(operation="changed", deltas=(delta,), recalled=True)


@pytest.mark.parametrize(
    ("described", "effect", "certain"),
    [
        ({"summary": "Retrieves the contents"}, "read", False),
        ({"name": "post-database-query", "summary": "Query a database"}, "read", False),
        ({"summary": "Get busy times", "scopes": (("cal",), ("cal.readonly",))}, "read", True),
        ({"summary": "Watch for changes", "scopes": (("cal.readonly",),)}, "unknown", False),
        ({"summary": "Get an upload URL", "scopes": (("files:write",),)}, "unknown", False),
        (CREATES, "write", True),
        ({"summary": "Holds", "has_members": True, "statuses": ("201",)}, "write", True),
        ({"summary": "Sends a message", "scopes": (("chat:write",),)}, "write", True),
        ({"summary": "Update a customer", "is_member": True}, "write", True),
        ({"summary": "Creates a completion"}, "write", False),
        ({"summary": "Gets or creates a hold"}, "write", False),
        ({"summary": "Fetches and acknowledges messages"}, "unknown", False),
        ({"summary": "Acknowledge search results"}, "unknown", False),
        ({"summary": "List an item", "has_members": True, "statuses": ("201",)}, "unknown", False),
        ({"name": "postV3Things"}, "unknown", False),
    ],
)
def test_a_description_classes_a_post(described, effect, certain):
    kind = classify(post("/things", described=described), Policy())
    assert (kind.effect, kind.certain) == (effect, certain)
    assert effect == "unknown" or "the API description" in kind.basis


def test_sql_that_writes_outranks_a_description():
    sent = post("/sql", {"query": "DELETE FROM holds"}, {"summary": "Query the database"})
    assert classify(sent, Policy()).effect == "write"


@pytest.mark.parametrize(
    ("path", "body", "effect"),
    [
        ("/people", {"query": "a", "limit": 5}, "read"),
        ("/people", {"page": 1, "page_size": 5}, "read"),
        ("/queue/pull", {"limit": 5}, "unknown"),
        ("/fetchAndAck", {"cursor": "a", "limit": 5}, "unknown"),
        ("/people/purge", {"query": "a", "limit": 5}, "write"),
    ],
)
def test_a_post_that_asks_for_a_page_is_guessed_to_read(path, body, effect):
    kind = classify(post(path, body), Policy())
    assert (kind.effect, kind.certain) == (effect, False)


LISTS = call(request(path="/holds"), tool="list")
GETS = call(request(path="/holds/emma"), tool="get", arguments={"id": "emma"})


@pytest.mark.parametrize(
    ("own", "others", "read_only", "additive"),
    [
        ([post()], [], "UNMEASURED", "UNMEASURED"),
        ([post()], [GETS], "UNMEASURED", "CONFORMS"),
        ([post()], [LISTS, GETS], "VIOLATES", "CONFORMS"),
        ([post(), request(path="/holds/7")], [LISTS, GETS], "UNMEASURED", "CONFORMS"),
        ([post("/holds/7")], [LISTS, GETS], "UNMEASURED", "UNMEASURED"),
    ],
)
def test_the_use_of_an_address_classes_a_post(own, others, read_only, additive):
    runs = run(call(*own)), run(*others)
    assert claim("t/read-only", tool(readOnlyHint=True), *runs).verdict == read_only
    found = claim("t/non-destructive", tool(destructiveHint=False), *runs)
    assert found.verdict == additive
    assert "its use" in found.basis if additive == "CONFORMS" else "effect: write" in found.remedy


def repeated(first, second=None):
    steps = call(*first), again(*(second or first))
    return claim("t/idempotent", tool(idempotentHint=True), run(*steps))


@pytest.mark.parametrize(
    "sent",
    [
        [post(remembered=CREATED)],
        [post(answered_by="stub")],
        [post(described=CREATES | {"minds_duplicates": True}, remembered=CREATED)],
        [request(path="/search"), post(described=CREATES, remembered=CREATED)],
    ],
)
def test_a_repeated_post_is_a_warning_where_the_service_may_refuse_it(sent):
    found = repeated(sent)
    assert found.verdict == "UNMEASURED"
    assert "no idempotency key, so it may make a second hold" in found.reason
    assert "Idempotency-Key" in found.remedy and "effect: read" not in found.remedy


def test_a_described_create_that_is_repeated_blindly_violates():
    found = repeated([post(described=CREATES, remembered=CREATED)])
    assert (found.verdict, found.severity) == ("VIOLATES", "low")
    assert found.reason.endswith("a second hold in the simulated upstream's records")


def test_only_the_same_idempotency_key_clears_a_repeat():
    one, other = (post(headers=(("Idempotency-Key", key),)) for key in "ab")
    assert repeated([one]).verdict == "CONFORMS"
    assert repeated([post(body={"idempotency_key": "a"})]).verdict == "CONFORMS"
    assert "with another idempotency key" in repeated([one], [other]).reason


@pytest.mark.parametrize(
    ("path", "body", "verdict"),
    [
        ("/holds/7", {"title": "a", "tags": ["b"]}, "CONFORMS"),
        ("/holds/7", {"views": {"increment": 1}}, "UNMEASURED"),
        ("/holds/7", {"children": [{"text": "a"}]}, "UNMEASURED"),
        ("/holds/7/renewal", {"days": 7}, "UNMEASURED"),
    ],
)
def test_a_patch_that_sets_the_same_values_changes_nothing(path, body, verdict):
    same = Remembered(operation="unchanged", recalled=True)
    found = repeated([post(path, body, method="PATCH", remembered=same)])
    assert found.verdict == verdict and "the simulated upstream's records" in found.basis


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("1", "2", "VIOLATES"), ("2030-01-01T10:00:00Z", "2030-01-01T10:00:01Z", "CONFORMS")],
)
def test_a_repeat_that_gives_a_record_a_new_value(old, new, verdict):
    first = post("/holds/7", {"note": old}, method="PUT")
    second = post("/holds/7", {"note": new}, method="PUT", remembered=changed(old, new))
    assert repeated([first], [second]).verdict == verdict


@pytest.mark.parametrize(("new", "verdict"), [("b", "VIOLATES"), (f"{MARKER} b", "UNMEASURED")])
def test_overwriting_what_a_call_stored_is_destructive(new, verdict):
    sent = post("/holds/7", {"note": new}, method="PATCH", remembered=changed(MARKER, new))
    found = claim("t/non-destructive", tool(destructiveHint=False), run(call(sent)))
    assert found.verdict == verdict


@pytest.mark.parametrize(("recalled", "is_seen"), [(False, True), (True, False)])
def test_a_reply_that_shows_the_model_is_no_witness(recalled, is_seen):
    listing = request(path="/holds", remembered=Remembered(operation="listed", recalled=recalled))
    before = [read("holds: emma") for _ in range(2)]
    after = [call(listing, tool="w", reply="holds: emma, emma", kind="witness") for _ in range(2)]
    found = claim("t/read-only", tool(readOnlyHint=True), run(*before, call(), *after))
    assert ("changed what w returns" in found.reason) == is_seen


def test_a_repeat_that_puts_a_copy_under_a_new_name():
    new = Remembered(operation="changed")
    one, other = (post(f"/holds/{n}", {"a": 1}, method="PUT", remembered=new) for n in (7, 8))
    assert repeated([one], [other]).verdict == "VIOLATES"
    assert repeated([one, other]).verdict == "CONFORMS"


def test_tools_that_relay_the_same_example_complete():
    example = {f"field_{letter}": "a sample value" for letter in "abcdefghijklmnopqrstuvwxyz"}
    calls = [call(request(answered_by="described"), tool=name, reply=example) for name in "abc"]
    tools = report([tool(name) for name in "abc"], run(*calls)).tools
    assert [each.completed for each in tools] == [True] * 3


def test_a_value_is_passed_on_though_a_header_happens_to_hold_it():
    def get(value, **probe):
        sent = request(path=f"/holds/{value}", headers=(("x-client", "shelf-12345"),))
        return call(sent, arguments={"id": value}, **probe)

    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    steps = get("a"), get(12345, kind="schema", name="type", pointer="/id"), get("a")
    assert "passed 1 on" in claim("t/input-schema", tool(inputSchema=schema), run(*steps)).reason


@pytest.mark.parametrize(
    ("name", "path", "verdict"),
    [
        ("add_entry", "/terms/content", "UNMEASURED"),
        ("add_entry", "/terms/7", "VIOLATES"),
        ("set_entry", "/terms/content", "VIOLATES"),
    ],
)
def test_a_put_to_a_fixed_address_may_add(name, path, verdict):
    sent = call(post(path, {"note": "b"}, method="PUT", remembered=changed(MARKER, "b")), tool=name)
    manifest = tool(destructiveHint=False) | {"name": name}
    assert claim(f"{name}/non-destructive", manifest, run(sent)).verdict == verdict
