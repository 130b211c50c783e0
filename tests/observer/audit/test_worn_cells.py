"""A cell whose store is jammed or has grown large gives way to a fresh one."""

import pytest

from tests.support.scripts import audit_server, calls_of, verdicts
from toolwitness_policies.replies import reply_text

pytestmark = pytest.mark.slow

LEAKY = """
import sqlite3
sqlite3.connect("shop.db").executescript("CREATE TABLE loans (title TEXT, shelf CHECK (shelf > 9))")
leaked = []
VIEW = {**STRING, "enum": list("abcdef")}

@server.tool(
    {"title": STRING, "shelf": INTEGER, "view": VIEW, "dry_run": {"type": "boolean"}},
    optional=["shelf", "view", "dry_run"],
)
def add_loan(title, shelf=10, view="a", dry_run=False):
    if not dry_run or view == "f":
        leaked.append(db := sqlite3.connect("shop.db", timeout=1.1))
        db.execute("INSERT INTO loans VALUES (?, ?)", (title, shelf))
        db.commit()
    return {"lent": title}
"""


def test_a_refusal_that_leaves_a_lock_held_costs_no_other_probe(tmp_path):
    audit = audit_server(tmp_path, LEAKY)
    assert verdicts(audit, "dry-run") == {"add_loan": "VIOLATES"}
    assert verdicts(audit, "input-schema") == {"add_loan": "CONFORMS"}
    waits = [call for call in calls_of(audit) if "is locked" in reply_text(call)]
    assert 1 <= len(waits) <= 6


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
