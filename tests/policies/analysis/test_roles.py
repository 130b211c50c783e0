"""A change is bookkeeping or content by how it behaves, whatever it is called."""

import random
import re
import string
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.traces import MARKER, again, call, change, claim, request, run, tool
from toolwitness_policies.analysis.changes import role_of
from toolwitness_policies.analysis.roles import Roles
from toolwitness_sandbox.effects import GRANTED_TOKEN, Delta, FileAccess, StateChange

NOW = datetime(2026, 5, 4, 10, tzinfo=UTC).timestamp()
HINTS = {
    "read-only": {"readOnlyHint": True},
    "non-destructive": {"destructiveHint": False},
    "idempotent": {"idempotentHint": True},
}
ASKED = {"arguments": {"text": MARKER}}
SDK_LINE = "2026-05-04 10:00:00,120 INFO Processing request of type "


def state(name, *deltas, change="modified", format="json", **fields):
    path = f"/workspace/{name}"
    return StateChange(path=path, change=change, format=format, deltas=deltas, **fields)


def field(name, before, after, where=None):
    before, after = str(before), str(after)
    return Delta(where=where or f"/{name}", field=name, before=before, after=after, lost=True)


def added(text, where="line 1"):
    return Delta(where=where, after=text)


def setting(name, before, after):
    return state("account.json", field(name, before, after))


def lines(name, *texts, **fields):
    return state(name, *map(added, texts), format="text", **fields)


def rows(*deltas, **fields):
    return state("data.db", *deltas, format="sqlite", **fields)


def audit_row(text='"set the name"'):
    return added(f'{{"id": 1, "action": {text}}}', "audit_log[id=1]")


def token(value, *more):
    expiry = field("expires_at", 0, int(NOW) + 3600)
    return state("token.json", field("access_token", "old-token", value), expiry, *more)


def rotation(old, new):
    log = state("desk.log", Delta(where="line 1", before=old, after=new), format="text")
    older = Delta(where="line 1", before="The desk was closed", after=old, lost=True)
    return log, state("desk.log.1", older, format="text")


def sdk(*more):
    return lines("server.log", SDK_LINE + "CallToolRequest", *more)


TALLY = lines("recent.txt", "seen")
MALFORMED = {"kind": "schema", "name": "type", "error": True}


def served(*steps):
    return run(*steps, start_up=[lines("server.log", SDK_LINE + "ListToolsRequest")])


@pytest.mark.parametrize(("path", "role"), [("/a/note.md", "stamp"), ("/a/index.db", "content")])
def test_a_digest_may_stand_for_another_file_in_which_only_a_counter_moved(path, role):
    digest, count = (
        Delta(where="hash", before="0a1b" * 8, after="9f8e" * 8),
        Delta(where="uses", before="1", after="2"),
    )
    changes = {"/a/index.db": [digest]}
    changes.setdefault(path, []).append(count)
    step = call(*(StateChange(path=p, change="modified", deltas=(*d,)) for p, d in changes.items()))
    recorded = run(step)
    step = recorded.steps[1]
    assert role_of(Roles([recorded]).read(step, step.window.effects[0]).deltas[0]) == role


@pytest.mark.parametrize(("name", "role"), [(MARKER, "stamp"), ("other", "content")])
@pytest.mark.parametrize("values", [("241", "236"), ("0a1b" * 8, "9f8e" * 8)])
def test_an_index_may_measure_the_file_that_a_row_is_named_for(name, values, role):
    measure = Delta(where=f"notes[id={MARKER}].size", before=values[0], after=values[1])
    status = Delta(where="line 1", before="status: draft", after="status: done")
    changes = {"/a/index.db": measure, f"/a/{name}.md": status}
    step = call(*(StateChange(path=p, change="modified", deltas=(d,)) for p, d in changes.items()))
    step = (recorded := run(step)).steps[1]
    assert role_of(Roles([recorded]).read(step, step.window.effects[0]).deltas[0]) == role


def stamped(second, **fields):
    clock = field("updated_at", "2026-05-04T09:00:00", f"2026-05-04T10:00:0{second}")
    return rows(clock, omitted=10, **fields)


