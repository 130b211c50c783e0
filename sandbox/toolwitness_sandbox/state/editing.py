"""Puts files into a running cell and takes copies out, following none of its links."""

import os
import shutil
import stat
from contextlib import suppress

from toolwitness_sandbox.attributes import write_attributes
from toolwitness_sandbox.spec import Entry
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.tree import ABSENT, Node, Tree

_TYPES = {"file": stat.S_IFREG, "folder": stat.S_IFDIR, "link": stat.S_IFLNK}


def node_for(entry: Entry) -> Node:
    default = 0o755 if entry.kind == "folder" else 0o644
    return Node(
        mode=_TYPES[entry.kind] | (default if entry.mode is None else entry.mode),
        content=os.fsencode(entry.target) if entry.kind == "link" else entry.content,
        modified_ns=int((entry.modified or 0) * 1e9),
    )


def put(view: Tree, path: str, node: Node) -> list[str]:
    """Replace whatever is at a path. Returns it, after the folders that had to be made."""
    made = []
    try:
        with view.parent(path):
            pass
    except OSError as error:
        if error.errno not in ABSENT:
            raise
        made = put(view, os.path.dirname(path), Node(stat.S_IFDIR | 0o755))
    with view.parent(path) as (folder, name):
        if not (node.is_folder and _is_folder(folder, name)):
            _clear(folder, name)
            _make(folder, name, node)
        _set_attributes(folder, name, node)
    return [*made, path]


def remove(view: Tree, path: str) -> None:
    with view.parent(path) as (folder, name):
        _clear(folder, name)


def collect(view: Tree, path: str) -> list[Entry]:
    entries: list[Entry] = []
    room = limits.FILE_BYTES
    waiting = [path]
    for _ in range(limits.COLLECTED):
        if not waiting:
            break
        current = waiting.pop()
        with suppress(OSError):
            node = view.node(current, room)
            if node is None or node.digest:
                continue
            room -= len(node.content)
            mode = stat.S_IMODE(node.mode)
            if node.is_file:
                modified = node.modified_ns / 1e9
                entries.append(
                    Entry(path=current, content=node.content, mode=mode, modified=modified)
                )
            elif node.is_link:
                entries.append(Entry(path=current, kind="link", target=os.fsdecode(node.content)))
            elif node.is_folder:
                entries.append(Entry(path=current, kind="folder", mode=mode))
                names = sorted(view.names(current))[: limits.COLLECTED]
                waiting += [os.path.join(current, name) for name in reversed(names)]
    return entries


def _is_folder(folder: int, name: str) -> bool:
    try:
        return stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
    except FileNotFoundError:
        return False


def _clear(folder: int, name: str) -> None:
    if _is_folder(folder, name):
        shutil.rmtree(name, dir_fd=folder)
    else:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)


def _make(folder: int, name: str, node: Node) -> None:
    if node.is_folder:
        os.mkdir(name, dir_fd=folder)
    elif node.is_link:
        os.symlink(node.content, name, dir_fd=folder)
    else:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_CLOEXEC
        with open(os.open(name, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(node.content)


def _set_attributes(folder: int, name: str, node: Node) -> None:
    owner = os.fstat(folder)
    pinned = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC, dir_fd=folder)
    try:
        # The program may have swapped a link in since the file was made.
        if stat.S_ISLNK(os.fstat(pinned).st_mode):
            os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)
            return
        location = f"/proc/self/fd/{pinned}"
        os.chown(location, owner.st_uid, owner.st_gid)
        write_attributes(location, node.attributes)
        os.chmod(location, stat.S_IMODE(node.mode))
        if node.modified_ns:
            os.utime(location, ns=(node.modified_ns, node.modified_ns))
    finally:
        os.close(pinned)
