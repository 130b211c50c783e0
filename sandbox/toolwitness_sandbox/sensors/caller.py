"""Reads the arguments of a system call from the thread that waits in it."""

import ctypes
import errno
import os
import struct
from functools import cached_property

from toolwitness_sandbox import linux
from toolwitness_sandbox.paths import follow, link_target

_AT_FDCWD = -100
_PAGE = 4096
_POINTER = struct.Struct("P")
_MAX_READ = 1 << 16
_SPANS = (ctypes.c_void_p, ctypes.c_ulong)

_buffer = ctypes.create_string_buffer(_MAX_READ)
_Span = ctypes.c_size_t * 2
_local, _remote = _Span(ctypes.addressof(_buffer), 0), _Span()
_read_memory = linux.libc.process_vm_readv
_read_memory.argtypes = (ctypes.c_int, *_SPANS, *_SPANS, ctypes.c_ulong)
_read_memory.restype = ctypes.c_ssize_t


class BadArgument(Exception):
    """The kernel will refuse the call, so there is nothing to report."""


class Forbidden(Exception):
    """The machine does not let the sensor read a process's memory."""


def as_int(argument: int) -> int:
    return ctypes.c_int(argument).value


class Caller:
    def __init__(self, thread: int) -> None:
        self.thread = thread

    @cached_property
    def pid(self) -> int:
        with open(f"/proc/{self.thread}/status", "rb", buffering=0) as status:
            return int(status.read(512).partition(b"\nTgid:")[2].split()[0])

    def read(self, address: int, size: int) -> bytes:
        """/proc/PID/mem is not used, because a process can close it."""
        _local[1] = _remote[1] = size = min(size, _MAX_READ)
        _remote[0] = address
        count = _read_memory(self.thread, _local, 1, _remote, 1, 0)
        if count < 0 and (number := ctypes.get_errno()) in (errno.EPERM, errno.ENOSYS):
            raise Forbidden(f"process_vm_readv: {os.strerror(number)}")
        if count < size and (count >= 0 or ctypes.get_errno() == errno.EFAULT):
            self._refuse_unreadable(address + max(count, 0))
        return ctypes.string_at(_buffer, linux.checked(count, "process_vm_readv"))

    def _refuse_unreadable(self, address: int) -> None:
        # The kernel can read some memory that another process cannot, such as write-only pages.
        with open(f"/proc/{self.thread}/maps", "rb") as maps:
            for line in maps if address else ():
                span, rights = line.split(None, 2)[:2]
                start, end = (int(edge, 16) for edge in span.split(b"-"))
                if start <= address < end and not rights.startswith(b"---"):
                    raise OSError(errno.EFAULT, "an argument lies in memory that cannot be read")
        raise BadArgument

    def text(self, address: int, limit: int = _PAGE) -> str:
        data = b""
        while len(data) < limit:
            start = address + len(data)
            chunk, end, _ = self.read(start, _PAGE - start % _PAGE).partition(b"\0")
            data += chunk
            if end:
                break
        return os.fsdecode(data[:limit])

    def texts(self, address: int, count: int, room: int) -> list[str]:
        """A list that ends with a null pointer, cut to `count` items and `room` bytes."""
        texts: list[str] = []
        while address and len(texts) < count and room > 0:
            (item,) = _POINTER.unpack(self.read(address, _POINTER.size))
            if not item:
                break
            texts.append(self.text(item, room))
            room -= len(texts[-1])
            address += _POINTER.size
        return texts

    def borrow(self, descriptor: int) -> int:
        """A duplicate of one of the caller's descriptors, to be closed after use."""
        try:
            return linux.copy_descriptor(self.pid, as_int(descriptor))
        except OSError as error:
            if error.errno == errno.EBADF:
                raise BadArgument from error
            raise

    def path_of(self, descriptor: int) -> str:
        """What a descriptor, or AT_FDCWD, stands for."""
        if (descriptor := as_int(descriptor)) == _AT_FDCWD:
            return os.readlink(f"/proc/{self.thread}/cwd")
        try:
            return os.readlink(f"/proc/{self.thread}/fd/{descriptor}")
        except FileNotFoundError as error:
            raise BadArgument from error
        except PermissionError:  # A process that is not dumpable has closed that folder.
            borrowed = self.borrow(descriptor)
            try:
                return os.readlink(f"/proc/self/fd/{borrowed}")
            finally:
                os.close(borrowed)

    def resolve(self, name: str, start: int | None, *, last: bool = True) -> tuple[str, bool]:
        """The path that a name leads to from a folder's descriptor, and whether it exists."""
        if len(os.fsencode(name)) >= _PAGE:
            raise BadArgument
        folder = "/"
        if not name.startswith("/"):
            folder = self.path_of(_AT_FDCWD if start is None else start)
            if not folder.startswith("/"):
                raise BadArgument
            name = f"{folder.rstrip('/')}/{name}" if name else folder
        if _is_plain(name):
            return name, True
        parent, _, leaf = name.rpartition("/")
        if leaf not in ("", ".", "..") and _is_plain(parent):
            path, exists = follow(leaf, self._link_target, start=parent, last=last)
        else:
            path, exists = follow(name, self._link_target, last=last)
        # From a descriptor, the caller can go where no absolute path leads.
        if not exists and (len(os.fsencode(name)) >= _PAGE or _is_closed(folder)):
            raise OSError(f"{name[:200]} cannot be followed from outside")
        return path, exists

    def _link_target(self, path: str) -> str | None:
        if not path.startswith("/proc/"):
            return link_target(path)
        if path == "/proc/self":
            return str(self.pid)
        if path == "/proc/thread-self":
            return f"{self.pid}/task/{self.thread}"
        folder, _, name = path.rpartition("/")
        if folder == f"/proc/{self.pid}/fd" and name.isdigit():
            return self.path_of(int(name))
        return link_target(path)


def _is_closed(folder: str) -> bool:
    try:
        os.stat(folder)
    except OSError as error:
        return error.errno == errno.EACCES
    return False


def _is_plain(path: str) -> bool:
    """Whether a path exists as written, with no links. Most do, and this is the quick test."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return False
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}") == path
    finally:
        os.close(descriptor)