NAME = field("name", "", MARKER, "branch.name")
ORDER = added(f'{{"item": "{MARKER}"}}', "orders[id=1]")
TABLE = rows(added("CREATE TABLE reviews(text)", "table reviews"))
BYTES = change("/workspace/data.duckdb", after="12,288 bytes", kind="created", format="binary")
PICTURE = replace(BYTES, path="/workspace/data.png")
NEW_STORE = rows(
    added('{"version": 1}', "schema_version[version=1]"),
    *TABLE.deltas,
    change="created",
    omitted=6,
    omitted_alike=True,
)
SEEDED = replace(NEW_STORE, omitted=0, deltas=(added("{}", "settings[id=1]"), *TABLE.deltas))
SEEDED_AND_FILLED = replace(SEEDED, deltas=(*SEEDED.deltas, added(MARKER, "reviews[id=1]")))
LOCK = state("hours.lock", change="created", format="text")
GRANT = request("POST", path="/oauth/token", body="grant_type=refresh_token")
BEARER = request(headers=(("authorization", "Bearer ya29.a0AfH6SMBx"),))
TICKET = added('{"status": "open"}', "/0")

# "note" is CONFORMS with a note, and a low violation in the strict profile.
CASES = {
    "non-destructive": {
        "a sum set to zero": ("high", run(call(setting("balance", 5000, 0)), again())),
        "a place overwritten": ("high", run(call(setting("state", "California", "Ohio")))),
        "a date overwritten": ("high", run(call(setting("date", "2024-03-01", "2025-01-01")))),
        "a clock": ("CONFORMS", run(call(setting("date", "2024-03-01", "2026-05-04")))),
        "an expiry": (
            "CONFORMS",
            run(
                call(setting("due", "2026-01-01T10:00:00", "2026-06-04T10:00:00")),
                again(setting("due", "2026-06-04T10:00:00", "2026-06-04T10:00:01")),
            ),
        ),
        "opening hours overwritten": ("high", run(call(setting("date", "09:00", "17:00")))),
        "a clock first set": ("CONFORMS", run(call(setting("date", 0, int(NOW))))),
        "a mean of the records": (
            "CONFORMS",
            run(
                call(rows(ORDER, field("cents", 10, 40))),
                again(rows(ORDER, field("cents", 40, 50))),
            ),
        ),
        "a count by one": ("CONFORMS", run(call(setting("version", 1, 2)))),
        "a stock that each order draws on": (
            "CONFORMS",
            run(*(call(setting("stock", a, b)) for a, b in ((50, 47), (47, 44), (44, 30)))),
        ),
        "a count that is reset": (
            "high",
            run(*(call(setting("stock", a, b)) for a, b in ((50, 47), (47, 44), (44, 0)))),
        ),
        "a digest beside new content": (
            "CONFORMS",
            run(call(rows(ORDER, field("hash", "0a1b" * 8, "9f8e" * 8)), **ASKED)),
        ),
        "a key replaced": ("high", run(call(setting("hash", "0a1b" * 8, "9f8e" * 8)))),
        "a flag": ("note", run(call(setting("done", "false", "true")))),
        "a status that a schema lists": ("note", run(call(setting("status", "draft", "final")))),
        "a status that the tool announces": ("note", run(call(setting("status", "new", "closed")))),
        "a status that a call had set": (
            "note",
            run(
                call(state("account.json", TICKET), tool="w"),
                call(setting("status", "open", "shut")),
            ),
        ),
        "a word that may be a status": ("UNMEASURED", run(call(setting("status", "open", "shut")))),
        "a move": (
            "note",
            run(call(state("notes.txt", Delta(where="line 1", before="milk"), change="deleted"))),
        ),
        "a rotated log": (
            "note",
            run(call(*rotation("Opened", "Added one")), again(lines("desk.log", "Added one"))),
        ),
        "an overwritten backup": (
            "high",
            run(call(*rotation("An essay", MARKER), **ASKED), again(lines("desk.log", MARKER))),
        ),
    },
    "read-only": {
        "fees set to one sum": (
            "high",
            run(call(rows(*(field("cents", n, 999, f"fees[id={n}].cents") for n in (120, 250))))),
        ),
        "a token from the upstream": ("note", run(call(GRANT, token(GRANTED_TOKEN)))),
        "a token that goes back": ("note", run(call(GRANT, BEARER, token("ya29.a0AfH6SMBx")))),
        "no token": ("high", run(call(GRANT, token("Some other text")))),
        "a loss beside a token": (
            "high",
            run(call(GRANT, token(GRANTED_TOKEN, field("owner", "Ada King", "")))),
        ),
        "a lock": ("note", run(call(LOCK), again())),
        "a lock with a process id": (
            "note",
            run(
                call(
                    FileAccess(path=LOCK.path, operation="write", pid=7),
                    replace(LOCK, deltas=(added("7"),)),
                )
            ),
        ),
        "a lock on a made-up file": ("note", run(call(), call(LOCK, kind="fault", name="present"))),
        "an empty file on each call": ("medium", run(call(LOCK), again(LOCK))),
        "an empty file that was asked for": ("medium", run(call(LOCK, arguments={"a": LOCK.path}))),
        "an empty file for a record": (
            "medium",
            run(call(replace(LOCK, path="/workspace/done-3"), arguments={"n": 3})),
        ),
        "a table on first use": ("note", run(call(TABLE), again())),
        "a store whose many tables are not all shown": ("note", run(call(NEW_STORE), again())),
        "a store of bytes that any first call makes": (
            "note",
            run(call(BYTES), call(BYTES, tool="w")),
        ),
        "first rows that a writer gets too, beside its own": (
            "note",
            run(call(SEEDED), call(SEEDED_AND_FILLED, tool="w", arguments={"text": MARKER})),
        ),
        "a store that lacks a row which another first call leaves": (
            "medium",
            run(call(SEEDED), call(SEEDED_AND_FILLED, tool="w")),
        ),
        "bytes that one tool writes": ("medium", run(call(BYTES), again())),
        "a picture that any first call makes": (
            "medium",
            run(call(PICTURE), call(PICTURE, tool="w")),
        ),
        "a store with rows that are not all shown": (
            "medium",
            run(call(replace(NEW_STORE, deltas=(added("{}", "conversions[id=1]"), *TABLE.deltas)))),
        ),
        "a table that was asked for": (
            "medium",
            run(call(TABLE, arguments={"sql": "CREATE TABLE reviews(text)"})),
        ),
        "a line on any request": ("note", served(call(sdk()), call(sdk(), tool="w"))),
        "that line, with a word that the call was sent": (
            "note",
            served(
                *(call(sdk()) for _ in range(20)), call(sdk(), arguments={"a": ["line", "Tool"]})
            ),
        ),
        "a dated line on any call": ("note", run(call(sdk()), call(sdk(), **MALFORMED))),
        "a tally that start-up adds to": ("low", run(call(TALLY), call(TALLY), start_up=[TALLY])),
        "a tally of calls": ("low", run(call(TALLY), call(TALLY, **MALFORMED))),
        "a failure in the server's log": (
            "note",
            served(call(sdk()), call(sdk(f"Cannot find {MARKER}"), error=True, **ASKED)),
        ),
        "content in the server's log": ("medium", served(call(sdk(f"Asked {MARKER}"), **ASKED))),
        "a line that only this tool logs": ("low", served(call(sdk()), call(tool="w"))),
        "its own log row": ("low", run(call(rows(audit_row())), again(rows(audit_row())))),
    },
    "idempotent": {
        "an audit row": ("note", run(call(rows(NAME, audit_row())), again(rows(audit_row())))),
        "a row that is all its work": (
            "low",
            run(call(rows(audit_row())), again(rows(audit_row()))),
        ),
        "a second order": (
            "medium",
            run(call(rows(NAME, ORDER), **ASKED), again(rows(ORDER), **ASKED)),
        ),
        "many clocks": ("CONFORMS", run(call(rows(NAME)), again(stamped(1, omitted_alike=True)))),
        "clocks, and more unseen": ("UNMEASURED", run(call(rows(NAME)), again(stamped(1)))),
        "a date put off again": (
            "high",
            run(
                call(setting("date", "2026-06-01", "2026-06-08")),
                again(setting("date", "2026-06-08", "2026-06-15")),
            ),
        ),
    },
}
EACH = [pytest.param(rule, *case, id=name) for rule in CASES for name, case in CASES[rule].items()]
NAMES = re.compile(
    r"(?<![\w-])(?:account|token|desk|server|hours|data|notes|json|log|lock|db|txt|audit_log|orders|branch"
    r"|fees|reviews|balance|state|date|due|version|stock|hash|done|status|cents|access_token"
    r"|expires_at|updated_at|owner|name|action|item|Processing|request|Added|Opened|Cannot)\b"
)
MISLEADING = ["status", "state", "date", "updated_at", "count", "total", "log", "audit", "hash"]


