"""The sensor on a real overlay, mounted in a user namespace of the test's own."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from toolwitness_sandbox.state.sensor import Area, StateSensor

SCRIPT = """
mount -t tmpfs tmpfs scratch && cd scratch && mkdir -p upper work root/app root/proc &&
mount -t overlay overlay -o userxattr,lowerdir=../lower,upperdir=upper,workdir=work root/app &&
mount -t tmpfs tmpfs root/proc && rm root/app/.env && echo ready && read _
"""


@pytest.fixture
def overlay(tmp_path):
    for name in ("data/notes", "data/deep/old", "code/main", "settings", ".env"):
        (tmp_path / "lower" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lower" / name).write_text(f"only in {name}\n")
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        inside = Path(f"/proc/{holder.pid}/cwd")
        areas = [Area("/"), Area("/app", str(inside / "upper"), str(tmp_path / "lower"))]
        sensor = StateSensor(str(inside / "root"), areas, time.monotonic)
        yield inside / "root/app", sensor
        sensor.close()


def seen(sensor, final=False):
    return {
        effect.path: (effect.change, [delta.before for delta in effect.deltas if delta.lost])
        for effect in sensor.drain(final=final)
        if effect.kind != "transient"
    }


def test_a_copy_up_is_no_change_but_a_write_is(overlay):
    app, sensor = overlay
    sensor.hint("/app/data/deep/old")
    open(app / "data/deep/old", "a").close()
    os.utime(app / "settings")
    assert sensor.drain(final=True) == []
    (app / "data/deep/old").write_text("new\n")
    (app / "code/extra").write_text("x")
    assert seen(sensor) == {
        "/app/data/deep/old": ("modified", ["only in data/deep/old"]),
        "/app/code/extra": ("created", []),
    }


def test_an_attribute_is_seen_but_not_the_overlays_own(overlay):
    app, sensor = overlay
    os.setxattr(app / "data/notes", "user.seen", b"1")
    assert seen(sensor) == {"/app/data/notes": ("modified", [])}
    assert seen(sensor, final=True) == {}


def test_whiteouts(overlay):
    app, sensor = overlay
    (app / "settings").rename(app / "renamed")
    shutil.rmtree(app / "data/deep")
    assert seen(sensor) == {
        "/app/settings": ("deleted", []),
        "/app/renamed": ("created", []),
        "/app/data/deep": ("deleted", []),
        "/app/data/deep/old": ("deleted", ["only in data/deep/old"]),
    }
    assert seen(sensor, final=True) == {}


def test_an_opaque_folder_and_its_restoration(overlay):
    app, sensor = overlay
    shutil.rmtree(app / "data")
    (app / "data/deep").mkdir(parents=True)
    (app / "data/notes").write_text("only in data/notes\n")
    assert seen(sensor) == {"/app/data/deep/old": ("deleted", ["only in data/deep/old"])}
    sensor.restore(["/app"])
    assert (app / "data/deep/old").read_text() == "only in data/deep/old\n"
    assert not (app / ".env").exists()
    assert sensor.drain(final=True) == []


def test_a_hidden_file_stays_unread_and_other_mounts_unwatched(overlay):
    app, sensor = overlay
    (app / ".env").write_text("mine\n")
    (app.parent / "proc/file").write_text("x")
    (app.parent / "top").write_text("x")
    assert seen(sensor, final=True) == {"/app/.env": ("created", []), "/top": ("created", [])}
