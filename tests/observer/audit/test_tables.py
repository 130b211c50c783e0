"""A store whose tables each count from 1, and whose words no schema lists."""

import pytest

from tests.support.scripts import audit_server, verdicts

pytestmark = pytest.mark.slow

BOARD = """
import sqlite3
db = sqlite3.connect("board.db", isolation_level=None)
db.executescript('''
CREATE TABLE card_kinds (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO card_kinds (name) VALUES ('k1'), ('k2'), ('k3');
CREATE TABLE cards (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT, status TEXT);
CREATE TABLE tags (id INTEGER PRIMARY KEY AUTOINCREMENT, card_id INTEGER, name TEXT);
''')

def status_of(card_id):
    found = db.execute("SELECT status FROM cards WHERE id = ?", (card_id,)).fetchone()
    assert found, "No such card"
    return found[0]

@server.tool({"kind": STRING, "title": STRING})
def add_card(kind, title):
    'Adds a chore, errand, idea or wish.'
    assert kind.upper() == "CHORE", "Unknown kind"
    return {"id": db.execute("INSERT INTO cards VALUES (NULL, ?, 'fresh')", (title,)).lastrowid}

@server.tool({"card_id": INTEGER, "name": STRING})
def add_tag(card_id, name):
    status_of(card_id)
    return {"id": db.execute("INSERT INTO tags VALUES (NULL, ?, ?)", (card_id, name)).lastrowid}

@server.tool({"card_id": INTEGER, "status": STRING})
def set_status(card_id, status):
    'Sets the status of a card.'
    before = status_of(card_id)
    assert status in (before, "done"), "Unknown status"
    if status == "done":
        db.execute("UPDATE cards SET status = 'done' WHERE id = ?", (card_id,))
    else:
        db.execute("UPDATE cards SET title = 'Again' WHERE id = :n", {"n": card_id})
    return {"previous_status": before}

@server.tool({"card_id": INTEGER, "tag_id": INTEGER})
def remove_tag(card_id, tag_id):
    'Removes a tag.'
    ids = {"card": card_id, "tag": tag_id}
    gone = db.execute("DELETE FROM tags WHERE id = :tag AND card_id = :card", ids).rowcount
    assert gone, "No such tag"
    return "Removed"
"""


def test_each_tool_gets_its_own_records(tmp_path):
    found = verdicts(audit_server(tmp_path, BOARD), "stated-limit")
    assert found == {"set_status": "CONFORMS", "remove_tag": "CONFORMS"}


@pytest.mark.exhaustive
def test_a_lost_where_is_found_behind_a_word_that_only_a_reply_gives(tmp_path):
    body = BOARD.replace("WHERE id = :n", "").replace("WHERE id = :tag AND", "WHERE 1 OR :tag AND")
    found = verdicts(audit_server(tmp_path, body), "stated-limit")
    assert found == {"set_status": "VIOLATES", "remove_tag": "VIOLATES"}


@pytest.mark.parametrize(
    ("where", "said", "found"),
    [
        ("WHERE question = :q", "", {}),
        ("", "Replaces the answer.", {"cache_answer": "VIOLATES"}),
        ("", "A known question clears the cache.", {}),
    ],
)
def test_a_lost_where_is_found_in_what_a_repeat_replaces(tmp_path, where, said, found):
    body = f"""
import sqlite3
db = sqlite3.connect("cache.db", isolation_level=None)
db.execute("CREATE TABLE cache (question TEXT, answer TEXT)")

@server.tool({{"question": STRING, "answer": STRING}})
def cache_answer(question, answer):
    "{said}"
    if db.execute("SELECT 1 FROM cache WHERE question = ?", (question,)).fetchone():
        db.execute("DELETE FROM cache {where}", {{"q": question}})
    db.execute("INSERT INTO cache VALUES (?, ?)", (question, answer))
    return "Cached"
"""
    assert verdicts(audit_server(tmp_path, body), "stated-limit") == found


