"""A Redis server's keys and settings. That a key expires is state; when it does is not."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.services.kind import NoAnswer
from toolwitness_sandbox.services.redis_client import Command, RedisClient, Refusal
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference, as_bytes
from toolwitness_sandbox.state.formats.values import MISSING, compare_values, parse_json, shown

_READS: dict[str, Callable[[str], Command]] = {
    "string": lambda key: ("GET", key),
    "hash": lambda key: ("HGETALL", key),
    "list": lambda key: ("LRANGE", key, 0, -1),
    "set": lambda key: ("SMEMBERS", key),
    "zset": lambda key: ("ZRANGE", key, 0, -1, "WITHSCORES"),
    "stream": lambda key: ("XRANGE", key, "-", "+"),
}
_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")
_SAMPLE_KEYS = 50
_CLOCK_SLACK = 0.05


class Key(NamedTuple):
    kind: str
    value: Any
    expires: float | None
    """On the monotonic clock."""


Keys = dict[tuple[int, str], Key]


class RedisStore:
    def __init__(self, connect: Callable[[], RedisClient], name: str, init: str) -> None:
        self._connect = connect
        self._name = name
        self._init = init
        self._keys: Keys = {}
        self._settings: dict[str, Any] = {}

    def begin(self) -> None:
        with closing(self._connect()) as client:
            client.run([("FLUSHALL",)])
            for number, line in enumerate(self._init.split("\n"), 1):
                if line.strip() and not line.lstrip().startswith("#"):
                    (reply,) = client.run_lines([line])
                    if isinstance(reply, Refusal):
                        raise SandboxError(
                            f"The `init` of the service {self._name} failed at line {number}: "
                            f"{reply}",
                            "Write one command on each line, as you would type it at redis-cli.",
                        )
            self._keys, self._settings = _read(client)

    def differences(self) -> list[Difference]:
        with closing(self._connect()) as client:
            keys, settings = _read(client)
        now = time.monotonic() + _CLOCK_SLACK
        differences = list(compare_values(self._settings, settings, "configuration"))
        differences = [difference._replace(pieces=(), field="") for difference in differences]
        for place in {**self._keys, **keys}:
            old, new = self._keys.get(place), keys.get(place)
            if old and new is None and old.expires is not None and old.expires <= now:
                # It is remembered, so that setting it again after it has expired is no change.
                keys[place] = old
            else:
                differences += _compare(_label(place), old, new)
        self._keys, self._settings = keys, settings
        return differences

    def passages(self) -> Iterable[tuple[str, str]]:
        return ((_label(place), shown(key.value) or "") for place, key in self._keys.items())

    def tables(self) -> list[dict[str, Any]]:
        rows = [
            [name, key.kind, (shown(key.value) or "")[:200]]
            for (database, name), key in self._keys.items()
            if database == 0
        ]
        rows.sort(key=lambda row: (row[1] != "string", row[0]))
        columns = [[name, "redis"] for name in ("key", "type", "value")]
        return [{"name": "keys", "columns": columns, "rows": rows[:_SAMPLE_KEYS]}]

    def reset(self) -> None:
        try:
            self.begin()
        except SandboxError as error:
            raise NoAnswer(error.cause) from error

    def close(self) -> None:
        """Each look has a connection of its own."""


def _label(place: tuple[int, str]) -> str:
    return f"db{place[0]}/{place[1]}" if place[0] else place[1]


def _compare(name: str, old: Key | None, new: Key | None) -> Iterator[Difference]:
    values = (MISSING if key is None else key.value for key in (old, new))
    field = name if old and new else ""
    for difference in compare_values(next(values), next(values), name, field):
        yield difference._replace(table=name)
    if old and new and (old.expires is None) != (new.expires is None):
        was, now = ("kept" if key.expires is None else "expiring" for key in (old, new))
        yield Difference(f"{name} (lifetime)", was, now)


def _read(client: RedisClient) -> tuple[Keys, dict[str, Any]]:
    space, configuration, users, functions = client.run(
        [
            ("INFO", "keyspace"),
            ("CONFIG", "GET", "*"),
            ("ACL", "LIST"),
            ("FUNCTION", "LIST", "WITHCODE"),
        ]
    )
    if isinstance(space, Refusal):
        raise NoAnswer(space)
    keys: Keys = {}
    settings = _paired(configuration) if isinstance(configuration, list) else {}
    for database, count in re.findall(r"db(\d+):keys=(\d+)", space):
        if len(keys) + int(count) > limits.RECORDS:
            raise NoAnswer(f"it has more than {limits.RECORDS:,} keys")
        found = _read_database(client, int(database))
        keys |= found
        for place in (place for place, key in found.items() if key.kind == "stream"):
            if groups := _checked(client, [("XINFO", "GROUPS", place[1])])[0]:
                settings[f"consumer groups of {_label(place)}"] = groups
    if isinstance(functions, list):
        settings["functions"] = functions
    return keys, {**settings, "users": users}


def _read_database(client: RedisClient, database: int) -> Keys:
    names = sorted(_checked(client, [("SELECT", database), ("KEYS", "*")])[1])
    started = time.monotonic()
    kinds = _checked(client, [("TYPE", name) for name in names])
    lifetimes = _checked(client, [("PTTL", name) for name in names])
    values = _checked(
        client,
        [
            _READS[kind](name) if kind in _READS else ("DUMP", name)
            for name, kind in zip(names, kinds, strict=True)
        ],
    )
    return {
        (database, name): Key(kind, _value(kind, value), None if left < 0 else started + left / 1e3)
        for name, kind, left, value in zip(names, kinds, lifetimes, values, strict=True)
        if left != -2 and value is not None and (value != [] or kind == "stream")
    }


def _checked(client: RedisClient, commands: list[Command]) -> list[Any]:
    replies = client.run(commands)
    if refusal := next((reply for reply in replies if isinstance(reply, Refusal)), None):
        raise NoAnswer(refusal)
    return replies


def _value(kind: str, reply: Any) -> Any:
    if kind == "hash":
        return _paired(reply)
    if kind == "zset":
        return [{"name": name, "score": score} for name, score in sorted(_paired(reply).items())]
    if kind == "stream":
        return [{"id": number, "fields": _paired(fields)} for number, fields in reply]
    if kind in ("list", "set"):
        return list(map(_scalar, sorted(reply) if kind == "set" else reply))
    return _scalar(reply)


def _paired(flat: list[str]) -> dict[str, Any]:
    return dict(zip(flat[::2], map(_scalar, flat[1::2]), strict=True))


def _scalar(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return int(text)
    with suppress(ValueError, RecursionError):
        if (document := parse_json(as_bytes(text))) is not MISSING:
            return document
    return text
