import base64
import json

import pytest
import yaml

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.stubs import stubs_from
from toolwitness.targets.upstream.suggest import suggest_stub
from toolwitness_policies.policy.loader import load_policy
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.network.stubs import stub_matches

API = "https://api.example.test"
OPENAPI_3 = """
openapi: 3.0.3
servers:
  - url: https://{region}.example.test/{base}
    variables: {region: {default: eu}, base: {default: v1}}
paths:
  /pets/{id}:
    get:
      responses:
        404: {description: absent}
        200: {$ref: "#/components/responses/Pet"}
    delete:
      responses: {204: {description: gone}}
  /pets/mine:
    get:
      responses:
        200:
          content:
            application/xml: {example: <pet/>}
            application/json: {examples: {one: {value: {born: 2020-01-02}}}}
  /pets/{id}/notes:
    get:
      responses: {2XX: {content: {text/plain: {example: likes fish}}}}
components:
  responses:
    Pet: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  schemas:
    Named: {properties: {name: {type: string, example: Rex}, pin: {writeOnly: true}}}
    Pet:
      allOf:
        - $ref: "#/components/schemas/Named"
        - properties:
            age: {type: integer, minimum: 5, exclusiveMinimum: true}
            kind: {enum: [dog, cat]}
            seen: {type: [string, "null"], format: date}
            code: {type: string, pattern: "^X{3}$"}
            odd: {type: integer, minimum: low}
            owner: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Named"}]}
            young: {type: array, items: {$ref: "#/components/schemas/Pet"}}
            has_more: {type: boolean}
            next_cursor: {type: string}
"""
OPENAPI_2 = {
    "swagger": "2.0",
    "host": "api.example.test",
    "basePath": "/v2/",
    "paths": {"/tags": {"post": {"responses": {"201": {"schema": {"$ref": "#/definitions/T"}}}}}},
    "definitions": {"T": {"type": "array", "items": {"type": "integer"}}},
}


@pytest.fixture
def upstream(tmp_path):
    """Loads a policy and a file beside it, and gives the stub that the tap would choose."""

    def load(policy, beside=""):
        (tmp_path / "policy.yaml").write_text(policy)
        text = beside if isinstance(beside, str) else json.dumps(beside)
        (tmp_path / "file").write_text(text, encoding="utf-8-sig")
        stubs = stubs_from(load_policy(tmp_path / "policy.yaml"))
        return lambda method, url: next((s for s in stubs if stub_matches(s, method, url)), None)

    return load


def entry(url, text, status=200, **content):
    headers = [{"name": name, "value": "x"} for name in ("Set-Cookie", "Content-Encoding", "ETag")]
    content = {"mimeType": "application/json", "text": text, **content}
    response = {"status": status, "headers": headers, "content": content}
    return {"request": {"method": "GET", "url": url}, "response": response}


def test_stubs_written_in_the_policy(upstream):
    answer = upstream("""
        stubs:
          - {url: "API.example.test/a/*", method: post, status: 201, json: {id: 1}}
          - {url: "https://api.example.test", body: <html>, headers: {X-Left: 5}}
          - {url: /nothing, json: null}
          - {url: "*"}
    """)
    made = answer("POST", f"{API}/a/b?c=d")
    assert (made.status, made.body) == (201, b'{"id": 1}')
    page = dict(answer("GET", f"{API}/").headers)
    assert page == {"content-type": "text/html; charset=utf-8", "x-left": "5"}
    assert answer("GET", "http://other.test/nothing").body == b"null"
    assert answer("GET", f"{API}/a/b").body == b"{}"


@pytest.mark.parametrize("as_json", [False, True])
def test_openapi_3(upstream, as_json):
    document = json.dumps(yaml.safe_load(OPENAPI_3), default=str) if as_json else OPENAPI_3
    answer = upstream("stubs: [{openapi: file}]", document)
    assert json.loads(answer("GET", f"{API}/v1/pets/7").body) == {
        "name": "Rex",
        "age": 6,
        "kind": "dog",
        "seen": "2024-01-15",
        "code": "XXX",
        "odd": 1,
        "owner": {"name": "Rex"},
        "young": [],
        "has_more": False,
    }
    assert answer("GET", f"{API}/v1/pets/mine").body == b'{"born": "2020-01-02"}'
    assert answer("GET", f"{API}/v1/pets/7/notes").body == b"likes fish"
    assert answer("DELETE", f"{API}/v1/pets/7").status == 204
    assert answer("PUT", f"{API}/v1/pets/7") is None
    assert answer("GET", "https://other.test/v1/pets/7") is None