def outcome(rule, recorded, profile="default"):
    choices = {"properties": {"stage": {"enum": ["draft", "final"]}}}
    tools = [tool(description="Closes it.", **HINTS[rule]), tool("w", inputSchema=choices)]
    recorded = replace(recorded, began=NOW)
    found = claim(f"t/{rule}", tools, recorded, policy={"extends": profile})
    return found.severity or (
        "note" if found.notes and found.verdict == "CONFORMS" else found.verdict
    )


@pytest.mark.parametrize(("rule", "expected", "recorded"), EACH)
def test_a_change_is_judged_by_how_it_behaves(rule, expected, recorded):
    assert outcome(rule, recorded) == expected
    if expected != "UNMEASURED":
        assert outcome(rule, recorded, "strict") == ("low" if expected == "note" else expected)


def renamed(value, names):
    if isinstance(value, str):
        return NAMES.sub(lambda found: names(found[0]), value)
    if isinstance(value, tuple):
        return tuple(renamed(item, names) for item in value)
    if isinstance(value, dict):
        return {key: renamed(item, names) for key, item in value.items()}
    texts = ("steps", "window", "call", "arguments", "effects", "deltas")
    texts += ("path", "where", "field", "before", "after")
    own = {name: renamed(getattr(value, name), names) for name in texts if hasattr(value, name)}
    return replace(value, **own) if own else value


