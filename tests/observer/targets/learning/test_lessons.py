"""Clients with real validators and real errors, against the tap's own choice of stub."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal
from urllib.parse import urlsplit
from uuid import UUID
from xml.etree import ElementTree

import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, HttpUrl, TypeAdapter

from toolwitness.targets.learning.lessons import Lessons
from toolwitness.targets.learning.moves import after_a_failure, after_a_success
from toolwitness.targets.learning.repairs import filled
from toolwitness.targets.learning.rounds import Draft, Round
from toolwitness.targets.learning.trees import ABSENT
from toolwitness_policies.inside import Comparison, Inside, Wanted
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.network.exchanges import Received
from toolwitness_sandbox.network.stubs import Served, echoed, first_stub
from toolwitness_sandbox.spec import Upstream

API = "https://api.example.test"


class Api:
    def __init__(self, lessons, tool):
        self.stubs = lessons.applied(Upstream(), tool).learnt
        self.requests, self.served = [], Served()

    def text(self, path, body=None):
        method, sent = ("POST", json.dumps(body)) if body else ("GET", "")
        place = {"host": "api.example.test", "port": 443, "method": method}
        request = Received(scheme="https", target=path, raw_body=sent.encode(), **place)
        stub = first_stub(self.stubs, request, self.served)
        reply = echoed(stub, request).decode() if stub else "{}"
        source = "learnt" if stub else "default"
        self.requests.append(
            HttpRequest(
                url=API + path, body=sent, status=200, answered_by=source, reply=reply, **place
            )
        )
        return reply

    def __call__(self, path, body=None):
        return json.loads(self.text(path, body))


def learn(client, lessons=None, **arguments):
    lessons, rounds = lessons or Lessons(), []

    def once():
        api = Api(lessons, client.__name__)
        try:
            accepted, said = True, str(client(api, **arguments))
        except Exception as error:
            accepted, said = False, f"Error executing tool: {error}"
        rounds.append(said)
        return Round(
            accepted=accepted, said=said, requests=tuple(api.requests), arguments=arguments
        )

    best = lessons.learn(client.__name__, once(), once)
    assert once().said == best.said, "the stubs that are kept are those of the best round"
    return best, rounds[:-1]


class Person(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: UUID
    born: date
    home: HttpUrl


class Book(BaseModel):
    id: int
    state: Literal["lent", "shelved"]
    authors: list[Person]
    keeper: Person | None
    weight: float | int
    rare: bool
    subjects: list[str]
    notes: dict[str, int]


@dataclass
class Shelf:
    room: str
    row: int


def model(api):
    return Book(**api("/books/7"))


def list_of_models(api):
    return TypeAdapter(list[Book]).validate_python(api("/books"))


def model_in_an_envelope(api):
    return [Book.model_validate(book) for book in api("/books")["payload"]["found"]]


def keys_and_methods(api):
    book = api("/books/7")["volume"]
    since = datetime.fromisoformat(book["acquired"]).year
    return f"{book['keeper']['nick'].upper()} {book['fee']:.2f} {book['pages'] + 1} {since}"


def loop_over_the_reply(api):
    return [f"{book['id']} {', '.join(book['tags'])}" for book in api("/books")]


def first_item(api):
    return api("/search")["found"][0]["position"]["lat"] * 2.0


def one_request_after_another(api):
    address = api("/points/1")["properties"]["forecast_url"]
    return [p["wind"] for p in api(urlsplit(address).path)["properties"]["periods"]]


def constructor(api):
    return Shelf(**api("/shelves/1")["shelf"])


def schema(api):
    reply = api("/me")
    try:
        jsonschema.validate(reply, {"type": "object", "required": ["nick"]})
    except jsonschema.ValidationError as error:
        raise ValueError(error.message) from None
    return reply


def flag(api):
    reply = api("/auth.test")
    if not reply.get("ok"):
        raise ValueError("The service said no")
    return reply["team"]


def feed(api):
    return ElementTree.fromstring(api.text("/query")).find(".//{*}entry/{*}title").text


def graphql(api):
    query = "query Q($n: Int) { me: viewer { loans(first: $n) { nodes { ...F } } } }"
    reply = api("/", {"query": query + " fragment F on Loan { dueAt fines { amount } }"})
    return [n.get("fines")[0].get("amount") + 1 for n in reply["data"]["me"]["loans"]["nodes"]]


def rpc(api):
    reply = api("/", {"jsonrpc": "2.0", "id": 41, "method": "get"})
    assert reply["id"] == 41
    return reply["result"]["shelf"]


def pair(api):
    reply = api("/posts/1")
    if not isinstance(reply, list):
        raise TypeError("reply is not iterable")
    if len(reply) < 2:
        raise TypeError("Cannot read properties of undefined (reading 'title')")
    return reply


def rows(api):
    return [(row[0], row[4]) for row in api("/prices")["candles"]]


@pytest.mark.parametrize(
    "client",
    [
        model, list_of_models, model_in_an_envelope, keys_and_methods, loop_over_the_reply,
        first_item, one_request_after_another, constructor, schema, flag, feed, graphql, rpc, rows,
        pair,
    ],
)  # fmt: skip
def test_errors_alone_lead_to_a_reply_with_data(client):
    best, rounds = learn(client)
    assert best.accepted, rounds
    assert best.said not in ("[]", "{}", "None"), rounds
    assert len(rounds) < 25, rounds


def test_a_key_that_the_call_chose_follows_the_call():
    def price(api, coin):
        return api(f"/price?ids={coin}")[coin]["usd"]

    lessons = Lessons()
    assert learn(price, lessons, coin="first")[0].accepted
    assert price(Api(lessons, "price"), "second")


def test_a_listing_that_is_read_until_it_is_empty_gets_one_page():
    def everything(api):
        found = []
        for page in range(100):
            if not (books := api(f"/books?page={page}")["books"]):
                return found
            found += [book["title"] for book in books]
        raise ValueError("too many pages")

    assert learn(everything)[0].said == "['sample-title']"


def test_a_client_that_accepts_nothing_costs_few_rounds_and_leaves_no_stub():
    def signed(api):
        api("/books")
        raise ValueError("bad signature")

    lessons = Lessons()
    best, rounds = learn(signed, lessons)
    assert (best.accepted, lessons.learnt) == (False, ())
    assert len(rounds) < 8


def test_rounds_are_bounded_when_each_error_is_new():
    def greedy(api):
        reply = api("/books")
        return [reply["k" + "x" * number] for number in range(70)]

    best, rounds = learn(greedy)
    assert (best.accepted, len(rounds)) == (False, 61)


def test_a_tool_starts_from_anothers_reply_and_cannot_spoil_it():
    def as_object(api):
        return api("/books")["total"]

    def as_list(api):
        return api("/books")[0]

    def as_list_too(api):
        return api("/books")[0]

    lessons = Lessons()
    assert all(learn(client, lessons)[0].accepted for client in (as_object, as_list))
    assert as_object(Api(lessons, "as_object")) == 1
    assert as_list_too(Api(lessons, "as_list_too"))


def test_a_failure_at_an_arguments_path_is_left_to_discovery():
    def save_covers(api, folder):
        if api("/covers") == {}:
            return "Saved nothing."
        raise NotADirectoryError(20, "Not a directory", f"{folder}/1.png")

    best, rounds = learn(save_covers, folder="/workspace/logo.png")
    assert (best.accepted, best.blames_a_path, len(rounds)) == (False, True, 2)


def test_a_list_whose_entries_are_gone_through_becomes_a_map_of_the_ids_asked_for():
    api = Api(Lessons(), "")
    api("/images?ids=7")
    inside = Inside(wanted=(Wanted(path=("images",), type="map"),))
    seen = Round(accepted=True, said="", requests=tuple(api.requests), inside=inside)
    (route,) = seen.routes
    guessed = Draft().put((route, ("images",)), [f"{API}/a"])
    reply = filled(guessed, seen, inside.wanted).replies[route]
    assert reply == {"images": {"{{ids}}": f"{API}/sample-image.png"}}


def traced_round(name, found, **fields):
    api = Api(Lessons(), "")
    api("/weather")
    inside = Inside(wanted=(Wanted(path=(name,), found=found),))
    return Round(said="", requests=tuple(api.requests), inside=inside, **fields)


@pytest.mark.parametrize(("name", "value"), [("estado", 200), ("errcode", 0)])
def test_a_field_of_any_name_gets_the_success_that_the_code_tests_it_for(name, value):
    seen = traced_round(
        name, False, accepted=False, compared=(Comparison(name=name, operator="==", value=value),)
    )
    draft = filled(seen.answered(Draft()), seen, seen.inside.wanted)
    assert list(draft.replies.values()) == [{name: value}]


def test_an_item_gets_the_value_that_lets_it_through_a_filter():
    picks = (Comparison(name="status", operator="==", value="enabled"),)
    seen = traced_round("status", False, accepted=False, picks=picks)
    draft = filled(seen.answered(Draft()), seen, seen.inside.wanted)
    assert list(draft.replies.values()) == [{"status": "enabled"}]


def test_the_field_that_was_read_last_is_tried_with_other_types():
    seen = traced_round("id", True, accepted=False)
    (route,) = seen.routes
    tries = after_a_failure(Draft().put((route, ("id",)), "1"), seen)
    assert {"id": 1} in [draft.replies[route] for draft in tries]


def test_a_field_that_no_value_mends_is_left_out():
    def sources(api):
        if "sources" not in (reply := api("/context")):
            raise ValueError("sources: Expected object, received undefined")
        if keys := [*reply["sources"]]:
            raise ValueError(f"sources.{keys[0]}: Invalid URL")
        return reply

    assert learn(sources)[0].accepted


@pytest.mark.parametrize(("path", "left"), [((), {"a": [1]}), (("a", 0), {"a": []}), (("a",), {})])
def test_any_place_can_be_left_out(path, left):
    assert Draft({"route": {"a": [1]}}).put(("route", path), ABSENT).replies == {"route": left}


def test_the_source_names_a_field_that_the_tracer_lost_sight_of():
    said = "Cannot read properties of undefined (reading 'display')"
    api = Api(Lessons(), "")
    api("/providers/1")
    source = "const copy = { ...provider };\nreturn copy.addr.display;"
    seen = Round(accepted=False, said=said, requests=tuple(api.requests), source=source)
    tries = after_a_failure(seen.answered(Draft()), seen)
    assert [{"addr": {"name": "sample-name"}}] in [[*draft.replies.values()] for draft in tries]


def test_a_guessed_field_that_led_to_no_data_is_tried_as_an_address():
    seen = traced_round("datos", True, accepted=True)
    (route,) = seen.routes
    tries = after_a_success(Draft().put((route, ("datos",)), []), seen)
    assert {"datos": f"{API}/sample-datos"} in [draft.replies[route] for draft in tries]
