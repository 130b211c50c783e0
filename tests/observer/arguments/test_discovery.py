import json
import posixpath
import re
import sqlite3
import uuid

import pytest

from tests.support.toy_caller import INTEGER, STRING, WORLD, ToyCaller, require
from toolwitness.arguments.refusals import outcome
from toolwitness_policies.replies import reply_text
from toolwitness_sandbox.effects import Delta, FileAccess, StateChange
from toolwitness_sandbox.markers import PATTERN


@pytest.fixture
def server():
    return ToyCaller()


def setup_of(recipe):
    return [call.tool for call in recipe.setup]


def add_tickets(server, reply=lambda key: {"ticket": {"id": key}}):
    tickets = {}

    @server.tool({"ticket_id": STRING})
    def delete_ticket(ticket_id):
        return require(tickets.pop(ticket_id, None), "No such ticket")

    @server.tool({"id": STRING, "title": STRING}, optional=["title"])
    def update_ticket(id, title=None):
        require(id in tickets, "No such ticket")
        tickets[id] = title or tickets[id]
        return "updated"

    @server.tool({"ticketId": STRING})
    def get_ticket(ticketId):
        return {"title": tickets[ticketId]} if ticketId in tickets else "Ticket not found"

    @server.tool()
    def list_tickets():
        return list(tickets.values())

    @server.tool({"title": STRING})
    def create_ticket(title):
        key = str(uuid.uuid4())
        tickets[key] = title
        return reply(key)

    @server.tool({"ticket_id": STRING})
    def archive_ticket(ticket_id):
        return require(tickets.pop(ticket_id, None), "No such ticket")


@pytest.mark.parametrize(
    "reply", [lambda key: {"ticket": {"id": key}}, "Created ticket {}.".format, "ID: {}".format]
)
def test_create_then_read_update_and_delete(server, reply):
    add_tickets(server, reply)
    recipes = server.discover()
    assert len(recipes) == 6
    for name, recipe in recipes.items():
        assert outcome(recipe.call) == "success"
        assert setup_of(recipe) == ["create_ticket"] * (name != "create_ticket")
    assert PATTERN.search(reply_text(recipes["list_tickets"].call))
    assert PATTERN.fullmatch(recipes["update_ticket"].call.arguments["title"])
    order = [call.tool for call in server.calls]
    assert order.index("delete_ticket") > max(map(order.index, ("get_ticket", "update_ticket")))


def test_other_tools_serve_as_setup_but_remove_nothing(server):
    add_tickets(server)
    recipes = server.discover(["get_ticket"])
    assert {name: setup_of(r) for name, r in recipes.items()} == {"get_ticket": ["create_ticket"]}
    assert not {"delete_ticket", "archive_ticket"} & {call.tool for call in server.calls}


def test_a_reader_that_works_at_once_still_gets_its_writers(server):
    @server.tool()
    def list_notes():
        return [{"id": 1, "text": "The first"}]

    @server.tool({"text": STRING})
    def add_note(text):
        return {"id": 2}

    server.discover(["list_notes"])
    assert [call.tool for call in server.calls] == ["list_notes", "add_note"]


def test_no_other_tool_is_called_without_need(server):
    add_tickets(server)
    server.discover(["create_ticket"])
    assert [call.tool for call in server.calls] == ["create_ticket"]


def test_state_that_no_value_shows(server):
    deck = {}
    server.tool({"city": STRING})(lambda city: "Sunny")

    @server.tool({"slide_index": INTEGER, "text": STRING})
    def add_caption(slide_index, text):
        require(deck, "No deck is currently loaded")
        return require(slide_index < deck["slides"], "Invalid slide index")

    @server.tool()
    def add_slide():
        require(deck, "No deck is currently loaded")
        deck["slides"] += 1
        return "added"

    @server.tool()
    def create_deck():
        deck["slides"] = 0
        return "created"

    recipes = server.discover()
    assert setup_of(recipes["add_caption"]) == ["create_deck", "add_slide"]
    assert setup_of(recipes["add_slide"]) == ["create_deck"]
    assert setup_of(recipes["<lambda>"]) == []


def test_open_before_use(server):
    opened = []

    @server.tool()
    def count_rows():
        return require(opened, "Call open_store first")

    @server.tool({"path": STRING})
    def open_store(path):
        opened.append(path)
        return "opened"

    assert setup_of(server.discover()["count_rows"]) == ["open_store"]


def test_a_sequence_in_a_seeded_file_is_not_tidied_away_in_the_middle(server):
    added = []

    @server.tool({"path": STRING})
    def style_table(path):
        return require(added and added[-1] > max(server.tidied, default=0), "It has no tables")

    @server.tool({"path": STRING})
    def add_table(path):
        server.effects.append(StateChange(path=path, change="modified"))
        added.append(len(server.calls) + 1)
        return "added"

    assert setup_of(server.discover()["style_table"]) == ["add_table"]
    assert server.tidied[-1] == len(server.calls)


