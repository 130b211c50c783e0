"""The syscall sensor. It hears of a call before the kernel runs it, and always lets it go on."""

import errno
import fcntl
import select
import struct
from collections.abc import Callable
from contextlib import suppress

from toolwitness_sandbox.effects import Effect
from toolwitness_sandbox.sensors.caller import BadArgument, Caller, Forbidden
from toolwitness_sandbox.sensors.calls import CALLS
from toolwitness_sandbox.sensors.events import Events

_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_RECEIVE, _SEND, _STILL_WAITING, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_CONTINUE = 1
_WAKE_ON_THIS_PROCESSOR = 1


class SyscallSensor:
    def __init__(
        self,
        listener: int,
        numbers: dict[str, int],
        events: Events,
        tell_worker: Callable[..., None],
    ) -> None:
        self.held = 0
        """Calls that wait until the worker has seen them."""
        self._listener = listener
        self._calls = {numbers[name]: call for name, call in CALLS.items() if name in numbers}
        self._events = events
        self._tell_worker = tell_worker
        self._blind = False
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        with suppress(OSError):  # Linux 6.6
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_PROCESSOR)

    def busy(self) -> bool:
        return self.held > 0 or bool(self._state() & select.POLLIN)

    def _state(self) -> int:
        return sum(events for _, events in self._poll.poll(0))

    def serve(self) -> bool:
        """Take one call, if one waits. False once no process is left to make any."""
        if not (state := self._state()) & select.POLLIN:
            return not state & select.POLLHUP
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self._listener, _RECEIVE, notification)
        except (FileNotFoundError, InterruptedError):
            return True
        key, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        try:
            self._events.record(Caller(thread), self._calls[number], arguments)
        except BadArgument:
            pass
        except Exception as error:
            if self._is_waiting(key):
                self._blind |= isinstance(error, Forbidden)
                self._events.fail(f"could not read a call's arguments: {error}")
        if news := self._events.take_news():
            self.held += 1
            self._tell_worker("held", key, news)
        else:
            self._answer(key)
        return True

    def release(self, key: int) -> None:
        self.held -= 1
        self._answer(key)

    def _answer(self, key: int) -> None:
        while True:
            try:
                fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(key, 0, 0, _CONTINUE))
            except OSError as error:
                if error.errno == errno.EINTR:
                    continue
            return

    def _is_waiting(self, key: int) -> bool:
        try:
            fcntl.ioctl(self._listener, _STILL_WAITING, struct.pack("Q", key))
        except FileNotFoundError:
            return False
        return True

    def drain(self) -> list[Effect]:
        if self._blind:
            self._events.fail("this machine does not let the sensor read a call's arguments")
        return self._events.drain()