def test_openapi_2(upstream):
    stub = upstream("stubs: [{openapi: file}]", OPENAPI_2)("POST", f"{API}/v2/tags")
    assert (stub.status, stub.body) == (201, b"[1]")


def test_a_url_replaces_the_document_s_servers(upstream):
    answer = upstream("stubs: [{openapi: file, url: 'http://localhost:81/x/'}]", OPENAPI_2)
    assert answer("POST", "http://localhost:81/x/tags").status == 201
    assert answer("POST", f"{API}/v2/tags") is None


@pytest.mark.parametrize("servers", [[], [{"url": "/"}], [{"url": "/v1"}], [{"url": "{base}"}]])
def test_a_document_without_a_host_answers_for_any(upstream, servers):
    document = {"openapi": "3.1.0", "servers": servers, "paths": {"/a": {"get": {}}}}
    assert upstream("stubs: [{openapi: file}]", document)("GET", f"{API}/v1/a").body == b"{}"


def test_a_schema_that_fans_out_gives_a_bounded_reply(upstream):
    def level(number):
        fields = {name: {"$ref": f"#/definitions/{number + 1}"} for name in "abcdefgh"}
        return {"properties": fields, "required": list(fields)}

    definitions = {**{str(n): level(n) for n in range(30)}, "30": {}, "T": level(0)}
    answer = upstream("stubs: [{openapi: file}]", {**OPENAPI_2, "definitions": definitions})
    assert 1000 < len(answer("POST", f"{API}/v2/tags").body) < 200_000


def test_a_parent_and_its_subtypes_may_name_each_other(upstream):
    cat = {"allOf": [{"$ref": "#/definitions/T"}, {"properties": {"lives": {"type": "integer"}}}]}
    pet = {"oneOf": [{"$ref": "#/definitions/Cat"}], "properties": {"name": {"example": "Rex"}}}
    definitions = {"T": pet, "Cat": cat}
    answer = upstream("stubs: [{openapi: file}]", {**OPENAPI_2, "definitions": definitions})
    assert json.loads(answer("POST", f"{API}/v2/tags").body) == {"name": "Rex", "lives": 1}


def test_a_recording(upstream):
    entries = [
        entry(f"{API}/items?page=1", "refused", 401),
        entry(f"{API}/items?page=1", "one"),
        entry(f"{API}/items?page=2", "two"),
        entry(f"{API}/items/42", "item"),
        entry(f"{API}/logo", base64.b64encode(b"\xff").decode(), encoding="base64"),
        entry(f"{API}/blocked", "", 0),
        entry("data:text/plain,a", "a"),
    ]
    answer = upstream("stubs: [{har: file}]", {"log": {"entries": entries}})
    paths = ("items?page=1", "items?page=2", "items?page=9", "items/7", "logo")
    bodies = [answer("GET", f"{API}/{path}").body for path in paths]
    assert bodies == [b"one", b"two", b"one", b"item", b"\xff"]
    assert dict(answer("GET", f"{API}/items").headers).keys() == {"content-type", "etag"}
    assert answer("GET", f"{API}/blocked") is answer("POST", f"{API}/items") is None


@pytest.mark.parametrize(
    ("key", "content", "words"),
    [
        ("openapi", {"log": {}}, "not an OpenAPI document"),
        ("openapi", "openapi: 3\npaths: [\n", "file:3"),
        ("openapi", {"openapi": "3.0.0", "paths": 5}, "no operation"),
        ("openapi", {**OPENAPI_2, "definitions": {}}, "nothing at #/definitions/T"),
        ("openapi", {**OPENAPI_2, "host": "not a host"}, "cannot be used"),
        ("openapi", {"openapi": "3", "paths": {"/a": {"$ref": "b.yaml"}}}, "another document"),
        ("har", OPENAPI_2, "not a HAR recording"),
        ("har", {"log": {"entries": [None]}}, "no HTTP reply"),
        ("har", {"log": {"entries": [entry(API, "a", encoding="base64")]}}, "Entry 1"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(upstream, key, content, words):
    with pytest.raises(UsageError, match=words):
        upstream(f"stubs: [{{{key}: file}}]", content)


@pytest.mark.parametrize("path", ["/api/auth.test?token=abc", '/a"b: #c', "/*/é", "/[x]%20y"])
def test_a_suggested_stub_loads_and_answers_its_request(upstream, path):
    request = HttpRequest(method="POST", url=API + path, host="api.example.test", port=443)
    suggestion = suggest_stub([request, request])
    assert suggestion.count("- url") == 1
    assert "token=abc" not in suggestion
    assert json.loads(upstream(suggestion)("POST", API + path).body)["ok"] is True
