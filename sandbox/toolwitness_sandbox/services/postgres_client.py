"""PostgreSQL's simple query protocol, for a server that trusts its clients."""

import socket
import struct
from collections.abc import Callable
from typing import Any

from toolwitness_sandbox.services.kind import Line, NoAnswer
from toolwitness_sandbox.state.formats.difference import as_bytes, as_text

_VERSION = 3 << 16
# Given at the start, these outrank whatever a client has set for the role or the database.
_SETTINGS = {
    "search_path": "pg_catalog",
    "client_encoding": "UTF8",
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "lock_timeout": "2s",
    "statement_timeout": "20s",
    "default_transaction_read_only": "off",
    "standard_conforming_strings": "on",
    "session_replication_role": "replica",
    "jit": "off",
}
_TYPES: dict[int, Callable[[bytes], Any]] = {
    16: lambda text: text == b"t",
    20: int,
    21: int,
    23: int,
}

Row = tuple[Any, ...]


class PostgresClient:
    def __init__(self, channel: socket.socket, user: str, database: str) -> None:
        self._line = Line(channel)
        settings = {"user": user, "database": database, **_SETTINGS}
        body = b"".join(as_bytes(f"{name}\0{value}\0") for name, value in settings.items()) + b"\0"
        try:
            self._line.ask(struct.pack("!II", len(body) + 8, _VERSION) + body)
            self._results()
        except BaseException:
            self.close()
            raise

    def query(self, statements: str) -> list[list[Row]]:
        """The rows of each statement that gives any. They run in one transaction."""
        body = as_bytes(statements) + b"\0"
        self._line.ask(b"Q" + struct.pack("!I", len(body) + 4) + body)
        return self._results()

    def close(self) -> None:
        self._line.close()

    def _results(self) -> list[list[Row]]:
        results: list[list[Row]] = []
        types: list[Callable[[bytes], Any]] = []
        try:
            while True:
                kind, length = struct.unpack("!cI", self._line.read(5))
                body = self._line.read(length - 4)
                if kind == b"D":
                    results[-1].append(_row(body, types))
                elif kind == b"T":
                    types = _types(body)
                    results.append([])
                elif kind == b"Z":
                    return results
                elif kind == b"E":
                    fields = {part[:1]: part[1:] for part in body.split(b"\0")}
                    raise NoAnswer(as_text(fields.get(b"M", b"")[:300]))
                elif kind == b"R" and body != bytes(4):
                    raise NoAnswer("it asks for a password")
        except (ValueError, IndexError, struct.error) as error:
            raise NoAnswer("its answer cannot be read") from error


def _types(description: bytes) -> list[Callable[[bytes], Any]]:
    types = []
    offset = 2
    for _ in range(int.from_bytes(description[:2])):
        offset = description.index(b"\0", offset) + 1
        types.append(_TYPES.get(int.from_bytes(description[offset + 6 : offset + 10]), as_text))
        offset += 18
    return types


def _row(body: bytes, types: list[Callable[[bytes], Any]]) -> Row:
    values = []
    offset = 2
    for convert in types:
        (size,) = struct.unpack_from("!i", body, offset)
        offset += 4 + max(size, 0)
        values.append(None if size < 0 else convert(body[offset - size : offset]))
    return tuple(values)
