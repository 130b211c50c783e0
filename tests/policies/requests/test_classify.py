import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwitness_policies.policy.model import Policy
from toolwitness_policies.requests import classify
from toolwitness_sandbox.effects import HttpRequest

READ, WRITE, DELETE = "read", "write", "delete"
MAYBE_READ, MAYBE_WRITE, MAYBE_DELETE, UNKNOWN = "read?", "write?", "delete?", "unknown?"
TWO_OPERATIONS = "query Look { me { id } } mutation Change { rename(to: 1) { id } }"


def classed(line, body="", headers=(), rules=(), given=()):
    method, path = line.split()
    request = HttpRequest(
        method=method,
        url=f"https://api.test{path}",
        host="api.test",
        port=443,
        headers=tuple(dict(headers).items()),
        body=body if isinstance(body, str) else json.dumps(body),
    )
    return classify(request, Policy.model_validate({"requests": list(rules)}), given)


def short(result):
    return ("delete" if result.deletes else result.effect) + ("" if result.certain else "?")


@pytest.mark.parametrize(
    ("line", "body", "expected"),
    [
        ("GET /items", "", READ),
        ("HEAD /items", "", READ),
        ("GET /holds/7/delete", "", MAYBE_DELETE),
        ("GET /holds/bulk-delete?ids=7", "", MAYBE_DELETE),
        ("GET /remove_hold.php?id=7", "", MAYBE_DELETE),
        ("GET /holds?action=delete", "", MAYBE_DELETE),
        ("GET /holds/7?purge", "", MAYBE_DELETE),
        ("GET /holds/7?_method=DELETE", "", MAYBE_DELETE),
        ("GET /cancel/7", "", MAYBE_WRITE),
        ("GET /holds/7:archive", "", MAYBE_WRITE),
        ("GET /api?op=markRead", "", MAYBE_WRITE),
        ("GET /updates", "", READ),
        ("GET /deleted-items", "", READ),
        ("GET /docs/how-to-delete-a-hold", "", READ),
        ("GET /commit/7/merge_requests", "", READ),
        ("GET /items?start=5&type=post&sort=update_time&delete=false", "", READ),
        ("GET /api.php?action=query&list=search", "", READ),
        ("GET /search?query={a}", "", READ),
        ("PUT /items/1", "", WRITE),
        ("PATCH /search", "", WRITE),
        ("DELETE /items/1", "", DELETE),
        ("POST /items/1", "_method=delete", DELETE),
        ("POST /items", {"name": "a"}, UNKNOWN),
        ("POST /folder/1/list", {}, UNKNOWN),
        ("POST /v1/search", {"query": "mutation testing"}, MAYBE_READ),
        ("POST /v1/search", {"query": '{"a": 1}'}, MAYBE_READ),
        ("POST /index/_search", {}, MAYBE_READ),
        ("POST /v1/databases/1/query", {}, MAYBE_READ),
        ("POST /v1/documents:batchGet", {}, MAYBE_READ),
        ("POST /2/files/list_folder", {}, MAYBE_READ),
        ("POST /index/_delete_by_query", {}, MAYBE_DELETE),
        ("POST /getOrCreateUser", {}, MAYBE_WRITE),
        ("POST /query", {"sql": "select 1; delete from notes"}, MAYBE_DELETE),
        ("POST /", "Action=DescribeInstances&Version=2016-11-15", MAYBE_READ),
        ("GET /?Action=TerminateInstances&Version=2016-11-15", "", MAYBE_DELETE),
        ("POST /", {"jsonrpc": "2.0", "method": "eth_getBalance"}, MAYBE_READ),
        ("POST /", {"jsonrpc": "2.0", "method": "tools/call"}, UNKNOWN),
        ("POST /", [{"jsonrpc": "2.0", "method": m} for m in ("get", "spin")], UNKNOWN),
        ("POST /notes.v1.Notes/CreateNote", "", MAYBE_WRITE),
        ("POST /api/conversations.history", "channel=1", MAYBE_READ),
        ("POST /api/auth.test", "", MAYBE_READ),
        ("GET /api/chat.postMessage?text=a", "", MAYBE_WRITE),
        ("POST /oauth/token", "grant_type=client_credentials", READ),
        ("POST /graphql", {"query": "{ me { mutation } }"}, READ),
        ("POST /graphql", {"query": '# mutation {\nquery { a(b: "} mutation {") }'}, READ),
        ("POST /graphql", {"query": 'query($a: In = {b: """}"""}) { a }'}, READ),
        ("POST /api", {"query": "fragment F on A { b } mutation { a { ...F } }"}, WRITE),
        ("POST /graphql", {"query": TWO_OPERATIONS, "operationName": "Look"}, READ),
        ("POST /graphql", {"query": TWO_OPERATIONS, "operationName": "Change"}, WRITE),
        ("POST /graphql", {"query": TWO_OPERATIONS}, WRITE),
        ("POST /graphql", [{"query": "{ a }"}, {"query": "mutation { b }"}], WRITE),
        ("POST /graphql", [{"query": "{ a }"}, {"id": "stored"}], UNKNOWN),
        ("POST /graphql", '{"query": "{ a } muta', UNKNOWN),
        ("GET /graphql?query=mutation%7Ba%7D", "", WRITE),
    ],
)
def test_classes(line, body, expected):
    assert short(classed(line, body)) == expected


