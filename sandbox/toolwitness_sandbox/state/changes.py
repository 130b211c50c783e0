"""Turns paths that differ in their bytes into changes that differ in meaning."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from toolwitness_sandbox.effects import ChangeKind
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats import sqlite
from toolwitness_sandbox.state.formats.difference import Difference, as_text
from toolwitness_sandbox.state.formats.document import Document, compare
from toolwitness_sandbox.state.snapshot import Snapshot
from toolwitness_sandbox.state.tree import Node

_CACHED_DATABASES = 8
_CACHED_VERSIONS = 2
_COUNTED_TABLES = 100
_BLOCK, _MARGIN = 4096, 128
_BLANK = bytes(_BLOCK)


@dataclass
class Change:
    path: str
    change: ChangeKind
    format: str
    differences: list[Difference] = field(default_factory=list)
    before: Node | None = None
    after: Node | None = None
    doubt: str = ""
    """Why it cannot be told what the change was. Without differences, nor whether there was one."""
    rows_left: tuple[tuple[str, int], ...] = ()

    def written(self) -> bytes:
        """The blocks of a file that are new and not blank, with a margin on either side."""
        old, new = (node.content if node else b"" for node in (self.before, self.after))
        blocks, end = [], 0
        for start in range(0, len(new), _BLOCK):
            block = new[start : start + _BLOCK]
            if block != _BLANK and block != old[start : start + _BLOCK]:
                first, end = max(end, start - _MARGIN), start + _BLOCK + _MARGIN
                blocks.append(new[first:end])
        return b"".join(blocks)


class Comparer:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._databases: dict[Document, tuple[str, Document]] = {}

    def changes(self, former: dict[str, Node | None]) -> Iterator[Change]:
        deadline = limits.Deadline()
        for path in sorted({self.owner(path, former) for path in former}):
            old, new = self._before(path, former), self._snapshot.current(path)
            if old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
                pairs = [(old, None), (None, new)]
            else:
                pairs = [(old, new)]
            for before, after in pairs:
                if change := self._compare(path, before, after, former, deadline):
                    yield change

    def close(self) -> None:
        self._databases.clear()

    def owner(self, path: str, former: dict[str, Node | None]) -> str:
        """The database that a side file belongs to, and for any other path, itself."""
        database, suffix = sqlite.split_side_file(path)
        if not suffix:
            return path
        sides = filter(None, (self._before(path, former), self._snapshot.current(path)))
        if not all(node.is_file and sqlite.is_side_content(suffix, node.content) for node in sides):
            return path
        versions = filter(None, (self._before(database, former), self._snapshot.current(database)))
        is_database = any(
            node.is_file and (not node.content or node.content.startswith(sqlite.MAGIC))
            for node in versions
        )
        return database if is_database else path

    def document(
        self, path: str, node: Node | None, former: dict[str, Node | None] | None = None
    ) -> Document:
        """A file as it is now, or as it was if `former` is given."""
        if node is None or not node.content.startswith(sqlite.MAGIC):
            return Document(node.content if node else b"")
        sides = (self._before(path + suffix, former or {}) for suffix in ("-wal", "-journal"))
        document = Document(node.content, *(side.content if side else b"" for side in sides))
        # The rows read after one call are the rows before the next.
        _, document = self._databases.pop(document, (path, document))
        self._databases[document] = path, document
        self._forget_old_databases()
        return document

    def _forget_old_databases(self) -> None:
        room = limits.PARSED_BYTES
        versions: Counter[str] = Counter()
        for age, (path, cached) in enumerate(reversed(list(self._databases.values()))):
            room -= len(cached.content) + len(cached.wal)
            versions[path] += 1
            if age >= _CACHED_DATABASES or versions[path] > _CACHED_VERSIONS or (age and room < 0):
                del self._databases[cached]

    def _before(self, path: str, former: dict[str, Node | None]) -> Node | None:
        return former[path] if path in former else self._snapshot.current(path)

    def _compare(
        self,
        path: str,
        old: Node | None,
        new: Node | None,
        former: dict[str, Node | None],
        deadline: limits.Deadline,
    ) -> Change | None:
        node = new or old
        if node is None or (node.is_folder and os.path.basename(path) == "__pycache__"):
            return None
        kind: ChangeKind = "modified" if old and new else "created" if new else "deleted"
        change = Change(path, kind, "folder" if node.is_folder else "special", [], old, new)
        if node.is_link:
            was, now = (os.fsdecode(side.content) if side else None for side in (old, new))
            change.format = "link"
            change.differences = [Difference("target", was, now, pieces=(was,) if was else ())]
        elif node.is_file:
            self._compare_files(change, former, deadline)
            if change.doubt and old and new and self._may_be_a_checkpoint(path, former):
                change.differences = []
        if new:
            change.differences += _compare_attributes(old, new)
        if old and new:
            if not change.differences:
                change.change = "mode"
            if old.mode != new.mode:
                modes = (f"{stat.S_IMODE(side.mode):04o}" for side in (old, new))
                change.differences.append(Difference("mode", next(modes), next(modes)))
            if not (change.differences or change.doubt):
                return None
        return change

    def _may_be_a_checkpoint(self, path: str, former: dict[str, Node | None]) -> bool:
        """Even a reader moves what a database's log holds into the file, when it closes it."""
        was, now = self._before(path + "-wal", former), self._snapshot.current(path + "-wal")
        if not (was and was.size):
            return False
        return not (now and now.size) or now.has_content_of(was)

    def _compare_files(
        self, change: Change, former: dict[str, Node | None], deadline: limits.Deadline
    ) -> None:
        path, old, new = change.path, change.before, change.after
        before, after = self.document(path, old, former), self.document(path, new)
        wal = self._snapshot.current(path + "-wal") if after.is_database else None
        too_large = any(node and node.digest for node in (old, new, wal))
        if not too_large and not deadline.passed():
            change.format, change.differences = compare(before, after)
            if before.is_database and after.is_database and change.format != "sqlite":
                change.doubt = "it is a damaged or very large database"
                change.differences = [d._replace(whole=b"") for d in change.differences]
            elif change.format == "sqlite" and any(d.after is None for d in change.differences):
                tables = islice(after.database().tables.items(), _COUNTED_TABLES)
                change.rows_left = tuple((name[:200], len(table.rows)) for name, table in tables)
            return
        change.format = "binary"
        if path in former and old and new and old.has_content_of(new):
            return
        sizes = (f"{node.size:,} bytes" if node else None for node in (old, new))
        change.differences = [Difference("content", next(sizes), next(sizes))]
        if old and (new or not too_large):
            change.doubt = "it is too large" if too_large else "too much has changed"


def _compare_attributes(old: Node | None, new: Node) -> Iterator[Difference]:
    before, after = (
        {name: as_text(value) for name, value in node.attributes} if node else {}
        for node in (old, new)
    )
    for name in sorted({*before, *after}):
        was, now = before.get(name), after.get(name)
        if was != now:
            field = name if was is not None and now is not None else ""
            pieces = (was,) if was else ()
            yield Difference(f"attribute {name}", was, now, field, pieces, is_attribute=True)
