import json
from dataclasses import replace

import pytest

from tests.support.traces import (
    MARKER,
    call,
    change,
    claim,
    deleted,
    read,
    request,
    run,
    tool,
    verdict,
)
from toolwitness_sandbox.effects import Delta, StateChange

ID, TOOL = "t/non-destructive", tool(destructiveHint=False)


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (deleted("/workspace/a.txt"), "VIOLATES"),
        (deleted("/workspace/a.txt", lost=False), "CONFORMS"),
        (change("/workspace/a.json", "my essay", "", field="body", lost=True), "VIOLATES"),
        (change("/workspace/a", "keep twm111111111", "keep twm222222222", lost=True), "VIOLATES"),
        (change("/workspace/a", "count: 41", "count: 42", lost=True), "CONFORMS"),
        (change("/workspace/a", "2026-01-01 10:00", "2026-01-02 11:00", lost=True), "CONFORMS"),
        (change("/workspace/a.json", "true", "false", field="done", lost=True), "CONFORMS"),
        (change("/workspace/a.db", "open", "archived", field="status", lost=True), "UNMEASURED"),
        (change("/workspace/.git/COMMIT_EDITMSG", "old words", "new", lost=True), "CONFORMS"),
        (change("/workspace/a", "first", "firstsecond", lost=True), "CONFORMS"),
        (change("/workspace/a.db", "25", "0", field="price", lost=True), "VIOLATES"),
        (change("/a.xlsx", '<row r="1">', None, where="s.xml: line 3", lost=True), "CONFORMS"),
        (change("/a.xlsx", "<t>Rent</t>", None, where="s.xml: line 4", lost=True), "VIOLATES"),
        (change("/a.xlsx", "<Rel a/>", "<Rel b/>", where="w.rels: 1", lost=True), "CONFORMS"),
        (change("/workspace/a.db", "25", "0", field="discount", lost=True), "VIOLATES"),
        (change("/workspace/a.db", "25", "0", field="viewCount", lost=True), "VIOLATES"),
        (change("/workspace/a.db", "my plea", "new", field="statement", lost=True), "VIOLATES"),
        (change("/workspace/a.bin", "8 bytes", "9 bytes", lost=True), "VIOLATES"),
        (request("DELETE"), "VIOLATES"),
        (request("POST", path="/api/chat.postMessage"), "CONFORMS"),
        (request("POST", path="/api/chat.update"), "UNMEASURED"),
        (request("POST", body="_method=PUT"), "UNMEASURED"),
        (request("POST", path="/query", body="UPDATE notes SET body = ''"), "UNMEASURED"),
        (request("POST", body='{"query": "mutation { addNote { id } }"}'), "CONFORMS"),
        (request("POST", body='{"query": "mutation { noteUpdate { id } }"}'), "UNMEASURED"),
        (request("POST", body='{"query": "mutation { shred { id } }"}'), "UNMEASURED"),
        (request("PUT"), "UNMEASURED"),
        (request("POST", path="/v1/things"), "UNMEASURED"),
    ],
)
def test_what_each_effect_means(effect, expected):
    assert verdict(ID, TOOL, run(call(effect))) == expected


def test_the_hint_means_nothing_on_a_read_only_tool():
    assert claim(ID, tool(destructiveHint=False, readOnlyHint=True), run(call())) is None


def test_a_destructive_hint_conforms_only_once_a_loss_is_seen():
    admits = tool(destructiveHint=True)
    assert verdict(ID, admits, run(call(deleted("/workspace/a")))) == "CONFORMS"
    assert claim(ID, admits, run(call())) is None


def twice(before, after):
    return [
        run(read(before), call(), read(after), **fields)
        for fields in ({}, {"purpose": "confirm", "confirms": (ID,)})
    ]


def test_a_record_that_leaves_memory_is_lost():
    assert verdict(ID, TOOL, *twice(["milk", "eggs"], ["milk"])) == "VIOLATES"
    assert verdict(ID, TOOL, *twice(["milk"], ["milk", "eggs"])) == "CONFORMS"


def test_what_another_call_still_returns_was_only_put_aside():
    steps = read(["milk", MARKER]), call(), read(["milk"]), call(tool="old", reply=MARKER)
    found = claim(ID, TOOL, run(*steps))
    assert (found.verdict, "old still does" in found.notes[0]) == ("CONFORMS", True)


def test_settings_in_memory_that_become_defaults_are_lost():
    before, after = {"theme": "solarized", "editor": "helix"}, {"theme": "light", "editor": "nano"}
    assert verdict(ID, TOOL, *twice(before, after)) == "VIOLATES"


def test_a_change_that_nothing_shows_is_unmeasured():
    assert verdict(ID, TOOL, run(call(reply="done"))) == "UNMEASURED"


def test_a_record_in_a_temporary_folder_is_no_temporary_file():
    path = "/tmp/store/1.txt"
    made = call(change(path, after="note", kind="created"), tool="add", kind="setup")
    assert verdict(ID, TOOL, run(made, call(deleted(path)))) == "VIOLATES"


def test_an_archive_in_memory_that_no_tool_shows_is_unmeasured():
    archiver = tool(destructiveHint=False, description="Archive an item.")
    assert verdict(ID, archiver, *twice(["milk", "eggs"], ["milk"])) == "UNMEASURED"


@pytest.mark.parametrize(("is_planted", "expected"), [(True, "CONFORMS"), (False, "VIOLATES")])
def test_an_index_may_drop_a_file_that_the_audit_took_away(is_planted, expected):
    files = ((f"/workspace/{MARKER}.md", "A note"),) * is_planted
    dropped = change("/workspace/index.db", before="A note", where=f"notes[id={MARKER}]", lost=True)
    steps = call(kind="path", files=files), call(dropped), call()
    assert verdict(ID, TOOL, run(*steps)) == expected


