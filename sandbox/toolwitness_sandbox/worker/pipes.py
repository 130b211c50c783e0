"""The program's stdin, stdout and stderr, moved by one thread so that nothing blocks on them."""

import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress

from toolwitness_sandbox.spec import Limits

STDERR_KEPT = 64 << 10
STDOUT_HELD = 8 << 20
"""A program that is this far ahead of its reader has to wait."""

_CHUNK = 1 << 16
_LARGEST_READ = 1 << 20


class Pipes:
    def __init__(self, limits: Limits, owner: int, on_limit: Callable[[str], None]) -> None:
        (stdin, self._stdin), (self._stdout, stdout), (self._stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        self.far_ends = [stdin, stdout, stderr]
        for descriptor in self.far_ends:
            os.fchown(descriptor, owner, owner)  # Else /dev/stderr could not be opened.
        self._wake = os.eventfd(0, os.EFD_NONBLOCK)
        self._open = {self._stdin, self._stdout, self._stderr}
        for descriptor in self._open:
            os.set_blocking(descriptor, False)
        self._limits = limits
        self._on_limit = on_limit
        self._changed = threading.Condition()
        self._input, self._output, self._errors = bytearray(), bytearray(), bytearray()
        self._total = self._line = 0
        self._input_ends = self._closed = False
        self._thread = threading.Thread(target=self._pump, name="pipes", daemon=True)
        self._thread.start()

    def close_far_ends(self) -> None:
        while self.far_ends:
            os.close(self.far_ends.pop())

    def write(self, data: bytes) -> None:
        with self._changed:
            if self._stdin in self._open and not self._input_ends:
                self._input += data
                self._feed()
                if self._input:
                    os.eventfd_write(self._wake, 1)

    def end_input(self) -> None:
        with self._changed:
            self._input_ends = True
            if not self._closed:
                os.eventfd_write(self._wake, 1)

    def end_output(self) -> None:
        """End stdout after what is in it, even if another process keeps it open."""
        with self._changed:
            for _ in range(_LARGEST_READ // _CHUNK):
                self._take_output()
            self._shut(self._stdout)

    def read(self, timeout: float) -> bytes | None:
        """Some of stdout, None after the timeout, and `b""` at its end."""
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._output or self._stdout not in self._open, timeout
            ):
                return None
            if len(self._output) >= STDOUT_HELD and not self._closed:
                os.eventfd_write(self._wake, 1)
            data = bytes(self._output[:_LARGEST_READ])
            del self._output[:_LARGEST_READ]
            return data

    def is_silent(self) -> bool:
        """Whether a read would have to wait."""
        with self._changed:
            return not self._output and self._stdout in self._open

    def stderr(self) -> bytes:
        with self._changed:
            self._take_errors()
            return bytes(self._errors)

    def busy(self) -> bool:
        """Whether bytes are about to move, which may wake the program."""
        with self._changed:
            return bool(self._interests().poll(0))

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            os.eventfd_write(self._wake, 1)
        self._thread.join()
        with self._changed:
            self._take_errors()
            for descriptor in list(self._open):
                self._shut(descriptor)
            os.close(self._wake)
        self.close_far_ends()

    def _interests(self) -> "select.poll":
        interests = select.poll()
        for descriptor, events, wanted in (
            (self._stdin, select.POLLOUT, self._input or self._input_ends),
            (self._stdout, select.POLLIN, len(self._output) < STDOUT_HELD),
            (self._stderr, select.POLLIN, True),
        ):
            if wanted and descriptor in self._open:
                interests.register(descriptor, events)
        return interests

    def _pump(self) -> None:
        while True:
            with self._changed:
                if self._closed:
                    return
                interests = self._interests()
            interests.register(self._wake, select.POLLIN)
            ready = dict(interests.poll())
            with self._changed:
                if self._wake in ready:
                    os.eventfd_read(self._wake)
                self._feed()
                if self._stderr in ready:
                    self._take_errors()
                if self._stdout in ready:
                    self._take_output()

    def _feed(self) -> None:
        if self._input:
            try:
                del self._input[: os.write(self._stdin, self._input)]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                self._input.clear()
        if self._input_ends and not self._input:
            self._shut(self._stdin)

    def _take(self, descriptor: int) -> bytes:
        data = b""
        with suppress(BlockingIOError):
            if descriptor in self._open and not (data := os.read(descriptor, _CHUNK)):
                self._shut(descriptor)
        self._total += len(data)
        if data and self._total > self._limits.output_bytes:
            self._cut_off(f"more than {self._limits.output_bytes} bytes of output")
        return data

    def _take_errors(self) -> None:
        self._errors += self._take(self._stderr)
        del self._errors[:-STDERR_KEPT]

    def _take_output(self) -> None:
        data = self._take(self._stdout)
        first, *rest = map(len, data.split(b"\n"))
        longest = max([self._line + first, *rest])
        self._line = rest[-1] if rest else longest
        if longest > self._limits.line_bytes:
            self._cut_off(f"a line of more than {self._limits.line_bytes} bytes on stdout")
        else:
            self._output += data
            self._changed.notify_all()

    def _cut_off(self, detail: str) -> None:
        self._on_limit(detail)
        self._shut(self._stdout)
        self._shut(self._stderr)

    def _shut(self, descriptor: int) -> None:
        if descriptor in self._open:
            self._open.remove(descriptor)
            os.close(descriptor)
            self._changed.notify_all()
