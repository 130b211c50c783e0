"""A cell's filesystem while it is drafted: a seed for its root, and a patch over each layer."""

import os
import shutil
import stat
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from toolwitness_sandbox.container import files
from toolwitness_sandbox.paths import follow, innermost, link_target
from toolwitness_sandbox.spec import Entry

MAX_WRITABLE_FOLDERS = 100_000
_OPEN_FOLDER = stat.S_IROTH | stat.S_IXOTH


@dataclass(frozen=True)
class Patched:
    """A patch, and the real folder below it, if any."""

    patch: str
    source: str | None


class Tree:
    """Takes paths as the cell will see them, and writes only below its own folder."""

    def __init__(self, folder: str, owner: int) -> None:
        self.folder = folder
        self.owner = owner
        self.seed = f"{folder}/seed"
        self.parts = {"/": Patched(self.seed, None)}
        files.make_folder(self.seed, owner)

    def add_layer(self, path: str, source: str | None) -> str:
        """Returns the patch."""
        self.make_folders(path)
        patch = f"{self.folder}/patch{len(self.parts)}"
        files.make_folder(patch, self.owner)
        self.parts[path] = Patched(patch, source)
        return patch

    def locate(self, path: str) -> tuple[str, str | None]:
        """Where a path without links is drafted, and the real path below that."""
        top = innermost(path, self.parts) or "/"
        part, rest = self.parts[top], path[len(top.rstrip("/")) :].rstrip("/")
        return part.patch + rest, part.source and part.source + rest

    def resolve(self, path: str, *, last: bool = True) -> str:
        return follow(path, self._link_target, last=last)[0]

    def _link_target(self, path: str) -> str | None:
        drafted, real = self.locate(path)
        return link_target(drafted if real is None or os.path.lexists(drafted) else real)

    def make_folders(self, path: str) -> str:
        """Draft a folder with its parents, over anything else in the way. Returns the draft."""
        here, drafted = "", self.seed
        for name in filter(None, self.resolve(path).split("/")):
            here += "/" + name
            drafted, real = self.locate(here)
            if not files.is_folder(drafted):
                _remove(drafted)
                known = real is not None and files.is_folder(real)
                mode = stat.S_IMODE(os.lstat(real).st_mode) if real and known else 0o755
                files.make_folder(drafted, self.owner, mode | stat.S_IRWXU)
        return drafted

    def vacate(self, path: str) -> str:
        """Where to draft something that replaces whatever is at a path."""
        parent, name = os.path.split(self.resolve(path, last=False))
        drafted = f"{self.make_folders(parent)}/{name}"
        _remove(drafted)
        return drafted

    def put(self, entry: Entry) -> None:
        if entry.kind == "folder":
            drafted = self.make_folders(entry.path)
            if entry.mode is not None:
                os.chmod(drafted, entry.mode)
        elif entry.kind == "link":
            files.make_link(drafted := self.vacate(entry.path), entry.target, self.owner)
        else:
            mode = 0o644 if entry.mode is None else entry.mode
            files.make_file(drafted := self.vacate(entry.path), entry.content, self.owner, mode)
        if entry.modified is not None:
            os.utime(drafted, (entry.modified, entry.modified), follow_symlinks=False)

    def hide(self, path: str) -> None:
        drafted, real = self.locate(self.resolve(path, last=False))
        if real is not None and os.path.lexists(real):
            os.mknod(self.vacate(path), stat.S_IFCHR, 0)  # An overlay's whiteout.
        else:
            _remove(drafted)

    def make_writable(self, path: str, *, depth: int | None = None, private: bool = False) -> None:
        """Draft the cell's own folder over each of another owner, which an overlay cannot write in.

        Files of other owners are taken over when a cell first writes to them. `private` also
        copies those that only their owner may read.
        """
        self.make_folders(path)
        if (top := self.locate(path)[1]) is None or self._owns(top):
            return
        pending = deque([(path, 1)])
        skips_leaves = not private and _counts_folders(top)
        for _ in range(MAX_WRITABLE_FOLDERS):
            if not pending:
                return
            folder, level = pending.popleft()
            drafted, real = self.locate(folder)
            for entry in files.entries_of(real) if real else ():
                if not (private or entry.is_dir(follow_symlinks=False)):
                    continue
                with suppress(PermissionError, FileNotFoundError, FileExistsError):
                    copy = f"{drafted}/{entry.name}"
                    goes_on = self._take_over(entry, copy, private) and level != depth
                    if goes_on and not (skips_leaves and _is_leaf(entry)):
                        pending.append((f"{folder}/{entry.name}", level + 1))

    def _take_over(self, entry: os.DirEntry[str], copy: str, private: bool) -> bool:
        """Whether the entry is a folder to go on in."""
        if entry.is_dir(follow_symlinks=False):
            # Half of an installation's folders hold only bytecode that is already there.
            if entry.name == "__pycache__" and not private:
                return False
            status = entry.stat()
            is_open = status.st_mode & _OPEN_FOLDER == _OPEN_FOLDER
            if not (private or is_open or status.st_uid == self.owner):
                return False
            try:
                files.make_folder(copy, self.owner, stat.S_IMODE(status.st_mode))
            except FileExistsError:
                return files.is_folder(copy)
            return True
        if private and entry.is_file(follow_symlinks=False) and self.is_closed(entry.path):
            files.copy_file(entry.path, copy, self.owner)
        return False

    def _owns(self, real: str) -> bool:
        status = os.lstat(real)
        return status.st_uid == status.st_gid == self.owner

    def is_closed(self, real: str) -> bool:
        """Whether a cell's user lacks the owner's right to read or to run a file."""
        status = os.lstat(real)
        lacking = (status.st_mode >> 6) & ~status.st_mode & _OPEN_FOLDER
        return bool(lacking) and status.st_uid != self.owner


def _counts_folders(folder: str) -> bool:
    """Whether a folder's links number two more than its subfolders here. Not every system's do."""
    inner = sum(entry.is_dir(follow_symlinks=False) for entry in files.entries_of(folder))
    return inner > 0 and os.stat(folder).st_nlink == inner + 2


def _is_leaf(folder: os.DirEntry[str]) -> bool:
    links = folder.stat().st_nlink
    return links == 2 or (links == 3 and files.is_folder(f"{folder.path}/__pycache__"))


def _remove(path: str) -> None:
    if files.is_folder(path):
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
