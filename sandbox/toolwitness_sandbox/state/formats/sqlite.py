"""Reads a SQLite database from a private copy of its bytes."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import as_text
from toolwitness_sandbox.state.formats.rows import Database, Rows, quoted
from toolwitness_sandbox.state.formats.sqlite_pages import SCHEMA_ROOT, Owners, untouched_roots

MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-journal", "-shm")
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_SIDE_STARTS = {
    "-wal": (bytes.fromhex("377f0682"), bytes.fromhex("377f0683")),
    "-journal": (_JOURNAL_MAGIC,),
    "-shm": (bytes.fromhex("18e22d00"), bytes.fromhex("002de218")),
}
_SEARCH_TABLE = re.compile(r"\busing\s+fts\d\b(?!.*\bcontent\s*=\s*(''|\"\"))", re.I | re.S)
_SEARCH_INDEX = ("data", "idx", "docsize", "segments", "segdir", "stat")
# SQLite writes one of these into the settings of even an empty index.
_SEARCH_FORMATS = (("version", 4), ("version", 5))


class _Layout:
    """What the rows of `sqlite_master` say."""

    def __init__(self, objects: list[tuple[Any, ...]]) -> None:
        self.objects = objects
        self.roots = [page for _, _, page, _ in objects if page]
        self.definitions: dict[str, str] = {}
        self.tables: dict[str, int] = {}
        # A full-text index is laid out anew by writes that leave its text the same.
        virtual = ((name, str(sql)[:4096]) for _, name, page, sql in objects if not page)
        searches = [name for name, sql in virtual if _SEARCH_TABLE.search(sql)]
        derived = {f"{name}_{part}" for name in searches for part in _SEARCH_INDEX}
        self.search_settings = {f"{name}_config" for name in searches}
        for kind, name, page, sql in objects:
            if name not in derived and not str(name).lower().startswith("sqlite_"):
                self.definitions[f"{kind} {name}"] = str(sql)
                # Views and virtual tables run code of the file's choosing, and store nothing.
                if kind == "table" and page:
                    self.tables[str(name)] = page


@dataclass(frozen=True)
class Reading:
    """A database, with what lets the next reading pass over the tables that stay the same."""

    database: Database = field(default_factory=Database)
    image: bytes = b""
    """The file, with its WAL or journal applied."""
    layout: _Layout = field(default_factory=lambda: _Layout([]))
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each table's rows."""
    owners: Owners = field(default_factory=dict)


def split_side_file(path: str) -> tuple[str, str]:
    """The database that a path would belong to, and the suffix that says so, if any."""
    suffix = next((suffix for suffix in SIDE_FILES if path.endswith(suffix)), "")
    return path.removesuffix(suffix), suffix


def is_side_content(suffix: str, content: bytes) -> bool:
    return content.startswith(_SIDE_STARTS[suffix]) or not content[:8].strip(b"\0")


def read_database(content: bytes, wal: bytes, journal: bytes, earlier: Reading | None) -> Reading:
    if not content:
        return Reading()
    try:
        with _private_copy(content, wal, journal) as connection:
            deadline = limits.Deadline()
            connection.set_progress_handler(deadline.passed, 10_000)
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.UNPACKED_BYTES)
            connection.text_factory = as_text
            # No `trusted_schema = OFF`: SQLite 3.40 then refuses any schema with a JSON function.
            # Only the stored columns of plain tables are read, so none of its expressions runs.
            connection.execute("PRAGMA cell_size_check = ON")
            image = _applied(connection, len(content) + len(wal)) if wal or journal else content
            return _read(connection, image, earlier or Reading())
    except (sqlite3.Error, ValueError, TypeError, MemoryError, OverflowError, OSError) as error:
        raise limits.Unreadable(str(error)) from error


@contextmanager
def _private_copy(content: bytes, wal: bytes, journal: bytes) -> Iterator[sqlite3.Connection]:
    # A journal that ends as it starts names another file, which SQLite would open and delete.
    if not journal.startswith(_JOURNAL_MAGIC) or journal.endswith(_JOURNAL_MAGIC):
        journal = b""
    if not wal and not journal:
        with closing(sqlite3.connect(":memory:")) as connection:
            # These two bytes ask for a WAL, which a database in memory cannot have.
            is_plain = content[18:20] == b"\1\1"
            connection.deserialize(content if is_plain else content[:18] + b"\1\1" + content[20:])
            yield connection
        return
    _check_claimed_size(wal, journal)
    with tempfile.TemporaryDirectory(prefix="toolwitness-") as folder:
        for suffix, data in (("", content), ("-wal", wal), ("-journal", journal)):
            if data:
                Path(folder, "copy" + suffix).write_bytes(data)
        with closing(sqlite3.connect(Path(folder, "copy"))) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("PRAGMA synchronous = OFF")
            yield connection


