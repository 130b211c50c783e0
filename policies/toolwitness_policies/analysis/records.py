"""The records that a call added, removed or changed: rows, items in JSON, and files."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import role_of
from toolwitness_policies.analysis.volatile import MARKER, moments_in
from toolwitness_policies.replies import leaves
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import Delta, StateChange

Collection = tuple[str, str]
"""A file or a folder, and the table or list in it."""

_MAX_CHANGES = 300
_CLOCKS = ("clock", "stamp")
_END = re.compile(r"(?i)expir|until|deadline")
_STRUCTURED = ("json", "jsonl", "sqlite", "service")
_ROW = re.compile(r"(?P<table>[^\[/]+)\[(?P<key>.*?)\](?:\.(?P<rest>.*))?", re.S)
_LINE = re.compile(r"(?P<table>line) (?P<key>\d+)(?:/(?P<rest>.*))?", re.S)
_FIELD = re.compile(r'"([^"\\]+)": ?("(?:[^"\\]|\\.)*"|-?\d{1,18}\b)')
_DOCUMENT = re.compile(r'": "(\{(?:[^"\\]|\\.)*)')
_SCHEMA = re.compile(r"(?:table|view|index|trigger|function|pragma|sequence) |sqlite_")


@dataclass(frozen=True, eq=False)
class Touched:
    """A whole record, or one field of one."""

    change: StateChange
    collection: Collection
    key: str
    """`id=3`, a key in an object, or a file's name. `#2` is only a position."""
    field: str
    before: str | None
    after: str | None

    @property
    def is_removed(self) -> bool:
        return self.after is None and not self.field

    @property
    def is_added(self) -> bool:
        return self.before is None and not self.field

    @property
    def text(self) -> str:
        return self.before or self.after or ""

    @cached_property
    def fields(self) -> JsonObject:
        """Of a whole record, and of a document that one of them holds as text.

        A record that was cut to length gives those that are left.
        """
        found: JsonObject = {}
        documents = (text.replace('\\"', '"') for text in _DOCUMENT.findall(self.text))
        for text in (self.text, *documents):
            pairs = reversed(_FIELD.findall(text))
            found |= {name: _plain(value) for name, value in pairs if name not in found}
        return found


_touched: WeakKeyDictionary[Act, tuple[Touched, ...]] = WeakKeyDictionary()


def touched(act: Act) -> list[Touched]:
    """Read once for each act, as the stock of every table goes through all the calls of a run."""
    if act not in _touched:
        _touched[act] = tuple(records_in(act.of(StateChange)))
    return list(_touched[act])


def records_in(changes: list[StateChange]) -> Iterator[Touched]:
    for change in changes[:_MAX_CHANGES]:
        if "/.git/" not in change.path and change.format != "folder":
            yield from _in(change)


def clears_expired(act: Act) -> bool:
    """It removed a record whose time ran out during the run, as any call to such a store may."""
    began, removed = act.run.began, (record for record in touched(act) if record.is_removed)
    ends = [value for row in removed for name, value in row.fields.items() if _END.search(name)]
    return any(int(began) <= end <= began + act.step.window.closed for end in moments_in(ends))


def edited(act: Act) -> list[Touched]:
    """What it changed or removed. Not rows that only got another number, as in a rebuilt index."""
    records = touched(act)
    gained = {
        (record.collection, *pair)
        for record in records
        for pair in (record.fields.items() if record.is_added else [(record.field, record.after)])
    }
    asked = {str(value) for value in leaves(act.call.arguments)}
    moved = {
        (record.collection, record.key)
        for record in records
        if (record.collection, record.field, record.before) in gained
        if MARKER.search(record.before or "")
        if asked.isdisjoint((record.before, record.key.partition("=")[2]))
    }
    return [r for r in records if not (r.is_added or (r.collection, r.key) in moved)]


def stamped(act: Act) -> list[Touched]:
    """The clocks that it set in a database's rows, which `touched` leaves out."""
    changes = (c for c in act.of(StateChange)[:_MAX_CHANGES] if c.format in ("sqlite", "service"))
    clocks = ((c, d) for c in changes for d in c.deltas if role_of(d) in _CLOCKS)
    return [row for pair in clocks for row in _records(*pair) if row.field not in ("", "rowid")]


