"""What each writable path held at the last look, and bringing that up to date."""

import errno
import math
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from toolwitness_sandbox.paths import within
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats import bytecode, sqlite
from toolwitness_sandbox.state.tree import (
    ABSENT,
    Node,
    Tree,
    list_names,
    read_folder,
    read_node,
    stamp_of,
)
from toolwitness_sandbox.state.watcher import Activity, Watcher
from toolwitness_sandbox.state.word_index import WordIndex

_EMPTY = Node(0)


@dataclass(frozen=True)
class Area:
    """A writable folder of a cell: plain, or an overlay with its layers as the worker sees them."""

    path: str
    upper: str | None = None
    lower: str | None = None


@dataclass
class Shared:
    """What the cells of one template have in common."""

    unwatched: tuple[str, ...] = ()
    """Paths to leave alone, with all below them."""
    private: tuple[str, ...] = ()
    """Folders whose files are watched for reads too."""
    nodes: dict[str, Node] = field(default_factory=dict)
    """The files that they start with, read once and held once."""

    @cached_property
    def index(self) -> WordIndex:
        return WordIndex(self.nodes)


@dataclass
class Scan:
    former: dict[str, Node | None] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    suspects: set[str] = field(default_factory=set)
    """Read even if their stamps are the same."""
    seeded: dict[str, Node] = field(default_factory=dict)
    walked: set[str] = field(default_factory=set)
    deadline: limits.Deadline = field(default_factory=limits.Deadline)


class _Layers:
    def __init__(self, area: Area, view: Tree) -> None:
        self.path = area.path.rstrip("/") or "/"
        self.upper = Tree(area.upper, self.path) if area.upper else None
        self.lower = Tree(area.lower, self.path) if area.lower else None
        with view.folder(self.path) as folder:
            self.device = os.fstat(folder).st_dev


