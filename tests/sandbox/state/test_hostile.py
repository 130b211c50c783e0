"""Whatever a cell leaves behind, a look ends, stays inside it, and says what it could not see."""

import gzip
import io
import json
import os
import random
import socket
import sqlite3
import tarfile
import zipfile
import zlib
from contextlib import closing

import pytest

from toolwitness_sandbox.codec import to_data
from toolwitness_sandbox.effects import SensorFault, StateChange
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats import git
from toolwitness_sandbox.state.formats.document import Document, compare, unpack


def reasons(effects):
    return " ".join(effect.reason for effect in effects if isinstance(effect, SensorFault))


def database_with(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("pragma synchronous = off;" + script)
    return path.read_bytes()


def test_links_and_special_files_are_never_opened(cell, tmp_path, monkeypatch):
    secret = make_marker("host")
    (tmp_path / "host").mkdir()
    (tmp_path / "host/file").write_text(secret)
    cell.write("folder/file", "inner\n")
    cell.start()
    os.mkfifo(cell / "fifo")
    monkeypatch.chdir(cell.folder)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    (cell / "loop").symlink_to("loop")
    (cell / "secret").symlink_to(tmp_path / "host/file")
    (cell / "folder/file").unlink()
    (cell / "folder").rmdir()
    (cell / "folder").symlink_to(tmp_path / "host")
    for path in ("fifo", "loop/x", "folder/file", "secret"):
        cell.sensor.hint(f"/workspace/{path}")
    changes = cell.changes(final=True)
    assert {name: change.format for name, change in changes.items()} == {
        "fifo": "special",
        "socket": "special",
        "loop": "link",
        "secret": "link",
        "folder": "link",
        "folder/file": "text",
    }
    assert cell.sensor.collect("/workspace/folder/file") == []
    assert secret not in repr([changes, cell.sensor.collect("/workspace")])


def test_names_and_text_that_are_not_utf8(cell):
    cell.start()
    cell.write(os.fsdecode(b"caf\xe9"), b"\xff\xfe text\n")
    cell.write("data", '{"\\ud800": "\\udfff"}')
    changes = cell.changes()
    assert changes["caf\udce9"].deltas[0].after == "\udcff\udcfe text"
    assert json.dumps(to_data(list(changes.values())))


def test_a_huge_sparse_file(cell):
    cell.start()
    with open(cell / "sparse", "wb") as file:
        file.truncate(1 << 40)
    assert cell.kinds() == {"sparse": "created"}
    (cell / "sparse").rename(cell / "moved")
    assert cell.lost() == []
    with open(cell / "moved", "r+b") as file:
        file.seek(1 << 39)
        file.write(b"x")
    effects = cell.sensor.drain()
    assert effects[0].change == "modified"
    assert "too large" in reasons(effects)


def test_bombs_are_compared_as_bytes(cell, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 16)
    cell.start()
    with zipfile.ZipFile(cell / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(1 << 20))
    cell.write("bomb.gz", gzip.compress(bytes(1 << 20)))
    for change in cell.changes().values():
        assert (change.format, change.deltas[0].where) == ("binary", "content")
    size = (0xB0, 0x80, 0x80, 0x02)
    assert (
        git.read_pack(b"PACK\0\0\0\2\0\0\0\1" + bytes(size) + zlib.compress(bytes(1 << 19))) == []
    )


def test_deep_json_is_compared_as_text(cell):
    cell.start()
    cell.write("deep", "[" * 100_000 + "]" * 100_000)
    (delta,) = cell.changes()["deep"].deltas
    assert len(delta.after) <= limits.DELTA_CHARACTERS + 1


def test_deep_folders_are_a_fault_while_they_last(cell):
    cell.start()
    cell.write("d/" * (limits.DEPTH + 5) + "file", "x")
    assert "folders deep" in reasons(cell.sensor.drain())
    assert "folders deep" in reasons(cell.sensor.drain())
    cell.sensor.restore(["/workspace"])
    assert reasons(cell.sensor.drain()) == ""


@pytest.mark.parametrize(("limit", "reason"), [("CHANGES", "are reported"), ("PATHS", "more than")])
def test_a_flood_of_files_is_cut_short_and_says_so(cell, monkeypatch, limit, reason):
    cell.write("victim", "the only copy\n")
    cell.start()
    monkeypatch.setattr(limits, limit, 50)
    for number in range(100):
        cell.write(f"flood/{number}", "x")
    (cell / "victim").unlink()
    effects = cell.sensor.drain()
    assert reason in reasons(effects)
    changes = [effect for effect in effects if isinstance(effect, StateChange)]
    assert len(changes) <= 50
    assert changes[-1].deltas[0].lost


def test_running_out_of_time_is_a_fault(cell, monkeypatch):
    cell.write("seeded", "x")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "CPU_SECONDS", -1)
        cell.start()
        cell.write("file", "x")
        assert "too much" in reasons(cell.sensor.drain())
    assert cell.kinds() == {"file": "created"}


