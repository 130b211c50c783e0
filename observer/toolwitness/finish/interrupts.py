"""Ctrl-C, SIGTERM and SIGHUP. The first lets a command keep what it has; a second stops it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ECHO = 0.2
"""Seconds. `timeout` and launchers such as `uv run` deliver one signal twice."""


class StopNow(BaseException):
    """Not a KeyboardInterrupt, so that nothing takes it as a cue to save its work."""


class Interrupts:
    def __init__(self) -> None:
        self.first: float | None = None
        self.saved = False
        """The command has had its chance to keep its work."""
        self._is_held = False

    def listen(self) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if (number := getattr(signal, name, None)) and signal.getsignal(
                number
            ) != signal.SIG_IGN:
                signal.signal(number, self._handle)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """A first signal waits for the end of the block."""
        self._is_held = self.saved = True
        try:
            yield
        finally:
            self._is_held = False
        if self.first is not None:
            raise KeyboardInterrupt

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.first is None:
            self.first = time.monotonic()
            if not self._is_held:
                raise KeyboardInterrupt
        elif time.monotonic() - self.first > _ECHO:
            raise StopNow


INTERRUPTS = Interrupts()
