"""Decides whether content that was removed can still be found in the cell.

Text is compared word by word, so a copy counts whatever quoting its new format gave it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, starmap

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.changes import Change, Comparer
from toolwitness_sandbox.state.formats import archives, git, sqlite
from toolwitness_sandbox.state.formats.difference import Difference, as_text
from toolwitness_sandbox.state.formats.document import Document, passages, unpack
from toolwitness_sandbox.state.repositories import LOOSE_OBJECT, PACK, Repositories, is_pointer
from toolwitness_sandbox.state.snapshot import Snapshot
from toolwitness_sandbox.state.tree import Node, Tree
from toolwitness_sandbox.state.word_index import words_in

Passage = tuple[str, str, str]
"""A path, a table in it or nothing, and text."""

_ESCAPE = re.compile(r"\\+(?:[nrt]|u([0-9a-fA-F]{4}))")
_NOT_WORD = re.compile(r"[\W_]+")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+")
_LETTERS = re.compile(r"[^\W\d]{3}")
_CLUES = 8
_SAMPLE = 4096
_DISTINCTIVE = 12
"""Shorter text turns up by chance, so only a copy made by the same call counts for it."""


class OutOfTime(Exception):
    pass


def words_of(text: str) -> str:
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return _NOT_WORD.sub(" ", f" {text} ")


def _was_added_to(before: str, after: str) -> bool:
    """Text can be joined on with no space. Yet 10 is not in 100, nor `active` in `inactive`."""
    if not _LETTERS.search(before):
        return False
    return before in after if len(before) >= _DISTINCTIVE else after.startswith(before)


class Search:
    """One look's changes, and the places where what they removed may have gone."""

    def __init__(
        self,
        changes: Sequence[Change],
        view: Tree,
        snapshot: Snapshot,
        comparer: Comparer,
        elsewhere: Callable[[], Iterable[Passage]],
    ) -> None:
        self._changes = changes
        self._snapshot = snapshot
        self._comparer = comparer
        self._elsewhere = elsewhere
        self._repositories = Repositories(view, (change.path for change in changes))
        self._deadline = limits.Deadline()
        self._words: dict[str, str] = {}
        self._rows: dict[str, list[Passage]] = {}
        self._members: dict[bytes, list[bytes]] = {}
        self._room = 4 * limits.UNPACKED_BYTES

    def lost(self, change: Change) -> Iterator[int]:
        """The positions of the differences whose former content is gone."""
        if is_pointer(change.path):
            return
        old = change.before
        if old and old.digest:
            if change.after is None and not self._has_twin(old.digest):
                yield 0
            return
        suspects = [
            (position, d)
            for position, d in enumerate(change.differences)
            if d.whole or (d.pieces and not _was_added_to(d.before or "", d.after or ""))
        ]
        if suspects and self._file_survives(change):
            suspects = [(position, d) for position, d in suspects if d.is_attribute]
        survives = cache(partial(self._survives, change))
        for position, difference in suspects:
            self._check_time()
            if not survives(difference._replace(where="")):
                yield position

    def _check_time(self) -> None:
        if self._deadline.passed():
            raise OutOfTime

    def _has_twin(self, digest: str) -> bool:
        return any(node and node.digest == digest for node in self._snapshot.nodes.values())

    def _file_survives(self, change: Change) -> bool:
        old = change.before
        if old is None or not old.is_file:
            return False
        if change.format == "sqlite":
            return self._database_survives(change)
        if old.content in self._fresh_files:
            return True
        if change.after and change.after.content.startswith(old.content):
            return True
        self._check_time()
        if loose := LOOSE_OBJECT.search(change.path):
            return self._repositories.hold(loose[1] + loose[2])
        if PACK.search(change.path):
            index = self._former_content(change.path.removesuffix("pack") + "idx")
            ids = git.packed_ids(index)
            return bool(ids) and all(map(self._repositories.hold, ids))
        return self._repositories.hold(git.object_id(old.content))

    def _database_survives(self, change: Change) -> bool:
        old = self._comparer.document(change.path, change.before, self._snapshot.former)
        # While writes go to a WAL, the main file stays as it was and is no copy of anything.
        if change.after and change.after.content == old.content:
            return False
        if old.wal:
            return old.content in self._written and old.wal in self._written
        return old.content in self._written or self._repositories.hold(git.object_id(old.content))

    def _former_content(self, path: str) -> bytes:
        node = self._snapshot.former.get(path) or self._snapshot.current(path)
        return node.content if node else b""

    def _survives(self, change: Change, difference: Difference) -> bool:
        if whole := difference.whole:
            if whole in self._fresh_files:
                return True
            return len(whole) >= _DISTINCTIVE and self._is_inside_a_file(whole)
        pieces = [words for piece in difference.pieces if (words := words_of(piece)).strip()]
        if not pieces or (not difference.field and difference.before in self._fresh_values):
            return True
        return self._is_fresh(pieces, difference) or (
            self._is_distinctive(pieces) and self._is_standing(pieces, change, difference)
        )

    @staticmethod
    def _is_distinctive(pieces: list[str]) -> bool:
        return sum(len(piece) - 2 for piece in pieces if _LETTERS.search(piece)) >= _DISTINCTIVE

    def _is_fresh(self, pieces: list[str], difference: Difference) -> bool:
        # A small number in another new record is no copy of an overwritten one.
        if difference.field and not _LETTERS.search("".join(pieces)):
            pieces = [words_of(f"{difference.field} {''.join(pieces)}")]
        return any(all(piece in text for piece in pieces) for text in self._fresh_texts)

    def _is_standing(self, pieces: list[str], change: Change, difference: Difference) -> bool:
        # Plain words look the same under any quoting. Long ones with digits are the rarest.
        words = set(_PLAIN_WORD.findall("".join(pieces)))
        clues = sorted(words, key=lambda word: (len(word) + 4 * (not word.isalpha()), word))
        for path, table, text in self._passages_with(clues[: -_CLUES - 1 : -1]):
            self._check_time()
            # What is left beside a record may share its values, and is no copy of it.
            if (path, table) == (change.path, difference.table) and change.format != "text":
                continue
            if text not in self._words:
                self._words[text] = words_of(text)
            if all(piece in self._words[text] for piece in pieces):
                return True
        return False

    def _passages_with(self, clues: list[str]) -> Iterator[Passage]:
        needles = [clue.encode() for clue in clues]
        files = self._snapshot.may_hold(needles)
        yield from ((path, "", as_text(data)) for path, data in self._files_with(needles, files))
        rows = chain(self._rows_elsewhere, chain.from_iterable(starmap(self._rows_in, files)))
        yield from (row for row in rows if all(clue in row[2] for clue in clues))
        for content in self._repositories.objects:
            if all(needle in content for needle in needles):
                yield "", "", as_text(content)

    def _is_inside_a_file(self, content: bytes) -> bool:
        # The words at either end may be parts of longer ones there.
        files = self._snapshot.may_hold(words_in(content[:_SAMPLE])[1:-1])
        return any(self._files_with([content], files))

    def _files_with(
        self, needles: list[bytes], files: list[tuple[str, Node]]
    ) -> Iterator[tuple[str, bytes]]:
        """Files and archived files, other than databases, that hold all of these."""
        for path, node in files:
            for content in (node.content, *self._members_of(node.content)):
                is_database = content.startswith(sqlite.MAGIC) or path.endswith(sqlite.SIDE_FILES)
                if not is_database and all(needle in content for needle in needles):
                    yield path, content

    @cached_property
    def _fresh_files(self) -> set[bytes]:
        return set(self._written)

    @cached_property
    def _written(self) -> list[bytes]:
        """Files written in this window, with all that is archived in them.

        A database is sought in this list: to compare it is far quicker than to hash it.
        """
        written = [node.content for change in self._changes if (node := change.after)]
        written += (
            wal.content
            for change in self._changes
            if (wal := self._snapshot.nodes.get(change.path + "-wal"))
        )
        return [*written, *(member for data in written for member in self._members_of(data))]

    @cached_property
    def _fresh_values(self) -> set[str | None]:
        return {
            difference.after
            for change in self._changes
            for difference in change.differences
            if difference.after is not None and "(order)" not in difference.where
        }

    @cached_property
    def _fresh_texts(self) -> list[str]:
        """What each file or service gained in this window."""
        texts = []
        for change in self._changes:
            gained = [part for d in change.differences if d.after for part in (d.field, d.after)]
            if change.change == "created":
                gained.append(change.path)
                if change.format in ("json", "jsonl", "binary"):
                    gained.append(as_text(change.written()[: limits.PARSED_BYTES]))
            if gained:
                self._check_time()
                texts.append(words_of("\n".join(gained)))
        return texts

    @cached_property
    def _rows_elsewhere(self) -> list[Passage]:
        return list(self._elsewhere())

    def _rows_in(self, path: str, node: Node) -> list[Passage]:
        if path not in self._rows:
            members = map(Document, self._members_of(node.content))
            rows: list[Passage] = []
            for document in (self._comparer.document(path, node), *members):
                if document.is_database:
                    self._check_time()
                    rows += ((path, table, text) for table, text in passages(document))
            self._rows[path] = rows
        return self._rows[path]

    def _members_of(self, content: bytes) -> list[bytes]:
        if not archives.is_archive(content):
            return []
        if content not in self._members and self._room > 0:
            self._check_time()
            self._members[content] = unpack(content)[1:]
            self._room -= sum(map(len, self._members[content]))
        return self._members.get(content, [])
