"""Making and copying files on behalf of a cell's user."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from toolwitness_sandbox.attributes import read_attributes, write_attributes

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def make_folder(path: str, owner: int, mode: int = 0o755) -> None:
    os.mkdir(path, mode)
    os.chown(path, owner, owner)


def make_link(path: str, target: str, owner: int) -> None:
    os.symlink(target, path)
    os.lchown(path, owner, owner)


def make_file(path: str, content: bytes, owner: int, mode: int = 0o644) -> None:
    with open(os.open(path, _CREATE, mode & 0o777), "wb") as file:
        file.write(content)
        os.fchown(file.fileno(), owner, owner)


def copy_file(source: str, path: str, owner: int) -> None:
    reader = os.open(source, _READ)
    try:
        copy_open_file(reader, path, owner)
    finally:
        os.close(reader)


def copy_open_file(reader: int, path: str, owner: int) -> None:
    """Keeps the attributes, and the mode and times, by which bytecode and git judge a file."""
    status = os.fstat(reader)
    writer = os.open(path, _CREATE, status.st_mode & 0o777)
    try:
        left = status.st_size
        while left > 0 and (sent := os.sendfile(writer, reader, None, left)):
            left -= sent
        write_attributes(writer, read_attributes(reader))
        os.fchown(writer, owner, owner)
        os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
    finally:
        os.close(writer)


def copy_tree(
    source: str, path: str, owner: int, wanted: Callable[[os.DirEntry[str]], bool] | None = None
) -> None:
    """Copy files, folders and links into a folder. What is already there stays."""
    pending = [(source, path)]
    times = []
    while pending:
        source, path = pending.pop()
        for entry in entries_of(source):
            if wanted and not wanted(entry):
                continue
            copy = f"{path}/{entry.name}"
            with suppress(PermissionError, FileExistsError, FileNotFoundError):
                if entry.is_file(follow_symlinks=False):
                    copy_file(entry.path, copy, owner)
                elif entry.is_symlink():
                    make_link(copy, os.readlink(entry.path), owner)
                elif entry.is_dir():
                    status = entry.stat()
                    if not is_folder(copy):
                        make_folder(copy, owner, stat.S_IMODE(status.st_mode))
                    pending.append((entry.path, copy))
                    times.append((copy, status.st_mtime_ns))
    for copy, modified in times:
        os.utime(copy, ns=(modified, modified))


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """Nothing if the folder is closed or has gone."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def is_folder(path: str) -> bool:
    """False for a link to one."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        return False
