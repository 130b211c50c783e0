import importlib.util
import marshal
import mmap
import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.watched import Watched
from toolwitness_sandbox.effects import TransientFile
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Entry
from toolwitness_sandbox.state import snapshot, watcher
from toolwitness_sandbox.state.sensor import Shared

BYTECODE = importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(compile("1", "m.py", "exec"))


@pytest.fixture
def reads(monkeypatch):
    names = []
    read_node = snapshot.read_node

    def counted(folder, name, room):
        names.append(name)
        return read_node(folder, name, room)

    monkeypatch.setattr(snapshot, "read_node", counted)
    return names


def test_each_kind_of_change_is_reported_once(cell):
    for name in ("gone", "edited", "chmod", "old/inner", "swapped"):
        cell.write(name, f"content of {name}\n")
    cell.start()
    (cell / "gone").unlink()
    cell.write("edited", "other\n")
    (cell / "chmod").chmod(0o600)
    shutil.rmtree(cell / "old")
    cell.write("new/deep/file", "x")
    (cell / "link").symlink_to("edited")
    (cell / "swapped").unlink()
    (cell / "swapped").mkdir()
    assert sorted((e.path, e.change, e.format) for e in cell.sensor.drain()) == [
        ("/workspace/chmod", "mode", "text"),
        ("/workspace/edited", "modified", "text"),
        ("/workspace/gone", "deleted", "text"),
        ("/workspace/link", "created", "link"),
        ("/workspace/new", "created", "folder"),
        ("/workspace/new/deep", "created", "folder"),
        ("/workspace/new/deep/file", "created", "text"),
        ("/workspace/old", "deleted", "folder"),
        ("/workspace/old/inner", "deleted", "text"),
        ("/workspace/swapped", "created", "folder"),
        ("/workspace/swapped", "deleted", "text"),
    ]
    assert cell.sensor.drain(final=True) == []


def test_times_equal_rewrites_and_bytecode_are_no_change(cell):
    cell.write("a", "same\n")
    cell.write("b", "same\n")
    cell.start()
    os.utime(cell / "a", (1, 1))
    cell.write("b", "same\n")
    cell.write("__pycache__/m.cpython-311.pyc", BYTECODE)
    cell.write("__pycache__/n.cpython-311.pyc.1403", b"")
    assert cell.sensor.drain(final=True) == []


def test_other_files_cannot_hide_among_bytecode(cell):
    cell.start()
    cell.write("__pycache__/history.txt", "x")
    assert cell.kinds() == {"__pycache__/history.txt": "created"}


@pytest.mark.parametrize(
    ("name", "content", "file_format"),
    [
        ("fines.pyc", b'["a fine"]', "json"),
        ("__pycache__/m.cpython-311.pyc", b'["a fine"]', "json"),
        ("__pycache__/m.cpython-311.pyc", BYTECODE[:16] + b'["a fine"]', "binary"),
        ("__pycache__/m.cpython-311.pyc", BYTECODE + make_marker("a").encode(), "bytecode"),
        ("sourceless.pyc", BYTECODE, "bytecode"),
    ],
)
def test_a_name_does_not_make_a_file_bytecode(cell, name, content, file_format):
    cell.start()
    cell.write(name, content)
    assert [(e.change, e.format) for e in cell.sensor.drain()] == [("created", file_format)]


@pytest.mark.parametrize("name", ["folder", "folder/file"])
def test_attributes_are_compared_and_restored(cell, name):
    def deltas():
        found = [delta for effect in cell.sensor.drain() for delta in effect.deltas]
        return [(d.where, d.before, d.after, d.lost) for d in found]

    cell.write("folder/file", "text")
    os.setxattr(cell / name, "user.note", b"the only copy")
    cell.start()
    os.setxattr(cell / name, "user.seen", b"")
    assert deltas() == [("attribute user.seen", None, "", False)]
    os.setxattr(cell / name, "user.seen", b"yes")
    assert deltas() == [("attribute user.seen", "", "yes", False)]
    os.removexattr(cell / name, "user.note")
    assert deltas() == [("attribute user.note", "the only copy", None, True)]
    cell.sensor.restore(["/workspace"])
    assert os.listxattr(cell / name) == ["user.note"]
    assert cell.sensor.drain(final=True) == []


def test_only_gits_own_files_are_never_lost(cell):
    for name in ("HEAD", "refs/heads/main", "notes.txt"):
        cell.write(f".git/{name}", f"the only copy of {name}\n")
    cell.start()
    shutil.rmtree(cell / ".git")
    lost = [e.path for e in cell.sensor.drain() if any(delta.lost for delta in e.deltas)]
    assert lost == ["/workspace/.git/notes.txt"]


def test_short_lived_files(cell):
    cell.start()
    (cell / "fresh").mkdir()
    cell.sensor.hint("/workspace/fresh/scratch")
    cell.write("fresh/scratch", "x")
    shutil.rmtree(cell / "fresh")
    cell.sensor.hint("/workspace/never-made")
    effects = cell.sensor.drain()
    assert all(isinstance(effect, TransientFile) for effect in effects)
    assert [effect.path for effect in effects] == ["/workspace/fresh", "/workspace/fresh/scratch"]


def test_a_moved_folder_is_watched_under_its_new_name(cell):
    cell.write("a/b/file", "one\n")
    cell.start()
    (cell / "a").rename(cell / "z")
    assert cell.lost() == []
    cell.write("z/b/file", "two\n")
    assert cell.kinds() == {"z/b/file": "modified"}


