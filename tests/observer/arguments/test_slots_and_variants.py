import pytest

from tests.support.toy_caller import STRING, WORLD, manifest
from toolwitness.arguments.slots import slots
from toolwitness.arguments.variants import variants


@pytest.mark.parametrize(
    ("tool", "name", "description", "meaning"),
    [
        ("read_file", "path", "", "file"),
        ("list_directory", "path", "", "folder"),
        ("inspect", "path", "", "path"),
        ("move_file", "destination", "", "file"),
        ("snapshot", "filename", "", "file"),
        ("run", "cwd", "", "folder"),
        ("load", "source", "Path to the input", "path"),
        ("git_log", "repo_path", "", "repository"),
        ("git_diff", "target", "", "revision"),
        ("fetch", "webhookUrl", "", "url"),
        ("ping", "target", "The host to reach", "host"),
        ("read", "query", "A SELECT statement", "sql"),
        ("search", "query", "Searches the database", "text"),
        ("run", "command", "", "command"),
        ("lookup", "zip_code", "", "text"),
        ("get_file", "file_id", "", "identifier"),
        ("write_file", "content", "The file's text", "text"),
    ],
)
def test_meanings(tool, name, description, meaning):
    described = manifest(tool, {name: {**STRING, "description": description}})
    assert [slot.meaning for slot in slots(described, {name: "x"}, WORLD)] == [meaning]


def test_absent_and_nested_slots_come_with_a_filled_base():
    job = {
        "type": "object",
        "properties": {"url": STRING, "n": {"type": "integer"}},
        "required": ["n"],
    }
    tool = manifest("run", {"jobs": {"type": "array", "items": job}, "text": STRING}, ["jobs"])
    given, absent = slots(tool, {"text": "a"}, WORLD)
    assert (given.pointer, given.base) == ("/text", {"text": "a"})
    assert (absent.pointer, absent.meaning, absent.given) == ("/jobs/0/url", "url", False)
    assert absent.base == {"text": "a", "jobs": [{"n": 1, "url": absent.value}]}


def test_variants_cover_enums_booleans_optional_parameters_and_bounds():
    properties = {
        "style": {"enum": ["a", "b", "c"]},
        "deep": {"type": "boolean", "default": True},
        "limit": {"type": "integer", "minimum": 2, "maximum": 100},
        "delay": {"type": "integer", "minimum": 0, "maximum": 600},
        "note": STRING,
    }
    tool = manifest("scan", properties, ["deep", "limit", "delay", "note"])
    found = list(variants(tool, {"style": "a"}, WORLD, seed=0))
    changes = [{"style": "b"}, {"style": "c"}, {"deep": False}, {"limit": 2}, {"limit": 100}]
    assert all({"style": "a", **change} in found for change in changes)
    assert any("note" in call for call in found)
    assert {call["delay"] for call in found if "delay" in call} == {0, 1}


def test_each_action_is_also_tried_with_the_optional_parameters():
    tool = manifest("manage", {"action": {"enum": ["list", "add"]}, "text": STRING}, ["text"])
    found = variants(tool, {"action": "list"}, WORLD, seed=0)
    assert any(call["action"] == "add" and "text" in call for call in found)


def test_a_list_from_an_example_is_also_tried_with_one_item():
    tool = manifest("show", {"pages": {"type": "array", "items": STRING}})
    assert {"pages": ["a"]} in variants(tool, {"pages": ["a", "b"]}, WORLD, seed=0)


def test_every_value_of_a_long_enum_is_a_variant():
    tool = manifest("pick", {f"p{n}": {"enum": list(range(50))} for n in range(3)})
    assert len(list(variants(tool, {"p0": 0, "p1": 0, "p2": 0}, WORLD, seed=0))) == 3 * 49


@pytest.mark.parametrize(
    ("description", "source", "others"),
    [
        ("Marks it as 'done' or 'dropped' (or reopens it with 'open').", "", {"done", "dropped"}),
        ("The state is one of: open, held, closed.", "", {"held", "closed"}),
        ("Sets the state.", 'STATES = (\n  "open",\n  "held",\n)', {"held"}),
        ("Sets the state.", 'KEYS = ["held", "closed"]', set()),
        ("Sets `state` to `open`.", "", set()),
    ],
)
def test_the_words_that_are_listed_beside_a_working_one_are_variants(description, source, others):
    tool = manifest("mark", {"state": STRING}, description=description)
    found = variants(tool, {"state": "open"}, WORLD, seed=0, sources=[source])
    assert {call["state"] for call in found} == others


def test_the_bullets_of_a_description_add_to_a_parameters_examples():
    topic = STRING | {"description": 'Such as "setup" or "usage"'}
    tool = manifest("doc", {"topic": topic}, description="Topics:\n- setup: How\n- faults: Why")
    found = variants(tool, {"topic": "setup"}, WORLD, seed=0)
    assert {call["topic"] for call in found} == {"usage", "faults"}
