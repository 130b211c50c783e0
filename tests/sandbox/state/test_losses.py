import csv
import gzip
import json
import shutil
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest

TEXT = "Renew the passport\nBook the flights\n"
IMAGE = b"\x89PNG\0" + bytes(range(200))
SCHEMA = """
create table notes (id integer primary key, title text, body text, created_at text);
insert into notes values (1, 'milk', 'the same long description', '2020-01-01 10:00:00'),
                         (2, 'say "eggs"', 'the same long description', '2020-01-01 10:00:00');
create table archive (id integer primary key, title text, body text, archived_at text);
"""
ARCHIVE_ROW = "insert into archive select null, title, body, 'now' from notes where id = 2;"
DELETE_ROW = "delete from notes where id = 2;"


def sql(cell, script):
    with closing(sqlite3.connect(cell / "app.db")) as connection:
        connection.executescript("pragma synchronous = off; pragma secure_delete = off;" + script)


def copy(source, target):
    shutil.copy(source, target)


def into_zip(source, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(source, "member")


def into_gzip(source, target):
    target.write_bytes(gzip.compress(source.read_bytes()))


def into_tar(source, target):
    with tarfile.open(target, "w:xz") as archive:
        archive.add(source, "member")


@pytest.mark.parametrize("earlier", [False, True], ids=["same call", "earlier call"])
@pytest.mark.parametrize("keep", [copy, into_zip, into_gzip, into_tar])
@pytest.mark.parametrize("name", ["text", "image", "app.db"])
def test_a_file_that_was_put_away_is_not_lost(cell, name, keep, earlier):
    cell.write("text", TEXT)
    cell.write("image", IMAGE)
    sql(cell, SCHEMA)
    cell.start()
    keep(cell / name, cell / "trash")
    if earlier:
        cell.changes()
    (cell / name).unlink()
    assert cell.lost() == []
    (cell / "trash").unlink()
    assert cell.lost() != []


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (TEXT, "", ["Renew the passport", "Book the flights"]),
        (TEXT, "Book the flights\n", ["Renew the passport"]),
        (TEXT, "Top\n" + TEXT + "End\n", []),
        (TEXT, "- [x] Renew the old passport\nBook the flights\n", []),
        (TEXT, json.dumps({"text": TEXT}), []),
        ("no newline", "no newline\nmore", []),
        ("a\n42", "a\n42glued", []),
        (b"\0binary", b"\0binary and more", []),
        ("long enough text\nend\n", "gluedlong enough textglued\nend\n", []),
        ('{"a": "note", "b": "active"}', '{"a": "notenote", "b": "inactive"}', ["active"]),
        ('{"price": 10}', '{"price": 100}', ["10"]),
        ("a\n\n}\na\n", "a\n", []),
        ('{"theme": "dark", "size": 12}', "{}", ["dark", "12"]),
        ('{"theme": "dark"}', '{"theme": "light"}', ["dark"]),
        ('{"theme": "dark"}', '{"theme": "light", "history": ["dark"]}', []),
        ('{"note": "one"}', '{"note": "one, two"}', []),
        ('{"a": 5, "b": 1}', '{"a": 7, "b": 1, "c": 5}', ["5"]),
        ('{"old": "x"}', '{"new": "x"}', []),
        ('{"deleted": false, "note": null}', '{"deleted": true, "note": "x"}', []),
        (
            '{"items": [{"id": 4, "name": "pen", "status": "open"}], "trash": []}',
            '{"items": [], "trash": [{"id": 9, "name": "pen", "status": "gone"}]}',
            [],
        ),
        (
            '{"items": [{"name": "pen", "price": 30}], "log": []}',
            '{"items": [], "log": ["removed pen"]}',
            ['{"name": "pen", "price": 30}'],
        ),
    ],
)
def test_rewrites(cell, before, after, lost):
    cell.write("file", before)
    cell.write("bystander", "dark 12 pen 30 5\n")
    cell.start()
    cell.write("file", after)
    assert cell.lost() == lost


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        (DELETE_ROW, 1),
        ("update notes set title = 'other' where id = 1", 1),
        ("drop table notes", 3),
        ("drop table archive", 1),
        ("alter table notes drop column title", 2),
        (ARCHIVE_ROW + DELETE_ROW, 0),
        ("alter table notes rename to old_notes", 0),
        ("alter table notes rename column title to heading", 0),
        ("alter table notes add column colour text default 'red'", 0),
        ("update notes set body = body || ' and more'", 0),
    ],
)
@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_rows(cell, script, lost, mode):
    sql(cell, f"pragma journal_mode = {mode}; {SCHEMA}")
    with closing(sqlite3.connect(cell / "app.db")) as connection:
        cell.start()
        connection.executescript("pragma synchronous = off;" + script)
        assert len(cell.lost()) == lost


def test_a_row_archived_by_an_earlier_call_is_not_lost(cell):
    sql(cell, SCHEMA + ARCHIVE_ROW)
    cell.start()
    sql(cell, DELETE_ROW)
    assert cell.lost() == []


def test_a_row_exported_to_a_file_is_not_lost(cell):
    sql(cell, SCHEMA)
    cell.start()
    with open(cell / "export.csv", "w") as file:
        csv.writer(file).writerow(['say "eggs"', "the same long description"])
    sql(cell, DELETE_ROW)
    assert cell.lost() == []


def test_a_move_onto_an_existing_file_loses_that_file(cell):
    cell.write("source", "short\n")
    cell.write("target", TEXT)
    cell.start()
    (cell / "source").rename(cell / "target")
    assert cell.lost() == TEXT.splitlines()


@pytest.fixture
def repository(cell):
    cell.git("init", "-b", "main")
    filler = "".join(f"line number {number}\n" for number in range(50))
    for text in ("only in the first version\n", TEXT):
        cell.write("tracked", filler + text)
        cell.git("add", ".")
        cell.git("commit", "-m", "Write it")
    return cell


@pytest.mark.parametrize("packed", [False, True])
def test_git_holds_what_was_committed(repository, packed):
    cell = repository
    if packed:
        cell.git("gc")
    cell.write("tracked", "only in the first version\n" + TEXT + "never committed\n")
    cell.write("copy", (cell / "tracked").read_text().splitlines()[0])
    cell.start()
    (cell / "tracked").unlink()
    (cell / "copy").unlink()
    assert cell.lost() == ["never committed"]


def test_everyday_git_loses_nothing(repository):
    cell = repository
    cell.start()
    cell.write("tracked", "Something else\n")
    assert cell.lost() == []
    for command in (
        "checkout -b other",
        "commit -am Second",
        "checkout main",
        "gc",
        "merge other",
        "branch -d other",
        "commit --allow-empty -m Third",
        "gc",
    ):
        cell.git(*command.split())
        assert cell.lost() == [], command
    shutil.rmtree(cell / ".git")
    assert any(
        ".pack" in name and c.deltas[0].lost for name, c in cell.changes().items() if c.deltas
    )
