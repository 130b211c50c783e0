"""What the runner needs to know of each kind of service."""

import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from toolwitness_sandbox.errors import ProgramNotFound
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.spec import Contents, Launch, Service
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference

DATA = "/var/lib/service"
ANSWER_SECONDS = 30.0
SAMPLE_ROWS = 5
_READ_BYTES = 4 * limits.UNPACKED_BYTES


class NoAnswer(Exception):
    """The service refused, broke off, or sent too much."""


Start = Callable[[], Cell]
Host = Callable[[Launch, Contents, tuple[str, ...]], Start]
"""The worker, as services use it: it makes cells whose state sensor leaves some folders alone."""


class Store(Protocol):
    """The content of one running service."""

    def begin(self) -> None:
        """Seed it, if its cell was not, and take the first look. NoAnswer if it is not up yet."""

    def differences(self) -> list[Difference]:
        """Since the previous look."""

    def passages(self) -> Iterable[tuple[str, str]]:
        """What it holds, as text, each piece after the name of its table."""

    def tables(self) -> list[dict[str, Any]]:
        """Names, columns and first rows, for choosing arguments."""

    def reset(self) -> None:
        """Bring back the seeded content, as far as that can be done while it runs."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Prepared:
    service: Service
    port: int
    start: Start
    store: Callable[[Cell], Store]


def not_installed(service: Service, title: str, debian: str, fedora: str) -> ProgramNotFound:
    return ProgramNotFound(
        f"The service {service.name} needs {title}, which is not installed.",
        f"Install it: sudo apt install {debian} (Debian, Ubuntu), "
        f"or sudo dnf install {fedora} (Fedora).",
    )


class Line:
    """A connection to a service, which is as hostile as the server that may command it."""

    def __init__(self, channel: socket.socket) -> None:
        channel.settimeout(ANSWER_SECONDS)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._channel = channel
        self._file = channel.makefile("rb")
        self._room = _READ_BYTES

    def ask(self, request: bytes) -> None:
        self._room = _READ_BYTES
        self._channel.sendall(request)

    def read(self, size: int) -> bytes:
        self._spend(size)
        data = self._file.read(size)
        if len(data) < size:
            raise NoAnswer("it closed the connection")
        return data

    def read_line(self) -> bytes:
        line = self._file.readline(1 << 16)
        if not line.endswith(b"\r\n"):
            raise NoAnswer("it closed the connection")
        self._spend(len(line))
        return line[:-2]

    def close(self) -> None:
        self._file.close()
        self._channel.close()

    def _spend(self, size: int) -> None:
        # Each value also costs the memory of an object.
        self._room -= size + 64
        if size < 0 or self._room < 0:
            raise NoAnswer(f"it holds more than {_READ_BYTES >> 20} MiB")
