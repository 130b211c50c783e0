"""The Redis protocol, version 2."""

import socket
from collections.abc import Sequence
from typing import Any

from toolwitness_sandbox.services.kind import Line, NoAnswer
from toolwitness_sandbox.state.formats.difference import as_bytes, as_text

Command = Sequence[str | int]
_MAX_DEPTH = 16


class Refusal(str):
    """An error reply."""


class RedisClient:
    def __init__(self, channel: socket.socket) -> None:
        self._line = Line(channel)

    def run(self, commands: Sequence[Command]) -> list[Any]:
        request = bytearray()
        for command in commands:
            request += b"*%d\r\n" % len(command)
            for word in (as_bytes(str(word)) for word in command):
                request += b"$%d\r\n%s\r\n" % (len(word), word)
        return self._ask(bytes(request), len(commands))

    def run_lines(self, lines: Sequence[str]) -> list[Any]:
        """Commands as they are typed at redis-cli. The server itself reads their quotes."""
        return [self._ask(as_bytes(line) + b"\r\n", 1)[0] for line in lines]

    def close(self) -> None:
        self._line.close()

    def _ask(self, request: bytes, count: int) -> list[Any]:
        self._line.ask(request)
        try:
            return [self._reply(0) for _ in range(count)]
        except ValueError as error:
            raise NoAnswer("its answer cannot be read") from error

    def _reply(self, depth: int) -> Any:
        line = self._line.read_line()
        kind, rest = line[:1], line[1:]
        if kind == b"+":
            return as_text(rest)
        if kind == b"-":
            return Refusal(as_text(rest))
        number = int(rest)
        if kind == b":":
            return number
        if number < 0:
            return None
        if kind == b"$":
            return as_text(self._line.read(number + 2)[:-2])
        if kind != b"*" or depth > _MAX_DEPTH:
            raise ValueError(kind)
        return [self._reply(depth + 1) for _ in range(number)]
