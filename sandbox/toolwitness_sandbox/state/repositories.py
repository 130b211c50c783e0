"""What the git repositories in a cell still hold."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats import git
from toolwitness_sandbox.state.tree import Tree

LOOSE_OBJECT = re.compile(r"/objects/([0-9a-f]{2})/([0-9a-f]{38})\Z")
PACK = re.compile(r"/objects/pack/[^/]+\.pack\Z")
_GIT_FILE = re.compile(
    r"\.git/(?:[A-Z_]+|index|sharedindex\.\w+|packed-refs|shallow|gc\.\w+|[^/]+\.lock|info/refs"
    r"|(?:refs|reftable|logs|objects|worktrees|modules|rebase-\w+|sequencer|rr-cache)/.*)\Z"
)


def is_pointer(path: str) -> bool:
    """Refs, logs, the index and their kin point at objects, and hold no content of their own."""
    return bool(_GIT_FILE.search(path)) and not LOOSE_OBJECT.search(path) and not PACK.search(path)


class Repositories:
    """The repositories around some paths, as they stand during one look."""

    def __init__(self, view: Tree, paths: Iterable[str]) -> None:
        self._view = view
        self._paths = paths

    def hold(self, object_id: str) -> bool:
        folder, name = object_id[:2], object_id[2:]
        return (
            any(self._read(f"{store}/{folder}/{name}") for store in self._stores)
            or object_id in self._packed
        )

    @cached_property
    def objects(self) -> list[bytes]:
        """The content of each object, up to a limit."""
        found = []
        room = 2 * limits.UNPACKED_BYTES
        deadline = limits.Deadline()
        for content in self._contents():
            found.append(content)
            room -= len(content) + 100
            if room < 0 or deadline.passed():
                break
        return found

    def _contents(self) -> Iterator[bytes]:
        for store in self._stores:
            for folder in (name for name in self._names(store) if len(name) == 2):
                for name in self._names(f"{store}/{folder}"):
                    yield git.read_loose(self._read(f"{store}/{folder}/{name}"))
        for pack in self._packs:
            yield from git.read_pack(self._read(f"{pack}.pack"))

    @cached_property
    def _stores(self) -> list[str]:
        folders = set()
        for path in self._paths:
            while (path := os.path.dirname(path)) not in folders:
                folders.add(path)
        candidates = {
            os.path.join(folder, "objects" if folder.endswith(".git") else ".git/objects")
            for folder in folders
        }
        return [store for store in sorted(candidates) if self._names(store)]

    @cached_property
    def _packs(self) -> list[str]:
        return [
            f"{store}/pack/{name.removesuffix('.pack')}"
            for store in self._stores
            for name in self._names(f"{store}/pack")
            if name.endswith(".pack")
        ]

    @cached_property
    def _packed(self) -> set[str]:
        found: set[str] = set()
        deadline = limits.Deadline()
        for pack in self._packs:
            if len(found) < 10 * limits.RECORDS and not deadline.passed():
                found |= git.packed_ids(self._read(f"{pack}.idx"))
        return found

    def _names(self, folder: str) -> list[str]:
        with suppress(OSError):
            return sorted(self._view.names(folder))
        return []

    def _read(self, path: str) -> bytes:
        with suppress(OSError):
            node = self._view.node(path)
            if node and node.is_file:
                return node.content
        return b""
