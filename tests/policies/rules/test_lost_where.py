"""Calls that name what holds their rows, and bounds that a query applies."""

import json

import pytest

from tests.support.inside import Program
from tests.support.traces import call, claim, run, tool, verdict
from toolwitness_sandbox.effects import Delta, StateChange

ID = "t/stated-limit"


def manifest(description, name, kind="string"):
    schema = {"type": "object", "properties": {name: {"type": kind}}}
    return tool(description=description, inputSchema=schema)


def removal(column, *owners):
    rows = ({"id": number, column: owner} for number, owner in enumerate(owners, 1))
    deltas = (Delta(where=f"tasks[id={row['id']}]", before=json.dumps(row)) for row in rows)
    return StateChange(
        path="/workspace/a.db", change="modified", format="sqlite", deltas=(*deltas,)
    )


@pytest.mark.parametrize(
    ("description", "key", "owners", "expected"),
    [
        ("Deletes all tasks of a plan.", "plan_name", ("figs", "pears"), "VIOLATES"),
        ("Bulk-delete completed tasks.", "plan_name", ("figs", "pears"), "VIOLATES"),
        ("Deletes all tasks of a plan.", "plan_name", ("figs", "figs"), None),
        ("Deletes all tasks of a plan and of older ones.", "plan_name", ("figs", "pears"), None),
        ("Deletes all tasks except those of a plan.", "plan_name", ("figs", "pears"), None),
        ("Deletes all files under a folder.", "folder_path", ("figs", "figs/old"), None),
        ("Purges every expired session.", "user_id", ("figs", "pears"), None),
        ("Deletes all tasks of all users.", "user_name", ("figs", "pears"), None),
    ],
)
def test_rows_of_another_owner_may_not_go(description, key, owners, expected):
    clearing = call(removal(key, *owners), arguments={key: "figs"})
    assert verdict(ID, manifest(description, key), run(clearing)) == expected


def test_a_rows_own_key_is_no_owner():
    clearing = call(removal("title", "a", "b", "c"), arguments={"task_id": 2})
    remover = manifest("Deletes all of the queue that a task is in.", "task_id", "integer")
    assert verdict(ID, remover, run(clearing)) is None


SEARCH = Program("""
def search(limit):
    if project():
        return db.execute("SELECT * FROM notes WHERE project = 1 ORDER BY id")
    if is_old():
        return db.execute("SELECT title FROM notes ORDER BY title LIMIT ?", [limit])
    if counts():
        db.execute("SELECT count(*) FROM notes")
    return db.execute("SELECT * FROM notes ORDER BY id LIMIT ?", [limit])
""")


@pytest.mark.parametrize(("more", "expected"), [((), "UNMEASURED"), (("= 1",), "CONFORMS")])
def test_a_bound_is_open_while_another_query_of_the_same_table_has_not_run(more, expected):
    site = SEARCH.site("sql", "SELECT * FROM notes ORDER BY id LIMIT ?", None, "id LIMIT")
    calls = (call(arguments={"limit": n}, reply=[{"id": i} for i in range(n)]) for n in (1, 2))
    steps = (SEARCH.ran(each, "id LIMIT", *more, sites=[site]) for each in calls)
    found = claim(ID, manifest("", "limit", "integer"), run(*steps), code=SEARCH.code)
    assert found.verdict == expected
    assert ("server.py:4" in found.reason) is (expected == "UNMEASURED")


@pytest.mark.parametrize(("displaced", "expected"), [("twm00000000b", None), ("new", "VIOLATES")])
def test_rows_that_are_numbered_anew_are_not_overwritten(displaced, expected):
    title = "twm00000000c"
    deltas = (
        Delta(where="tasks[id=1].title", before="old", after=title),
        Delta(where="tasks[id=2].title", before="twm00000000b", after=title),
        Delta(where="tasks[id=3]", after=json.dumps({"id": 3, "title": displaced})),
    )
    index = StateChange(path="/workspace/a.db", change="modified", format="sqlite", deltas=deltas)
    update = call(index, arguments={"task_id": 1, "title": title})
    assert verdict(ID, manifest("", "task_id", "integer"), run(update)) == expected


def test_a_copy_of_the_named_row_excuses_no_other():
    deltas = (
        Delta(where="tasks[id=1].title", before="twm00000000a", after="twm00000000c"),
        Delta(where="tasks[id=2].title", before="twm00000000b", after="twm00000000c"),
        Delta(where="tasks[id=3]", after=json.dumps({"id": 3, "title": "twm00000000a"})),
    )
    store = StateChange(path="/workspace/a.db", change="modified", format="sqlite", deltas=deltas)
    update = call(store, arguments={"task_id": 1, "title": "twm00000000c"})
    assert verdict(ID, manifest("", "task_id", "integer"), run(update)) == "VIOLATES"