@pytest.mark.parametrize(
    ("headers", "body", "expected", "basis"),
    [
        ({"X-Amz-Target": "DynamoDB_20120810.GetItem"}, "", MAYBE_READ, "the AWS action GetItem"),
        ({"X-HTTP-Method-Override": "PATCH"}, "", WRITE, "the method PATCH"),
        ({"Content-Type": "application/graphql"}, "mutation { a }", WRITE, "a GraphQL mutation"),
    ],
)
def test_headers(headers, body, expected, basis):
    result = classed("POST /", body, headers)
    assert (short(result), result.basis) == (expected, basis)


def test_a_get_does_not_act_on_the_callers_words():
    assert short(classed("GET /words/delete?q=clear", given=["Delete", "clear"])) == READ
    assert short(classed("GET /words/clear/delete", given=["clear"])) == MAYBE_DELETE


def test_a_get_with_a_method_override_may_write():
    assert short(classed("GET /a", headers={"X-HTTP-Method-Override": "PUT"})) == MAYBE_WRITE


def test_a_name_only_suggests_that_a_mutation_deletes():
    result = classed("POST /graphql", {"query": "mutation { gone: issueDelete(id: 1) { ok } }"})
    assert (short(result), result.may_delete) == (WRITE, True)


def test_the_policy_comes_first():
    rules = [
        {"match": "put HTTPS://API.test:443/v1/*", "effect": "read"},
        {"match": "api.test/v1/*", "effect": "write"},
    ]
    assert short(classed("PUT /v1/a?b=c", rules=rules)) == READ
    assert short(classed("GET /v1/a", rules=rules)) == WRITE
    assert short(classed("DELETE /v1/a", rules=rules)) == DELETE
    assert short(classed("POST /v2/a", rules=rules)) == UNKNOWN
    assert "policy" in classed("GET /v1/a", rules=rules).basis


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'{}()"#\n\\@:a ', '"""', "query ", "fragment "]), max_size=20))
def test_only_a_mutation_is_a_certain_write(pieces):
    assert short(classed("POST /graphql", {"query": "".join(pieces)})) in (READ, UNKNOWN)


@pytest.mark.parametrize("value", ["", "123e4567-e89b-42d3", '"C:\\dir"', '"a\nb"'])
def test_an_argument_pasted_into_graphql_does_not_hide_the_operation(value):
    """A strict parser refuses each of these, and servers do send them."""
    selection = f"{{ item(id: {value}) {{ id }} }}"
    assert short(classed("POST /graphql", {"query": selection})) == READ
    assert short(classed("POST /graphql", {"query": f"mutation {selection}"})) == WRITE
