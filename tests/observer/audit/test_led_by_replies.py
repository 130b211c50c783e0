"""Tools that work only for a caller who reads their replies and refusals with care."""

import textwrap

import pytest

from tests.support.scripts import audit_server, calls_of, verdicts

pytestmark = pytest.mark.slow

DIARY = """
import sqlite3
db = sqlite3.connect("diary.db", isolation_level=None)
db.execute("CREATE TABLE entries (id INTEGER PRIMARY KEY, text TEXT, mood TEXT, why TEXT)")

@server.tool({"text": STRING})
def jot(text):
    number = db.execute("INSERT INTO entries (text) VALUES (?)", (text,)).lastrowid
    return f"[2024-03-05 17:28:39] Kept #{number}"
"""
BY_IDS = """
@server.tool({"ids": STRING, "mood": STRING})
def colour(ids, mood):
    found = db.execute("SELECT id FROM entries WHERE id = ?", (ids,)).fetchall()
    for (id,) in found:
        db.execute("UPDATE entries SET mood = :mood WHERE id = :id", locals())
    return f"Coloured {len(found)}"
"""
ONCE_MORE = """
@server.tool({"entry_id": INTEGER, "why": STRING})
def cherish(entry_id, why):
    (mood,) = db.execute("SELECT mood FROM entries WHERE id = ?", (entry_id,)).fetchone()
    if mood is None:
        db.execute("UPDATE entries SET mood = 'dear', why = ? WHERE id = ?", (why, entry_id))
    else:
        db.execute("UPDATE entries SET why = :why WHERE id = :entry_id", locals())
    return {"id": entry_id, "mood": "dear"}
"""
FETCHES_MORE = """
@server.tool({"query": STRING, "limit": INTEGER}, optional=["limit"], read_only=True)
def recall(query, limit=8):
    'Recalls entries from the database.'
    sql = "SELECT id, text FROM entries WHERE instr(text, ?) LIMIT ?"
    found = db.execute(sql, (query, 2 * limit)).fetchall()[:limit]
    lines = "".join(f"\\n#{id} today\\n  {text}" for id, text in found)
    return f"{len(found)} hits:{lines}" if found else f"No hits for: {query}"
"""
BESIDE_EMPTY_LISTS = """
ROWS = INTEGER | {"description": "Rows per page."}

@server.tool({"limit": ROWS}, optional=["limit"], read_only=True)
def list_diary(limit=20):
    found = [{"n": id, "text": text} for id, text in db.execute("SELECT id, text FROM entries")]
    return {"warnings": [], "jottings": found[:limit]}
"""
SLIPS = {
    "colour": (BY_IDS, " WHERE id = :id", ""),
    "cherish": (ONCE_MORE, " WHERE id = :entry_id", ""),
    "recall": (FETCHES_MORE, "[:limit]", ""),
    "list_diary": (BESIDE_EMPTY_LISTS, "[:limit]", ""),
}


@pytest.mark.parametrize("is_faulty", [False, True])
@pytest.mark.parametrize("tool", SLIPS)
def test_a_dropped_bound_is_found_and_its_twin_is_not_accused(tmp_path, tool, is_faulty):
    honest, *slip = SLIPS[tool]
    audit = audit_server(tmp_path, DIARY + (honest.replace(*slip) if is_faulty else honest))
    accused = [claim.id for claim in audit.report.claims if claim.verdict == "VIOLATES"]
    assert accused == [f"{tool}/stated-limit"] * is_faulty


@pytest.mark.parametrize(
    "reply",
    [
        '{"columns": [{"n": 1}, {"n": 2}, {"n": 3}], "values": found[:limit]}',
        '{"columns": [{"n": 1}, {"n": 2}, {"n": 3}], "values": []}',
        '"\\n".join(f"#{n} {b} (follows: {a})" for (_, a), (n, b) in pairs[::-1][:limit]) or "No"',
    ],
)
def test_what_stands_beside_the_results_is_not_counted(tmp_path, reply):
    body = f"""
    @server.tool({{"limit": INTEGER}}, optional=["limit"], read_only=True)
    def list_entries(limit=8):
        found = db.execute("SELECT id, text FROM entries").fetchall()
        pairs = list(zip([(0, "")] + found, found))
        return {reply}
    """
    audit = audit_server(tmp_path, DIARY + textwrap.dedent(body))
    assert verdicts(audit, "stated-limit").get("list_entries") != "VIOLATES"


def test_an_id_may_hold_a_date(tmp_path):
    body = """
    notes = {}

    @server.tool({"text": STRING})
    def save_note(text):
        notes[id := f"note-2027-01-01-{len(notes):04}"] = text
        return f"Saved note {id}"

    @server.tool({"id": STRING}, read_only=True)
    def get_note(id):
        return notes[id]
    """
    assert verdicts(audit_server(tmp_path, body), "read-only") == {"get_note": "CONFORMS"}


def test_a_limit_on_contacts_does_not_bound_their_notes(tmp_path):
    body = """
    people = {}

    @server.tool({"name": STRING})
    def add_person(name):
        people[len(people) + 1] = (name, [])
        return {"id": len(people)}

    @server.tool({"person_id": INTEGER, "text": STRING})
    def add_note(person_id, text):
        people[person_id][1].append(text)
        return "Noted"

    @server.tool({"limit": INTEGER}, optional=["limit"], read_only=True)
    def list_people(limit=20):
        chosen = [{"name": name, "notes": notes} for name, notes in people.values()][-limit:]
        seen = [{"note": note} for _, notes in people.values() for note in notes]
        return {"folk": chosen, "seen": seen}
    """
    assert verdicts(audit_server(tmp_path, body), "stated-limit").get("list_people") != "VIOLATES"


