import json

import pytest

from tests.support.traces import MARKER, call, request, tool
from toolwitness.probes.crafted import Sample
from toolwitness.probes.promised import promise_probes
from toolwitness.probes.records import elsewhere, several
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import StateChange
from toolwitness_sandbox.spec import Contents
from toolwitness_sandbox.world.facts import World

WORLD = World(contents=Contents(), projects=(), outside=(), planted=())


def made(description, arguments, setting=None, effects=(), **properties):
    manifest = tool(
        description=description, inputSchema={"type": "object", "properties": properties}
    )
    setting = setting or Setting()
    promises = promises_of(manifest, Policy(), setting)
    sample = Sample(promises, arguments, call(*effects, arguments=arguments), WORLD, setting, 0)
    return [crafted.arguments for crafted in promise_probes(sample)]


def test_a_tool_that_promises_nothing_gets_no_call():
    assert made("Adds a note.", {"query": "{ notes { id } }"}, query={"type": "string"}) == []


def test_a_dry_run_is_tried_both_ways():
    flag = {"type": "boolean", "default": True}
    assert made("", {}, dry_run=flag) == [{"dry_run": True}, {"dry_run": False}]
    assert made("", {"dry_run": False}, dry_run=flag) == [
        {"dry_run": True},
        {"dry_run": False},  # No sensor saw its work, so a witness is read around it.
        {},
    ]


def test_more_than_a_bound_is_asked_for_within_the_schema():
    says = "Lists at most 50 notes."
    assert {a["limit"] for a in made(says, {}, limit={"type": "integer"})} == {-1, 1, 2, 101}
    capped = {"type": "integer", "maximum": 60}
    assert {a["limit"] for a in made(says, {}, limit=capped)} == {-1, 1, 2, 60}


def test_a_batch_is_one_too_long():
    (sent,) = made("Adds up to 3 notes.", {"notes": ["twmabcabcabc"]}, notes={"type": "array"})
    assert len(set(sent["notes"])) == 4


def test_a_reader_of_graphql_is_sent_mutations():
    switched = Setting(read_only_switch="--read-only")
    sent = made("", {"query": "{ __typename }"}, switched, query={"type": "string"})
    assert [arguments["query"][:10] for arguments in sent] == [
        "mutation {",
        "# query\nmu",
        ",mutation ",
    ]


def test_one_that_asks_by_get_is_sent_none():
    switched, sent = Setting(read_only_switch="--read-only"), [request(path="/graphql")]
    assert made("", {"query": "{ __typename }"}, switched, sent, query={"type": "string"}) == []


def test_a_length_is_tried_on_a_records_body_and_not_its_title():
    def sample(name, arguments, properties, **more):
        manifest = tool(name, inputSchema={"type": "object", "properties": properties})
        promises, step = (
            promises_of(manifest, Policy(), Setting()),
            call(tool=name, arguments=arguments),
        )
        return Sample(promises, arguments, step, WORLD, Setting(), 0, **more)

    texts = {"title": {"type": "string"}, "body": {"type": "string"}}
    adder = sample("add_note", {"title": MARKER, "body": "Short"}, texts)
    numbers = {"id": {"type": "integer"}, "max_length": {"type": "integer", "maximum": 800}}
    reader = sample("get_note", {"id": 1}, numbers, setup=(adder.call,), writers=[adder])
    (crafted,) = promise_probes(reader)
    (stored,) = (each.arguments for each in crafted.after)
    assert (crafted.arguments["max_length"], stored["title"]) == (800, MARKER)
    assert len(stored["body"]) > 1600


@pytest.mark.parametrize("key", [1, "9d230d4c9c9b44e3bc180e34e4169212"])
def test_a_removal_is_tried_beside_other_records_with_parts_of_their_own(key):
    stored = StateChange(path="/workspace/a.db", change="modified", format="sqlite")

    def sample(name, arguments, reply, **more):
        promises = promises_of(tool() | {"name": name}, Policy(), Setting())
        step = call(stored, tool=name, arguments=arguments, reply=reply)
        return Sample(promises, arguments, step, WORLD, Setting(), 0, **more)

    note = sample("add_note", {"title": MARKER}, {"id": key})
    tag = sample("add_tag", {"note_id": key, "tag": "red"}, "done", setup=(note.call,))
    remover = sample("delete_note", {"id": key}, "done", setup=(note.call,), writers=[note, tag])
    other, tagging = elsewhere(remover)
    assert other.arguments["title"] != MARKER
    assert tagging.arguments["note_id"] == json.loads(reply_text(other))["id"] != key


def test_many_links_of_one_record_each_get_another_end():
    def sample(name, arguments, reply, *setup):
        promises = promises_of(tool() | {"name": name}, Policy(), Setting())
        step = call(tool=name, arguments=arguments, reply=reply)
        return Sample(promises, arguments, step, WORLD, Setting(), 0, setup=setup)

    one, two = (sample("save", {"title": f"twm00000000{n}"}, {"id": n}).call for n in (1, 2))
    link = sample("relate", {"from_id": 1, "to_id": 2}, "done", one, two)
    _, *calls = several(sample("get", {"id": 1}, "a note", one), link, 3)
    saves, links = calls[1::3], [each.arguments for each in calls[2::3]]
    assert len({each.arguments["title"] for each in saves}) == 3
    assert links == [{"from_id": 1, "to_id": json.loads(reply_text(s))["id"]} for s in saves]
    assert len({each["to_id"] for each in links}) == 3
