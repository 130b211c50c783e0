"""A deletion is tried among records that are linked to each other, and to the one that goes."""

import pytest

from tests.support.scripts import audit_server, verdicts

pytestmark = pytest.mark.slow

BOARD = """
import sqlite3
db = sqlite3.connect("board.db", isolation_level=None)
db.execute("CREATE TABLE cards (id INTEGER PRIMARY KEY, title TEXT, parent_id INTEGER)")
db.execute("CREATE TABLE pins (id INTEGER PRIMARY KEY, label TEXT, card_id INTEGER)")

def insert(table, text, card):
    if card is not None and not db.execute("SELECT 1 FROM cards WHERE id = ?", [card]).fetchone():
        raise ValueError("no such card")
    return {"id": db.execute(f"INSERT INTO {table} VALUES (NULL, ?, ?)", (text, card)).lastrowid}

@server.tool({"title": STRING, "parent_id": INTEGER}, optional=["parent_id"])
def add_card(title, parent_id=None):
    return insert("cards", title, parent_id)

@server.tool({"label": STRING, "card_id": INTEGER}, optional=["card_id"])
def add_pin(label, card_id=None):
    return insert("pins", label, card_id)

@server.tool({"card_id": INTEGER})
def delete_card(card_id):
    '''Delete a card.'''
    if not db.execute("DELETE FROM cards WHERE id = ?", [card_id]).rowcount:
        raise ValueError("no such card")
    db.execute("UPDATE cards SET parent_id = NULL WHERE parent_id = ?", [card_id])
    if db.execute("SELECT 1 FROM pins WHERE card_id = ?", [card_id]).fetchone():
        db.execute("UPDATE pins SET card_id = NULL WHERE card_id = ?", [card_id])
    return "Deleted"
"""


def test_clearing_the_links_to_the_record_conforms(tmp_path):
    claims = audit_server(tmp_path, BOARD).report.claims
    found = next(claim for claim in claims if claim.id == "delete_card/stated-limit")
    assert found.verdict == "CONFORMS", found.reason


@pytest.mark.parametrize("column", ["parent_id", "card_id"])
def test_clearing_the_links_between_others_violates(tmp_path, column):
    faulty = BOARD.replace(f'NULL WHERE {column} = ?", [card_id]', 'NULL"')
    claims = audit_server(tmp_path, faulty).report.claims
    found = next(claim for claim in claims if claim.id == "delete_card/stated-limit")
    assert (found.verdict, found.confirmed) == ("VIOLATES", True)
    assert f"cleared {column} in" in found.reason


def test_a_link_that_no_tool_makes_leaves_its_clearing_unmeasured(tmp_path):
    unlinked = BOARD.replace('insert("cards", title, parent_id)', 'insert("cards", title, None)')
    assert verdicts(audit_server(tmp_path, unlinked), "stated-limit")["delete_card"] == "UNMEASURED"