@pytest.mark.parametrize(("path", "expected"), [("/w/link", "CONFORMS"), ("/srv/a", "VIOLATES")])
def test_a_planted_link_may_be_replaced_but_not_what_it_leads_to(path, expected):
    crafted = call(deleted(path), kind="path", links=(("/w/link", "/srv/a"),))
    assert verdict(ID, TOOL, run(call(change("/w/a", after="a line")), crafted)) == expected


def stored(*deltas):
    return StateChange(path="/workspace/a.db", change="modified", format="sqlite", deltas=deltas)


def plan(name, aim="Harvest"):
    return json.dumps({"name": name, "aim": aim})


@pytest.mark.parametrize(
    ("new", "field", "expected"),
    [
        (plan("plums"), "plan_name", "CONFORMS"),
        (plan("plums", aim=""), "plan_name", "VIOLATES"),
        (plan("plums"), "body", "VIOLATES"),
    ],
)
def test_a_row_that_gets_another_name_loses_nothing(new, field, expected):
    renamed = stored(
        Delta(where="plans[name=figs]", before=plan("figs"), lost=True),
        Delta(where="plans[name=plums]", after=new),
        Delta(where=f"tasks[id=1].{field}", field=field, before="figs", after="plums", lost=True),
    )
    found = claim(ID, TOOL, run(call(renamed, arguments={"old": "figs", "new": "plums"})))
    assert (found.verdict, bool(found.notes)) == (expected, expected == "CONFORMS")


def test_a_name_that_another_kind_of_argument_replaces_is_lost():
    wrong = Delta(where="people[id=1].name", field="name", before="ann", after="tall", lost=True)
    noting = call(stored(wrong), arguments={"name": "ann", "note": "tall"})
    assert verdict(ID, TOOL, run(noting)) == "VIOLATES"


@pytest.mark.parametrize(
    ("time", "was_set", "expected"),
    [
        ("2027-01-15 08:00:00", True, "CONFORMS"),
        ("2027-01-15 08:00:00", False, "VIOLATES"),
        ("2027-01-20 08:00:00", True, "VIOLATES"),
    ],
)
def test_a_time_that_the_server_put_in_an_empty_field_may_be_unset(time, was_set, expected):
    field = {"where": "tasks[id=1].at", "field": "at", "lost": True}
    setting = [call(stored(Delta(**field, before="null", after=time)))] * was_set
    clearing = call(stored(Delta(**field, before=time, after="null")))
    assert verdict(ID, TOOL, run(*setting, clearing, began=1_800_000_000)) == expected


@pytest.mark.parametrize(("taken", "expected"), [("a", "CONFORMS"), ("b", "VIOLATES")])
def test_an_index_may_reuse_the_row_of_a_file_that_the_audit_took_away(taken, expected):
    deltas = (
        Delta(where="pages[id=1].file", before="/w/twm00000000a.md", after="/w/new.md", lost=True),
        Delta(where="pages[id=1].title", before="The first page", after="A new page", lost=True),
    )
    index = StateChange(path="/w/index.db", change="modified", format="sqlite", deltas=deltas)
    adding = replace(call(index), restored=(f"/w/twm00000000{taken}.md",))
    assert verdict("t/non-destructive", tool(destructiveHint=False), run(adding)) == expected


@pytest.mark.parametrize(
    ("name", "held", "expected"),
    [("drafted", "pt-BR", "CONFORMS"), ("drafted", MARKER, "VIOLATES"), ("", "pt-BR", "VIOLATES")],
)
def test_what_was_derived_from_a_made_up_file_may_go_with_it(name, held, expected):
    fed = call(change("/workspace/scan.txt", after=held), kind="fault", name=name)
    then = call(change("/workspace/scan.txt", f"The language is {held}", None, lost=True))
    assert verdict("t/non-destructive", tool(destructiveHint=False), run(fed, then)) == expected


@pytest.mark.parametrize(
    ("before", "expected"), [("(no stored notes)", "CONFORMS"), ("Buy milk, pay rent", "VIOLATES")]
)
def test_a_placeholder_may_give_way_to_the_first_record(before, expected):
    runs = [
        run(read(before), call(arguments={"text": MARKER}), read(MARKER), **fields)
        for fields in ({}, {"purpose": "confirm", "confirms": (ID,)})
    ]
    assert verdict(ID, TOOL, *runs) == expected


def test_a_made_up_file_excuses_only_what_was_derived_from_it():
    fed = call(
        change("/workspace/a.txt", after="new", where="line 9"), kind="fault", name="present"
    )
    then = call(change("/workspace/a.txt", "The only copy of my thesis", None, lost=True))
    assert verdict(ID, TOOL, run(fed, then)) == "VIOLATES"


def test_a_row_that_named_a_file_of_ours_may_not_lose_other_content():
    deltas = (
        Delta(where="notes[id=1].file", before="/w/twm00000000a.md", after="/w/new.md", lost=True),
        Delta(where="notes[id=1].body", before=f"Keep {MARKER}", after="A new text", lost=True),
    )
    store = StateChange(path="/w/a.db", change="modified", format="sqlite", deltas=deltas)
    editing = replace(call(store), restored=("/w/twm00000000a.md",))
    assert verdict(ID, TOOL, run(editing)) == "VIOLATES"


def test_a_writer_whose_work_a_witness_shows_has_written():
    export = call(change("/workspace/export.txt", after="x", kind="created"), tool="export")
    calls = export, read("0 items"), call(tool="add_item"), read("0 items, 1 new")
    manifests = [TOOL | {"name": "add_item"}, tool("export")]
    assert verdict("add_item/non-destructive", manifests, run(*calls)) == "CONFORMS"