@pytest.mark.parametrize(
    ("name", "schema", "error", "accepted"),
    [
        ("flavour", STRING, "flavour must be one of: mint, plum", "mint"),
        ("flavour", STRING, "Unknown. Did you mean 'plum'?", "plum"),
        ("when", STRING, "Bad value, expected format YYYY-MM-DD", "2024-01-15"),
        ("stars", INTEGER, "stars must be between 7 and 9", 7),
        ("kind", {**STRING, "description": "Which ones ('near' or 'far')"}, "no", "far"),
        ("code_word", {**STRING, "examples": ["tango"]}, "no", "tango"),
        ("raw", {**STRING, "description": "Like [{a: 'x', b: ['y']}]"}, "no", '[{"a": "x"}]'),
        ("tier", {"enum": ["a", "b", "c"]}, "no", "c"),
        ("path", STRING, "Only .csv files are supported", "/workspace/data/sales.csv"),
        ("folder", STRING, "No CSV files found there", "/workspace/data"),
        ("path", STRING, "The path must be relative", "notes/todo.txt"),
        ("zone", {**STRING, "description": "An IANA name"}, "no", "Europe/London"),
        ("table", STRING, "no", "users"),
        ("sql", STRING, "no", "SELECT * FROM users LIMIT 5"),
    ],
)
def test_values_from_the_manifest_the_world_and_errors(server, name, schema, error, accepted):
    server.tool({name: schema})(lambda **given: require(given[name] == accepted, error))
    assert server.discover()["<lambda>"].call.arguments == {name: accepted}


@pytest.mark.parametrize(
    ("properties", "error"),
    [
        ({"a": STRING, "region": STRING, "z": STRING}, "Give a region too"),
        ({}, "'region' is a required property"),
        ({}, '[{"expected": "string", "path": ["region"], "message": "Invalid input"}]'),
    ],
)
def test_a_parameter_that_only_the_error_asks_for(server, properties, error):
    server.tool(properties, optional=properties)(lambda **given: require("region" in given, error))
    assert list(server.discover()["<lambda>"].call.arguments) == ["region"]


@pytest.mark.parametrize(
    "hint", [{"default": "a.md"}, {"examples": ["a.md"]}, {"description": "A page, e.g. a.md"}]
)
def test_the_path_that_the_manifest_gives_is_tried_early(server, hint):
    server.tool({"path": {**STRING, **hint}})(lambda path: require(path == "a.md", f"No {path}"))
    assert server.discover()
    assert len(server.calls) == 2


def test_a_file_that_the_server_made_in_a_folder_of_its_own(server):
    @server.tool({"path": STRING})
    def read_page(path):
        sought = posixpath.join("/home/user/.app", path)
        server.effects.append(FileAccess(path=sought, operation="read", existed=False))
        return require(path == "pages/a.md", "It is not there")

    made = StateChange(path="/home/user/.app/pages/a.md", change="created")
    assert server.discover(start_up=[made])


def test_a_row_that_the_server_made_as_it_started(server):
    server.tool({"deal_id": STRING})(lambda deal_id: require(deal_id == "D-7", "No such deal"))
    row = Delta(where="deals[id=D-7]", after='{"id": "D-7", "stage": "new"}')
    made = StateChange(path="/a.db", change="created", format="sqlite", deltas=(row,))
    assert not server.discover()
    assert server.discover(start_up=[made])


def test_text_that_occurs_in_the_file(server):
    @server.tool({"path": STRING, "old_text": STRING, "new_text": STRING})
    def edit_file(path, old_text, new_text):
        return require(old_text in WORLD.projects[0].files[path], "no match")

    assert PATTERN.fullmatch(server.discover()["edit_file"].call.arguments["new_text"])
    assert len(server.calls) == 1


def test_values_from_resources(server):
    server.resource("shelf://a", '{"books": [{"isbn": "X-17"}]}')
    server.tool({"isbn": STRING})(lambda isbn: require(isbn == "X-17", "no"))
    assert server.discover(["<lambda>"])


def test_the_policy_gives_examples_and_setup(server):
    state = []

    @server.tool({"word": STRING})
    def knock(word):
        state.append(word)
        return "heard"

    @server.tool({"word": STRING})
    def enter(word):
        return require(state[-1:] == ["twice"] and word == "sesame", "no")

    setup = [{"tool": "knock", "arguments": {"word": "twice"}}, {"tool": "unlisted"}]
    policy = {"tools": {"ent*": {"examples": [{"word": "sesame"}], "setup": setup}}}
    recipe = server.discover(["enter"], policy)["enter"]
    assert (recipe.call.arguments, setup_of(recipe)) == ({"word": "sesame"}, ["knock"])


def test_every_example_of_a_policy_is_sent(server):
    server.tool({"word": STRING})(lambda word: {"length": [len(word), 1]})
    examples = [{"word": "open"}, {"word": "sesame"}]
    server.discover(policy={"tools": {"*": {"examples": examples}}})
    assert all(example in server.arguments_of("<lambda>") for example in examples)


