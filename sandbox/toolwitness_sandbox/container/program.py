"""Starts the program in a cell, with no privileges and under the filter."""

import errno
import os
import resource
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from toolwitness_sandbox import linux
from toolwitness_sandbox.container.seccomp import Filter
from toolwitness_sandbox.spec import USER_ID, Limits

PARENT_PID = 2
PROGRAM_PID = 3

_MAX_OPEN_FILES = 16384
_SPARE_TASKS = 16
_SPARE_MEMORY = 2 << 30


def spawn(
    argv: Sequence[str],
    env: Mapping[str, str],
    workdir: str,
    stdio: Sequence[int],
    limits: Limits,
    rules: Filter,
) -> int:
    """Returns the filter's listener. The program waits at its `execve` for an answer there."""
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            ours.close()
            _confine(theirs, stdio, limits, rules)
            _run_as_parent(argv, env, workdir)
        except BaseException as error:
            theirs.send(str(error).encode(errors="replace"))
        finally:
            os._exit(1)
    theirs.close()
    with ours:
        answer = ours.recv(4096).decode(errors="replace")
        if not answer.isdigit():
            raise OSError(answer or "the program's parent ended early")
        listener = linux.copy_descriptor(PARENT_PID, int(answer))
        ours.send(b"\n")
    return listener


def _confine(init: socket.socket, stdio: Sequence[int], limits: Limits, rules: Filter) -> None:
    uid, gid = os.getuid(), os.getgid()
    linux.prctl(linux.PR_SET_DUMPABLE, 1)
    linux.write_setting("/proc/self/oom_score_adj", "1000")
    # A nested user namespace locks the mounts, and puts init out of the program's reach.
    linux.unshare(linux.CLONE_NEWUSER)
    linux.map_own_ids(USER_ID, uid, gid)
    linux.drop_capabilities()
    # These lie above the monitor's limits, so that it sees and reports what passes them.
    _lower(resource.RLIMIT_NPROC, limits.tasks + _SPARE_TASKS)
    _lower(resource.RLIMIT_DATA, 2 * limits.memory_bytes + _SPARE_MEMORY)
    _lower(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES)
    # A limit of one byte also keeps a crash from the host's core dump handler.
    _lower(resource.RLIMIT_CORE, 1)
    for number, descriptor in enumerate(stdio):
        os.dup2(descriptor, number)
    os.write(init.fileno(), str(rules.load()).encode())
    init.recv(1)
    linux.close_all_but(0, 1, 2)
    linux.prctl(linux.PR_SET_DUMPABLE, 0)


def _lower(limit: int, value: int) -> None:
    _, hard = resource.getrlimit(limit)
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def _run_as_parent(argv: Sequence[str], env: Mapping[str, str], workdir: str) -> NoReturn:
    """Some servers take a parent of PID 1 to mean that their client has gone, and quit."""
    if (pid := os.fork()) == 0:
        _execute(argv, env, workdir)
    linux.close_all_but()
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)  # Init inherits the status.
    os._exit(0)


def _execute(argv: Sequence[str], env: Mapping[str, str], workdir: str) -> NoReturn:
    try:
        os.setsid()
        os.umask(0o022)
        for number in signal.valid_signals():
            with suppress(OSError, ValueError):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.chdir(workdir)
        os.execve(_find(argv[0], env.get("PATH", "")), list(argv), env)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        os.write(2, f"cannot run {argv[0]}: {reason}\n".encode(errors="replace"))
        os._exit(127 if getattr(error, "errno", None) == errno.ENOENT else 126)


def _find(name: str, search_path: str) -> str:
    candidates = () if "/" in name else (f"{folder}/{name}" for folder in search_path.split(":"))
    return next((path for path in candidates if os.access(path, os.X_OK)), name)
