"""`doctor`, and what a user is told on a machine that cannot run a cell."""

import errno
import json
import platform
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from unittest import mock

import pytest
from typer.testing import CliRunner

from tests.support.broken_sensors import SENSORS, broken
from tests.support.grading import listening
from toolwitness.cli.app import app
from toolwitness_sandbox import native, remedies
from toolwitness_sandbox.backends import open_sandbox
from toolwitness_sandbox.errors import SandboxError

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
# WSL's init holds a listener. Nothing here makes the call that this one hears of.
MIRRORED_WSL = """
import pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.NOTIFY, "acct")
rules.load()
"""
NO_NFTABLES = """
import errno, socket, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
netfilter = pyseccomp.Arg(0, pyseccomp.EQ, socket.AF_NETLINK), pyseccomp.Arg(2, pyseccomp.EQ, 12)
rules.add_rule(pyseccomp.ERRNO(errno.EPROTONOSUPPORT), "socket", *netfilter)
rules.load()
"""
BUILT_FOR_AN_OLD_GLIBC = """
import os, signal
for module, name in (os, "memfd_create"), (os, "pidfd_open"), (signal, "pidfd_send_signal"):
    vars(module).pop(name, None)
"""


@pytest.fixture(autouse=True)
def no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def doctor():
    return CliRunner().invoke(app, ["doctor", "--backend", "native"])


@pytest.mark.slow
def test_a_sound_machine_with_a_python_that_lacks_the_newer_calls(monkeypatch):
    command = (sys.executable, "-c", BUILT_FOR_AN_OLD_GLIBC + RUN_WORKER)
    monkeypatch.setattr(native, "WORKER_COMMAND", command)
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
        (MIRRORED_WSL, "networkingMode=nat"),
        (NO_NFTABLES, "nft_chain_nat"),
    ],
    ids=["no-user-namespaces", "apparmor", "no-libseccomp", "wsl", "no-nftables"],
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


@contextmanager
def engine_stand_in(monkeypatch, **facts):
    """Answers `info` and `version` as an engine does, and records what else it is asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path.rpartition("/")[2])
            body = json.dumps(
                {"ApiVersion": "1.41", "OSType": "linux", "message": "no", **facts}
            ).encode()
            self.send_response(200 if asked[-1] in ("info", "version") else 500)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with listening(Handler) as origin:
        monkeypatch.setenv("DOCKER_HOST", origin.replace("http", "tcp"))
        yield asked


@pytest.mark.parametrize("kernel", [platform.release(), "6.10.14-linuxkit"], ids=["own", "other"])
def test_docker_is_tried_for_a_limit_of_the_kernel_only_if_it_has_another(monkeypatch, kernel):
    monkeypatch.setattr(native, "WORKER_COMMAND", (sys.executable, "-c", APPARMOR + RUN_WORKER))
    with (
        engine_stand_in(monkeypatch, KernelVersion=kernel) as asked,
        pytest.raises(SandboxError) as raised,
    ):
        open_sandbox("auto", jobs=1)
    is_own = kernel == platform.release()
    assert (set(asked) == {"info", "version"}) == is_own
    assert ("docker" not in raised.value.remedy.lower()) == is_own


def test_podman_is_refused_plainly(monkeypatch):
    with (
        engine_stand_in(monkeypatch, Components=[{"Name": "Podman Engine"}]),
        pytest.raises(SandboxError, match="The engine is Podman") as raised,
    ):
        open_sandbox("docker", jobs=1)
    assert "native backend" in raised.value.remedy


def test_dockers_failure_keeps_its_own_cause(monkeypatch):
    monkeypatch.setattr(native, "sys", mock.Mock(platform="darwin"))
    with pytest.raises(SandboxError, match=r"No Docker engine answers \(No such file"):
        open_sandbox("auto", jobs=1)
