"""Finds the format that two versions of a file share, and compares them in it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats import archives, bytecode, git, sqlite, values
from toolwitness_sandbox.state.formats.difference import Difference, as_text
from toolwitness_sandbox.state.formats.lines import compare_lines, is_text
from toolwitness_sandbox.state.formats.rows import Database, compare_databases

# A spreadsheet keeps the last result beside each formula, and libraries drop it as they save.
_CACHED_RESULT = re.compile(rb"</f><v(?: ?/>|>[^<]{0,100}</v>)")
_TAG_END = re.compile(rb"(?<=>)(?=<)")
_OFFICE_TIME = re.compile(r"<dcterms:(created|modified)\b")
_MAX_NESTING = 2


@dataclass
class Document:
    """A file's bytes, with those of its side files if it is a database."""

    content: bytes = b""
    wal: bytes = b""
    journal: bytes = b""
    _reading: sqlite.Reading | None = field(default=None, init=False, compare=False)

    def __hash__(self) -> int:
        return hash((len(self.content), len(self.wal)))

    @property
    def is_database(self) -> bool:
        return self.content.startswith(sqlite.MAGIC)

    def database(self, earlier: "Document | None" = None) -> Database:
        """It is read once. Tables that an earlier version shares are not read at all."""
        if self._reading is None:
            known = earlier._reading if earlier else None
            self._reading = sqlite.read_database(self.content, self.wal, self.journal, known)
        return self._reading.database


def compare(before: Document, after: Document, nesting: int = 0) -> tuple[str, list[Difference]]:
    """The format, and the differences. An empty document stands for an absent one."""
    old, new = before.content, after.content
    present = [content for content in (old, new) if content]
    if not present:
        return "text", []
    if all(map(bytecode.is_bytecode, present)):
        return "bytecode", [_compare_bytes(old, new)] if old != new else []
    with suppress(limits.Unreadable, ValueError, RecursionError):
        if all(content.startswith(sqlite.MAGIC) for content in present):
            return "sqlite", _bounded(compare_databases(before.database(), after.database(before)))
        if all(content.startswith(git.INDEX_MAGIC) for content in present):
            return "git-index", _bounded(git.compare_indexes(old, new))
        if nesting < _MAX_NESTING and all(map(archives.is_archive, present)):
            name = "zip" if archives.is_zip(present[0]) else "binary"
            return name, _bounded(_compare_members(old, new, nesting))
        if max(map(len, present)) <= limits.PARSED_BYTES:
            return _compare_json(old, new)
    if all(map(is_text, present)):
        return "text", compare_lines(old, new) if old != new else []
    return "binary", [_compare_bytes(old, new)] if before != after else []


def _bounded(differences: Iterable[Difference]) -> list[Difference]:
    found = list(islice(differences, 2 * limits.RECORDS + 1))
    if len(found) > 2 * limits.RECORDS:
        raise limits.Unreadable("too many differences")
    return found


def _compare_json(old: bytes, new: bytes) -> tuple[str, list[Difference]]:
    with suppress(ValueError):
        documents = values.parse_json(old), values.parse_json(new)
        if documents != (values.MISSING, values.MISSING):
            return "json", _bounded(values.compare_documents(*documents))
    before, after = values.parse_json_lines(old), values.parse_json_lines(new)
    if not before and not after:
        raise ValueError("only white space")
    return "jsonl", _bounded(values.compare_lists(before, after, lambda at: f"line {at + 1}"))


def _compare_bytes(old: bytes, new: bytes) -> Difference:
    before, after = (f"{len(content):,} bytes" if content else None for content in (old, new))
    return Difference("content", before, after, whole=b"" if new.startswith(old) else old)


def _compare_members(old: bytes, new: bytes, nesting: int) -> Iterator[Difference]:
    before, after = archives.read_members(old), archives.read_members(new)
    deadline = limits.Deadline()
    for name in {**before, **after}:
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        if deadline.passed():
            raise limits.Unreadable("its members take too long to compare")
        if not was and not now:
            yield Difference(name, None if was is None else "", None if now is None else "")
            continue
        sides = (Document(_one_tag_a_line(name, side or b"")) for side in (was, now))
        for difference in compare(next(sides), next(sides), nesting + 1)[1]:
            time = _OFFICE_TIME.match(difference.after or "")
            yield difference._replace(
                where=f"{name}: {difference.where}" if name else difference.where,
                field=time[1] if time and difference.before else difference.field,
            )


def _one_tag_a_line(name: str, content: bytes) -> bytes:
    """Office documents are zips of XML on a single line."""
    is_xml = name.endswith((".xml", ".rels")) and len(content) <= limits.PARSED_BYTES
    return _TAG_END.sub(b"\n", _CACHED_RESULT.sub(b"</f>", content)) if is_xml else content


def unpack(content: bytes, nesting: int = 0) -> list[bytes]:
    """The content, and everything archived in it."""
    found = [content]
    if nesting < _MAX_NESTING and archives.is_archive(content):
        with suppress(limits.Unreadable):
            room = 2 * limits.UNPACKED_BYTES
            for member in archives.read_members(content).values():
                if room > 0:
                    inner = unpack(member, nesting + 1)
                    room -= sum(map(len, inner))
                    found += inner
    return found


def passages(document: Document) -> Iterator[tuple[str, str]]:
    """Text in which to look for a copy, after the table that holds it, if any."""
    if not document.is_database:
        yield "", as_text(document.content)
        return
    # The raw bytes will not do: a database keeps deleted rows in its free pages.
    with suppress(limits.Unreadable):
        yield from document.database().texts()