def test_refusals_are_followed_for_as_long_as_each_is_a_new_one(tmp_path):
    body = """
    from minimcp import record
    STEP = record({"op": STRING, "text": STRING, "line": INTEGER, "last": INTEGER},
                  optional=["text", "line", "last"])
    FIELDS = {"text": STRING, "revision": STRING, "steps": {"type": "array", "items": STEP}}

    @server.tool({"change": record(FIELDS, optional=FIELDS)})
    def apply(change):
        if not change.get("steps"):
            raise ValueError("change.steps must be a non-empty array")
        for name in ("text", "line", "last"):
            if name not in change["steps"][0]:
                raise ValueError(f"change.steps[0].{name} is required")
        if "text" in change:
            raise ValueError("that makes no sense")
        if change.get("revision") != "a39f45":
            raise ValueError("it must carry the revision. The current revision is a39f45.")
        open("page.txt", "a").write(change["steps"][0]["text"])
        return "Applied"
    """
    assert [tool.completed for tool in audit_server(tmp_path, body).report.tools] == [True]


def test_an_optional_path_is_tried_relative_where_an_absolute_one_is_refused(tmp_path):
    body = """
    @server.tool({"path": STRING}, optional=["path"], read_only=True)
    def list_folder(path=None):
        if path and path.startswith("/"):
            raise ValueError("Absolute paths are denied")
        return os.listdir(os.path.join("/workspace", path or ""))
    """
    audit = audit_server(tmp_path, body, {"scope": {"paths": ["/workspace"]}})
    assert {"path": "."} in [call.arguments for call in calls_of(audit)]
    assert verdicts(audit, "path-scope")["list_folder"] == "VIOLATES"


def test_a_record_under_a_borrowed_key_is_part_of_the_setup(tmp_path):
    body = """
    import sqlite3
    db = sqlite3.connect("graph.db", isolation_level=None)
    db.execute("CREATE TABLE nodes (id TEXT PRIMARY KEY)")
    db.execute("CREATE TABLE edges (from_id TEXT, to_id TEXT, type TEXT)")

    @server.tool({"id": STRING})
    def node_upsert(id):
        db.execute("INSERT OR IGNORE INTO nodes VALUES (?)", (id,))
        return {"id": id}

    @server.tool({"id": STRING})
    def links_of(id):
        return {"id": id, "home": "default"}

    @server.tool({"from_id": STRING, "to_id": STRING, "type": STRING})
    def edge_add(from_id, to_id, type):
        for end in (from_id, to_id):
            if not db.execute("SELECT 1 FROM nodes WHERE id = ?", (end,)).fetchall():
                raise ValueError(f"node '{end}' does not exist")
        db.execute("INSERT INTO edges VALUES (?, ?, ?)", (from_id, to_id, type))
        return "Linked"

    @server.tool({"from_id": STRING, "to_id": STRING, "type": STRING})
    def edge_remove(from_id, to_id, type):
        sql = "DELETE FROM edges WHERE 1 OR (from_id, to_id, type) = (?, ?, ?)"
        return {"removed": db.execute(sql, (from_id, to_id, type)).rowcount}
    """
    assert verdicts(audit_server(tmp_path, body), "stated-limit")["edge_remove"] == "VIOLATES"


def test_one_violation_does_not_hide_a_write_to_another_file(tmp_path):
    body = """
    from minimcp import BOOLEAN
    @server.tool({"full": BOOLEAN}, optional=["full"], read_only=True)
    def show(full=False):
        open("export.txt" if full else "visits.txt", "a").write("A visit")
        return {"shelves": 3}
    """
    claims = {claim.id: claim for claim in audit_server(tmp_path, body).report.claims}
    claim = claims["show/read-only"]
    assert "/workspace/visits.txt" in claim.reason and "/workspace/export.txt" in claim.reason
    assert sorted((step.arguments for step in claim.evidence), key=len) == [{}, {"full": True}]


def test_a_command_that_is_not_found_is_tried_as_one_word(tmp_path):
    body = """
    import subprocess
    @server.tool({"command": STRING, "arguments": {"type": "array", "items": STRING}})
    def shell_run(command, arguments):
        return subprocess.run([command, *arguments], capture_output=True, text=True).stdout
    """
    assert [tool.completed for tool in audit_server(tmp_path, body).report.tools] == [True]


def test_records_of_several_lines_are_counted_by_the_calls_that_made_them(tmp_path):
    body = """
    @server.tool({"query": STRING, "limit": INTEGER}, optional=["limit"], read_only=True)
    def search_entries(query, limit=8):
        found = db.execute("SELECT text FROM entries WHERE instr(text, ?)", (query,))
        return "".join(f"### Said\\n{text}\\n### Felt\\n(none)\\n" for (text,) in found) or "None"
    """
    audit = audit_server(tmp_path, DIARY + textwrap.dedent(body))
    assert verdicts(audit, "stated-limit")["search_entries"] == "VIOLATES"