def by_collection(records: Iterable[Touched]) -> dict[Collection, list[Touched]]:
    groups: dict[Collection, list[Touched]] = defaultdict(list)
    for record in records:
        groups[record.collection].append(record)
    return groups


def singular(noun: str) -> str:
    """Only for comparing: the stem that a noun's two forms share."""
    return re.sub(r"(?:ies|y|es|e|s)$", "", noun)


def _in(change: StateChange) -> Iterator[Touched]:
    folder, name = posixpath.split(change.path)
    is_a_store = change.format in _STRUCTURED or name.endswith(".csv")
    if change.format == "json" and name.endswith((".jsonl", ".ndjson")):
        yield from _only_line(change)
    elif change.change in ("created", "deleted") and not (is_a_store and _holds_a_list(change)):
        text = " ".join(delta.before or delta.after or "" for delta in change.deltas)
        sides = (None, text) if change.change == "created" else (text, None)
        yield Touched(change, (folder, ""), name, "", *sides)
    elif is_a_store:
        for delta in change.deltas:
            if role_of(delta) not in _CLOCKS and not _SCHEMA.match(delta.where):
                yield from _records(change, delta)


def _only_line(change: StateChange) -> Iterator[Touched]:
    """The sensor goes by content, so it takes the fields of one record for a document's keys."""
    deltas, store = change.deltas, (change.path, "line")
    before, after = (
        {d.where[1:]: value for d in deltas if (value := getattr(d, side)) is not None}
        for side in ("before", "after")
    )
    if before and after:
        edits = (delta for delta in deltas if role_of(delta) not in _CLOCKS)
        yield from (Touched(change, store, "#1", d.where[1:], d.before, d.after) for d in edits)
    elif deltas:
        texts = (json.dumps(fields) if fields else None for fields in (before, after))
        yield Touched(change, store, "#1", "", *texts)


def _holds_a_list(change: StateChange) -> bool:
    """Not one record to a file."""
    return change.format != "json" or any(
        re.fullmatch(r"/\d+", d.where) or (d.before or d.after or "").startswith(("{", "[{"))
        for d in change.deltas[:1]
    )


def _records(change: StateChange, delta: Delta) -> Iterator[Touched]:
    where, field = delta.where.removesuffix(" (order)"), ""
    if where != delta.where:
        return
    if found := _LINE.fullmatch(where) or _ROW.fullmatch(where):
        table, key, field = found["table"], found["key"], found["rest"] or ""
        key = f"#{key}" if found.re is _LINE else key
    elif where.startswith("/"):
        table, key, field = _in_json(change, delta)
    else:
        table, _, field = where.partition(".")
        key = f"#{[id(other) for other in change.deltas].index(id(delta))}"
    collection = (change.path, table)
    if not field and (items := _items(delta.before or delta.after or "")) is not None:
        # A whole list came or went.
        for number, item in enumerate(items):
            sides = (None, item) if delta.before is None else (item, None)
            yield Touched(change, (change.path, where), f"#{number}", "", *sides)
    else:
        yield Touched(change, collection, key, field, delta.before, delta.after)


def _in_json(change: StateChange, delta: Delta) -> tuple[str, str, str]:
    """`/notes/2/title` is a field of a record, and `/colours/sky` is a record's whole value."""
    parts, field = delta.where.split("/"), ""
    is_replaced = delta.before is not None and delta.after is not None
    is_shared = sum(other.where.endswith("/" + parts[-1]) for other in change.deltas) > 1
    is_whole = parts[-1].isdigit() or (delta.before or delta.after or "").startswith(("{", "[{"))
    if len(parts) > 2 and not is_whole and (is_shared or re.search(r"\d", parts[-2])):
        field = parts.pop()
    elif is_replaced:
        field = parts.pop() if len(parts) > 3 and not is_whole else "value"
    key = parts[-1]
    is_a_position = key.isdigit() and not _has_id(delta, key)
    return "/".join(parts[:-1]), f"#{key}" if is_a_position else key, field


def _has_id(delta: Delta, key: str) -> bool:
    return bool(re.search(rf'"id": "?{key}\b', delta.before or delta.after or ""))


def _items(text: str) -> list[str] | None:
    try:
        value = json.loads(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return [json.dumps(item) for item in value] if isinstance(value, list) else None


def _plain(value: str) -> str:
    return value.removeprefix('"').removesuffix('"')
