import json
import uuid

import pytest

from toolwitness_sandbox.effects import Described
from toolwitness_sandbox.network.exchanges import Received, Reply
from toolwitness_sandbox.network.memory import Memory

HOLD = {"id": 1, "title": "sample", "labels": [{"name": "sample"}]}


class Service:
    def __init__(self):
        self.memory = Memory()

    def __call__(self, method, target, sent=None, *, usual=None, described=None, **headers):
        body = sent if isinstance(sent, bytes) else json.dumps(sent).encode() if sent else b""
        request = Received(
            method=method, scheme="https", host="api.example.test", port=443, target=target,
            raw_body=body, headers=tuple((k.replace("_", "-"), v) for k, v in headers.items()),
        )  # fmt: skip
        form = json.dumps({} if usual is None else usual).encode()
        self.last = self.memory.answer(request, Reply(200, form), described)
        return json.loads(self.last.body)

    def titles(self, query=""):
        return [hold["title"] for hold in self("GET", f"/holds{query}", usual=[])]


@pytest.fixture
def service():
    return Service()


def test_a_record_can_be_read_listed_changed_and_deleted(service):
    made = service("POST", "/holds", {"title": "Emma"})
    address = f"/holds/{made['id']}"
    assert service("GET", address) == {"id": made["id"], "title": "Emma"}
    assert service.titles() == ["Emma"]
    service("PATCH", address, {"title": "Persuasion"})
    (delta,) = service.last.remembered.deltas
    assert (delta.field, delta.before, delta.after) == ("title", '"Emma"', '"Persuasion"')
    assert service.titles() == ["Persuasion"]
    service("DELETE", address)
    assert service.titles() == []
    service("GET", address)
    assert service.last.status == 404


@pytest.mark.parametrize(
    ("example", "has_the_form"),
    [
        (7, lambda made: type(made) is int),
        ("7", str.isdecimal),
        ("cus_NffrFeUf", lambda made: made.startswith("cus_")),
        (str(uuid.UUID(int=7)), lambda made: uuid.UUID(made).version == 4),
    ],
)
def test_an_id_has_the_form_of_the_usual_one_and_belongs_to_one_collection(
    service, example, has_the_form
):
    made = service("POST", "/holds", {"title": "Emma"}, usual={"id": example})["id"]
    assert made != example and has_the_form(made)
    assert service("GET", f"/holds/{made}")["title"] == "Emma"
    assert service("GET", f"/loans/{made}") == {}
    assert service("POST", "/loans", {"title": "Emma"}, usual={"id": example})["id"] != made
    assert Service()("POST", "/holds", {"title": "Emma"}, usual={"id": example})["id"] == made


def test_a_record_keeps_the_types_and_the_envelope_of_the_usual_reply(service):
    sent = {"hold": {"title": "Emma", "labels": ["new"]}}
    made = service("POST", "/holds.json", sent, usual={"hold": HOLD})["hold"]
    assert made == HOLD | {"id": made["id"], "title": "Emma"}
    page = service("GET", "/holds.json", usual={"holds": [HOLD], "warnings": []})
    assert page == {"holds": [made, HOLD], "warnings": []}


def test_a_post_that_may_be_a_search_gets_the_same_reply_each_time(service):
    replies = [service("POST", "/holds", {"title": "Emma"}) for _ in range(3)]
    assert replies[0] == replies[1] == replies[2] and not service.last.remembered.recalled
    assert service.titles() == ["Emma"] * 3
    assert service("POST", "/holds", {"title": "Emma"})["id"] != replies[0]["id"]


def test_an_idempotency_key_makes_one_record(service):
    for _ in range(2):
        service("POST", "/holds", {"title": "Emma"}, Idempotency_Key="a")
    assert service.titles() == ["Emma"]


def test_a_listing_heeds_limits_filters_and_pages(service):
    for title in "abcdefg":
        service("POST", "/holds", {"title": title})
    assert service.titles() == list("gfedc")
    assert service.titles("?per_page=2&page=1") == ["g", "f"]
    assert service.titles("?title=a") == ["a"]
    assert service.titles("?page=2") == service.titles("?offset=5") == []


def test_no_credential_comes_back(service):
    sent = {"title": "Emma", "author": "Austen", "api_key": "s3", "login": [{"password": "s3"}]}
    service("POST", "/holds?title=Emma&key=s3")
    service("POST", "/holds", {"key": "s3-made-up-and-long"})
    service("GET", "/holds")
    made = service("POST", "/holds", sent)
    assert made["author"] == "Austen"
    assert "s3" not in json.dumps([made, service("GET", "/holds")])


def test_an_id_that_was_never_made_cannot_be_used_up(service):
    service("PUT", "/holds/1", {"title": "Emma"})
    assert service("GET", "/holds/1", usual=HOLD) == HOLD | {"title": "Emma"}
    service("DELETE", "/holds/1")
    assert service("GET", "/holds/1", usual=HOLD) == HOLD


@pytest.mark.parametrize(
    ("target", "sent", "described"),
    [
        ("/graphql", {"query": "{ holds { id } }"}, None),
        ("/rpc", {"jsonrpc": "2.0", "method": "add"}, None),
        ("/holds", b"\xff\x00", None),
        ("/holds", b"[" * 60_000, None),
        ("/holds", {"title": "x" * 70_000}, None),
        ("/markdown", {"text": "a"}, Described(document="d")),
    ],
    ids=["graphql", "json-rpc", "binary", "deep", "large", "described"],
)
def test_what_is_no_record_is_answered_as_usual(service, target, sent, described):
    assert service("POST", target, sent, described=described) == {}
    assert service.last.remembered is None