def _check_claimed_size(wal: bytes, journal: bytes) -> None:
    """Recovery grows the copy to whatever size these files claim."""
    size = int.from_bytes(journal[16:20]) * int.from_bytes(journal[24:28])
    page = max(int.from_bytes(wal[8:12]), 512)
    for frame in range(32, len(wal) - 24 - page + 1, 24 + page):
        if wal[frame + 8 : frame + 16] == wal[16:24]:
            size = max(size, int.from_bytes(wal[frame + 4 : frame + 8]) * page)
    if size > 2 * limits.FILE_BYTES:
        raise limits.Unreadable("its journal claims too large a database")


def _applied(connection: sqlite3.Connection, room: int) -> bytes:
    """Nothing if the database claims more pages than its files hold."""
    pages, size = (connection.execute(f"PRAGMA page_{n}").fetchone()[0] for n in ("count", "size"))
    return connection.serialize() if 0 < pages * size <= room else b""


def _read(connection: sqlite3.Connection, image: bytes, earlier: Reading) -> Reading:
    layout = earlier.layout
    untouched, owners = untouched_roots(earlier.image, image, layout.roots, earlier.owners)
    # Asked even for no rows, so that SQLite still refuses a schema that it cannot load.
    is_known = SCHEMA_ROOT in untouched
    objects = connection.execute(
        "SELECT type, name, rootpage, sql FROM sqlite_master LIMIT ?",
        (0 if is_known else limits.RECORDS,),
    ).fetchall()
    if not is_known and objects != layout.objects:
        layout, untouched, owners = _Layout(objects), set(), {}
    kept = [name for name, root in layout.tables.items() if root in untouched]
    tables = {name: earlier.database.tables[name] for name in kept}
    sizes = {name: earlier.sizes[name] for name in kept}
    room = _Room()
    room.take(sum(len(table.rows) for table in tables.values()), sum(sizes.values()))
    for name in layout.tables:
        if name not in tables:
            free = room.bytes
            tables[name] = _read_table(connection, name, room)
            if name in layout.search_settings:
                rows = [row for row in tables[name].rows if row not in _SEARCH_FORMATS]
                tables[name] = replace(tables[name], rows=rows)
            sizes[name] = free - room.bytes
    schema = dict(layout.definitions)
    for setting in ("user_version", "application_id"):
        if value := connection.execute(f"PRAGMA {setting}").fetchone()[0]:
            schema[f"pragma {setting}"] = str(value)
    database = Database({name: tables[name] for name in layout.tables}, schema)
    return Reading(database, image, layout, sizes, owners)


class _Room:
    def __init__(self) -> None:
        self.rows = limits.RECORDS
        self.bytes = 2 * limits.FILE_BYTES

    def admit(self, row: tuple[Any, ...]) -> tuple[Any, ...]:
        row = tuple(as_text(value) if isinstance(value, bytes) else value for value in row)
        self.take(1, sum(len(value) if isinstance(value, str) else 8 for value in row))
        return row

    def take(self, rows: int, size: int) -> None:
        self.rows -= rows
        self.bytes -= size
        if self.rows < 0 or self.bytes < 0:
            raise limits.Unreadable(f"it has more than {limits.RECORDS:,} rows, or very long ones")


def _read_table(connection: sqlite3.Connection, name: str, room: _Room) -> Rows:
    columns = connection.execute(f"PRAGMA table_info({quoted(name)})").fetchall()
    names = tuple(column[1] for column in columns)
    key = [column for column in columns if column[5]]
    rows = connection.execute(
        f"SELECT {', '.join(map(quoted, names))} FROM {quoted(name)} NOT INDEXED"
    )
    is_rowid = len(key) == 1 and key[0][2].upper() == "INTEGER"
    return Rows(
        columns=names,
        key=tuple(column[1] for column in key),
        rows=list(map(room.admit, rows)),
        serial=key[0][1] if is_rowid else "",
    )
