"""The syscall sensor. It hears of a call before the kernel runs it, and always lets it go on."""

import errno
import fcntl
import os
import select
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from toolwitness_sandbox.blueprint import Blueprint
from toolwitness_sandbox.container.bytecode import is_bytecode
from toolwitness_sandbox.container.program import PROGRAM_PID
from toolwitness_sandbox.effects import Effect, FileAccess, ProgramRun, SensorFault
from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.sensors import addresses
from toolwitness_sandbox.sensors.caller import BadArgument, Caller, Forbidden
from toolwitness_sandbox.sensors.calls import CALLS, Call, Name
from toolwitness_sandbox.sensors.obstacles import Obstacles
from toolwitness_sandbox.sensors.processes import ProcessSensor

MAX_EVENTS = 50_000
MAX_EVENT_BYTES = 16 << 20
MAX_ARGUMENTS = 4096
MAX_ARGUMENT_BYTES = 256 << 10

_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_RECEIVE, _SEND, _STILL_WAITING, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_CONTINUE = 1
_WAKE_ON_THIS_PROCESSOR = 1
_AT_SYMLINK_FOLLOW = 0x400
_RENAME_EXCHANGE = 2
_RESOLVE_IN_ROOT = 0x10
_STARTERS = ("env", "sh", "dash", "bash", "busybox", "coreutils")
_MAX_LAUNCHES = 64
_NOT_FILES = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"),
    *("/dev/pts/", "/memfd:"),
)

Operation = Literal["read", "list", "write", "delete"]
Arguments = Sequence[int]