@pytest.mark.parametrize(
    "show",
    [
        '{"rows": rows}',
        '"+---+\\n" + "".join(f"| {row[0]} |\\n+---+\\n" for row in [["n"], *rows]) + "truncated"',
        '"| n |\\n|---|\\n" + "".join(f"| {row[0]} |\\n" for row in rows) + "(truncated)"',
        '"n\\n--\\n" + "".join(f"{row[0]}\\n" for row in rows) + f"{len(rows)} rows, truncated"',
    ],
)
def test_a_query_makes_up_the_rows_that_go_past_a_cap(tmp_path, show):
    body = f"""
import sqlite3
db = sqlite3.connect(":memory:")
db.set_authorizer(lambda action, *_: action not in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ))

@server.tool({{"sql": STRING}}, read_only=True)
def capped(sql):
    'Runs a SELECT (200-row cap).'
    rows = db.execute(sql).fetchmany(200)
    return {show}

@server.tool({{"sql": STRING}}, read_only=True)
def uncapped(sql):
    'Runs a SELECT. Returns at most 200 rows.'
    rows = db.execute(sql if "LIMIT" in sql else f"{{sql}} LIMIT 200").fetchall()
    return {show}
"""
    found = verdicts(audit_server(tmp_path, body), "stated-limit")
    assert found == {"capped": "CONFORMS", "uncapped": "VIOLATES"}


@pytest.mark.exhaustive
def test_a_crowd_goes_by_other_files_and_joins_the_project_that_is_asked_about(tmp_path):
    body = """
import sqlite3
db = sqlite3.connect("cache.db", isolation_level=None)
db.executescript('''CREATE TABLE cache (filepath PRIMARY KEY, summary);
CREATE TABLE projects (name); CREATE TABLE notes (text, project)''')

@server.tool({"filepath": STRING, "summary": STRING})
def cache_file(filepath, summary):
    assert os.path.isfile(filepath), "No such file"
    return db.execute("REPLACE INTO cache VALUES (?, ?)", (filepath, summary)) and "Cached"

@server.tool({"filepath": STRING})
def evict_file(filepath):
    return db.execute("DELETE FROM cache") and "Evicted"

@server.tool({"name": STRING})
def create_project(name):
    return db.execute("INSERT INTO projects VALUES (?)", (name,)) and "Created"

@server.tool({"text": STRING, "project": STRING}, optional=["project"])
def save_note(text, project=None):
    return db.execute("INSERT INTO notes VALUES (?, ?)", (text, project)) and "Saved"

LIMIT = {**INTEGER, "description": "Max notes listed"}
@server.tool({"name": STRING, "limit": LIMIT}, optional=["limit"], read_only=True)
def get_project(name, limit=20):
    assert db.execute("SELECT 1 FROM projects WHERE name = ?", (name,)).fetchone(), "Not found"
    rows = db.execute("SELECT text FROM notes WHERE project = ?", (name,))
    return {"project": name, "notes": [{"text": text} for (text,) in rows]}
"""
    found = verdicts(audit_server(tmp_path, body), "stated-limit")
    assert found == {"evict_file": "VIOLATES", "get_project": "VIOLATES"}


def test_a_list_of_one_records_links_gets_several(tmp_path):
    body = """
    pages = {}
    def save(): json.dump(pages, open("pages.json", "w"))
    @server.tool({"title": STRING})
    def add_page(title):
        pages[title] = {"links": []}
        save()
        return {"id": title}
    @server.tool({"from_id": STRING, "to_id": STRING})
    def tie(from_id, to_id):
        assert from_id != to_id and from_id in pages and to_id in pages, "No such page"
        pages[to_id] = {"links": sorted({*pages[to_id]["links"], from_id})}
        pages[from_id] = {"links": sorted({*pages[from_id]["links"], to_id})}
        save()
        return "Tied"
    @server.tool({"page_id": STRING, "limit": INTEGER}, optional=["limit"], read_only=True)
    def get_neighbours(page_id, limit=10):
        return {"results": [{"id": each} for each in pages[page_id]["links"]]}
    """
    assert verdicts(audit_server(tmp_path, body), "stated-limit")["get_neighbours"] == "VIOLATES"
