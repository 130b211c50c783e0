"""Where the server's own code touches a file, a program, a host or a database."""

from __future__ import annotations

import os
import sys
from itertools import islice

from . import lines, own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

_MAX_SITES = 200
_MAX_OF_ONE_LINE = 8
_MAX_FRAMES = 8
_MAX_SUBJECT = 500
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event: the deed, and the positions of a path and of the folder it starts from.
_FILE_EVENTS: dict[str, list[tuple[str | None, int, int | None]]] = {
    "os.listdir": [(None, 0, None)],
    "os.scandir": [(None, 0, None)],
    "os.remove": [("deletes", 0, 1)],
    "os.rmdir": [("deletes", 0, 1)],
    "shutil.rmtree": [("deletes", 0, 1)],
    "os.rename": [("deletes", 0, 2), ("writes", 1, 3)],
    "os.mkdir": [("writes", 0, 2)],
    "os.chmod": [("writes", 0, 2)],
    "os.utime": [("writes", 0, 3)],
    "os.truncate": [("writes", 0, None)],
    "os.setxattr": [("writes", 0, None)],
    "os.link": [("writes", 1, 3)],
    "os.symlink": [("writes", 1, 2)],
    "sqlite3.connect": [(None, 0, None)],
}
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
_ADDRESSED = ("socket.connect", "socket.sendto")
_EVENTS = frozenset(("open", *_FILE_EVENTS, *_PROGRAM_EVENTS, *_LOOKUPS, *_ADDRESSED))

sent = 0
"""How often this step has turned to a host."""
has_run_a_program = False
"""In any step."""
_is_on = False
_sites: dict[tuple[object, ...], dict[str, object]] = {}
_counts: dict[tuple[object, ...], int] = {}
_hosts: dict[str, str] = {}
_dialled: set[object] = set()


def prepare() -> None:
    """A database is mostly opened at start-up, so this cannot wait."""
    try:
        import _sqlite3
    except ImportError:
        return
    real: Any = _sqlite3.connect

    def connect(*arguments: Any, **options: Any) -> Any:
        connection = real(*arguments, **options)
        if isinstance(connection, _sqlite3.Connection):
            _sqlite3.Connection.set_trace_callback(connection, _on_statement)
        return connection

    _sqlite3.connect = connect


def switch_on() -> None:
    global _is_on
    _is_on = True
    sys.addaudithook(_on_event)
    _watch_tests_for_paths()
    # A request on a connection that was kept open raises no audit event.
    if socket := sys.modules.get("socket"):
        socket.getaddrinfo = _naming(socket.getaddrinfo)  # type: ignore[attr-defined]
        socket.socket.send = _sending(socket.socket.send)
        socket.socket.sendall = _sending(socket.socket.sendall)
    if ssl := sys.modules.get("ssl"):
        ssl.SSLSocket.send = _sending(ssl.SSLSocket.send)


def take() -> list[dict[str, object]]:
    global sent
    found = list(_sites.values())
    _sites.clear()
    _counts.clear()
    sent = 0
    return found


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        try:  # noqa: SIM105
            _note_event(event, arguments)
        except Exception:
            pass  # It would be raised in the server's own call.


def _note_event(event: str, arguments: tuple[Any, ...]) -> None:
    global has_run_a_program
    first = arguments[0]
    if event == "open":
        if not isinstance(first, int):
            _note_file("writes" if arguments[2] & _WRITING else None, first, None, follows=True)
    elif event in _FILE_EVENTS:
        if event != "os.mkdir" or not os.path.isdir(first):
            for deed, path, start in _FILE_EVENTS[event]:
                _note_file(deed, arguments[path] or ".", start and arguments[start], not deed)
    elif event in _PROGRAM_EVENTS:
        program = "/bin/sh" if event == "os.system" else arguments[event == "os.spawn"]
        has_run_a_program = True
        _note("program", "runs", lambda: os.fsdecode(program))
    elif event in _LOOKUPS:
        _note_host(os.fsdecode(first))
    elif isinstance(address := arguments[1], tuple):
        _dialled.add(address[1])
        _note_host(address[0])


