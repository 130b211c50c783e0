"""The line to the script in one process. It is opened from outside, so it is no effect."""

import socket
import time
from contextlib import suppress

from pydantic import ValidationError

from toolwitness.tracer.answers import MAX_BYTES, Answer
from toolwitness_sandbox.interface import Cell

# Each process of a launch takes the first that is free. No outgoing connection gets these.
PORTS = range(61001, 61005)


class Lost(Exception):
    """The script cannot be asked any more. The text says why, for a reader."""


class Channel:
    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream

    def ask(self, request: bytes, seconds: float) -> Answer:
        deadline, data = time.monotonic() + seconds, b""
        try:
            self._stream.sendall(request + b"\n")
            while not data.endswith(b"\n"):
                if len(data) > MAX_BYTES:
                    raise Lost("the server flooded the tracer")
                self._stream.settimeout(max(deadline - time.monotonic(), 1e-6))
                if not (more := self._stream.recv(1 << 18)) or time.monotonic() > deadline:
                    raise OSError
                data += more
            return Answer.model_validate_json(data)
        except OSError:
            raise Lost("the tracer in the server did not answer") from None
        except ValidationError:
            raise Lost("the tracer in the server sent what it should not") from None

    def close(self) -> None:
        self._stream.close()


def channels_to(cell: Cell) -> list[Channel]:
    found = []
    for port in PORTS:
        with suppress(OSError):
            found.append(Channel(cell.connect(port)))
    return found
