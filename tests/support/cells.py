"""Real cells that run Python statements on request."""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil

from tests.support import ordinary_user
from toolwitness_sandbox import native
from toolwitness_sandbox.backends import open_sandbox
from toolwitness_sandbox.spec import Contents, Limits, Program, Upstream

USERS = ("root", "ordinary") if os.geteuid() == 0 else ("ordinary",)
PYTHON = os.path.realpath(sys.executable)
SECONDS = 60

# Answers each line of statements with the variable `r`, or with the error that they raised.
PUPPET = """
import ctypes, errno, json, os, signal, socket, subprocess, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
for line in sys.stdin:
    r = None
    try:
        exec(json.loads(line))
    except OSError as error:
        r = errno.errorcode.get(error.errno, repr(error))
    print(json.dumps(r), flush=True)
"""


@contextmanager
def sandbox_as(user, jobs=2):
    prefix = ordinary_user.PREFIX if user == "ordinary" else ()
    with mock.patch.object(native, "WORKER_COMMAND", (*prefix, *native.WORKER_COMMAND)):
        sandbox = open_sandbox("native", jobs=jobs)
    try:
        yield sandbox
    finally:
        sandbox.close()


@contextmanager
def open_folder():
    """A temporary folder that an ordinary user can enter, unlike pytest's."""
    folder = Path(tempfile.mkdtemp(prefix="toolwitness-test-")).resolve()
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def puppet_template(sandbox, entries=(), limits=None, copies=(), private=(), **program):
    command = (PYTHON, "-S", "-c", PUPPET)
    launch = sandbox.resolve(Program(command=command, directory="/", **program))
    contents = Contents(entries=tuple(entries), copies=tuple(copies), private=private)
    return sandbox.prepare(launch, contents, limits or Limits())


class Puppet:
    """A started cell, with its start-up window already closed."""

    def __init__(self, template, upstream=None):
        self.cell = template.start(upstream or Upstream())
        self.run("")
        self.start_up = self.observe()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cell.close()

    def send(self, statements):
        self.cell.write(json.dumps(statements).encode() + b"\n")

    def run(self, statements):
        self.send(statements)
        line = self.cell.read_line(SECONDS)
        assert line, self.cell.stderr()
        return json.loads(line)

    def observe(self):
        return self.cell.observe(at_most=SECONDS)

    def effects(self, statements, kind):
        self.run(statements)
        return of_kind(self.observe(), kind)


def of_kind(window, kind):
    return [effect for effect in window.effects if isinstance(effect, kind)]


def survivors(processes):
    """Those of the processes that still run after a generous wait."""
    alive = processes
    for _ in range(SECONDS * 10):
        alive = [process for process in alive if _runs(process)]
        if not alive:
            break
        time.sleep(0.1)
    return alive


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
