"""Marked copies of a Node server's own files, for the cells that probe it.

V8's own report covers every library too, and costs more than most calls do. So it serves only
the first cell, which shows what the own files are.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from toolwitness.source.imports import imported_by
from toolwitness.source.maps import split_inline
from toolwitness.source.marking import Marked, mark
from toolwitness.source.outline import Unreadable
from toolwitness.source.pieces import file_of, start_of
from toolwitness.tracer.answers import Answer, FileRun, Four
from toolwitness.tracer.library import MAX_FILES
from toolwitness.tracer.loading import MARKED
from toolwitness_policies.declared.scope import within
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.spec import Entry

_MAX_BYTES = 3_000_000
# Most calls take a way that one of the last few took.
_KEPT = 64


class Marks:
    def __init__(self, originals: dict[str, Entry]) -> None:
        """By their names."""
        self.originals = {entry.path: entry for entry in originals.values()}
        self.are_dropped = False
        """They missed a file or broke the server, so no further cell is to be used with them."""
        self._files = originals
        self._marked: dict[str, Marked] = {}
        self._starts: list[tuple[str, Four]] = []
        self._entries: tuple[Entry, ...] | None = None
        self._lock = threading.Lock()
        self._files_run = lru_cache(_KEPT)(self._files_of)
        self._stack = lru_cache(_KEPT)(self._moved)

    @classmethod
    def of(cls, loaded: Sequence[FileRun], cell: Cell, data: Sequence[str]) -> "Marks":
        """For the files that a cell has loaded, and those that they may load later.

        It has none if they are too many, or one lies in `data`, where tools would see the marks.
        """
        found: dict[str, Entry] = {}
        waiting = [(run.path.removesuffix(run.name), run.name) for run in loaded]
        seen, room = set(waiting), _MAX_BYTES
        while waiting:
            root, name = waiting.pop()
            entries = cell.collect(root + name)
            if [entry.kind for entry in entries] != ["file"]:
                continue
            text = entries[0].content.decode(errors="replace")
            room -= len(text)
            is_too_much = room < 0 or len(found) == MAX_FILES or name in found
            if is_too_much or within(root + name, data):
                return cls({})
            found[name] = entries[0]
            waiting += (new := sorted({(root, each) for each in imported_by(name, text)} - seen))
            seen.update(new)
        return cls(found)

    def entries(self) -> tuple[Entry, ...]:
        """What a cell gets in place of the originals."""
        with self._lock:
            if self._entries is None:
                try:
                    copies = map(self._copy, sorted(self._files))
                    self._entries = (*copies, MARKED) if self._files else ()
                except (Unreadable, RecursionError):
                    self._entries = ()
            return () if self.are_dropped else self._entries

    def unmarked(self, answer: Answer) -> Answer:
        """A marked cell's answer, in the terms of the originals."""
        files = self._files_run(frozenset(n for n in answer.marks if n < len(self._starts)))
        sites = (s.model_copy(update={"stack": self._stack(s.stack)}) for s in answer.sites)
        return answer.model_copy(update={"files": (*answer.files, *files), "sites": tuple(sites)})

    def _files_of(self, numbers: frozenset[int]) -> list[FileRun]:
        spans: dict[str, list[Four]] = defaultdict(list)
        for name, span in sorted(self._starts[number] for number in numbers):
            spans[name].append(span)
        return [
            FileRun(name=name, path=self._files[name].path, spans=tuple(found))
            for name, found in spans.items()
        ]

    def _moved(self, frames: Iterable[str]) -> tuple[str, ...]:
        def moved(frame: str) -> str:
            name, (line, column) = file_of(frame), start_of(frame)
            marked = self._marked.get(name)
            return f"{name}:{line}:{marked.column(line, column)}" if marked else frame

        return tuple(map(moved, frames))

    def _copy(self, name: str) -> Entry:
        original = self._files[name]
        text = original.content.decode(errors="replace")
        code, _ = split_inline(text)
        marked = self._marked[name] = mark(code, len(self._starts))
        self._starts += ((name, (*start, *start)) for start in marked.starts)
        return replace(original, content=(marked.text + text[len(code) :]).encode())
