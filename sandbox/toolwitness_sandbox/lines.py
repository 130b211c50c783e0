"""Cuts a program's output into lines."""

import io
import time
from collections.abc import Callable

_LONGEST_READ = 3600.0


class Lines:
    def __init__(self, read: Callable[[float], bytes | None]) -> None:
        """`read` gives some output, None after its timeout, and `b""` at the end."""
        self._read = read
        self._unread = io.BytesIO()
        self._line = bytearray()

    def next(self, timeout: float) -> bytes | None:
        """A line keeps its newline, so only the end of the output is `b""`."""
        deadline = time.monotonic() + timeout
        asked = False
        while True:
            self._line += self._unread.readline()
            if self._line.endswith(b"\n"):
                break
            left = min(deadline - time.monotonic(), _LONGEST_READ)
            if asked and left <= 0:
                return None
            asked = True
            data = self._read(max(left, 0.0))
            if data == b"":
                break
            self._unread = io.BytesIO(data or b"")
        line, self._line = bytes(self._line), bytearray()
        return line