class SyscallSensor:
    def __init__(
        self,
        listener: int,
        numbers: dict[str, int],
        blueprint: Blueprint,
        clock: Callable[[], float],
        tell_worker: Callable[..., None],
        processes: ProcessSensor,
    ) -> None:
        self.held = 0
        """Calls that wait until the worker has seen them."""
        self.compiled: set[str] = set()
        self._announced: set[str] = set()
        self._listener = listener
        self._calls = {numbers[name]: call for name, call in CALLS.items() if name in numbers}
        self._clock = clock
        self._tell_worker = tell_worker
        self._processes = processes
        self._obstacles = Obstacles(blueprint)
        self._code = tuple(f"{path}/" for path in blueprint.code)
        self._data = tuple(f"{path}/" for path in blueprint.data)
        self._events: dict[object, Effect] = {}
        self._room = MAX_EVENT_BYTES
        self._fault: SensorFault | None = None
        self._news: list[tuple[object, ...]] = []
        self._blind = False
        self._launches = _MAX_LAUNCHES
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
        call = self._calls[number]
        try:
            getattr(self, f"_on_{call.kind}")(Caller(thread), call, arguments)
        except BadArgument:
            pass
        except Exception as error:
            if self._is_waiting(key):
                self._blind |= isinstance(error, Forbidden)
                self._fail(f"could not read a call's arguments: {error}")
        if self._news:
            self.held += 1
            self._tell_worker("held", key, self._news)
            self._news = []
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
        effects = [*self._events.values(), *([self._fault] if self._fault else [])]
        self._events, self._room, self._fault = {}, MAX_EVENT_BYTES, None
        self._announced.clear()
        self._launches = _MAX_LAUNCHES if self._launches == _MAX_LAUNCHES else 0
        if self._blind:
            self._fail("this machine does not let the sensor read a call's arguments")
        return effects

    def _fail(self, reason: str) -> None:
        self._fault = self._fault or SensorFault(at=self._clock(), sensor="syscalls", reason=reason)

    def _has_room(self, size: int) -> bool:
        self._room -= size
        if self._room < 0 or len(self._events) >= MAX_EVENTS:
            self._fail("more file and program events in one window than can be kept")
            return False
        return True

    def _note(
        self, caller: Caller, operation: Operation, path: str, existed: bool, blocked: bool = False
    ) -> None:
        if path.startswith(_NOT_FILES) or (path.startswith("/proc/") and "/fd/" in path):
            return
        changes = operation in ("write", "delete")
        if not changes and self._is_code(path):
            return
        key = (operation, path, existed, blocked)
        if key in self._events or not self._has_room(len(path)):
            return
        self._events[key] = FileAccess(
            at=self._clock(),
            pid=caller.pid,
            markers=find_markers(path),
            path=path,
            operation=operation,
            existed=existed,
            blocked=blocked,
        )
        if changes and is_bytecode(path) and len(self.compiled) < MAX_EVENTS:
            self.compiled.add(path)

    def _announce(self, path: str) -> None:
        """Have the watcher look at a file before it can be written through a mapping."""
        skipped = path.startswith(_NOT_FILES) or "/__pycache__/" in path or path in self._announced
        if not skipped and len(self._announced) < MAX_EVENTS:
            self._announced.add(path)
            self._news.append(("open", path))

    def _is_code(self, path: str) -> bool:
        path += "/"
        if not path.startswith(self._code):
            return False
        if not path.startswith(self._data):
            return True
        code, data = (max(map(len, filter(path.startswith, x))) for x in (self._code, self._data))
        return code > data

    def _on_open(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        name, start = call.path.read(caller, arguments)
        flags = os.O_CREAT | os.O_WRONLY if call.flags is None else arguments[call.flags]
        if call.flags_are_indirect:
            flags, _, how = struct.unpack("QQQ", caller.read(flags, 24))
            name = name.lstrip("/") if how & _RESOLVE_IN_ROOT else name
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE or not name:
            return
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        path, existed = caller.resolve(name, start, last=not (exclusive or flags & os.O_NOFOLLOW))
        access = flags & os.O_ACCMODE
        if access != os.O_RDONLY or flags & os.O_TRUNC or (flags & os.O_CREAT and not existed):
            if existed:
                blocked = not exclusive and self._obstacles.block_change(path)
            else:
                blocked = bool(flags & os.O_CREAT) and self._obstacles.block_entry(path)
            self._note(caller, "write", path, existed, blocked)
            self._announce(path)
            if access == os.O_WRONLY or flags & os.O_TRUNC or not existed:
                return
        if flags & os.O_DIRECTORY:
            if not existed:
                self._note(caller, "list", path, existed)
        elif not self._is_code(path) and not os.path.isdir(path):
            self._note(caller, "read", path, existed)

    def _on_list(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._note(caller, "list", *_resolve(caller, call.path, arguments))

    def _on_change(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        path, existed = _resolve(caller, call.path, arguments)
        self._note(caller, "write", path, existed, existed and self._obstacles.block_change(path))

    def _on_create(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._create(caller, call.path, arguments)

    def _create(self, caller: Caller, name: Name, arguments: Arguments) -> None:
        text, start = name.read(caller, arguments)
        path, existed = caller.resolve(text.rstrip("/") or text, start, last=False)
        if not existed:
            self._note(caller, "write", path, existed, self._obstacles.block_entry(path))

    def _on_delete(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._processes.check_disk()  # A full disk may be about to be cleared.
        path, existed = _resolve(caller, call.path, arguments, last=False)
        self._note(caller, "delete", path, existed, existed and self._obstacles.block_removal(path))

    def _on_rename(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        source, found = _resolve(caller, call.path, arguments, last=False)
        target, existed = _resolve(caller, call.second, arguments, last=False)
        blocked = found and (
            self._obstacles.block_move(source) or self._obstacles.block_entry(target)
        )
        swap = call.flags is not None and arguments[call.flags] & _RENAME_EXCHANGE
        self._note(caller, "write" if swap else "delete", source, found, blocked)
        if found:
            self._note(caller, "write", target, existed, blocked)

    def _on_link(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        last = call.flags is not None and bool(arguments[call.flags] & _AT_SYMLINK_FOLLOW)
        source, found = _resolve(caller, call.path, arguments, last=last)
        self._note(caller, "read", source, found)  # The new name gives its content away.
        if found:
            self._announce(source)
        if found and self._obstacles.block_change(source):
            self._note(caller, "write", source, found, blocked=True)
        self._create(caller, call.second, arguments)

    def _on_execute(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        if self._is_launch(caller):
            return
        name, start = call.path.read(caller, arguments)
        path, _ = caller.resolve(name, start, last=False)
        existed = not name or caller.resolve(name, start)[1]
        vector = arguments[(call.path.text or 0) + 1]
        argv = tuple(caller.texts(vector, MAX_ARGUMENTS, MAX_ARGUMENT_BYTES))
        line = " ".join(argv)
        if (path, argv) not in self._events and self._has_room(len(line)):
            self._events[path, argv] = ProgramRun(
                at=self._clock(),
                pid=caller.pid,
                markers=find_markers(f"{path} {line}"),
                path=path,
                argv=argv,
                existed=existed,
            )

    def _is_launch(self, caller: Caller) -> bool:
        """The first program, and what a shebang or a wrapper script turns it into."""
        if self._launches and caller.thread == PROGRAM_PID:
            first, self._launches = self._launches == _MAX_LAUNCHES, self._launches - 1
            return first or os.path.basename(os.readlink(f"/proc/{PROGRAM_PID}/exe")) in _STARTERS
        return False

    def _on_connect(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._aim(caller, arguments[0], [(arguments[1], arguments[2])])

    def _on_send(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._aim(caller, arguments[0], [(arguments[4], arguments[5])])

    def _on_message(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._aim(caller, arguments[0], addresses.names_of_messages(caller, arguments[1], 1))

    def _on_messages(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        names = addresses.names_of_messages(caller, arguments[1], arguments[2] & 0xFFFFFFFF)
        self._aim(caller, arguments[0], names)

    def _aim(self, caller: Caller, descriptor: int, names: list[tuple[int, int]]) -> None:
        for place, size in names:
            if aimed := addresses.destination(caller, descriptor, place, size):
                self._news.append(("connect", caller.pid, *aimed))

    def _on_memory_file(self, caller: Caller, call: Call, arguments: Arguments) -> None:
        self._processes.has_memory_files = True


def _resolve(
    caller: Caller, name: Name, arguments: Arguments, *, last: bool = True
) -> tuple[str, bool]:
    return caller.resolve(*name.read(caller, arguments), last=last)