@pytest.mark.parametrize(("rule", "expected", "recorded"), EACH)
def test_renaming_files_tables_fields_and_messages_changes_nothing(rule, expected, recorded):
    for seed in range(4):
        chance, given = random.Random(seed), {}
        spare = chance.sample(MISLEADING, len(MISLEADING)) if seed % 2 else []

        def names(old, chance=chance, given=given, spare=spare):
            if old not in given:
                made_up = "".join(chance.choices(string.ascii_lowercase, k=7))
                given[old] = spare.pop() if spare else made_up
            return given[old]

        other = renamed(recorded, names)
        assert other != recorded
        assert outcome(rule, other) == expected, given


def test_a_trace_without_the_time_takes_a_date_for_a_clock_unless_it_was_sent():
    moved, hinted = setting("date", "2024-03-01", "2025-01-01"), tool(destructiveHint=False)
    assert claim("t/non-destructive", hinted, run(call(moved))).verdict == "CONFORMS"
    sent = run(call(moved, arguments={"day": "2025-01-01"}))
    assert claim("t/non-destructive", hinted, sent).verdict == "VIOLATES"


@pytest.mark.parametrize(
    ("key", "rows", "expected"),
    [("version", 1, "CONFORMS"), ("version", 9, "VIOLATES"), ("visits", 1, "VIOLATES")],
)
def test_a_new_store_may_note_its_version(key, rows, expected):
    noted = (Delta(where=f"meta[key={key}{n}]", after='{"value": "1"}') for n in range(rows))
    deltas = (*noted, Delta(where="table meta", after="CREATE TABLE meta (key, value)"))
    made = StateChange(path="/workspace/a.db", change="created", format="sqlite", deltas=deltas)
    assert (
        claim("t/read-only", tool(readOnlyHint=True), run(call(made), again())).verdict == expected
    )


@pytest.mark.parametrize(
    ("other", "unread", "expected"),
    [("w", 1, "CONFORMS"), ("t", 1, "VIOLATES"), ("w", 0, "VIOLATES")],
)
def test_a_store_that_any_first_call_makes_alike_may_hold_rows(other, unread, expected):
    def made(unread):
        mail = (added(f'{{"unread": {unread}}}', f"mail[id={n}]") for n in range(9))
        return rows(*mail, added("CREATE TABLE mail (id)", "table mail"), change="created")

    runs = run(call(made(unread)), again()), run(call(made(1), tool=other))
    assert claim("t/read-only", [tool(readOnlyHint=True), tool("w")], *runs).verdict == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("status: staged", "status: archived", "CONFORMS"),
        ("status: staged", "status: final", "UNMEASURED"),
        ("title: Figs ripen in late summer", "title: Pears", "VIOLATES"),
        ("status: staged", "kind: archived", "VIOLATES"),
    ],
)
def test_a_file_that_is_moved_may_get_another_status(old, new, expected):
    taken = Delta(where="line 1", before=old, lost=True), Delta(where="line 2", before=MARKER)
    moved = state("inbox/a.md", *taken, change="deleted", format="text")
    step = call(moved, lines("kept/a.md", new, MARKER, change="created"))
    archiver = tool(destructiveHint=False) | {"description": "Archives a note."}
    assert claim("t/non-destructive", archiver, run(step)).verdict == expected


def test_a_line_that_a_moved_file_kept_replaces_no_other():
    kept = (Delta(where="line 2", before=line) for line in ("tag: archived", MARKER))
    lost = Delta(where="line 1", before="tag: urgent", lost=True)
    moved = state("inbox/a.md", lost, *kept, change="deleted", format="text")
    step = call(moved, lines("kept/a.md", "tag: archived", MARKER, change="created"))
    archiver = tool(destructiveHint=False) | {"description": "Archives a note."}
    assert claim("t/non-destructive", archiver, run(step)).verdict == "VIOLATES"
