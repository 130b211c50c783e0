"""`doctor`, and what a user is told on a machine that cannot run a cell."""

import errno
import sys
from unittest import mock

import pytest
from typer.testing import CliRunner

from tests.support.broken_sensors import SENSORS, broken
from toolwitness.cli.app import app
from toolwitness_sandbox import native, remedies

RUN_WORKER = "from toolwitness_sandbox.worker.main import main; main()"
# The limit belongs to the user namespace that this makes, so the machine's own is untouched.
NO_USER_NAMESPACES = """
import os
from toolwitness_sandbox import linux
ids = os.getuid(), os.getgid()
linux.unshare(linux.CLONE_NEWUSER)
linux.map_own_ids(1000, *ids)
linux.write_setting("/proc/sys/user/max_user_namespaces", "0")
"""
NO_LIBSECCOMP = """
import ctypes.util
find = ctypes.util.find_library
ctypes.util.find_library = lambda name: None if name == "seccomp" else find(name)
"""
REFUSED_MOUNTS = "from tests.support.broken_sensors import refuse_calls; refuse_calls('mount')"
APPARMOR = f"""{REFUSED_MOUNTS}
from toolwitness_sandbox import remedies
remedies.setting = {{"kernel.apparmor_restrict_unprivileged_userns": "1"}}.get
"""


@pytest.fixture(autouse=True)
def no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def doctor():
    return CliRunner().invoke(app, ["doctor", "--backend", "native"])


@pytest.mark.slow
def test_a_sound_machine():
    result = doctor()
    assert result.exit_code == 0, result.output
    assert all(f"ok      {sensor} sensor" in result.output for sensor in SENSORS)


@pytest.mark.slow
def test_a_sensor_that_cannot_work():
    with broken("syscalls"):
        result = doctor()
    assert result.exit_code == 3
    assert "FAILED  syscalls sensor" in result.output
    assert "ptrace_scope" in result.output


@pytest.mark.parametrize(
    ("machine", "remedy"),
    [
        (NO_USER_NAMESPACES, "sysctl -w user.max_user_namespaces="),
        (APPARMOR, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        (NO_LIBSECCOMP, "apt install libseccomp2"),
    ],
    ids=["no-user-namespaces", "apparmor", "no-libseccomp"],
)
def test_a_machine_without_a_sandbox(monkeypatch, machine, remedy):
    monkeypatch.setattr(native, "WORKER_COMMAND", (sys.executable, "-c", machine + RUN_WORKER))
    result = doctor()
    assert result.exit_code == 3
    assert "FAILED  sandbox" in result.output
    assert remedy in result.output


def test_macos(monkeypatch):
    monkeypatch.setattr(native, "sys", mock.Mock(platform="darwin"))
    result = doctor()
    assert result.exit_code == 3
    assert "macOS" in result.output
    assert "--backend docker" in result.output


def test_an_unexplained_refusal_keeps_the_kernels_words(monkeypatch):
    monkeypatch.setattr(remedies, "setting", lambda name: None)
    error = remedies.refused(OSError(errno.EPERM, "unshare: Operation not permitted"))
    assert "unshare: Operation not permitted" in error.cause
    assert "--backend docker" in error.remedy
