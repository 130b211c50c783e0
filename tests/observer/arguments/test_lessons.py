"""What a refusal teaches is kept for later rounds, and for other tools."""

import uuid

import pytest

from tests.support.toy_caller import STRING, ToyCaller, require, setups, store
from toolwitness_sandbox.effects import FileAccess


@pytest.fixture
def server():
    return ToyCaller()


def test_a_value_that_got_one_tool_through_is_the_first_for_the_others(server):
    @server.tool()
    def list_regions():
        return {"names": ["north"]}

    @server.tool({"region": {**STRING, "default": "south"}})
    def get_weather(region):
        return require(region == "north", f"Forbidden: {region}")

    @server.tool({"region": {**STRING, "default": "south"}, "crop": STRING})
    def sow(region, crop):
        require(region == "north", f"Forbidden: {region}")
        raise ValueError("The ground is frozen")

    assert "get_weather" in server.discover()
    assert server.arguments_of("sow")[0]["region"] == "north"


def test_such_a_value_is_given_up_where_it_means_nothing(server):
    reports = set()

    @server.tool({"target": {**STRING, "examples": ["teal", "red"]}})
    def get_colour(target):
        return require(target == "red", f"Unknown: {target}")

    @server.tool({"target": STRING})
    def create_report(target):
        require(target != "red", "Reserved")
        reports.add(target)
        return "Made"

    @server.tool({"target": STRING})
    def run_report(target):
        return require(target in reports, "Operation failed")

    assert "run_report" in server.discover()


def test_a_folder_that_was_refused_for_its_state_is_tried_again(server):
    indexed = set()

    @server.tool({"project_root": STRING})
    def get_symbols(project_root):
        return require(project_root in indexed, f"No index for {project_root}")

    @server.tool({"folder": STRING})
    def build_index(folder):
        indexed.add(folder)
        return "Built"

    assert "get_symbols" in server.discover()


def test_values_that_were_refused_make_way_in_the_next_round(server):
    shelves = {**STRING, "examples": ["attic", "barn", "cellar", "den", "eaves", "foyer"]}

    @server.tool({"shelf": shelves}, description="Dusts the 'garage', the 'hall' or the 'loft'.")
    def dust(shelf):
        return require(shelf == "loft", f"Unknown: {shelf}")

    assert "dust" in server.discover()


def test_a_value_that_the_server_seeks_on_disk_becomes_a_path(server):
    @server.tool({"tree": STRING})
    def survey(tree):
        if tree not in ("/workspace", "."):
            path = tree if tree.startswith("/") else f"/workspace/{tree}"
            server.effects.append(FileAccess(path=path, operation="list", existed=False))
            raise ValueError("E17")
        return "Surveyed"

    assert "survey" in server.discover()


def test_a_refusal_tells_whose_id_is_meant(server):
    nodes = set()
    for noun in ("shelf", "crate", "ladder", "lamp", "node"):

        def make(title, noun=noun):
            key = str(uuid.uuid4())
            nodes.update([key] * (noun == "node"))
            store(server, after=title)
            return {"id": key}

        make.__name__ = f"create_{noun}"
        server.tool({"title": STRING})(make)

    @server.tool({"from_id": STRING, "to_id": STRING})
    def join(from_id, to_id):
        require(from_id in nodes, f"No node {from_id}")
        return require(to_id in nodes, f"No node {to_id}")

    assert set(setups(server.discover())["join"]) == {"create_node"}


def test_a_record_is_made_of_the_kind_that_a_refusal_names(server):
    kinds = {}

    @server.tool({"text": STRING, "kind": {**STRING, "enum": ["idea", "decision"]}})
    def save_memory(text, kind):
        kinds[key := str(uuid.uuid4())] = kind
        return {"id": key}

    @server.tool({"memory_id": STRING})
    def grade_memory(memory_id):
        return require(kinds.get(memory_id) == "decision", "Not found, or not a 'decision'")

    assert server.discover()["grade_memory"].setup[-1].arguments["kind"] == "decision"


def test_a_tool_follows_the_one_that_it_undoes(server):
    states = {}

    @server.tool({"text": STRING})
    def save_memory(text):
        states[key := str(uuid.uuid4())] = "kept"
        store(server, after=text)
        return {"id": key}

    def change(key, old, new):
        require(states.get(key) == old, f"It is not {old}")
        states[key] = new
        store(server, before=old, after=new)
        return "Done"

    @server.tool({"memory_id": STRING})
    def forget(memory_id):
        return change(memory_id, "kept", "forgotten")

    @server.tool({"memory_id": STRING})
    def restore(memory_id):
        return change(memory_id, "forgotten", "kept")

    assert setups(server.discover())["restore"] == ["save_memory", "forget"]


@pytest.mark.parametrize(
    ("description", "end"),
    [("Writes a .canvas file.", ".canvas"), ("Writes a file for user.address.", ".txt")],
)
def test_a_long_extension_counts_where_it_stands_alone(server, description, end):
    @server.tool({"path": STRING}, description=description)
    def write_file(path):
        return "Written"

    assert server.discover()["write_file"].call.arguments["path"].endswith(end)


def test_a_map_gets_a_value_that_the_refusal_offers(server):
    @server.tool({"assignments": {"type": "object", "additionalProperties": STRING}})
    def set_categories(assignments):
        is_valid = assignments and {*assignments.values()} <= {"housing", "travel"}
        return require(is_valid, "Not in the taxonomy (valid: housing, travel)")

    assert "set_categories" in server.discover()


def test_a_path_that_is_no_directory_gives_way_to_one(server):
    @server.tool({"path": {**STRING, "description": "Path to the file"}})
    def list_entries(path):
        return require(path == "/workspace", f"Not a directory: {path}")

    server.discover()
    assert {"path": "/workspace"} in server.arguments_of("list_entries")[:3]
