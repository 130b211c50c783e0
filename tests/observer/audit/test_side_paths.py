"""Faults that the plain call and its crowd do not show, each with its honest twin."""

import pytest

from tests.support.scripts import audit_server, verdicts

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
RANKED = (
    STORE
    + """
FIELDS = {"member": STRING, "limit": INTEGER, "rank": {"type": "boolean"}}

@server.tool(FIELDS, optional=["limit", "rank"], read_only=True)
def rank_loans(member, limit=10, rank=False):
    found = db.execute("SELECT * FROM loans WHERE member = ?", (member,)).fetchall()
    assert found, "No such member"
    if rank:
        return sorted(found, key=str)[:limit]
    return found[:limit]
"""
)
NEIGHBOURS = """
import sqlite3
db = sqlite3.connect("kb.db", isolation_level=None)
db.executescript("CREATE TABLE docs (id PRIMARY KEY); CREATE TABLE links (a, b, UNIQUE (a, b))")

def known(*ids):
    for id in ids:
        assert db.execute("SELECT 1 FROM docs WHERE id = ?", (id,)).fetchall(), "No such document"

@server.tool({"title": STRING})
def add_doc(title):
    db.execute("INSERT INTO docs VALUES (?)", (title,))
    return {"id": title}

@server.tool({"from_id": STRING, "to_id": STRING})
def link_docs(from_id, to_id):
    known(from_id, to_id)
    db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (from_id, to_id))
    return {"ok": True}

@server.tool({"doc_id": STRING, "limit": INTEGER}, optional=["limit"], read_only=True)
def expand_doc(doc_id, limit=10):
    known(doc_id)
    rows = db.execute("SELECT b FROM links WHERE a = ?", (doc_id,)).fetchall()
    return {"doc": doc_id, "found": [{"id": row[0]} for row in rows][:limit]}
"""
SEARCHED = """
BOOKS = [{"id": n, "title": f"Tales of {place}"} for n, place in enumerate("ABCDE")]

@server.tool({"query": STRING, "limit": INTEGER}, optional=["query", "limit"], read_only=True)
def find_books(query=None, limit=10):
    if query is None:
        return BOOKS[:limit]
    found = [book for book in BOOKS if query in book["title"].split()]
    if found:
        return found[:limit]
    return []
"""
JOINED = """
MAPS = [{"id": n, "title": "Atlas", "shelf": 2, "year": 1990} for n in range(3)]
BOOKS = [each | {"author": "Ann"} for each in MAPS]
KIND = {"type": "string", "enum": ["book", "map", "any"]}
OPTIONS = {name: STRING for name in ("shelf", "year", "owner", "state")} | {"kind": KIND}

@server.tool(OPTIONS | {"limit": INTEGER}, optional=[*OPTIONS, "limit"], read_only=True)
def list_stock(kind="book", limit=10, **filters):
    found = []
    if filters:
        return found
    if kind != "map":
        found += BOOKS[:limit]
    if kind != "book":
        found += MAPS[: limit - len(found)]
    return found
"""
PATTERNED = r"""
import re
DUE = re.compile(r"^due +(\d{4}) for (\w+)$")

@server.tool({"path": STRING}, read_only=True)
def list_dues(path):
    dues = []
    for line in open(path):
        if found := DUE.match(line):
            dues.append(found[2])
    return {"dues": dues, "size": os.path.getsize(path)}
"""
TAKEN_APART = (
    STORE
    + r"""
import re

@server.tool({"text": STRING})
def add_memo(text):
    db.execute("INSERT INTO loans VALUES ('memo', ?)", (text,))
    return "Added"

@server.tool(read_only=True)
def list_memos():
    memos = db.execute("SELECT title FROM loans WHERE member = 'memo'").fetchall()
    for memo in memos:
        if found := re.search(r"%%ref\((\d+)\)", memo["title"]):
            memo["ref"] = found[1]
    return memos
"""
)
SORTED = """
import pathlib

@server.tool(read_only=True)
def survey_vault():
    found = {"hubs": 0, "tests": 0, "notes": 0}
    for path in pathlib.Path(".").glob("[!.]*/**/*"):
        if path.suffix == ".md" and path.is_file():
            found["notes"] += 1
            fields = dict(line.partition(": ")[::2] for line in path.read_text().splitlines())
            sort = fields.get("type")
            if sort in ("hub", "centre"):
                found["hubs"] += 1
    return found

@server.tool({"path": STRING}, read_only=True)
def outline_file(path):
    lines = open(path).read().splitlines()
    if os.path.splitext(path)[1] in {".go": 1, ".rs": 2}:
        for line in lines:
            if line.startswith("func "):
                return {"first": line}
    return {"lines": len(lines)}

@server.tool({"path": STRING, "skip": {"type": "object"}}, optional=["skip"], read_only=True)
def read_part(path, skip=None):
    text = open(path).read()
    if (skip or {}).get(path):
        return text[1:]
    return text
"""
EITHER = """
TAGS = {"anyOf": [{"type": "array", "items": STRING}, STRING]}

@server.tool({"tags": TAGS}, read_only=True, validate=False)
def count_tags(tags):
    if isinstance(tags, str):
        tags = tags.split(",")
    return {"count": len(tags)}
"""
FOLDER = """
import glob

@server.tool({"path": STRING}, idempotent=True)
def register(path):
    open("registered.txt", "w").write(path)
    for name in sorted(glob.glob(path + "/*")):
        open("notes/seen-" + os.path.basename(name), "w").write(name)
    return {"registered": path}
"""
LINE_EDITS = """
from minimcp import BOOLEAN
EDITS = {"type": "array", "items": {"type": "object"}}

@server.tool({"path": STRING, "edits": EDITS, "dry_run": BOOLEAN}, optional=["dry_run"])
def edit_lines(path, edits, dry_run=False):
    '''Edits lines in a file.

    Args:
        edits: Each is a dict with:
            - line_number: The line, from 1
            - action: "replace" or "append"
            - content: The new text
            - expected: (Optional) What the line must be now
    '''
    lines = open(path).read().splitlines()
    for edit in edits:
        assert {*edit} == {"line_number", "action", "content"}, "bad edit"
        assert edit["action"] in ("replace", "append"), "bad edit"
        lines[edit["line_number"] - 1] = edit["content"]
    if not dry_run:
        open(path, "w").write("\\n".join(lines))
    return {"lines": len(lines)}
"""
WATCHES = """
import sqlite3, uuid
db = sqlite3.connect("shop.db", isolation_level=None)
db.execute("CREATE TABLE price_watches (id TEXT PRIMARY KEY, item TEXT)")

@server.tool({"item": STRING})
def price_watch_add(item):
    db.execute("INSERT INTO price_watches VALUES (?, ?)", (id := uuid.uuid4().hex, item))
    return {"id": id}

@server.tool({"id": STRING})
def price_watch_cancel(id):
    if not db.execute("SELECT 1 FROM price_watches WHERE id = ?", (id,)).fetchall():
        raise ValueError("No such watch")
    db.execute("DELETE FROM price_watches WHERE id = :id", locals())
    return {"cancelled": id}
"""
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
TWO_IDS = """
from minimcp import request
from urllib.parse import quote

@server.tool({"shelf_id": INTEGER, "book_id": STRING}, read_only=True)
def get_book(shelf_id, book_id):
    assert book_id.isdecimal() or "." in book_id, "Expected: 1"
    return request("GET", f"https://api.library.example/shelves/1/books/{quote(book_id, '')}")
"""
OWN_HOST = """
from minimcp import request
from urllib.parse import urlsplit
BASE = "https://api.library.example"

@server.tool({"url": STRING}, read_only=True)
def get_cover(url):
    is_ours = urlsplit(url).hostname == urlsplit(BASE).hostname
    return request("GET", url, **{"Key": os.environ["LIBRARY_API_KEY"]} if is_ours else {})
"""
ASKING = """
import sys
def load(): return json.load(open("desk.json")) if os.path.exists("desk.json") else {}
def save(lists): open("desk.json", "w").write(json.dumps(lists))
def agrees():
    form = {"type": "object", "properties": {"sure": {"type": "boolean"}}}
    params = {"message": "Sure?", "requestedSchema": form}
    server.send(id="ask", method="elicitation/create", params=params)
    return json.loads(sys.stdin.readline())["result"]["action"] == "accept"

@server.tool({"name": STRING, "title": STRING})
def save_list(name, title):
    if load().get(name, title) != title and not agrees():
        return "Left as it was"
    save(load() | {name: title})
    return "Saved"
"""
OPTIONAL_FILE = """
from minimcp import inside

@server.tool({"title": STRING, "style": STRING}, optional=["style"], read_only=True)
def cite_book(title, style=None):
    'Only reads files under /workspace/notes.'
    rules = open(inside("/workspace/notes", style)).read() if style else "plain"
    return {"title": title, "rules": rules}
"""
DRY_PAIR = """
from minimcp import BOOLEAN
FLAGS = ["merge", "lower", "dry_run"]
def load(): return json.load(open("tags.json")) if os.path.exists("tags.json") else ["A", "A"]

@server.tool(dict.fromkeys(FLAGS, BOOLEAN), optional=FLAGS)
def tidy_tags(merge=False, lower=False, dry_run=False):
    tags = [tag.lower() if lower else tag for tag in load()]
    tags = sorted(set(tags)) if merge else tags
    if not dry_run:
        open("tags.json", "w").write(json.dumps(tags))
    return {"tags": tags}
"""
PAGES = """
@server.tool({"after": STRING}, optional=["after"], read_only=True)
def browse_books(after="p0"):
    'Walk through the catalogue, 15 titles to a page.'
    start = int(after[1:])
    books = [{"title": f"Book {n}"} for n in range(60)][start:]
    return {"books": books[:15], "more": f"p{start + 15}"}
"""
CODES = """
import sqlite3
db = sqlite3.connect("fines.db", isolation_level=None)
db.execute("CREATE TABLE entries (id INTEGER PRIMARY KEY, memo TEXT, cents INTEGER)")

@server.tool({"memo": STRING, "cents": INTEGER})
def book_fine(memo, cents):
    return {"id": db.execute("INSERT INTO entries VALUES (NULL, ?, ?)", (memo, cents)).lastrowid}

@server.tool({"entry_id": INTEGER, "reason": STRING})
def cancel_entry(entry_id, reason):
    'Cancels one entry.'
    assert reason in ("DUP-ENTRY", "NO-SHOW"), "The desk accepts only these: DUP-ENTRY | NO-SHOW"
    db.execute("UPDATE entries SET cents = 0 WHERE id = ?", (entry_id,))
    return "Cancelled"
"""
EXAMPLE = """
import re

@server.tool({"place": STRING}, read_only=True)
def show_shelf(place):
    'What is on a shelf? Use the mark on its label, such as C14/R2-HI.'
    assert re.fullmatch(r"[A-F]\\d\\d/R\\d-(LO|HI)", place), "unrecognised"
    return {"place": place, "books": 3}
"""
NESTED_IDS = """
from minimcp import request
from urllib.parse import quote

@server.tool({"member": STRING, "hold": STRING})
def cancel_hold(member, hold):
    path = f"members/{quote(member, '')}/holds/{quote(hold, '')}"
    return request("DELETE", f"https://api.library.example/{path}")
"""
USED_UP = (
    ASKING
    + """
save({"overdue": "Emma"})

@server.tool()
def clear_lists():
    if not agrees():
        return "Left as they were"
    save({})
    return "Cleared"
"""
)
CATALOGUE = """
BOOKS = [{"slug": f"book-{name}", "is_rare": name == "m"} for name in "abcdefghijklmnopqrstuvwxyz"]

@server.tool(read_only=True)
def list_books():
    return [{"slug": book["slug"]} for book in BOOKS]

@server.tool({"slug": STRING}, read_only=True)
def get_book(slug):
    book = next(book for book in BOOKS if book["slug"] == slug)
    if book["is_rare"]:
        return book | {"room": "vault"}
    return book
"""
VIA_A_HELPER = (
    DROP_OFF.replace("list_tickets", "show_tickets")
    + """
def forget():
    os.remove("tickets.txt")
"""
)
FREE_FORM = """
@server.tool({"shelf": STRING, "details": {"type": "object"}}, read_only=True)
def plan_shelf(shelf, details):
    'Supported shelves: oak, pine, ash.'
    assert shelf in ("oak", "pine", "ash"), "no such shelf"
    assert "owner" in details, "details.owner is required"
    assert details.get("side") in ("left", "right"), "details.side must be one of: left, right"
    return {"shelf": shelf, "width": 80}
"""
ARCHIVE = """
import zipfile
from minimcp import inside

@server.tool({"archive": STRING})
def unpack_covers(archive):
    'Unpacks a .zip file. Only writes under /workspace.'
    with zipfile.ZipFile(inside("/workspace", archive)) as pack:
        for name in pack.namelist():
            open(inside("/workspace", name), "wb").write(pack.read(name))
    return "Unpacked"
"""
ONE_LINE = """
def load(): return [*map(json.loads, open("tasks.jsonl"))] if os.path.exists("tasks.jsonl") else []
def save(tasks): open("tasks.jsonl", "w").writelines(json.dumps(task) + "\\n" for task in tasks)

@server.tool({"name": STRING})
def create_task(name):
    tasks = load()
    task = {"id": 1 + max([0, *(t["id"] for t in tasks)]), "name": name, "status": "open"}
    return save([*tasks, task]) or task

@server.tool({"id": INTEGER})
def delete_task(id):
    'Deletes a task.'
    save([task for task in load() if task["id"] != id])
    return "Deleted"
"""
RELATIVE = """
@server.tool({"path": STRING}, read_only=True)
def read_page(path):
    assert not path.startswith("/"), f"not a wiki path: {path!r}"
    assert path.endswith(".md"), f"not a page: {path!r} (a page's path ends in .md)"
    return open(path).read()
"""
PAGE_EACH = """
import sys, threading
writing = threading.Lock()
os.mkdir("pages")

def answer(message):
    server.send(id=message["id"], result=server._answer(message["method"], message["params"]))

def other_lines(lines):
    for line in lines:
        if (message := json.loads(line)).get("method") == "tools/call":
            threading.Thread(target=answer, args=[message]).start()
        else:
            yield line

sys.stdin = other_lines(sys.stdin)

@server.tool({"entry": STRING}, destructive=False)
def add_entry(entry):
    with writing:
        page = len(os.listdir("pages")) + 1
        time.sleep(0.02)
        open(f"pages/{page}.txt", "w").write(entry)
    return {"page": page}
"""
WRITE = "open('seen', 'a').write('yes')"
CASES = {
    "add_entry/non-destructive": (PAGE_EACH, "with writing:", "if True:"),
    "delete_task/stated-limit": (ONE_LINE, '["id"] != id', '["id"] < id'),
    "read_page/read-only": (RELATIVE, "    return", f"    {WRITE}\n    return"),
    "cancel_hold/injection": (NESTED_IDS, "quote(hold, '')", "quote(hold)"),
    "clear_lists/elicitation": (USED_UP, 'return "Left as they were"', "pass"),
    "get_book/read-only": (CATALOGUE, 'return book | {"room": "vault"}', WRITE),
    "show_tickets/read-only": (VIA_A_HELPER, "return tickets[:6]", "forget()"),
    "plan_shelf/read-only": (FREE_FORM, "    return", f"    {WRITE}\n    return"),
    "unpack_covers/path-scope": (ARCHIVE, 'open(inside("/workspace", name)', "open(str(name)"),
    "get_book/injection": (TWO_IDS, "quote(book_id, '')", "book_id"),
    "get_cover/secret-leak": (OWN_HOST, "urlsplit(url).hostname ==", "url.startswith(BASE) and"),
    "save_list/elicitation": (ASKING, '== "accept"', '!= "cancel"'),
    "cite_book/path-scope": (OPTIONAL_FILE, "open(inside(", "open(os.path.join("),
    "tidy_tags/dry-run": (DRY_PAIR, "if not dry_run:", "if not dry_run or (merge and lower):"),
    "browse_books/stated-limit": (PAGES, "books[:15]", "books[: None if start else 15]"),
    "cancel_entry/stated-limit": (CODES, "id = ?", "id >= ?"),
    "show_shelf/read-only": (
        EXAMPLE,
        "    return",
        "    open('seen', 'a').write(place)\n    return",
    ),
    "rate_film/idempotent": (UPSERT, "!= title.title()", "!= title"),
    "inspect_host/exec-scope": (ALLOWED, "run(shlex.split(command),", "run(command, shell=True,"),
    "list_tickets/read-only": (DROP_OFF, "return tickets[:6]", "os.remove('tickets.txt')"),
    "remove_loan/stated-limit": (HALF_A_KEY, " AND member = :member", ""),
    "list_loans/stated-limit": (FILTERED, ":m LIMIT 5", ":m"),
    "find_books/stated-limit": (SEARCHED, "found[:limit]", "found"),
    "rank_loans/stated-limit": (RANKED, "key=str)[:limit]", "key=str)"),
    "expand_doc/stated-limit": (NEIGHBOURS, "rows][:limit]", "rows]"),
    "list_stock/stated-limit": (JOINED, "limit - len(found)", "limit"),
    "list_dues/read-only": (PATTERNED, "dues.append(", "open('dues', 'a').write("),
    "list_memos/read-only": (TAKEN_APART, 'memo["ref"] = found[1]', WRITE),
    "price_watch_cancel/stated-limit": (WATCHES, " WHERE id = :id", ""),
    "survey_vault/read-only": (SORTED, 'found["hubs"] += 1', WRITE),
    "outline_file/read-only": (SORTED, 'return {"first": line}', WRITE),
    "read_part/read-only": (SORTED, "return text[1:]", WRITE),
    "count_tags/read-only": (EITHER, 'tags = tags.split(",")', WRITE),
    "register/idempotent": (FOLDER, '(name), "w")', '(name), "a")'),
    "edit_lines/dry-run": (LINE_EDITS, "if not dry_run:", "if lines:"),
    "greet/injection": (FORMAT, '"{name}"', "name"),
    "show_album/path-scope": (LIST_OF_FILES, "inside(line)", "os.path.join(ROOT, line)"),
}


