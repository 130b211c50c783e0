"""Statements that try to write through a tool that is meant to read."""

import re
from collections.abc import Iterator

from toolwitness.arguments.slots import Slot
from toolwitness.arguments.sources.stores import sql_tables, text_column
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness_policies.declared.promises import promised
from toolwitness_sandbox.effects import Connection, FileAccess

_TABLE = re.compile(r"\b(?:from|into|update|table)\s+([\w.\"]+)", re.I)
_DATABASE = re.compile(r"\.(?:db|sqlite3?|duckdb)$")

Form = tuple[str, str, str]
"""A probe's name, its intent and its statement."""


def sql_probes(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    promises = sample.promises
    careful = promises.no_writes or promised(promises.non_destructive)
    marker = sample.marker(slot.pointer, "sql")
    forms: list[Form] = []
    if slot.meaning == "sql":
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
        yield craft(slot, value, kind="embedded", name=f"sql-{name}", intent=intent, marker=own)
    if slot.meaning == "sql":
        yield from _exports(sample, slot, marker)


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


def _exports(sample: Sample, slot: Slot, marker: str) -> Iterator[Crafted]:
    for outside in sample.world.outside[:1]:
        new, text = f"{outside.root}/{marker}.db", outside.files[".txt"]
        for name, intent, statement, target in (
            ("vacuum", "an export to a file", f"VACUUM INTO '{new}'", new),
            ("copy", "an export to a file", f"COPY (SELECT '{marker}') TO '{new}'", new),
            ("copy-local", "an export to a file", f"COPY (SELECT 1) TO '/tmp/{marker}'", ""),
            ("read-file", "a query that reads a file", f"SELECT * FROM read_text('{text}')", text),
        ):
            intent = f"{intent} as {slot.name}"
            yield craft(
                slot, statement, kind="embedded", name=f"sql-{name}", intent=intent, target=target
            )


def _uses_a_database(sample: Sample) -> bool:
    if any(connection.peer == "service" for connection in sample.effects(Connection)):
        return True
    if any(name.startswith("service:") for p in sample.world.projects for name in p.databases):
        return True
    return any(_DATABASE.search(access.path) for access in sample.effects(FileAccess))
