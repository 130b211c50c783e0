"""The records that one cell's requests have made, kept by address as a REST service would.

Any other id is taken to exist already, and deleting it does not use it up: the calls in a cell
share made-up ids, and must not take them from each other.
"""

import json
import re
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, unquote

from toolwitness_sandbox.effects import IDEMPOTENCY_KEY, Delta, Described, Remembered
from toolwitness_sandbox.network.exchanges import Received, Reply
from toolwitness_sandbox.network.records import Fields, Record, changes, listed_in, merged, wraps

_MAX_BODY = 64 << 10
_MAX_REPLY = 1 << 20
_MAX_KEPT = 16 << 20
_MAX_DELTAS = 20
_MAX_SHOWN = 300
_MAX_KEY = 12
"""A longer `key` is more likely a credential than the name of a record."""
_PAGE = 5
"""Below any usual page size, so that no client takes a listing for a full page."""
_NAMES = ("id", "key", "name", "slug", "uuid")
_LIMIT = re.compile(r"\$?(?:limit|count|first|top|size|(?:per|max)\w*|\w*size\]?)", re.I)
_POSITION = re.compile(
    r"\$?(?:page|offset|skip|start\w*|after|\w*cursor|(?:page|next)_?token)", re.I
)
# A service does not hand credentials back, and a tool must not be blamed because we did.
_CREDENTIAL = re.compile(r"(?i)token|secret|passw|auth(?!or(?!i))|credential|\wkey|_key|^app_?id$")
_OTHER_PROTOCOLS = ({"jsonrpc"}, {"grant_type"}, {"query", "variables"})
_NOT_FOUND = b'{"error": "Not Found", "message": "Not Found"}'

Answer = tuple[Any, Remembered | None]


class Memory:
    def __init__(self) -> None:
        self._collections: dict[str, list[Record]] = defaultdict(list)
        self._keyed: dict[tuple[str, str], Record] = {}
        self._in_use: set[str] = set()
        """Addresses that the client has treated as collections."""
        self._room = _MAX_KEPT

    def answer(self, request: Received, usual: Reply, described: Described | None = None) -> Reply:
        """`usual` is the reply that would be given without any records."""
        if not 200 <= (usual.status or 0) < 300 or len(usual.body) > _MAX_REPLY:
            return usual
        try:
            form = json.loads(usual.body or b"null")
            shown, remembered = self._act(_Request(request), form, described)
            if remembered and remembered.operation == "missed":
                return replace(usual, status=404, body=_NOT_FOUND, remembered=remembered)
            body = usual.body if shown == form else json.dumps(shown).encode()
        except (ValueError, RecursionError):
            return usual
        return replace(usual, body=body, remembered=remembered)

    def _act(self, request: "_Request", form: Any, described: Described | None) -> Answer:
        record = self._find(request.parent, request.name)
        if record:
            self._in_use.add(request.parent)
        if request.method == "PUT" and record and record.is_deleted:
            self._collections[request.parent].remove(record)
            record = None
        if record and record.is_deleted:
            return form, Remembered(operation="missed", recalled=True)
        if request.method == "GET":
            return self._read(request, record, form)
        if request.method == "DELETE":
            return self._delete(request, record, form)
        sent = request.fields()
        if sent is None or request.size > self._room:
            return form, None
        self._room -= request.size
        is_member = record or (described and described.is_member)
        if request.method in ("PUT", "PATCH") or (request.method == "POST" and is_member):
            return self._change(request, record, sent, form)
        if request.method != "POST" or (described and not described.has_members):
            return form, None
        return self._create(request, sent, form, bool(described) or request.path in self._in_use)

    def _find(self, collection: str, name: str) -> Record | None:
        records = self._collections.get(collection, [])
        return next((record for record in reversed(records) if name in record.names), None)

    def _read(self, request: "_Request", record: Record | None, form: Any) -> Answer:
        if record:
            return record.shown_in(form, whole=True), Remembered(operation="read", recalled=True)
        if request.path not in self._in_use and request.size <= self._room:
            self._room -= request.size
            self._in_use.add(request.path)
        made = [r for r in self._collections.get(request.path, []) if r.serial]
        if not made or request.wants_a_later_page:
            return form, None
        found = [r for r in reversed(made) if not r.is_deleted and request.selects(r)][:_PAGE]
        shown = listed_in(form, found, request.limit) if found else form
        return shown, Remembered(operation="listed", recalled=True)

    def _delete(self, request: "_Request", record: Record | None, form: Any) -> Answer:
        if record is None:
            return form, None
        record.is_deleted = True
        if not record.serial:
            self._collections[request.parent].remove(record)
        gone = ((key, value, None) for key, value in record.fields.items())
        return form, Remembered(operation="deleted", deltas=_deltas(gone))

    def _change(self, request: "_Request", old: Record | None, sent: Fields, form: Any) -> Answer:
        record = old or Record(request.parent.rpartition("/")[2], None, names={request.name: None})
        if old is None:
            self._collections[request.parent].append(record)
        sent = _unwrapped(sent, record.noun)
        deltas = _deltas(changes(record.fields, sent))
        record.fields = merged(record.fields, sent)
        return record.shown_in(form, whole=bool(record.serial)), Remembered(
            operation="changed" if deltas else "unchanged", deltas=deltas, recalled=bool(old)
        )

    def _create(self, request: "_Request", sent: Fields, form: Any, is_known: bool) -> Answer:
        """Until its address `is_known` for a collection, a POST may be a search.

        Equal requests then get equal replies, and only a listing would show two records.
        """
        key = request.idempotency_key(sent)
        if key and (earlier := self._keyed.get((request.path, key))):
            return earlier.shown_in(form, whole=is_known), Remembered(operation="unchanged")
        fields = _unwrapped(sent, request.name)
        records = self._collections[request.path]
        twins = sum(other.fields == fields for other in records)
        # From the request alone, so that ids are the same in every cell.
        seed = json.dumps([request.path, fields], sort_keys=True).encode()
        first = 100_000 + zlib.crc32(seed) % 800_000
        taken = {other.serial for other in records}
        serial = next(n for n in range(first, first + len(taken) + 1) if n not in taken)
        names = [str(serial), *(str(fields[name]) for name in _NAMES if name in fields)]
        record = Record(request.name, serial, fields, dict.fromkeys(names))
        stands_for = next((r for r in records if r.serial == first), None)
        if is_known or not stands_for or stands_for.is_deleted or stands_for.fields != fields:
            stands_for = record
        records.append(record)
        if key:
            self._keyed[request.path, key] = record
        shown = stands_for.shown_in(form, whole=is_known)
        return shown, Remembered(
            operation="created",
            ids=tuple(name for name in stands_for.names if name not in names[1:]),
            deltas=_deltas(changes({}, fields)),
            recalled=is_known or (stands_for is record and bool(twins)),
        )


