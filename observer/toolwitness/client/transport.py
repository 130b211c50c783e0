"""How messages travel, and the stdio transport."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from toolwitness.client.wire import decode, encode
from toolwitness_policies.trace import Json, JsonObject

TransportKind = Literal["stdio", "http", "sse"]


@dataclass(frozen=True)
class Received:
    """A line, a body or an event."""

    bodies: list[Json]
    size: int


@dataclass(frozen=True)
class Lost:
    """A request whose HTTP exchange ended without its reply."""

    id: Json
    reason: str
    status: int = 0
    error: JsonObject | None = None
    """A JSON-RPC error that came back under another id, or under none."""


@dataclass(frozen=True)
class Closed:
    """Nothing more will come."""

    reason: str = ""


Arrival = Received | Lost | Closed


class Transport(Protocol):
    kind: TransportKind

    def send(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        """Never waits for a reply. Only HTTP carries the headers."""

    def receive(self, timeout: float) -> Arrival | None:
        """None after the timeout."""

    def abandon(self, request_id: Json) -> None:
        """Nobody waits for this reply any longer."""

    def close(self) -> None: ...


class Pipes(Protocol):
    """A program's stdin and stdout, as a cell offers them."""

    def write(self, data: bytes) -> None: ...

    def read_line(self, timeout: float) -> bytes | None: ...


class StdioTransport:
    kind: TransportKind = "stdio"

    def __init__(self, pipes: Pipes) -> None:
        self._pipes = pipes
        self._held: list[bytes] | None = None

    def send(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        write = self._pipes.write if self._held is None else self._held.append
        write(encode(message) + b"\n")

    @contextmanager
    def in_one_write(self) -> Iterator[None]:
        """Or else, on a busy machine, the server may be done with one before it gets the next."""
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
        self._pipes.write(b"".join(held))

    def receive(self, timeout: float) -> Arrival | None:
        line = self._pipes.read_line(timeout)
        if line is None:
            return None
        return Received(decode(line), len(line)) if line else Closed("its stdout was closed")

    def abandon(self, request_id: Json) -> None:
        """A late reply is read like any other line."""

    def close(self) -> None:
        """The pipes belong to the cell."""
