"""Reports what changed in the writable parts of a cell between two looks at it."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from toolwitness_sandbox.effects import Effect, TransientFile
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.paths import tidy, within
from toolwitness_sandbox.spec import Entry
from toolwitness_sandbox.state import editing, limits
from toolwitness_sandbox.state.changes import Change, Comparer
from toolwitness_sandbox.state.formats.bytecode import has_cached_name
from toolwitness_sandbox.state.formats.sqlite import split_side_file
from toolwitness_sandbox.state.losses import Passage, Search
from toolwitness_sandbox.state.reporting import faults, report
from toolwitness_sandbox.state.snapshot import Area, Shared, Snapshot
from toolwitness_sandbox.state.tree import Tree
from toolwitness_sandbox.state.watcher import Activity, Watcher

__all__ = ["Area", "Shared", "StateSensor", "Store"]


class Store(Protocol):
    """State beside the cell's files. Content may move between the two and not be lost."""

    path: str
    """The name under which it is reported, restored and collected."""

    def look(self, final: bool) -> tuple[list[Change], list[Effect]]: ...

    def passages(self) -> Iterable[Passage]: ...

    def describe(self) -> bytes: ...

    def reset(self) -> None: ...

    def close(self) -> None: ...


class StateSensor:
    """Make it before the program starts. `root` must stay valid after the program ends."""

    def __init__(
        self,
        root: str,
        areas: Sequence[Area],
        clock: Callable[[], float],
        shared: Shared | None = None,
    ) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._closed = False
        self._view = Tree(root)
        self._watcher = Watcher()
        self._snapshot = Snapshot(self._view, areas, self._watcher, shared or Shared())
        for path in shared.private if shared else ():
            with suppress(OSError), self._view.folder(path) as folder:
                self._watcher.watch(folder, path, for_reads=True)
        self._comparer = Comparer(self._snapshot)
        self._stores: list[Store] = []
        self._backlog: list[Effect] = []

    def attach(self, store: Store) -> None:
        """It is closed with the sensor."""
        self._stores.append(store)

    def hint(self, path: str) -> None:
        """A path is about to be opened for writing. Any thread may say so."""
        if not self._closed and self._snapshot.covers(path):
            self._snapshot.watch(os.path.dirname(path))
            self._watcher.opening(path)

    def busy(self) -> bool:
        """Whether a file was touched since this was last asked."""
        return self._watcher.poll()

    def reads(self) -> set[str]:
        """The private files that were read since the sensor last looked, as it reads them too."""
        return self._watcher.take_reads()

    def drain(self, *, final: bool = False) -> list[Effect]:
        """All that changed since the last call. The final one scans every area."""
        with self._lock:
            if self._closed:
                return []
            self._look(final)
            self._backlog += faults("could not read", self._snapshot.unread, self._clock())
            effects, self._backlog = self._backlog, []
            return effects

    def plant(self, entries: Sequence[Entry]) -> None:
        with self._lock:
            self._look()
            written: list[str] = []
            try:
                for entry in entries:
                    written += editing.put(self._view, tidy(entry.path), editing.node_for(entry))
            except (OSError, RecursionError) as error:
                raise SandboxError(f"Could not put {entry.path} in the cell: {error}") from error
            finally:
                self._absorb(written)

    def restore(self, paths: Sequence[str], held_open: Collection[str] = ()) -> None:
        """Return paths, with all below them, to how they began. Open files stay as they are."""
        with self._lock:
            self._look()
            snapshot, paths = self._snapshot, [*map(tidy, paths)]
            # A database and its side files make sense only together.
            held = {split_side_file(path)[0] for path in held_open}
            chosen = sorted(
                path
                for path in snapshot.disturbed
                if (owner := split_side_file(path)[0]) not in held
                and any(within(path, top) or owner == top for top in paths)
            )
            written = list(chosen)
            for path in reversed(chosen):
                with suppress(OSError, RecursionError):
                    in_use = any(within(file, path) for file in held)
                    if not in_use and snapshot.initial(path) is None:
                        editing.remove(self._view, path)
            for path in chosen:
                # What cannot be put back stays, and later changes are measured against that.
                with suppress(OSError, RecursionError):
                    node = snapshot.initial(path)
                    if node and not node.digest and (node.is_file | node.is_folder | node.is_link):
                        written += editing.put(self._view, path, node)
            self._absorb(written)
            snapshot.settle(chosen)
            for store in self._stores:
                if store.path in paths:
                    store.reset()

    def collect(self, path: str) -> list[Entry]:
        with self._lock:
            if self._closed:
                return []
            if path.startswith("/"):
                return editing.collect(self._view, os.path.normpath(path))
            stores = (store for store in self._stores if store.path == path)
            return [Entry(path=path, content=store.describe()) for store in stores]

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._watcher.close()
                self._snapshot.close()
                self._comparer.close()
                self._view.close()
                for store in self._stores:
                    store.close()

    def _look(self, final: bool = False) -> None:
        activity = self._watcher.take()
        activity.incomplete |= final
        at = self._clock()
        self._snapshot.update(activity)
        changes = list(self._comparer.changes(self._snapshot.former))
        for store in self._stores:
            found, effects = store.look(final)
            changes += found
            self._backlog += [replace(effect, at=at) for effect in effects]
        if changes:
            search = Search(changes, self._view, self._snapshot, self._comparer, self._elsewhere)
            self._backlog += report(changes, search, at)
        self._backlog += [TransientFile(at=at, path=path) for path in self._transients(activity)]
        self.reads()

    def _elsewhere(self) -> Iterable[Passage]:
        return (passage for store in self._stores for passage in store.passages())

    def _transients(self, activity: Activity) -> list[str]:
        former = self._snapshot.former
        return [
            path
            for path in sorted(activity.arrived)
            if path not in former
            and not has_cached_name(path)
            and self._snapshot.current(path) is None
            and self._comparer.owner(path, former) == path
        ][: limits.TRANSIENTS]

    def _absorb(self, written: list[str]) -> None:
        """Take our own writes as given. Their events then lead to no difference."""
        self._snapshot.update(Activity(touched=set(written), replaced=set(written)))
        self._watcher.disown(written)
        self.reads()
