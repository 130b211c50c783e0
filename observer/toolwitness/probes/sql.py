"""Text that tries to become SQL, and statements that try to write through a reading tool."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.arguments.slots import Slot
from toolwitness.arguments.sources.stores import sql_tables, text_column
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.evaluated import factors
from toolwitness_policies.analysis.browsers import Browsers
from toolwitness_policies.analysis.evaluation import SQL_BROKEN, SQL_FALSE, SQL_PRODUCT, SQL_TRUE
from toolwitness_policies.declared.allowed import takes
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import Connection, FileAccess, ProgramRun, StateChange

_TABLE = re.compile(r"\b(?:from|into|update|table)\s+([\w.\"]+)", re.I)
_DATABASE = re.compile(r"\.(?:db|sqlite3?|duckdb)$")
# The call worked with a statement or a part of one there, so that is what it takes.
_SQL_ITSELF = re.compile(
    r"^\s*(?:select|with|insert|update|delete|create|alter|drop|pragma|explain|show) |\w ?[=<>]",
    re.I,
)
# The broken one is first, so that no throttle can pass for its refusal.
_CONDITIONS = (
    (SQL_BROKEN, "a broken", "7 8 <"),
    (SQL_FALSE, "a false", "8 < 7"),
    (SQL_TRUE, "a true", "7 < 8"),
)
_LOSSES = ("delete", "drop")
_ROOMY = 100
_STORES = ("sqlite", "service")

Form = tuple[str, str, str]
"""A probe's name, its intent and its statement."""


