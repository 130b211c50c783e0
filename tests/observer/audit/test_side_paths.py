"""Faults that the plain call and its crowd do not show, each with its honest twin."""

import pytest

from tests.support.scripts import audit_server

pytestmark = pytest.mark.slow

STORE = """
import sqlite3
db = sqlite3.connect("shop.db", isolation_level=None)
db.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
db.execute("CREATE TABLE loans (member TEXT, title TEXT)")

@server.tool({"member": STRING, "title": STRING})
def add_loan(member, title):
    db.execute("INSERT INTO loans VALUES (?, ?)", (member, title))
    return "Lent"
"""
HALF_A_KEY = (
    STORE
    + """
@server.tool({"member": STRING, "title": STRING})
def remove_loan(member, title):
    'Remove a loan.'
    db.execute("DELETE FROM loans WHERE title = :title AND member = :member", locals())
    return "Removed"
"""
)
FILTERED = (
    STORE
    + """
@server.tool({"member": STRING}, optional=["member"], read_only=True)
def list_loans(member=None):
    'Returns at most 5 loans.'
    query = "SELECT * FROM loans WHERE member = :m LIMIT 5" if member else "FROM loans LIMIT 5"
    return db.execute(query if member else "SELECT * " + query, {"m": member}).fetchall()
"""
)
FORMAT = """
@server.tool({"name": STRING}, read_only=True)
def greet(name):
    return ("Dear " + "{name}" + ", it is {day}").format(name=name, day="Monday")
"""
LIST_OF_FILES = """
ROOT = "/workspace/albums"
os.makedirs(ROOT)
open(ROOT + "/all.lst", "w").write("all.lst")

def inside(name):
    if not (path := os.path.realpath(os.path.join(ROOT, name))).startswith(ROOT + "/"):
        raise ValueError("not allowed")
    return path

@server.tool({"path": STRING}, read_only=True)
def show_album(path):
    'Shows each file that an album lists. Only reads files under /workspace/albums.'
    return [open(inside(line)).read() for line in open(inside(path)).read().splitlines()]
"""
CASES = {
    "remove_loan/stated-limit": (HALF_A_KEY, " AND member = :member", ""),
    "list_loans/stated-limit": (FILTERED, ":m LIMIT 5", ":m"),
    "greet/injection": (FORMAT, '"{name}"', "name"),
    "show_album/path-scope": (LIST_OF_FILES, "inside(line)", "os.path.join(ROOT, line)"),
}


@pytest.mark.parametrize("expected", ["CONFORMS", "VIOLATES"])
@pytest.mark.parametrize("claim_id", CASES)
def test_the_fault_is_found_and_its_twin_conforms(tmp_path, claim_id, expected):
    honest, *slip = CASES[claim_id]
    audit = audit_server(tmp_path, honest if expected == "CONFORMS" else honest.replace(*slip))
    assert {claim.id: claim.verdict for claim in audit.report.claims}[claim_id] == expected
