"""What the sensor passes over to save time must never change what it reports."""

import gzip
import json
import random
import sqlite3
from contextlib import closing

import pytest

from toolwitness_sandbox.state import word_index
from toolwitness_sandbox.state.formats.document import Document
from toolwitness_sandbox.state.tree import Node

TABLES = """
create table plain (id integer primary key, body text);
create index by_body on plain (body);
create table keyed (id integer primary key, body text) without rowid;
create table loose (id, body);
"""
SCHEMA_CHANGES = (
    "create table if not exists extra (id)",
    f"create table if not exists wide (id default '{'x' * 2000}')",
    "drop table if exists extra",
    "drop table if exists wide",
    "pragma user_version = 3",
)
LINE = "Café étude\tfor the passport_office"


def version_of(path):
    wal = path.with_name(path.name + "-wal")
    return Document(path.read_bytes(), wal.read_bytes() if wal.exists() else b"")


def random_write(chance):
    table, number = chance.choice(["plain", "keyed", "loose"]), chance.randrange(40)
    size, letter = chance.choice([3, 90, 2000]), chance.choice("abc")
    return chance.choice(
        [
            *[f"replace into {table} values ({number}, printf('%.{size}c', '{letter}'))"] * 6,
            # The same length, so that only the last page of a long row is written.
            *[f"update {table} set body = substr(body, 1, length(body) - 1) || '{letter}'"] * 2,
            f"delete from {table} where id % 7 = {number % 7}",
            "vacuum",
            chance.choice(SCHEMA_CHANGES),
        ]
    )


@pytest.mark.parametrize("pragma", ["journal_mode = wal", "auto_vacuum = full", "auto_vacuum = 0"])
def test_a_database_read_after_its_earlier_version_equals_one_read_alone(tmp_path, pragma):
    path, chance, passed_over = tmp_path / "app.db", random.Random(pragma), 0
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(f"pragma page_size = 512; pragma {pragma};" + TABLES)
        connection.execute("pragma synchronous = off")
        earlier = version_of(path)
        for _ in range(300):
            old = earlier.database().tables
            connection.execute(random_write(chance))
            later = version_of(path)
            assert later.database(earlier) == version_of(path).database()
            passed_over += any(old.get(n) is rows for n, rows in later.database().tables.items())
            earlier = later
    assert passed_over > 30


def as_rows(text):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table notes (body)")
        # Long enough to be cut across pages.
        connection.execute("insert into notes values (?)", (f"{'x ' * 2280}{text}",))
        connection.commit()
        return connection.serialize()


@pytest.mark.parametrize("tight", [None, "_BYTES_PER_SEARCH", "_LARGEST"])
@pytest.mark.parametrize(
    "keep",
    [
        str.encode,
        lambda text: json.dumps({"note": f"\n{text}"}).encode(),
        lambda text: gzip.compress(text.encode()),
        as_rows,
        lambda text: gzip.compress(as_rows(text)),
    ],
)
def test_a_copy_that_the_cell_started_with_is_found(cell, monkeypatch, keep, tight):
    if tight:
        monkeypatch.setattr(word_index, tight, 1)
    cell.write("copy", keep(LINE))
    cell.write("note", f"{LINE}\nA line that is nowhere else\n")
    cell.start()
    (cell / "note").unlink()
    assert cell.lost() == ["A line that is nowhere else"]


def test_bytes_are_found_in_the_middle_of_another_files_words(cell):
    cell.write("copy", b"before" + (image := b"first\0middle\0last") + b"after")
    cell.write("image", image)
    cell.start()
    (cell / "image").unlink()
    assert cell.lost() == []


def test_a_search_is_not_led_to_the_files_that_lack_a_word():
    nodes = {f"/{n}": Node(0o100644, b"common word%d" % n) for n in range(2000)}
    found = word_index.WordIndex(nodes).may_hold([b"common", b"word7"])
    assert "/7" in found
    assert len(found) < 10


@pytest.mark.parametrize("keep", [bytes, gzip.compress])
def test_a_long_text_is_always_searched_and_never_indexed(keep):
    nodes = {"/long": Node(0o100644, keep(b"word " * 300_000))}
    assert "/long" in word_index.WordIndex(nodes).may_hold([b"absent"])
