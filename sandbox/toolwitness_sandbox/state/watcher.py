"""Tells where to look, from inotify events.

watchdog's observers hand events over on a thread of their own, so nobody can know that the last
one has come. Its inotify binding is used directly, and the queue is read to its end on demand.
"""

import os
import struct
import threading
from dataclasses import dataclass, field

from watchdog.observers.inotify_c import InotifyConstants as Flag
from watchdog.observers.inotify_c import inotify_add_watch, inotify_init

from toolwitness_sandbox.paths import within
from toolwitness_sandbox.state import limits

_ARRIVED = Flag.IN_CREATE | Flag.IN_MOVED_TO
_REPLACED = _ARRIVED | Flag.IN_DELETE | Flag.IN_MOVED_FROM
_WATCHED = _REPLACED | Flag.IN_MODIFY | Flag.IN_ATTRIB | Flag.IN_CLOSE_WRITE | Flag.IN_EXCL_UNLINK
_HEADER = struct.Struct("iIII")
_READ_BYTES = 1 << 16
_MAX_READS = 256


@dataclass
class Activity:
    """What happened since the last look."""

    touched: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)
    """Made, removed or renamed, so everything below may differ too."""
    arrived: set[str] = field(default_factory=set)
    incomplete: bool = False
    """Events were missed, and only a full scan can tell what changed."""


class Watcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._folders: dict[int, str] = {}
        self._activity = Activity()
        self._files_read: set[str] = set()
        # A file that is open for writing can change through mmap, which raises no event.
        self._writers: dict[str, int] = {}
        self._moved: tuple[int, str] = (0, "")
        self._queue: int = inotify_init()
        self._blind = self._queue < 0
        if not self._blind:
            os.set_inheritable(self._queue, False)
            os.set_blocking(self._queue, False)

    def watch(self, folder: int, path: str, *, for_reads: bool = False) -> None:
        events = Flag.IN_MASK_ADD | (Flag.IN_ACCESS if for_reads else _WATCHED)
        with self._lock:
            if self._queue < 0:
                return
            watch = inotify_add_watch(self._queue, b"/proc/self/fd/%d" % folder, events)  # type: ignore[arg-type, unused-ignore]
            if watch < 0:
                self._blind = True
            else:
                self._folders[watch] = path

    def opening(self, path: str) -> None:
        """The path is about to be opened for writing."""
        with self._lock:
            # inotify merges equal events that wait in a row, which would miscount the closes.
            self._read()
            self._activity.touched.add(path)
            if len(self._writers) < limits.PATHS:
                self._writers[path] = self._writers.get(path, 0) + 1

    def forget(self, path: str) -> None:
        """There is no file at the path, so nobody can have it open."""
        with self._lock:
            if path not in self._activity.touched:
                self._writers.pop(path, None)

    def disown(self, paths: list[str]) -> None:
        """The sensor itself wrote these, so they are not the program's temporary files."""
        with self._lock:
            self._read()
            self._activity.arrived.difference_update(paths)

    def poll(self) -> bool:
        """Whether any event was waiting."""
        with self._lock:
            return self._read()

    def take(self) -> Activity:
        with self._lock:
            self._read()
            activity, self._activity = self._activity, Activity()
            activity.touched.update(self._writers)
            activity.incomplete |= self._blind
            return activity

    def take_reads(self) -> set[str]:
        with self._lock:
            self._read()
            paths, self._files_read = self._files_read, set()
            return paths

    def close(self) -> None:
        with self._lock:
            queue, self._queue = self._queue, -1
        if queue >= 0:
            # The kernel takes some milliseconds to retire the watches.
            threading.Thread(target=os.close, args=(queue,), daemon=True).start()

    def _read(self) -> bool:
        if self._queue < 0:
            return False
        for reads in range(_MAX_READS):
            try:
                data = os.read(self._queue, _READ_BYTES)
            except BlockingIOError:
                return reads > 0
            offset = 0
            while offset < len(data):
                watch, mask, cookie, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                self._note(watch, mask, cookie, data[offset - length : offset].rstrip(b"\0"))
        self._activity.incomplete = True
        return True

    def _note(self, watch: int, mask: int, cookie: int, name: bytes) -> None:
        activity = self._activity
        if mask & Flag.IN_Q_OVERFLOW or len(activity.touched) > limits.PATHS:
            activity.incomplete = True
            return
        if mask & Flag.IN_IGNORED:
            self._folders.pop(watch, None)
        if (folder := self._folders.get(watch)) is None:
            return
        path = os.path.join(folder, os.fsdecode(name)) if name else folder
        if mask & Flag.IN_ACCESS:
            if len(self._files_read) < limits.PATHS:
                self._files_read.add(path)
            return
        activity.touched.add(path)
        if mask & _REPLACED:
            activity.replaced.add(path)
        if mask & _ARRIVED:
            activity.arrived.add(path)
        self._count_writers(path, mask, cookie)

    def _count_writers(self, path: str, mask: int, cookie: int) -> None:
        writers = self._writers
        if mask & Flag.IN_MODIFY:
            writers.setdefault(path, 1)
        elif mask & Flag.IN_CLOSE_WRITE:
            if (left := writers.pop(path, 0) - 1) > 0:
                writers[path] = left
        elif mask & Flag.IN_MOVED_FROM:
            self._moved = (cookie, path)
        elif mask & Flag.IN_MOVED_TO and self._moved[0] == cookie:
            source = self._moved[1]
            for old in list(writers) if mask & Flag.IN_ISDIR else [source]:
                if old in writers and within(old, source):
                    writers[path + old[len(source) :]] = writers.pop(old)