def test_a_corrupt_database_is_a_change_and_a_fault(cell):
    content = database_with(cell / "app.db", "create table t (a); insert into t values (1)")
    cell.start()
    cell.write("app.db", content[:100] + b"\xff" * 5000)
    effects = cell.sensor.drain()
    assert (effects[0].change, effects[0].format) == ("modified", "binary")
    assert "damaged" in reasons(effects)


@pytest.mark.parametrize(("limit", "value"), [("RECORDS", 2), ("FILE_BYTES", 10_000)])
def test_a_checkpoint_of_a_database_that_cannot_be_read_is_only_a_fault(
    cell, monkeypatch, limit, value
):
    monkeypatch.setattr(limits, limit, value)
    rows = "insert into t values (zeroblob(9000)), (2), (3)"
    database_with(cell / "app.db", f"pragma journal_mode = wal; create table t (a); {rows}")
    with closing(sqlite3.connect(cell / "app.db")) as connection:
        connection.executescript(rows)
        cell.start()
        connection.executescript(rows)
        assert [type(effect) for effect in cell.sensor.drain()] == [StateChange, SensorFault]
    assert [type(effect) for effect in cell.sensor.drain()] == [SensorFault]
    database_with(cell / "app.db", rows)
    assert [type(effect) for effect in cell.sensor.drain()] == [StateChange, SensorFault]


def test_an_endless_view_is_not_run(cell):
    cell.start()
    database_with(
        cell / "app.db",
        "create view v as with recursive r(n) as (select 1 union all select n + 1 from r)"
        " select n from r",
    )
    assert [delta[0] for delta in cell.deltas("app.db")] == ["view v"]


def test_a_schema_with_json_functions_is_read_and_none_of_them_is_run(cell):
    cell.start()
    database_with(
        cell / "app.db",
        "create table t (a, b check (json_valid(b))); create index i on t (json_type(b));"
        "insert into t values ('no JSON', '[]'); alter table t add c as (json_extract(a, '$.x'))",
    )
    change = cell.changes()["app.db"]
    assert change.format == "sqlite"
    assert '{"a": "no JSON", "b": "[]"}' in [delta.after for delta in change.deltas]


def test_a_journal_cannot_name_a_host_file_to_delete(cell, tmp_path):
    decoy = tmp_path / "decoy"
    decoy.write_text("keep")
    database_with(cell / "app.db", "create table t (a)")
    cell.start()
    magic, name = bytes.fromhex("d9d505f920a163d7"), bytes(decoy)
    numbers = b"".join(number.to_bytes(4) for number in (0, 0, 2, 512, 4096))
    trailer = (262145).to_bytes(4) + name + len(name).to_bytes(4) + sum(name).to_bytes(4) + magic
    cell.write("app.db-journal", (magic + numbers).ljust(512, b"\0") + trailer)
    assert cell.changes() == {}
    assert decoy.read_text() == "keep"


def test_a_git_configuration_is_never_run(cell, tmp_path):
    cell.write("file", "some committed text\n")
    cell.git("init")
    cell.git("add", ".")
    for key in ("core.fsmonitor", "core.pager", "diff.external", "filter.x.smudge"):
        cell.git("config", key, f"touch {tmp_path}/ran")
    cell.start()
    (cell / "file").unlink()
    assert cell.lost() == []
    assert not (tmp_path / "ran").exists()


def samples(cell):
    cell.write("text", "one\ntwo: 2\n" * 20)
    cell.git("init")
    for number in range(2):
        cell.write(
            "data", json.dumps({"a": [{"id": n, "b": [1.5, None]} for n in range(9 + number)]})
        )
        cell.git("add", ".")
        cell.git("commit", "-m", "Add")
    cell.git("gc")
    yield from (path.read_bytes() for path in sorted((cell / ".git/objects/pack").iterdir()))
    yield from ((cell / name).read_bytes() for name in ("text", "data", ".git/index"))
    yield b'{"a": 1}\n{"a": 2}\n'
    yield database_with(
        cell / "db",
        "pragma page_size = 512; create table t (id integer primary key, a, b);"
        "insert into t values (1, 'x', x'00'), (2, '{}', 1.5)",
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.xml"), "<a><b/></a>")
    yield file.getvalue()
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    yield file.getvalue()[:1024]
    yield gzip.compress(file.getvalue(), mtime=0)


def damaged(content, chance):
    data = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice((1, 1, 1, 4, 0))] = chance.randbytes(chance.choice((1, 1, 4)))
    return bytes(data)


def test_damaged_files_of_every_format(cell):
    chance = random.Random(1)
    for content in list(samples(cell)):
        assert compare(Document(content), Document(content))[1] == []
        for _ in range(int(os.environ.get("FUZZ_ROUNDS", 60))):
            other = damaged(content, chance)
            format, differences = compare(Document(content), Document(other))
            assert differences or other == content or format != "text"
            assert unpack(other)[0] == other
            assert sum(map(len, git.read_pack(other))) <= limits.UNPACKED_BYTES
            assert len(git.packed_ids(other)) <= len(other)
