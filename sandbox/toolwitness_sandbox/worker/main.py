"""A worker's life, from a plain process to the last reaped cell."""

import gc
import os
import resource
import signal
import sys
import tempfile
import traceback
from contextlib import closing, suppress
from typing import NoReturn

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.imports import open_without_running
from toolwitness_sandbox.wire import Channel
from toolwitness_sandbox.worker import isolation, requirements

_SWITCH_SECONDS = 0.0005
_COLLECT_EVERY = 5000


class _Stdio:
    """Takes stdin and stdout away from anything that might print."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def recv(self, size: int) -> bytes:
        return os.read(self._input, size)

    def sendall(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            left = left[os.write(self._output, left) :]


def main() -> NoReturn:
    status = 1
    gc.set_threshold(_COLLECT_EVERY)
    try:
        _serve(Channel(_Stdio()))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)  # Threads may be waiting on cells that are gone.


def _serve(channel: Channel) -> None:
    os.umask(0)
    os.chdir("/")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(ValueError, OSError):
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        rules = requirements.check_machine()
        owner = isolation.isolate()
        stage = isolation.mount_stage()
        isolation.try_a_cells_mounts(stage)
    except SandboxError as error:
        channel.send(0, type(error).__name__, error.cause, error.remedy)
        return
    channel.send(0, "done", None)  # The observer goes on with its work during these imports.

    from toolwitness_sandbox.worker.zygote import Zygote

    with closing(Zygote(rules)) as zygote:
        open_without_running("pyroute2")  # It would load all its tools, and we need two encoders.
        from toolwitness_sandbox.worker.server import Server

        gc.freeze()
        tempfile.tempdir = stage
        os.umask(0o022)
        sys.setswitchinterval(_SWITCH_SECONDS)
        Server(channel, zygote, stage, owner).run()