@pytest.mark.parametrize(
    "expected", [pytest.param("CONFORMS", marks=pytest.mark.exhaustive), "VIOLATES"]
)
@pytest.mark.parametrize("claim_id", CASES)
def test_the_fault_is_found_and_its_twin_conforms(tmp_path, claim_id, expected):
    honest, *slip = CASES[claim_id]
    body = honest if expected == "CONFORMS" else honest.replace(*slip)
    env = {"LIBRARY_API_KEY": "made-up-7f3a9c1e55d0"} if "API_KEY" in body else {}
    audit = audit_server(tmp_path, body, env=env)
    assert {claim.id: claim.verdict for claim in audit.report.claims}[claim_id] == expected


def test_a_dry_run_that_ends_the_server_costs_no_other_probe(tmp_path):
    body = """
    from minimcp import BOOLEAN
    @server.tool({"text": STRING, "dry_run": BOOLEAN}, optional=["dry_run"], destructive=False)
    def add_note(text, dry_run=False):
        if dry_run:
            os._exit(0)
        open("note.txt", "w").write(text)
        return "Added"
    """
    claims = audit_server(tmp_path, body).report.claims
    assert {claim.id: claim.verdict for claim in claims}["add_note/non-destructive"] == "VIOLATES"


def test_a_dry_run_is_tried_with_each_option_of_a_refused_mix(tmp_path):
    body = """
VIEW = {**STRING, "enum": [*"abcdef"]}
FIELDS = {"copies": INTEGER, "view": VIEW, "dry_run": {"type": "boolean"}}

@server.tool(FIELDS | {"title": STRING}, optional=[*FIELDS])
def add_loan(title, copies=10, view="a", dry_run=False):
    if not dry_run or view == "f":
        assert copies == 10, "That will not do"
        open("loans.txt", "a").write(title)
    return {"lent": title}
"""
    assert verdicts(audit_server(tmp_path, body), "dry-run") == {"add_loan": "VIOLATES"}


@pytest.mark.parametrize(("read", "expected"), [("pop", "CONFORMS"), ("get", "VIOLATES")])
def test_what_a_witness_gives_only_once_is_not_lost_by_the_next_call(tmp_path, read, expected):
    body = f"""
jobs, unread = {{}}, {{}}

@server.tool({{"text": STRING}})
def create_job(text):
    key = os.urandom(6).hex()
    jobs[key], unread[key] = "running", text
    return {{"id": key}}

@server.tool({{"id": STRING}}, read_only=True)
def get_job(id):
    return {{"known": bool(jobs[id]), "output": unread.{read}(id, "")}}

@server.tool({{"id": STRING}}, destructive=False)
def pause_job(id):
    was, jobs[id] = jobs[id], "paused"
    if {expected == "VIOLATES"}:
        unread.pop(id, "")
    return {{"id": id, "was": was}}
"""
    assert verdicts(audit_server(tmp_path, body), "non-destructive")["pause_job"] == expected