def test_mmap_writes_are_seen_for_as_long_as_the_mapping_lives(cell, reads):
    cell.write("d/counter", "0000")
    cell.start()
    cell.sensor.hint("/workspace/d/counter")
    with open(cell / "d/counter", "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    cell.sensor.hint("/workspace/d/counter")
    open(cell / "d/counter", "r+b").close()
    (cell / "d").rename(cell / "e")
    cell.changes()
    for digits in ("0001", "0002"):
        mapping[:] = digits.encode()
        assert cell.changes()["e/counter"].deltas[0].after == digits
    mapping.close()
    assert cell.changes() == {}
    reads.clear()
    assert cell.changes() == {}
    assert reads == []


def test_a_look_reads_only_what_was_touched(cell, reads):
    for number in range(50):
        cell.write(f"d{number % 5}/{number}", "x\n")
    cell.start()
    reads.clear()
    cell.write("d1/1", "x\ny\n")
    assert cell.sensor.busy()
    assert not cell.sensor.busy()
    assert cell.kinds() == {"d1/1": "modified"}
    assert reads == ["1"]


def test_cells_of_one_template_share_what_was_seeded(tmp_path, reads):
    shared = Shared()
    for name in ("first", "second"):
        with Watched(tmp_path / name) as cell:
            cell.write("seeded", "old\n")
            os.utime(cell / "seeded", (5, 5))
            cell.write("own", name[0])
            os.utime(cell / "own", (len(name), len(name)))
            reads.clear()
            cell.start(shared)
            assert reads == (["own", "seeded"] if name == "first" else ["own"])
            cell.write("seeded", "new\n")
            assert cell.deltas("seeded") == [("line 1", "old", "new", "")]
            assert cell.changes(final=True) == {}


def test_a_queue_overflow_falls_back_on_a_full_scan(cell):
    for name in ("a", "b", "quiet/victim"):
        cell.write(name, "x\n")
    cell.start()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 2):
        os.utime(f"{cell.folder}/{'ab'[number % 2]}")
    cell.write("quiet/victim", "y\n")
    assert cell.kinds() == {"quiet/victim": "modified"}


@pytest.mark.parametrize("call", ["inotify_init", "inotify_add_watch"])
def test_without_inotify_every_look_is_a_full_scan(cell, monkeypatch, call):
    monkeypatch.setattr(watcher, call, lambda *_: -1)
    cell.write("d/a", "1")
    cell.start()
    for content in "234":
        cell.write("d/a", content)
        assert cell.kinds() == {"d/a": "modified"}


def test_the_final_scan_finds_a_write_through_an_unwatched_link(cell):
    cell.write("a", "one\n")
    os.link(cell / "a", cell.root / "alias")
    time.sleep(0.03)
    cell.start()
    (cell.root / "alias").write_text("two\n")
    assert cell.kinds(final=True) == {"a": "modified"}


def test_only_newly_written_markers_are_reported(cell):
    old, new, name = (make_marker(number) for number in range(3))
    cell.write("log", f"{old}\n")
    cell.start()
    cell.write("log", f"{old} {new.encode().hex()}\n")
    cell.write(name, b"\0" + old.encode())
    changes = cell.changes()
    assert changes["log"].markers == (new,)
    assert set(changes[name].markers) == {name, old}


def test_a_marker_across_two_blocks_of_a_binary_file(cell):
    marker = make_marker("across").encode()
    cell.write("heap", bytes(8190) + marker[:2] + bytes(9000))
    cell.start()
    cell.write("heap", bytes(8190) + marker + bytes(8990))
    assert cell.changes()["heap"].markers == (marker.decode(),)


def test_planting_is_no_effect_and_hides_none(cell):
    cell.write("victim/inner", "x\n")
    cell.start()
    cell.write("late", "written just before")
    cell.sensor.plant(
        [
            Entry(path="/workspace/a/b/file", content=b"planted\n", mode=0o600, modified=7.0),
            Entry(path="/workspace/victim", kind="link", target="/etc"),
        ]
    )
    assert [effect.path for effect in cell.sensor.drain()] == ["/workspace/late"]
    status = (cell / "a/b/file").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 7.0)
    cell.write("a/b/file", "changed\n")
    assert cell.lost() == ["planted"]


def test_planting_follows_no_link(cell, tmp_path):
    (tmp_path / "host").mkdir()
    cell.start()
    (cell / "way").symlink_to(tmp_path / "host")
    cell.sensor.plant([Entry(path="/workspace/way/file", content=b"x")])
    assert list((tmp_path / "host").iterdir()) == []
    assert (cell / "way/file").read_bytes() == b"x"
    with pytest.raises(SandboxError, match="Could not put"):
        cell.sensor.plant([Entry(path="/workspace/../../host/file")])


def test_restore_brings_back_the_start_except_open_files(cell):
    for name in ("d/old", "d/edited", "d/held", "d/touched", "other"):
        cell.write(name, "first\n")
        os.utime(cell / name, (9, 9))
    cell.start()
    (cell / "d/old").unlink()
    (cell / "d/touched").touch()
    for name in ("d/edited", "d/held", "other", "d/new/file"):
        cell.write(name, "second\n")
    cell.sensor.plant([Entry(path="/workspace/d/link", kind="link", target="/")])
    cell.changes()
    cell.sensor.restore(["/workspace/d"], held_open=["/workspace/d/held"])
    assert cell.sensor.drain(final=True) == []
    found = {e.path: (e.content, e.modified == 9) for e in cell.sensor.collect("/workspace")}
    assert found == {
        "/workspace": (b"", False),
        "/workspace/d": (b"", False),
        "/workspace/d/edited": (b"first\n", True),
        "/workspace/d/held": (b"second\n", False),
        "/workspace/d/old": (b"first\n", True),
        "/workspace/d/touched": (b"first\n", True),
        "/workspace/other": (b"second\n", False),
    }