def _note_file(deed: str | None, name: Any, start: int | None, follows: bool) -> None:
    def path() -> str:
        given = f"/proc/self/fd/{name}" if isinstance(name, int) else os.fsdecode(name)
        given = os.path.join(f"/proc/self/fd/{start}", given) if (start or 0) > 0 else given
        folder, last = os.path.split(given.rstrip("/"))
        if follows or isinstance(name, int):
            return os.path.realpath(given)
        return os.path.join(os.path.realpath(folder), last)

    if not sys._getframe(3).f_code.co_filename.startswith("<frozen importlib"):
        _note("file", deed, path)


def _watch_tests_for_paths() -> None:
    """`stat` raises no audit event."""
    real = os.stat

    def stat(path: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return real(path, *arguments, **options)
        except FileNotFoundError:
            files = (frame.f_code.co_filename for frame in own.outwards(sys._getframe(1)))
            caller = next((f for f in files if "genericpath" not in f and "pathlib" not in f), "<")
            if not options.get("dir_fd") and own.name_of(caller):
                _note("absent", None, lambda: os.path.realpath(os.fsdecode(path)))
            raise

    os.stat = stat
    for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        functions.add(stat)


def _note_host(host: str) -> None:
    global sent
    sent += 1
    _note("network", "sends", lambda: _hosts.get(host, host))


def _on_statement(statement: str) -> None:
    is_inner = statement.startswith("-- ") and "\n" not in statement  # As SQLite gives its own.
    if _is_on and not is_inner and statement[:6].upper() not in ("BEGIN ", "BEGIN", "COMMIT"):
        _note("sql", None, lambda: statement, statement[:6].upper())


def _naming(real: Any) -> Any:
    def getaddrinfo(host: Any, *arguments: Any, **options: Any) -> Any:
        found = real(host, *arguments, **options)
        if isinstance(host, (str, bytes)):
            _hosts.update((entry[4][0], os.fsdecode(host)) for entry in found)
        return found

    return getaddrinfo


def _sending(real: Any) -> Any:
    def send(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            host, port = self.getpeername()[:2]
            if port in _dialled or not host.startswith(("127.", "::")):  # Else it is our client.
                _note_host(host)
        except Exception:
            pass
        return real(self, *arguments, **options)

    return send


def _note(kind: str, deed: str | None, subject: Callable[[], str], sort: str = "") -> None:
    """A line that runs in a loop is noted a few times for each deed and `sort`."""
    if len(_sites) >= _MAX_SITES:
        return
    frames = _own(own.outwards(sys._getframe()))
    if not any(lines.has_run(frame.f_code) for frame in frames):
        frames = _waiting() or frames
    line = (kind, deed, sort, *((id(frame.f_code), frame.f_lasti) for frame in frames))
    if (frames or kind == "sql") and _counts.get(line, 0) < _MAX_OF_ONE_LINE:
        text = subject()[:_MAX_SUBJECT]
        if (*line, text) not in _sites:
            _counts[line] = _counts.get(line, 0) + 1
            stack = list(map(_position, frames))
            _sites[(*line, text)] = {"kind": kind, "deed": deed, "subject": text, "stack": stack}


def _own(frames: Iterator[FrameType]) -> list[FrameType]:
    return list(islice((f for f in frames if own.name_of(f.f_code.co_filename)), _MAX_FRAMES))


def _waiting() -> list[FrameType]:
    """The own frames that wait for this work, which a pool or another task does for them."""
    module = sys.modules.get("asyncio.tasks")
    sets = (getattr(module, name, None) for name in ("_all_tasks", "_scheduled_tasks"))
    tasks = [reference() for found in sets for reference in list(getattr(found, "data", ()))]
    of_tasks = (_own(reversed([*_awaited(task.get_coro())])) for task in tasks if task)
    of_threads = (_own(own.outwards(frame)) for frame in sys._current_frames().values())
    for stacks in (of_tasks, of_threads):
        if busy := [stack for stack in stacks if stack and lines.has_run(stack[0].f_code)]:
            return max(busy, key=len)
    return []


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _position(frame: FrameType) -> str:
    code = frame.f_code
    column = next(islice(code.co_positions(), max(frame.f_lasti, 0) // 2, None))[2]
    return f"{own.name_of(code.co_filename)}:{frame.f_lineno or code.co_firstlineno}:{column or 0}"
