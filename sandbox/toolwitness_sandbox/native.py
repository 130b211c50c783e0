"""The native backend: workers are child processes. It needs no root and no daemon."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from toolwitness_sandbox import libraries, remedies
from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.remote.pool import Pool
from toolwitness_sandbox.spec import Launch, Program

WORKER_COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "toolwitness_sandbox.worker")

# The worker gets none of the caller's environment but what its interpreter needs to start.
_KEPT_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
_EXIT_SECONDS = 20.0
_STDERR_KEPT = 4096

_early: list["ChildWorker"] = []


def start_worker_early() -> None:
    """It loads while the caller does. If no sandbox takes it, it ends with the caller."""
    if sys.platform.startswith("linux") and (libraries.own_folder() or Path("/")).is_dir():
        with suppress(OSError):  # Whoever needs a worker meets the error again, and reports it.
            _early.append(ChildWorker())


class NativeSandbox(Pool):
    name = "native"

    def __init__(self, jobs: int) -> None:
        if not sys.platform.startswith("linux"):
            raise remedies.not_linux(sys.platform)
        super().__init__(lambda: _early.pop() if _early else ChildWorker(), jobs)

    def resolve(self, program: Program) -> Launch:
        return resolve(program)


class ChildWorker:
    def __init__(self) -> None:
        env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        env["MALLOC_ARENA_MAX"] = "1"  # Else each thread keeps the memory that it has freed.
        # The working directory comes last, since it may be the audited server's.
        folders = [
            path for path in (str(libraries.own_folder() or ""), *sys.path) if os.path.isabs(path)
        ]
        env["PYTHONPATH"] = os.pathsep.join(sorted(folders, key=lambda path: path == os.getcwd()))
        self._stream, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._closing = threading.RLock()
        with theirs:
            self._process = subprocess.Popen(
                WORKER_COMMAND,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                env=env,
                start_new_session=True,  # No terminal, and no Ctrl-C but through the observer.
            )

    def recv(self, size: int) -> bytes:
        return self._stream.recv(size)

    def sendall(self, data: bytes) -> None:
        self._stream.sendall(data)

    def stderr(self) -> str:
        with self._closing:
            if self._log.closed:
                return ""
            start = max(0, os.fstat(self._log.fileno()).st_size - _STDERR_KEPT)
            return os.pread(self._log.fileno(), _STDERR_KEPT, start).decode(errors="replace")

    def close(self) -> None:
        with self._closing:
            with suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)
            try:
                self._process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._stream.close()
            self._log.close()
