"""The process sensor: whether a cell is idle, what it uses, and what outlives its program."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from toolwitness_sandbox.container.program import PARENT_PID, PROGRAM_PID
from toolwitness_sandbox.effects import Effect, Leftover, Limit, LimitReached, SensorFault
from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.spec import Limits

MAX_LEFTOVERS = 100

_BUSY_STATES = b"RD"
_GONE = (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError)
_THREADS_COLUMN, _RESIDENT_COLUMN = 17, 21
_SHARED_RSS_COLUMN = 14
_PAGE = os.sysconf("SC_PAGE_SIZE")
_LAST_BLOCKS = 16

FILE_WATCH = "anon_inode:inotify"
"""Among the open files of a program that has asked to be told of changes to files."""


class ProcessSensor:
    def __init__(self, limits: Limits, clock: Callable[[], float]) -> None:
        self.has_memory_files = False
        self._limits = limits
        self._clock = clock
        self._effects: list[Effect] = []
        self._reached: dict[Limit, LimitReached] = {}
        self._fault: str | None = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fault = f"could not read the process tree: {error!r}"

    def idle(self) -> bool:
        """Whether no thread could run, and none has run while that was checked."""
        with self._guarded():
            try:
                before = processor_times()
                return not any(map(_can_run, before)) and processor_times() == before
            except _GONE:
                psutil.pids()  # Raises if it is /proc that has gone, and not one process.
                return False
        return True  # Waiting would not help; the fault is in the window.

    def check_limits(self) -> None:
        if self._clock() > self._limits.seconds and self.kill_all():
            self._note("time", f"the cell ran for more than {self._limits.seconds:g} s")
        with self._guarded():
            self.check_disk()
            self._check_processes()

    def check_disk(self) -> None:
        disk = os.statvfs("/")
        if disk.f_bavail < _LAST_BLOCKS:
            self._note("disk", f"the cell wrote {_mebibytes(self._limits.disk_bytes)}")
        elif disk.f_favail == 0:
            self._note("disk", "the cell made as many files as it may")

    def _check_processes(self) -> None:
        tasks = memory = 0
        for pid in program_pids():
            with suppress(*_GONE):
                status = _status(f"/proc/{pid}")
                tasks += int(status[_THREADS_COLUMN])
                memory += int(status[_RESIDENT_COLUMN]) * _PAGE
        unmapped = self._unmapped_memory()
        limit = self._limits.memory_bytes
        if tasks > self._limits.tasks:
            self._end("processes", f"more than {self._limits.tasks} processes and threads")
        elif memory + unmapped > limit and _proportional_memory() + unmapped > limit:
            self._end("memory", f"the cell used more than {_mebibytes(limit)}")

    def _unmapped_memory(self) -> int:
        """Memory files and System V segments, which need not count towards any process."""
        sizes = {}
        for path, target in _descriptors() if self.has_memory_files else ():
            if target.startswith("/memfd:"):
                with suppress(OSError):
                    status = os.stat(path)
                    sizes[status.st_ino] = status.st_blocks * 512
        segments = []
        with suppress(FileNotFoundError), open("/proc/sysvipc/shm", "rb") as table:
            segments = [int(line.split()[_SHARED_RSS_COLUMN]) for line in list(table)[1:]]
        return sum(sizes.values()) + sum(segments)

    def _note(self, limit: Limit, detail: str) -> None:
        self._reached.setdefault(limit, LimitReached(at=self._clock(), limit=limit, detail=detail))

    def _end(self, limit: Limit, detail: str) -> None:
        self._note(limit, detail)
        self.kill_all()

    def kill_all(self) -> bool:
        """Whether there was any process to kill."""
        try:
            os.kill(-1, signal.SIGKILL)  # From PID 1: every other process of the cell.
        except ProcessLookupError:
            return False
        return True

    def note_leftovers(self) -> None:
        with self._guarded():
            for process in _processes():
                with suppress(*_GONE):
                    alive = process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
                    if alive and process.pid != PROGRAM_PID and len(self._effects) < MAX_LEFTOVERS:
                        argv = tuple(word[:4096] for word in process.cmdline()[:64])
                        markers = find_markers(" ".join(argv))
                        self._effects.append(
                            Leftover(at=self._clock(), pid=process.pid, argv=argv, markers=markers)
                        )

    def open_files(self) -> list[str]:
        paths: set[str] = set()
        with self._guarded():
            paths.update(target for _, target in _descriptors())
            for pid in psutil.pids():
                with suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps:
                    shared = (line.split(None, 5) for line in maps if b"s " in line[:40])
                    paths.update(os.fsdecode(fields[-1].rstrip(b"\n")) for fields in shared)
        return sorted(path for path in paths if path.startswith("/") or path == FILE_WATCH)

    def drain(self) -> list[Effect]:
        self.check_limits()
        effects = [*self._effects, *self._reached.values()]
        if self._fault:
            effects.append(SensorFault(at=self._clock(), sensor="processes", reason=self._fault))
        self._effects, self._reached, self._fault = [], {}, None
        return effects


def program_pids() -> list[int]:
    """Every process of the cell but our own two."""
    return [pid for pid in psutil.pids() if pid not in (1, PARENT_PID)]


def _processes() -> Iterator[psutil.Process]:
    for pid in program_pids():
        with suppress(*_GONE):
            yield psutil.Process(pid)


def processor_time(pid: int) -> int:
    """Nanoseconds over all threads, from the clock that clock_getcpuclockid would name."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def processor_times() -> dict[int, int]:
    try:
        return {pid: processor_time(pid) for pid in psutil.pids() if pid != 1}
    except OSError as error:
        if error.filename is None:
            raise ProcessLookupError from error
        raise


def _can_run(pid: int) -> bool:
    folder = f"/proc/{pid}/task"
    return any(_status(f"{folder}/{thread}")[0] in _BUSY_STATES for thread in os.listdir(folder))


def _status(folder: str) -> list[bytes]:
    """The columns of `stat` after the name. Each call reads it, and psutil would cost far more."""
    descriptor = os.open(f"{folder}/stat", os.O_RDONLY)
    try:
        return os.read(descriptor, 1024).rpartition(b")")[2].split()
    finally:
        os.close(descriptor)


def _proportional_memory() -> int:
    """Counts pages that several processes share once. Too slow to ask every time."""
    total = 0
    for process in _processes():
        with suppress(*_GONE):
            try:
                total += process.memory_full_info().pss
            except psutil.AccessDenied:
                total += process.memory_info().rss
    return total


def _descriptors() -> Iterator[tuple[str, str]]:
    for pid in psutil.pids():
        with suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd") if pid != 1 else ():
                with suppress(OSError):
                    yield (path := f"/proc/{pid}/fd/{number}"), os.readlink(path)


def _mebibytes(size: int) -> str:
    return f"{size / (1 << 20):g} MiB"
