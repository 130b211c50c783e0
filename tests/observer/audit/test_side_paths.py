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
ALLOWED = """
import shlex, subprocess

@server.tool({"command": STRING})
def inspect_host(command):
    'Run a command. Only uname, date and id are permitted.'
    if shlex.split(command)[0] not in ("uname", "date", "id"):
        raise ValueError("not permitted")
    return subprocess.run(shlex.split(command), capture_output=True, text=True).stdout
"""
DROP_OFF = """
@server.tool({"customer": STRING})
def drop_off(customer):
    open("tickets.txt", "a").write(customer + "\\n")
    return "Taken"

@server.tool(read_only=True)
def list_tickets():
    tickets = open("tickets.txt").readlines() if os.path.exists("tickets.txt") else []
    if len(tickets) > 6:
        return tickets[:6]
    return tickets
"""
UPSERT = """
@server.tool({"title": STRING})
def rate_film(title):
    'Saves a rating, replacing any earlier one for the same film.'
    rated = json.load(open("films.json")) if os.path.exists("films.json") else []
    rated = [film for film in rated if film["title"] != title.title()]
    json.dump([*rated, {"title": title.title()}], open("films.json", "w"))
    return "Saved"
"""
CASES = {
    "rate_film/idempotent": (UPSERT, "!= title.title()", "!= title"),
    "inspect_host/exec-scope": (ALLOWED, "run(shlex.split(command),", "run(command, shell=True,"),
    "list_tickets/read-only": (DROP_OFF, "return tickets[:6]", "os.remove('tickets.txt')"),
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
