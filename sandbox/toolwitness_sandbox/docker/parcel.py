"""Host files on their way into a container.

They are copied, not mounted: the worker can then read them whoever owns them, the engine may be
on another machine, and hidden credentials never enter the container.
"""

import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Callable
from typing import IO

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.places import is_system
from toolwitness_sandbox.paths import follow, link_target

MAX_BYTES = 4 << 30

Skip = Callable[[str], bool]


class Parcel:
    """Of two things for one place, the later wins."""

    def __init__(self) -> None:
        self._trees: list[tuple[str, str, Skip | None]] = []
        self._files: dict[str, bytes] = {}
        self._links: dict[str, str] = {}

    def add(self, source: str, place: str, skip: Skip | None = None) -> None:
        """A file, a link, or a folder with all in it that is not to be skipped."""
        self._trees.append((source, place, skip))

    def add_in_place(self, path: str, skip: Skip | None = None) -> None:
        """At its own path, with the links that lead to it."""

        def record(step: str) -> str | None:
            target = link_target(step)
            if target is not None and not (is_system(step) and os.path.isdir(step)):
                self._links[step] = target
            return target

        real, exists = follow(path, record)
        if exists:
            self.add(real, real, skip)

    def add_file(self, place: str, content: bytes) -> None:
        self._files[place] = content

    def add_link(self, place: str, target: str) -> None:
        self._links[place] = target

    def include(self, other: "Parcel") -> None:
        self._trees += other._trees
        self._files |= other._files
        self._links |= other._links

    def pack(self, owner: int) -> IO[bytes]:
        """A temporary tar file, for the caller to close."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
                for place, target in self._links.items():
                    archive.addfile(_link(place, target, owner))
                for source, place, skip in self._trees:
                    self._pack_tree(archive, source, place, skip, owner)
                for place, content in self._files.items():
                    member = _member(place, owner)
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        except OSError as error:
            file.close()
            raise SandboxError(
                f"The server's files could not be packed for Docker: {error}.",
                f"Check that {tempfile.gettempdir()} has room for them.",
            ) from error
        return file

    def _pack_tree(
        self, archive: tarfile.TarFile, top: str, top_place: str, skip: Skip | None, owner: int
    ) -> None:
        pending = [(top, top_place)]
        while pending:
            source, place = pending.pop()
            if place in self._links or (skip and source != top and skip(source)):
                continue
            try:
                names = _pack_one(archive, source, place, owner)
            except (PermissionError, FileNotFoundError):
                continue
            pending += [(os.path.join(source, name), f"{place}/{name}") for name in names]
            if archive.offset > MAX_BYTES:
                raise SandboxError(
                    f"With {top}, the server's files are over {MAX_BYTES >> 30} GiB, too much to "
                    "copy to a container.",
                    "Give the server a smaller folder, or pack it into an image and use --image.",
                )


def _pack_one(archive: tarfile.TarFile, source: str, place: str, owner: int) -> list[str]:
    """Returns the names in a folder. Sockets, pipes and devices are left out."""
    status = os.lstat(source)
    member = _member(place, owner)
    member.mode, member.mtime = status.st_mode & 0o777 | stat.S_IRUSR, max(0, int(status.st_mtime))
    if stat.S_ISLNK(status.st_mode):
        archive.addfile(_link(place, os.readlink(source), owner))
    elif stat.S_ISREG(status.st_mode):
        member.size = status.st_size
        with open(source, "rb") as file:
            archive.addfile(member, file)
    elif stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
        archive.addfile(member)
        return os.listdir(source)
    return []


def _member(place: str, owner: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(place.lstrip("/"))
    member.uid = member.gid = owner
    return member


def _link(place: str, target: str, owner: int) -> tarfile.TarInfo:
    member = _member(place, owner)
    member.type, member.linkname = tarfile.SYMTYPE, target
    return member
