"""A remembered record, and how it is laid over the reply that would have been given without it.

That reply shows what the client accepts, so a record never changes the type of one of its fields.
"""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]

_ID_NAMES = ("id", "gid", "iid", "sid", "uid", "uuid", "key", "number")
_ENVELOPES = ("data", "result")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PREFIX = re.compile(r"[A-Za-z]{1,12}[-_]|[A-Z]{1,4}(?=[0-9a-f])")
_MAX_DEPTH = 8


@dataclass(eq=False)
class Record:
    noun: str
    """The last part of its collection's address."""
    serial: int | None
    """What its ids are made from. None for a record that was there before a request changed it."""
    fields: Fields = field(default_factory=dict)
    names: dict[str, None] = field(default_factory=dict)
    """All that an address may call it."""
    is_deleted: bool = False

    def shown_in(self, reply: Any, *, whole: bool) -> Any:
        """`whole` adds the fields that the reply does not have."""
        if isinstance(reply, list) and len(reply) == 1:
            return [self.shown_in(reply[0], whole=whole)]
        if not isinstance(reply, dict):
            return reply
        inner = [k for k, v in reply.items() if isinstance(v, dict) and wraps(k, self.noun)]
        shown = reply | {key: self.shown_in(reply[key], whole=whole) for key in inner}
        id_keys = [k for k, v in reply.items() if self._is_id(k) and type(v) in (int, str)]
        if inner and not id_keys:
            return shown
        shown = _lay(self.fields, shown, whole)
        for key in (id_keys or ([] if reply else ["id"])) if self.serial else ():
            if key not in self.fields:
                shown[key] = _id_like(reply.get(key, ""), self.serial or 0)
                self.names[str(shown[key])] = None
        return shown

    def _is_id(self, key: str) -> bool:
        name = _plain(key)
        return name in _ID_NAMES or (name.endswith("id") and _is_one_of(name[:-2], self.noun))


def wraps(key: str, noun: str) -> bool:
    """Whether a field holds the record itself, as `ticket` does at `/tickets`."""
    return key in _ENVELOPES or _is_one_of(_plain(key), noun)


def listed_in(reply: Any, records: list[Record], limit: int | None) -> Any:
    """The records first, in the form of the reply's own items, which stand for older ones."""
    if isinstance(reply, list):
        if not all(isinstance(item, dict) for item in reply):
            return reply
        form = reply[0] if reply else {}
        return [*(record.shown_in(form, whole=True) for record in records), *reply][:limit]
    if not isinstance(reply, dict):
        return reply
    noun = records[0].noun
    reply = reply or {noun: [], "items": []}
    return reply | {key: listed_in(reply[key], records, limit) for key in _lists(reply, noun)}


def changes(old: Fields, new: Fields, depth: int = 0) -> Iterator[tuple[str, Any, Any]]:
    """Each place to which `new` gives another value. What it leaves out is kept."""
    for key, value in new.items():
        before = old.get(key)
        if isinstance(before, dict) and isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from ((f"{key}.{k}", a, b) for k, a, b in changes(before, value, depth + 1))
        elif before != value:
            yield key, before, value


def merged(old: Any, new: Any, depth: int = 0) -> Any:
    if isinstance(old, dict) and isinstance(new, dict) and depth < _MAX_DEPTH:
        return old | {key: merged(old.get(key), value, depth + 1) for key, value in new.items()}
    return new


def _lists(reply: Fields, noun: str) -> list[str]:
    """The fields that may hold the listing, the likeliest kind only."""
    lists = [key for key, value in reply.items() if isinstance(value, list)]
    filled = [key for key in lists if reply[key]]
    nested = [k for k, v in reply.items() if isinstance(v, dict) and v and wraps(k, noun)]
    return filled or lists or nested


def _lay(fields: Fields, form: Fields, whole: bool, depth: int = 0) -> Fields:
    shown = dict(form)
    for key, value in fields.items():
        usual = form.get(key)
        if isinstance(usual, dict) and isinstance(value, dict):
            shown[key] = _lay(value, usual, whole, depth + 1) if depth < _MAX_DEPTH else usual
        elif _fits(value, usual) if key in form else whole:
            shown[key] = value
    return shown


def _fits(value: Any, usual: Any) -> bool:
    if isinstance(value, list) and isinstance(usual, list):
        # An object in a request is seldom all that a client wants of it in a reply.
        return bool(usual) and all(type(v) is type(usual[0]) is not dict for v in value)
    return type(value) is type(usual)


def _id_like(example: int | str, serial: int) -> int | str:
    if isinstance(example, int):
        return serial
    if _UUID.fullmatch(example):
        return str(uuid.UUID(f"{serial:08}{serial:024}", version=4))
    prefix = _PREFIX.match(example)
    return f"{prefix[0] if prefix else ''}{serial}"


def _plain(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()


def _is_one_of(name: str, noun: str) -> bool:
    return bool(name) and _plain(noun) in (name, name + "s", name + "es", name[:-1] + "ies")
