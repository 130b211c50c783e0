"""A cell, driven through its worker."""

import errno
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from toolwitness_sandbox.effects import Timer, Window
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.lines import Lines
from toolwitness_sandbox.remote.link import Link
from toolwitness_sandbox.spec import Entry, Operation, Upstream

_CHUNK = 1 << 18
_JUST_NOW = 0.1

_Ask = tuple[int, bytes, float, int]
"""A stream, a request, the seconds to wait and the most bytes to take."""


class RemoteCell:
    def __init__(self, link: Link, number: int, on_close: Callable[[], None]) -> None:
        self._link = link
        self._number = number
        self._on_close = on_close
        self._lines = Lines(self._read)
        self._stderr = ""
        self._silent_until = 0.0
        self._ahead: dict[RemoteDialogue, _Ask] = {}
        self._closing = threading.Lock()

    def write(self, data: bytes) -> None:
        self._silent_until = 0.0
        self._link.tell("write", self._number, data)

    def read_line(self, timeout: float) -> bytes | None:
        return self._lines.next(timeout)

    def _read(self, timeout: float) -> bytes | None:
        # A client looks for stray output before each request, which is mostly right after a window.
        if not timeout and time.monotonic() < self._silent_until:
            return None
        try:
            return cast(bytes | None, self._link.call("read", self._number, timeout, waits=timeout))
        except SandboxError:
            if self._closing.locked():
                return b""
            raise

    def stderr(self) -> str:
        with suppress(SandboxError):
            self._stderr = self._link.call("stderr", self._number)
        return self._stderr

    def connect(self, port: int) -> socket.socket:
        stream = self._stream_to(port)
        near, far = socket.socketpair()
        threading.Thread(target=_relay, args=(self._link, stream, far), daemon=True).start()
        return near

    def dial(self, port: int) -> "RemoteDialogue":
        return RemoteDialogue(self._link, self._stream_to(port), self._ahead)

    def _stream_to(self, port: int) -> int:
        stream = self._link.call("connect", self._number, port)
        if stream is None:
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"nothing listens on port {port}")
        return cast(int, stream)

    def observe(self, *, at_least: float = 0.0, at_most: float = 2.0) -> Window:
        ahead = self._ahead.copy()
        self._ahead.clear()
        asks = [*ahead.values()]
        waits = max(at_least, at_most) + sum(seconds for _, _, seconds, _ in asks)
        window, answers, is_silent = self._link.call(
            "observe", self._number, at_least, at_most, asks, waits=waits
        )
        for dialogue, answer in zip(ahead, answers, strict=True):
            dialogue.ready = answer
        self._silent_until = time.monotonic() + _JUST_NOW if is_silent else 0.0
        return cast(Window, window)

    def timers(self) -> tuple[Timer, ...]:
        return tuple(self._link.call("timers", self._number))

    def rest(self) -> float:
        return float(self._link.call("rest", self._number))

    def watches_files(self) -> bool:
        return bool(self._link.call("watches_files", self._number))

    def loaded(self) -> tuple[str, ...]:
        return tuple(self._link.call("loaded", self._number))

    def set_upstream(self, upstream: Upstream) -> None:
        self._link.call("set_upstream", self._number, upstream)

    def consult(self, describe: Callable[[str, str], Operation | None]) -> None:
        def answer() -> None:
            asked = found = None
            with suppress(SandboxError):
                while asked := self._link.call("question", self._number, asked, found, waits=None):
                    found = describe(*asked)

        threading.Thread(target=answer, name="descriptions", daemon=True).start()

    def plant(self, entries: Sequence[Entry]) -> None:
        self._link.call("plant", self._number, tuple(entries))

    def restore(self, paths: Sequence[str]) -> None:
        self._link.call("restore", self._number, tuple(paths))

    def collect(self, path: str) -> list[Entry]:
        return list(self._link.call("collect", self._number, path))

    def stop(self, grace: float = 2.0) -> Window:
        self._silent_until = 0.0
        return cast(Window, self._link.call("stop", self._number, grace, waits=8 * grace))

    def close(self) -> None:
        if self._closing.acquire(blocking=False):
            self.stderr()
            with suppress(SandboxError):
                self._link.call("close", self._number)
            self._on_close()


class RemoteDialogue:
    def __init__(self, link: Link, stream: int, ahead: dict["RemoteDialogue", _Ask]) -> None:
        self.ready: bytes | None = None
        """The answer to what was asked ahead."""
        self._link, self._stream, self._ahead = link, stream, ahead

    def ask_ahead(self, request: bytes, seconds: float, limit: int) -> None:
        self._ahead[self] = self._stream, request, seconds, limit

    def ask(self, request: bytes, seconds: float, limit: int) -> bytes:
        ready, self.ready = self.ready, None
        if ready is not None:
            return ready
        with suppress(SandboxError):
            answer = self._link.call("ask", self._stream, request, seconds, limit, waits=seconds)
            return cast(bytes, answer)
        return b""

    def close(self) -> None:
        with suppress(SandboxError):
            self._link.call("disconnect", self._stream)


def _relay(link: Link, stream: int, local: socket.socket) -> None:
    """Carry a connection over the link, since a descriptor cannot leave a container."""
    inward = threading.Thread(target=_carry_inward, args=(link, stream, local), daemon=True)
    inward.start()
    with local:
        with suppress(OSError, SandboxError):
            while data := link.call("receive", stream, waits=None):
                local.sendall(data)
        with suppress(OSError):
            local.shutdown(socket.SHUT_WR)
        inward.join()
    with suppress(SandboxError):
        link.call("disconnect", stream)


def _carry_inward(link: Link, stream: int, local: socket.socket) -> None:
    with suppress(SandboxError):
        with suppress(OSError):
            while (data := local.recv(_CHUNK)) and link.call("send", stream, data, waits=None):
                pass
        if _hung_up(local):
            link.call("disconnect", stream)
        else:
            link.call("send", stream, b"")


def _hung_up(local: socket.socket) -> bool:
    """Whether the caller has closed its end, and not merely finished sending."""
    if not hasattr(select, "poll"):
        return True
    state = select.poll()
    state.register(local, select.POLLHUP)
    return bool(state.poll(0))