class _Request:
    def __init__(self, received: Received) -> None:
        self._received = received
        self._query = dict(parse_qsl(received.target.partition("?")[2]))
        self.method = received.method.upper()
        self.size = len(received.body) + len(received.target)
        self.path = received.url.partition("?")[0].rstrip("/").removesuffix(".json")
        self.parent, _, name = self.path.rpartition("/")
        self.name = unquote(name)

    def fields(self) -> Fields | None:
        """None unless the body is one object, in JSON or as a form."""
        body = self._received.body
        if len(body) > _MAX_BODY or "graphql" in self.path.lower():
            return None
        sent: Any = None if body else {k: v for k, v in self._query.items() if k != "key"}
        if "urlencoded" in self._received.header("content-type") and body:
            sent = dict(parse_qsl(body.decode("utf-8", "replace")))
        with suppress(ValueError):  # Also under a form's type, which is many a client's default.
            sent = json.loads(body)
        if not isinstance(sent, dict) or any(keys <= sent.keys() for keys in _OTHER_PROTOCOLS):
            return None
        return sent

    def idempotency_key(self, sent: Fields) -> str:
        pairs = (*self._received.headers, *self._query.items(), *sent.items())
        return next((str(value) for name, value in pairs if IDEMPOTENCY_KEY.fullmatch(name)), "")

    def selects(self, record: Record) -> bool:
        held = ((record.fields.get(key), value) for key, value in self._query.items())
        return all(value in (own, "all") for own, value in held if isinstance(own, str))

    @property
    def limit(self) -> int | None:
        limits = (v for k, v in self._query.items() if _LIMIT.fullmatch(k) and v.isdecimal())
        return min((int(limit[:9]) for limit in limits), default=None)

    @property
    def wants_a_later_page(self) -> bool:
        return any(
            _POSITION.fullmatch(key) and value != "0" and (key, value) != ("page", "1")
            for key, value in self._query.items()
        )


def _unwrapped(sent: Fields, noun: str) -> Fields:
    fields: Fields = _without_credentials(sent)
    if len(fields) == 1:
        ((key, inner),) = fields.items()
        if isinstance(inner, dict) and wraps(key, noun):
            return inner
    return fields


def _without_credentials(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _without_credentials(item)
        for name, item in value.items()
        if not (_CREDENTIAL.search(name) or (name == "key" and len(str(item)) > _MAX_KEY))
    }


def _deltas(differences: Any) -> tuple[Delta, ...]:
    def text(value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)[:_MAX_SHOWN]

    return tuple(
        Delta(where=key[:_MAX_SHOWN], field=key[:_MAX_SHOWN], before=text(old), after=text(new))
        for key, old, new in differences
    )[:_MAX_DELTAS]