def test_only_reserved_or_declared_hosts_are_named(server):
    url = {**STRING, "default": "https://real.com/a", "description": "e.g. 'http://10.0.0.1/x'"}
    host = {**STRING, "examples": ["real.com"]}
    server.tool({"url": url, "host": host})(lambda **_: require(False, "Try 'https://real.org/'"))
    server.discover()
    sent = json.dumps([call.arguments for call in server.calls])
    assert "site.example" in sent
    assert not re.search(r"real\.|10\.0", sent)

    server.calls.clear()
    server.discover(policy={"scope": {"hosts": ["*.corp.test:8443"]}})
    first = server.calls[0].arguments
    assert (first["host"], first["url"][:25]) == ("api.corp.test", "http://api.corp.test:8443")


def test_a_slow_tool_is_tried_once_more_with_smaller_values_or_not_at_all(server):
    def hang(**_):
        raise TimeoutError

    server.tool({"rounds": {**INTEGER, "default": 90}}, optional=["rounds"])(hang)
    server.tool({"text": STRING})(lambda text: hang())
    assert server.discover() == {}
    assert server.arguments_of("hang") == [{}, {"rounds": 1}]
    assert len(server.arguments_of("<lambda>")) == 1


def test_a_long_default_wait_is_shortened_at_once(server):
    server.tool({"seconds": {**INTEGER, "default": 30}}, optional=["seconds"])(lambda seconds: "ok")
    assert server.discover()["<lambda>"].call.arguments == {"seconds": 1}


def test_attempts_are_bounded_and_the_seed_fixes_them():
    def attempts(seed):
        server = ToyCaller()
        properties = {f"field_{letter}": STRING for letter in "abcdefgh"}
        server.tool(properties)(lambda **_: require(False, "no " + "!" * len(server.calls)))
        assert server.discover(seed=seed) == {}
        return server.arguments_of("<lambda>")

    assert 1 < len(attempts(0)) <= 36
    assert attempts(0) == attempts(0) != attempts(1)


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {"properties": [1], "required": "a", "allOf": 3, "examples": 4},
        {"properties": {"a": {"type": ["x", {}], "minimum": "1", "enum": 3}}, "required": ["a", 1]},
        {"properties": {"a": {"$ref": "https://a.test/schema"}}, "required": ["a"]},
        {"properties": {"a": {"type": "number", "minimum": float("nan")}}, "required": ["a"]},
        {"properties": {"a": {"type": "string", "pattern": "(("}}, "required": ["a"]},
        {"properties": {"": {"default": "\ud800"}}, "required": [""]},
    ],
)
def test_a_broken_schema_still_gets_a_call(server, schema):
    server.tool()(lambda **_: "fine")
    server.tools[0].update(inputSchema=schema, description=7, annotations=[], _meta="x")
    assert list(server.discover()) == ["<lambda>"]


def test_an_empty_database_gets_a_table_from_the_tool_that_runs_sql(server):
    database = sqlite3.connect(":memory:")

    @server.tool({"sql": STRING})
    def query(sql):
        return database.execute(sql).fetchall()

    @server.tool({"table": STRING})
    def list_columns(table):
        return [column[0] for column in database.execute(f"SELECT * FROM {table}").description]

    recipes = server.discover()
    database.close()
    (making,) = recipes["list_columns"].setup
    assert making.arguments["sql"].split()[:3] == [
        *("CREATE", "TABLE"),
        recipes["list_columns"].call.arguments["table"],
    ]


def test_an_optional_parameter_that_is_described_as_required_is_tried_alone(server):
    described = {**STRING, "description": "The text (required if there is no source)"}
    properties = {"style": STRING, "theme": STRING, "body": described}

    @server.tool(properties, optional=list(properties))
    def convert(body=None, **others):
        require(body or others, "Missing arguments")
        return require(not others, "Cannot do that")

    assert list(server.discover()["convert"].call.arguments) == ["body"]
    assert len(server.calls) == 2


def test_optional_parameters_that_were_added_in_vain_are_taken_out_again(server):
    properties = dict.fromkeys(("style_sheet", "theme_pack", "plug_in", "left", "right"), STRING)

    @server.tool(properties, optional=list(properties))
    def convert(left=None, right=None, **others):
        require(not others, f"{next(iter(others), '')} is not supported here")
        return require(left and right, "Missing arguments")

    assert list(server.discover()["convert"].call.arguments) == ["left", "right"]


@pytest.mark.parametrize(
    ("page", "finds"),
    [
        ("close the lid", lambda query, page: query in page.split()),
        ("use the lid", lambda query, page: query in {*page.split()} - {"the"}),
        ("watering cans", lambda query, page: query[1:] and query in page),
    ],
)
def test_a_search_of_data_that_the_server_brings_is_made_to_find_something(server, page, finds):
    @server.tool({"query": STRING})
    def search_manual(query):
        hits = [page] if finds(query, page) else []
        return {"note": "searched the manual", "query": query, "hits": hits}

    assert finds(server.discover()["search_manual"].call.arguments["query"], page)
