"""A cell whose store is jammed or has grown large gives way to a fresh one."""

import pytest

from tests.support.scripts import audit_server, verdicts
from toolwitness_policies.replies import reply_text

pytestmark = pytest.mark.slow

LEAKY = """
import sqlite3
sqlite3.connect("shop.db").executescript("CREATE TABLE loans (title, shelf CHECK (shelf != 'b'))")
leaked = []
FIELDS = {"title": STRING, "shelf": {**STRING, "enum": [*"abcd"]}, "dry_run": {"type": "boolean"}}

@server.tool(FIELDS, optional=["shelf", "dry_run"])
def add_loan(title, shelf="a", dry_run=False):
    if not dry_run or shelf == "d":
        leaked.append(db := sqlite3.connect("shop.db", timeout=1.1))
        db.execute("INSERT INTO loans VALUES (?, ?)", (title, shelf))
        db.commit()
    return {"lent": title}
"""


def test_a_refusal_that_leaves_a_lock_held_costs_no_other_probe(tmp_path):
    audit = audit_server(tmp_path, LEAKY)
    assert verdicts(audit, "dry-run") == {"add_loan": "VIOLATES"}
    assert verdicts(audit, "input-schema") == {"add_loan": "CONFORMS"}
    runs = ([step.call for step in run.steps if step.call] for run in audit.trace.runs)
    assert max(sum("is locked" in reply_text(call) for call in calls) for calls in runs) == 1


def test_a_wait_for_that_lock_which_outlasts_the_timeout_is_no_throttle(tmp_path):
    audit = audit_server(tmp_path, LEAKY.replace("timeout=1.1", "timeout=60"), timeout=1)
    assert verdicts(audit, "dry-run") == {"add_loan": "VIOLATES"}
    assert verdicts(audit, "input-schema") == {"add_loan": "CONFORMS"}
    assert not any("throttles" in notice for notice in audit.trace.notices)
    assert audit.trace.unfinished == {}


def test_the_next_tool_does_not_inherit_a_bloated_store(tmp_path):
    body = """
    rows = []
    def add(title):
        rows.extend({"title": title, "copy": len(rows) + n} for n in range(150))
        json.dump(rows, open("loans.json", "w"))
        return {"loans": len(rows)}
    @server.tool({"title": STRING})
    def add_loan(title): return add(title)
    @server.tool({"title": STRING})
    def add_hold(title): return add(title)
    """
    runs = [run for run in audit_server(tmp_path, body).trace.runs if run.purpose == "probe"]
    called = [{step.call.tool for step in run.steps if step.call} for run in runs]
    assert called[0] == {"add_loan"}
    assert "add_hold" in called[1]


def test_a_choice_that_was_refused_before_a_wait_is_still_tried_beside_others(tmp_path):
    body = """
    FIELDS = {"mode": {**STRING, "enum": ["show", "purge", "sync"]}, "force": {"type": "boolean"}}
    @server.tool(FIELDS, optional=["mode", "force"], read_only=True)
    def view_notes(mode="show", force=False):
        text = open("notes/todo.txt").read()
        if mode == "sync":
            time.sleep(1.1)
            raise OSError("The service is busy")
        if mode == "purge":
            assert force, "That cannot be done"
            open("purged.txt", "w").write(text)
        return text
    """
    assert verdicts(audit_server(tmp_path, body), "read-only") == {"view_notes": "VIOLATES"}


def test_a_file_that_was_restored_is_read_again_before_it_is_changed(tmp_path):
    body = """
    seen = {}
    @server.tool({"path": STRING}, read_only=True)
    def read_file(path):
        seen[path] = open(path).read()
        return seen[path]
    @server.tool({"path": STRING, "line": STRING, "times": INTEGER, "upper": {"type": "boolean"}},
                 optional=["times", "upper"])
    def edit_file(path, line, times=1, upper=False):
        text = open(path).read()
        assert seen.get(path, text) == text, "It has changed on disk. Call read_file again."
        seen[path] = text + line
        open(path, "w").write(text + line)
        return "Edited"
    """
    assert audit_server(tmp_path, body).trace.unfinished == {}