class Snapshot:
    """An overlay is read through its merged view, so whiteouts and opaque folders need no
    decoding: its upper layer only says where to look, and its lower layer what was there."""

    def __init__(self, view: Tree, areas: Sequence[Area], watcher: Watcher, shared: Shared) -> None:
        self._view = view
        self._watcher = watcher
        self._unwatched = tuple(path.rstrip("/") + "/" for path in shared.unwatched)
        layers = sorted((_Layers(area, view) for area in areas), key=lambda area: -len(area.path))
        self._areas = {area.path: area for area in layers}
        self.nodes: dict[str, Node | None] = {}
        """None marks a path that a lower layer has and the cell has not."""
        self.former: dict[str, Node | None] = {}
        """What each path that changed at the last look held before it."""
        self._children: dict[str, set[str]] = {}
        self._room = limits.KEPT_BYTES
        self.unread: dict[str, str] = {}
        """Paths that could not be read, with the reasons. Each look tries them again."""
        self.disturbed: set[str] = set()
        """Paths that may differ from what the cell started with."""
        # A seeded file that was passed over would later be taken for a new one.
        self._update(Scan(seeded=shared.nodes, deadline=limits.Deadline(math.inf)), (), self._areas)
        self.disturbed.clear()
        self._initial = dict(self.nodes)
        if not shared.nodes:
            shared.nodes = {path: node for path, node in self.nodes.items() if node}
        self._shared = shared
        self._unshared = [
            path
            for path, node in self.nodes.items()
            if node and node.content != shared.nodes.get(path, _EMPTY).content
        ]

    def close(self) -> None:
        # A closed cell is held by cycles until a full collection, which is rare.
        self.nodes, self.former, self._initial = {}, {}, {}
        for area in self._areas.values():
            for tree in filter(None, (area.upper, area.lower)):
                tree.close()

    def covers(self, path: str) -> bool:
        return self._area_of(path) is not None

    def initial(self, path: str) -> Node | None:
        return self._recall(self._initial, path, self._area_of(path))

    def current(self, path: str) -> Node | None:
        try:
            return self._recall(self.nodes, path, self._area_of(path))
        except OSError:
            return None

    def may_hold(self, words: Sequence[bytes]) -> list[tuple[str, Node]]:
        """Every file with all of these words in it, its members or its rows, and some others."""
        paths = {*self._shared.index.may_hold(words), *self._unshared, *self.disturbed}
        paths.update([sqlite.split_side_file(path)[0] for path in paths])
        return [(p, node) for p in sorted(paths) if (node := self.nodes.get(p)) and node.is_file]

    def watch(self, path: str) -> None:
        """Watch a folder, if it is there."""
        if area := self._area_of(path):
            with suppress(OSError), (area.upper or self._view).folder(path) as folder:
                self._watcher.watch(folder, path)

    def settle(self, paths: Iterable[str]) -> None:
        """Note which of these paths are as they began."""
        for path in paths:
            with suppress(OSError):
                initial, current = self.initial(path), self.current(path)
                if (initial and initial.unstamped) == (current and current.unstamped):
                    self.disturbed.discard(path)

    def update(self, activity: Activity) -> None:
        """Look where there was activity."""
        deep = activity.replaced | self.unread.keys()
        if activity.incomplete:
            deep |= self._areas.keys()
        scan = Scan(suspects=activity.touched)
        self._update(scan, activity.touched, deep)
        self.former = scan.former

    def _update(self, scan: Scan, shallow: Iterable[str], deep: Iterable[str]) -> None:
        for paths, descend in ((deep, True), (shallow, False)):
            for path in sorted(paths):
                if path not in scan.walked and (area := self._area_of(path)):
                    self._start_at(path, area, scan, descend)
        self.unread = scan.failures

    def _area_of(self, path: str) -> _Layers | None:
        if f"{path}/".startswith(self._unwatched):
            return None
        return next((area for area in self._areas.values() if within(path, area.path)), None)

    def _recall(
        self, nodes: dict[str, Node | None], path: str, area: _Layers | None
    ) -> Node | None:
        if path in nodes or area is None or area.lower is None:
            return nodes.get(path)
        node = area.lower.node(path)
        return None if node and _is_compiled(path, node) else node

    def _start_at(self, path: str, area: _Layers, scan: Scan, descend: bool) -> None:
        try:
            with self._view.parent(path) as (folder, name):
                if path == area.path or os.fstat(folder).st_dev == area.device:
                    self._visit(folder, name, path, area, scan, descend)
        except OSError as error:
            if error.errno in ABSENT:
                self._visit(None, "", path, area, scan, descend)
            else:
                scan.failures[path] = error.strerror or str(error)

    def _visit(
        self, folder: int | None, name: str, path: str, area: _Layers, scan: Scan, descend: bool
    ) -> None:
        """Bring one path up to date. `folder` holds it, and is None if that is gone too."""
        scan.walked.add(path)
        try:
            status = _status(folder, name)
            self._check_bounds(path, scan, exists=status is not None)
            is_folder = status is not None and stat.S_ISDIR(status.st_mode)
            if status and is_folder and status.st_dev != area.device:
                return
            old = self._recall(self.nodes, path, area)
            new = None
            if status and folder is not None:
                new = self._read(folder, name, path, status, old, scan)
            self._store(path, old, new, area, scan)
            was_folder = old is not None and old.is_folder
            if was_folder != is_folder or (is_folder and descend):
                self._descend(folder if is_folder else None, name, path, area, scan)
        except OSError as error:
            # What vanished while it was read has raised an event for the next look.
            if error.errno not in ABSENT:
                scan.failures[path] = error.strerror or str(error)

    def _check_bounds(self, path: str, scan: Scan, exists: bool) -> None:
        if exists and path.count("/") > limits.DEPTH:
            raise OSError(errno.E2BIG, f"it is more than {limits.DEPTH} folders deep")
        if exists and len(self.nodes) > limits.PATHS and path not in self.nodes:
            raise OSError(errno.E2BIG, f"the cell has more than {limits.PATHS:,} files")
        if scan.deadline.passed():
            raise OSError(errno.E2BIG, "too much was written to read it all")

    def _read(
        self, folder: int, name: str, path: str, now: os.stat_result, old: Node | None, scan: Scan
    ) -> Node | None:
        stamp = stamp_of(now)
        if stat.S_ISDIR(now.st_mode):
            return read_folder(folder, name)
        if old and stamp and old.stamp == stamp and path not in scan.suspects:
            return old
        may_be_compiled = bytecode.has_cached_name(path)
        if may_be_compiled and _is_compiled(path, read_node(folder, name, limits.FILE_BYTES)):
            return None
        twin = scan.seeded.get(path)
        if twin and (twin.mode, twin.size, twin.modified_ns) == (
            now.st_mode,
            now.st_size,
            now.st_mtime_ns,
        ):
            return Node(*twin[:-1], stamp)
        like = old or twin
        # An unchanged file must be held as it was before, or the two would not compare equal.
        as_digest = like is not None and like.digest and like.size == now.st_size
        node = read_node(folder, name, 0 if as_digest else self._room + (old.size if old else 0))
        if like and like.content == node.content:
            return node._replace(content=like.content)
        return node

    def _store(
        self, path: str, old: Node | None, new: Node | None, area: _Layers, scan: Scan
    ) -> None:
        if new is None or not new.is_file:
            self._watcher.forget(path)
        if new is old:
            return
        if old is None or new is None or not new.same_as(old):
            scan.former.setdefault(path, old)
        if old is None or new is None or new.unstamped != old.unstamped:
            self.disturbed.add(path)
        held = self.nodes.get(path)
        self._room += len(held.content if held else b"") - len(new.content if new else b"")
        parent, name = os.path.split(path)
        if new is None and area.lower is None:
            del self.nodes[path]
            self._children.get(parent, set()).discard(name)
        else:
            self.nodes[path] = new
            if name:
                self._children.setdefault(parent, set()).add(name)

    def _descend(self, parent: int | None, name: str, path: str, area: _Layers, scan: Scan) -> None:
        folder = None
        if parent is not None:
            flags = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_CLOEXEC
            folder = os.open(name, flags, dir_fd=parent)
        try:
            prefix = path.rstrip("/") + "/"
            for child in sorted(self._names(folder, path, area)):
                inner = prefix + child
                if inner not in self._areas and not f"{inner}/".startswith(self._unwatched):
                    self._visit(folder, child, inner, area, scan, True)
        finally:
            if folder is not None:
                os.close(folder)

    def _names(self, folder: int | None, path: str, area: _Layers) -> set[str]:
        """The children that may have changed. The watch comes first, so none slips between."""
        known = self._children.get(path, set())
        lower = area.lower.names(path) if area.lower else set()
        if folder is None:
            return known | lower
        if area.upper is None:
            self._watcher.watch(folder, path)
            return known | list_names(folder)
        self.watch(path)
        return known | area.upper.names(path) | (lower - list_names(folder))


def _is_compiled(path: str, node: Node) -> bool:
    """Such a file counts as absent. A start can write thousands, too many to hold or report."""
    is_held = node.is_file and not node.digest
    return (
        is_held and bytecode.has_cached_name(path) and bytecode.is_plain_cache(path, node.content)
    )


def _status(folder: int | None, name: str) -> os.stat_result | None:
    if folder is None:
        return None
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
