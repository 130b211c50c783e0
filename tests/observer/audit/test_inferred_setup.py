"""Tools are probed on the records that they need, where no reply says which those are."""

from tests.support.scripts import audit_server, calls_of, verdicts

QUEUE = """
import sqlite3
db = sqlite3.connect("queue.db", isolation_level=None)
db.execute("CREATE TABLE jobs (id TEXT, parent TEXT, until REAL)")
PARENTS = {"type": "array", "items": STRING}

@server.tool({"id": STRING, "parents": PARENTS, "ttl": INTEGER}, optional=["parents", "ttl"])
def add(id, parents=(), ttl=900):
    parent = min({*parents} - {id}, default=None)
    db.execute("INSERT INTO jobs VALUES (?, ?, ?)", (id, parent, time.time() + ttl * 60))
    return f"Added {id}"

@server.tool(read_only=True)
def show():
    if db.execute("SELECT 1 FROM jobs a, jobs b ON a.parent = b.id AND b.id > ' '").fetchall():
        open("seen.txt", "a").write("a tree")
    return db.execute("SELECT id FROM jobs").fetchall()

@server.tool(read_only=True)
def count():
    db.execute("DELETE FROM jobs WHERE until < ?", (time.time(),))
    return db.execute("SELECT id FROM jobs").fetchall()
"""

NOTES = """
notes = {}
FIELDS = {"text": STRING, "parent_id": STRING, "colour": STRING, "place": STRING}

@server.tool(FIELDS, optional=["parent_id", "colour", "place"])
def add_note(text, parent_id=None, **more):
    if parent_id is not None and parent_id not in notes:
        raise ValueError("no such parent")
    notes[text] = len(more)
    return f"Added {text}"

@server.tool(read_only=True)
def list_notes():
    return list(notes)
"""

LOCK = """
keys = []

# Discovery calls it first, for its arguments, and probing last, for its hint.
@server.tool({"left": INTEGER, "right": INTEGER}, destructive=True)
def turn_key(left, right):
    keys.append(1)
    return {"turned": True}

@server.tool({"text": STRING}, destructive=False)
def stamp(text):
    if keys:
        open("stamps.txt", "a").write(text)
    return {"characters": len(text)}
"""


def test_a_reader_is_tried_on_records_that_are_linked_or_have_expired(tmp_path):
    found = verdicts(audit_server(tmp_path, QUEUE), "read-only")
    assert found == {"show": "VIOLATES", "count": "VIOLATES"}


def test_a_record_gets_every_optional_field_but_a_made_up_link(tmp_path):
    calls = {call.id: call for call in calls_of(audit_server(tmp_path, NOTES))}
    readings = (call for call in calls.values() if call.tool == "list_notes")
    reading = next(call for call in readings if call.probe.name == "populated")
    assert {"text", "colour", "place"} in [{*calls[need].arguments} for need in reading.needs]


def test_a_setup_is_widened_until_the_call_writes_as_it_did_in_discovery(tmp_path):
    audit = audit_server(tmp_path, LOCK)
    names = {call.id: call.tool for call in calls_of(audit)}
    repeats = [c for c in calls_of(audit) if (c.tool, c.probe.name) == ("stamp", "again")]
    assert "turn_key" in {names[need] for need in repeats[0].needs}


# No name says that the one tool makes records, or that the other reads them.
FORGE = """
import sqlite3
db = sqlite3.connect("forge.db", isolation_level=None)
db.execute("CREATE TABLE moulds (mould TEXT PRIMARY KEY, alloy TEXT)")

@server.tool({"mould": STRING, "alloy": STRING}, optional=["alloy"])
def define_mould(mould, alloy=None):
    db.execute("INSERT OR IGNORE INTO moulds VALUES (?, ?)", (mould, alloy))
    return {"defined": mould}

@server.tool({"mould": STRING}, optional=["mould"], read_only=True)
def briefing(mould=None):
    if mould:
        (alloy,) = db.execute("SELECT alloy FROM moulds WHERE mould = ?", [mould]).fetchone()
        if alloy:
            open("seen.txt", "a").write("an alloy")
    return {"advice": "Wear gloves", "shifts": 3}
"""


def test_an_optional_key_names_a_record_that_has_every_field(tmp_path):
    assert verdicts(audit_server(tmp_path, FORGE), "read-only")["briefing"] == "VIOLATES"