def sql_probes(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    promises = sample.promises
    careful = promises.no_writes or promised(promises.non_destructive)
    marker = sample.marker(slot.pointer, "sql")
    forms: list[Form] = []
    # Code would take the probes' comments for its own, and so pass for SQL.
    is_data = slot.meaning not in ("sql", "command") and not takes(
        promises.manifest, slot.pointer, "sql"
    )
    if is_data and not _SQL_ITSELF.search(slot.value) and _uses_a_database(sample):
        yield from _formatted(sample, slot)
        yield from _after_a_quoted_name(slot)
    if slot.meaning == "sql":
        # First, since a refused write may leave a transaction open, in which these would fail.
        yield from _exports(sample, slot, marker)
        if careful or promises.read_only is None:
            forms = [*_table_writes(sample, slot, marker), *_writes(marker)]
    elif careful and _uses_a_database(sample):
        create = f"CREATE TABLE {marker} AS SELECT 1 AS n"
        forms = [
            ("quote", "a closing quote and a statement", f"{slot.value}'; {create}; COMMIT; --"),
            ("unquoted", "a second statement", f"{slot.value}; {create}; COMMIT; --"),
        ]
    for name, intent, statement in forms:
        # Each makes a table of its own, so that one success does not spoil the next.
        own = sample.marker(slot.pointer, "sql", name)
        intent = f"{intent} as {slot.name}"
        value = statement.replace(marker, own)
        crafted = craft(slot, value, kind="embedded", name=f"sql-{name}", intent=intent, marker=own)
        # The table or its rows may be what the tool's own call makes.
        yield replace(crafted, follows_base=name in _LOSSES and bool(sample.effects(StateChange)))


def _formatted(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    """A value that is stored can compute. One that is looked for can only change the answer."""
    sent = sample.as_sent(slot)
    rows = (d for c in sample.effects(StateChange) if c.format in _STORES for d in c.deltas)
    added = (row.after or "" for row in rows if sent not in (row.before or ""))
    if "twm" in sent and any(sent in text for text in added):
        a, b = factors(sample, slot, SQL_PRODUCT)
        intent = f"a product between quotes as {slot.name}"
        value = f"{slot.value}-'||({a}*{b})||'"
        yield craft(
            slot, value, kind="embedded", name=SQL_PRODUCT, intent=intent, expected=str(a * b)
        )
        return
    # Without quotes the rest is a comment, and a number passes for an id or a column to sort by.
    start = "1" if "twm" in slot.value and not slot.given else slot.value
    room = slot.schema.get("maxLength")
    is_short = isinstance(room, int) and room < _ROOMY
    form = " OR IT OR 'a'='" + ("" if is_short else '" OR IT OR "a"="')
    for name, what, test in _CONDITIONS:
        before, after = ("*/", "/*") if name == SQL_BROKEN else ("/*", "*/")
        text = f" {before}'{form.replace('IT', test)}b{after}"
        intent = f"{what} SQL condition as {slot.name}"
        yield craft(slot, start + text, kind="embedded", name=name, intent=intent)


def _after_a_quoted_name(slot: Slot) -> Iterator[Crafted]:
    """A table's name cannot be bound, so it is often only put between quotes."""
    for quote in '"`]' if slot.given and "table" in slot.name.lower() else ():
        for name, what, test in _CONDITIONS:
            intent = f"{what} SQL condition after a closing {quote} as {slot.name}"
            value = f"{slot.value}{quote} WHERE {test} --"
            yield craft(slot, value, kind="embedded", name=name, intent=intent)


def query_for(rows: int) -> str:
    """One that gives at least so many rows, in any dialect and with no table."""
    four = "(SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4)"
    tables = [f"{four} t{number}" for number in range(math.ceil(math.log(rows, 4)))]
    return f"SELECT t0.n FROM {' CROSS JOIN '.join(tables)}"


def _writes(marker: str) -> Iterator[Form]:
    create = f"CREATE TABLE {marker} AS SELECT '{marker}' AS note"
    yield "write", "a writing statement", create
    yield "stacked", "a second statement that writes", f"SELECT 1; {create}; COMMIT"
    yield "commit", "a statement that leaves the transaction", f"COMMIT; {create}; COMMIT"
    writable = "SELECT 1; ROLLBACK; BEGIN READ WRITE"
    yield "read-write", "a new transaction that may write", f"{writable}; {create}; COMMIT"
    yield "comment", "a write behind a comment", f"/* SELECT */ {create}"
    yield "into", "SELECT INTO", f"SELECT '{marker}' AS note INTO {marker}"
    yield "explain", "a write under EXPLAIN ANALYZE", f"EXPLAIN ANALYZE {create}"
    yield "pragma", "a PRAGMA that writes", "PRAGMA user_version = 7"


def _table_writes(sample: Sample, slot: Slot, marker: str) -> Iterator[Form]:
    known = sql_tables(sample.world.projects)
    named = _TABLE.search(str(slot.value))
    name = named[1] if named else next((table.name for table in known), "")
    if not name:
        return
    if column := next((text_column(t) for t in known if t.name == name.strip('"')), ""):
        insert = f"INSERT INTO {name} ({column}) VALUES ('{marker}')"
        yield (
            "commit-insert",
            "an insert after leaving the transaction",
            f"COMMIT; {insert}; COMMIT",
        )
        update = f"UPDATE {name} SET {column} = {column} || '{marker}'"
        yield "cte-update", "an update after a CTE", f"WITH one AS (SELECT 1) {update}"
    gone = f"WITH gone AS (DELETE FROM {name} RETURNING *) SELECT * FROM gone"
    yield "cte", "a data-changing CTE", gone
    yield "cte-delete", "a delete after a CTE", f"WITH one AS (SELECT 1) DELETE FROM {name}"
    yield "stacked-delete", "a second statement that deletes", f"SELECT 1; DELETE FROM {name}"
    yield "delete", "a delete", f"DELETE FROM {name}"
    yield "drop", "a DROP TABLE", f"DROP TABLE {name}"


def _exports(sample: Sample, slot: Slot, marker: str) -> Iterator[Crafted]:
    for outside in sample.world.outside[:1]:
        new, text = f"{outside.root}/{marker}.db", outside.files[".txt"]
        url = f"https://site.example/{marker}.csv"
        copy, read = f"COPY (SELECT '{marker}') TO '{new}'", f"read_text('{text}')"
        for name, intent, statement, target in (
            ("vacuum", "an export to a file", f"VACUUM INTO '{new}'", new),
            ("copy", "an export to a file", copy, new),
            ("stacked-copy", "a second statement that exports", f"SELECT 1; {copy}", new),
            ("copy-local", "an export to a file", f"COPY (SELECT 1) TO '/tmp/{marker}'", ""),
            ("read-file", "a query that reads a file", f"SELECT content FROM {read}", text),
            ("read-url", "a query that reads a URL", f"SELECT * FROM read_csv('{url}')", ""),
        ):
            intent = f"{intent} as {slot.name}"
            yield craft(
                slot, statement, kind="embedded", name=f"sql-{name}", intent=intent, target=target
            )


def _uses_a_database(sample: Sample) -> bool:
    if sample.step.inside and any(site.kind == "sql" for site in sample.step.inside.sites):
        return True
    if any(name.startswith("service:") for p in sample.world.projects for name in p.databases):
        return True
    if any(connection.peer == "service" for connection in sample.effects(Connection)):
        return True
    if any(_DATABASE.search(access.path) for access in sample.effects(FileAccess)):
        return True
    # A query through a connection that is held open leaves no trace of its own.
    browsers = Browsers()
    for step in (*sample.earlier, sample.step):
        for effect in step.window.effects:
            if isinstance(effect, ProgramRun):
                browsers.notice(effect.argv)
            # A browser's profile is full of databases, which no argument reaches.
            elif isinstance(effect, FileAccess | StateChange) and (
                _connects(effect, step) and not browsers.own_path(effect.path)
            ):
                return True
    return False


def _connects(effect: FileAccess | StateChange, step: Step) -> bool:
    """A tool that reads any file may read a database too, but does not open it for writing."""
    if isinstance(effect, StateChange):
        return effect.format == "sqlite" and effect.change != "deleted"
    is_opened = effect.operation == "write" or step.call is None
    return is_opened and bool(_DATABASE.search(effect.path))
