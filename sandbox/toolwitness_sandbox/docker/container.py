"""A hardened container, by its standard streams. It goes when they close, however that comes."""

import json
import os
import socket
import struct
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from docker.errors import APIError, DockerException, NotFound

from toolwitness_sandbox.docker.engine import LABEL, Engine, explained

OWNER = 65533
"""The id of the worker and of the files that it is given. Systems give it to no account."""
SECCOMP_PROFILE = Path(__file__).with_name("seccomp.json")

_FRAME = struct.Struct(">BxxxI")
_STDERR = 2
_STDERR_KEPT = 4096
_REMOVAL_SECONDS = 30.0
# It waits for a first line, so that files can be put in; and it ends the job when stdin closes.
_SUPERVISOR = """read _ || exit; exec 3<&0
"$@" </dev/null 2>&1 3<&- & job=$!
(read _ <&3; kill -9 $job) & wait $job; echo $? >&2"""


@dataclass(frozen=True, kw_only=True)
class Options:
    image: str
    command: Sequence[str] | None = None
    memory_bytes: int = 4 << 30
    tasks: int = 1024
    makes_cells: bool = False
    online: bool = False
    user: str = f"{OWNER}:{OWNER}"
    directory: str = "/"
    env: Mapping[str, str] = field(default_factory=dict)
    folders: Mapping[str, bool] = field(default_factory=dict)
    """Host folders to mount, each with whether it is writable."""


class Container:
    """A `Worker`, if that is what the image runs."""

    def __init__(self, engine: Engine, options: Options) -> None:
        self._api = engine.api
        # Named here, so that it can be removed even if its creation is interrupted.
        self._name = f"toolwitness-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._closing = threading.RLock()
        self._closed = False
        self._attachment: Any = None
        self._stream: Any = None
        self._stderr = b""
        self._unread = 0
        try:
            with explained("start a container"):
                self._api.create_container_from_config(_config(engine, options), self._name)
                streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
                self._attachment = self._api.attach_socket(self._name, streams)
                self._stream = getattr(self._attachment, "_sock", self._attachment)
                self._stream.settimeout(None)
                self._api.start(self._name)
        except BaseException:
            self.close()
            raise

    def put(self, archive: IO[bytes]) -> None:
        archive.seek(0)
        # If the container has ended, whoever reads from it learns why.
        with explained("copy the server's files into its container"), suppress(NotFound):
            self._api.put_archive(self._name, "/", archive)

    def recv(self, size: int) -> bytes:
        while not self._unread:
            if len(header := self._read(_FRAME.size)) < _FRAME.size:
                return b""
            channel, length = _FRAME.unpack(header)
            if channel == _STDERR:
                self._stderr = (self._stderr + self._read(length))[-_STDERR_KEPT:]
            else:
                self._unread = length
        data = self._read(min(size, self._unread))
        self._unread -= len(data)
        return data

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and (chunk := self._stream.recv(size - len(data))):
            data += chunk
        return bytes(data)

    def sendall(self, data: bytes) -> None:
        self._stream.sendall(data)

    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def close(self) -> None:
        with self._closing:
            if self._closed:
                return
            if self._stream is not None:
                with suppress(OSError, NotImplementedError):
                    self._stream.shutdown(socket.SHUT_RDWR)
            self._remove()
            for handle in filter(
                None, (getattr(self._attachment, "_response", None), self._stream)
            ):
                with suppress(OSError):
                    handle.close()
            self._closed = True

    def _remove(self) -> None:
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while time.monotonic() < deadline:
            try:
                self._api.remove_container(self._name, v=True, force=True)
            except NotFound:
                return
            except APIError:  # The engine is removing it already.
                time.sleep(0.05)
            except (DockerException, OSError):
                return


def run(
    engine: Engine, options: Options, command: Sequence[str], files: IO[bytes] | None = None
) -> tuple[bool, str]:
    """Whether a command succeeded, and all that it printed. The image needs a shell."""
    supervised = replace(options, command=("sh", "-c", _SUPERVISOR, "sh", *command))
    container = Container(engine, supervised)
    try:
        if files:
            container.put(files)
        with explained(f"run {command[0]}"):
            container.sendall(b"\n")
            output = b"".join(iter(lambda: container.recv(1 << 16), b""))
        return container.stderr().strip() == "0", output.decode(errors="replace")
    finally:
        container.close()


def _config(engine: Engine, options: Options) -> dict[str, Any]:
    security = ["no-new-privileges"]
    host: dict[str, Any] = {
        "AutoRemove": True,
        "CapDrop": ["ALL"],
        "Init": False,
        "LogConfig": {"Type": "none"},
        "Memory": options.memory_bytes,
        "MemorySwap": options.memory_bytes,
        "Mounts": [
            {"Type": "bind", "Source": path, "Target": path, "ReadOnly": not writable}
            for path, writable in options.folders.items()
        ],
        "NetworkMode": "default" if options.online else "none",
        "PidsLimit": options.tasks,
        "SecurityOpt": security,
    }
    if options.makes_cells:
        # Docker's own profiles forbid every mount, and a fresh /proc needs an unmasked one.
        security.append("seccomp=" + json.dumps(json.loads(SECCOMP_PROFILE.read_bytes())))
        security.append("apparmor=unconfined")
        host |= {"MaskedPaths": [], "ReadonlyPaths": []}
    if engine.has("selinux") and (options.makes_cells or options.folders):
        security.append("label=disable")
    return {
        "Image": options.image,
        "Cmd": options.command,
        "User": options.user,
        "WorkingDir": options.directory,
        "Env": [f"{name}={value}" for name, value in options.env.items()],
        "Labels": {LABEL: "container"},
        "Healthcheck": {"Test": ["NONE"]},
        "HostConfig": host,
        **dict.fromkeys(("AttachStdin", "AttachStdout", "AttachStderr"), True),
        **dict.fromkeys(("OpenStdin", "StdinOnce"), True),
    }
