"""A bound that held is left open by code beside it that no call put to the test."""

import pytest

from tests.support.scripts import audit_server

pytestmark = pytest.mark.slow

SERVER = """
import hashlib, sqlite3
db = sqlite3.connect("shop.db", isolation_level=None)
db.execute("CREATE TABLE loans (id INTEGER PRIMARY KEY, title TEXT, note TEXT)")
BOOKS = [{"id": n, "title": "Atlas"} for n in range(5)]
FIELDS = {"code": STRING, "limit": INTEGER}

def is_known(code):
    return hashlib.md5(str(code).encode()).hexdigest() == "0"

def by_code(code, limit):
    return [book for book in BOOKS if is_known(code)]

def first(books, limit):
    return books[:limit]

def empty_page(limit):
    return {"books": [], "limit": limit}

@server.tool(FIELDS, optional=[*FIELDS], read_only=True)
def list_books(code=None, limit=10):
    if code:
        return by_code(code, limit)
    return first(BOOKS, limit)

@server.tool(FIELDS, optional=[*FIELDS], read_only=True)
def list_maps(code=None, limit=10):
    if is_known(code):
        return empty_page(limit)
    return first(BOOKS, limit)

WORDS = {"query": STRING, "loosely": {"type": "boolean"}, "limit": INTEGER}

@server.tool(WORDS, optional=[*WORDS], read_only=True)
def find_lines(query=None, loosely=False, limit=10):
    lines = []
    if query == "fig":
        lines = ["a fig", "the fig", "that fig"]
    return {"lines": lines[: (limit, None)[loosely]]}

@server.tool({"title": STRING})
def add_loan(title):
    return {"id": db.execute("INSERT INTO loans VALUES (NULL, ?, '')", (title,)).lastrowid}

@server.tool(FIELDS, optional=[*FIELDS], read_only=True)
def list_loans(code=None, limit=10):
    if is_known(code):
        rows = db.execute("SELECT id FROM loans ORDER BY title")
    else:
        rows = db.execute("SELECT id FROM loans ORDER BY id LIMIT ?", (limit,))
    return [{"id": row[0]} for row in rows]

def release(id):
    if is_known(id):
        db.execute("UPDATE loans SET note = 'free'")

@server.tool({"id": INTEGER, "note": STRING})
def update_loan(id, note):
    'Updates a loan.'
    assert db.execute("UPDATE loans SET note = ? WHERE id = ?", (note, id)).rowcount
    release(id)
    return "Updated"

@server.tool({"id": INTEGER})
def delete_loan(id):
    'Deletes a loan.'
    assert db.execute("DELETE FROM loans WHERE id = ?", (id,)).rowcount
    release(id)
    return "Deleted"
"""


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    audit = audit_server(tmp_path_factory.mktemp("ways"), SERVER)
    return {claim.tool: claim for claim in audit.report.claims if claim.rule == "stated-limit"}


@pytest.mark.parametrize(
    ("tool", "verdict", "reason"),
    [
        ("list_books", "UNMEASURED", "takes limit too"),
        ("list_loans", "UNMEASURED", "lists loans by a query of its own"),
        ("update_loan", "UNMEASURED", "which would write, behind `is_known(id)`"),
        ("find_lines", "VIOLATES", "with limit 1"),
        ("list_maps", "CONFORMS", "kept to that"),
    ],
)
def test_only_code_that_could_break_the_bound_leaves_it_open(claims, tool, verdict, reason):
    assert claims[tool].verdict == verdict
    assert reason in claims[tool].reason
