"""Which fields the code looked for in an upstream's reply, and did not find."""

from __future__ import annotations

import json
import sys

from . import own, sites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Path = tuple[Any, ...]
    """Which reply it is, then the keys that lead to a value in it."""

_MAX_READ = 3
_MAX_WANTED = 100 - _MAX_READ
_MAX_KEY = 200
_MAX_TEXT = 1 << 18
# Not text, which is the default for a field of any type: "unknown".
_TYPES = {dict: "object", list: "array", bool: "boolean", int: "integer"}

_wanted: dict[Path, str] = {}
_read: list[Path] = []
_parsed: dict[int, int] = {}
"""How many replies of each length."""


class _LikeDict(type):
    """Serialisers look a value's exact type up in a table."""

    def __hash__(cls) -> int:
        return hash(dict)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is dict

    def __repr__(cls) -> str:
        return repr(dict)

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return dict(*arguments, **options)


class _Reply(dict, metaclass=_LikeDict):  # type: ignore[type-arg]
    __slots__ = ("__path",)
    __path: Path
    __class__ = dict  # type: ignore[assignment]

    @classmethod
    def at(cls, path: Path, content: dict[str, Any]) -> _Reply:
        reply = dict.__new__(cls)
        reply.update(content)
        reply.__path = path
        return reply

    def __getitem__(self, key: object) -> Any:
        _asked(self, self.__path, key)
        return dict.__getitem__(self, key)

    def __contains__(self, key: object) -> bool:
        return _asked(self, self.__path, key)

    def get(self, key: object, default: Any = None, /) -> Any:
        _asked(self, self.__path, key, default)
        return dict.get(self, key, default)

    def items(self) -> Any:
        _gone_through(self.__path)
        return dict.items(self)

    def values(self) -> Any:
        _gone_through(self.__path)
        return dict.values(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (), None, None, iter(self.items())


_Reply.__name__ = _Reply.__qualname__ = "dict"  # As error messages give it.


def switch_on() -> None:
    decoder: Any = json._default_decoder  # type: ignore[attr-defined]
    real = decoder.decode

    def decode(text: str) -> Any:
        value = real(text)
        if not (sites.sent and len(text) < _MAX_TEXT and _reads_a_reply()):
            return value
        before = _parsed.get(len(text), 0)
        _parsed[len(text)] = before + 1
        return _watching(value, ((len(text), before),))

    decoder.decode = decode


def take() -> list[dict[str, object]]:
    found: list[dict[str, object]] = [
        *({"reply": p[0], "path": p[1:], "type": t} for p, t in list(_wanted.items())),
        *({"reply": p[0], "path": p[1:], "found": True} for p in _read[-_MAX_READ:]),
    ]
    for kept in (_wanted, _read, _parsed):
        kept.clear()
    return found


def _reads_a_reply() -> bool:
    """The caller is own code, or the `json` method that every HTTP client has."""
    for frame in own.outwards(sys._getframe(2)):
        if frame.f_globals is not vars(json):
            return frame.f_code.co_name == "json" or bool(own.name_of(frame.f_code.co_filename))
    return False


def _watching(value: Any, path: Path) -> Any:
    if len(path) > 12:
        return value
    if type(value) is list:
        return [_watching(item, (*path, 0)) for item in value]
    if type(value) is dict:
        return _Reply.at(
            path, {key: _watching(item, (*path, key[:_MAX_KEY])) for key, item in value.items()}
        )
    return value


def _asked(reply: _Reply, path: Path, key: object, default: object = None) -> bool:
    if type(key) is slice:
        _note(path, "array")
    is_there = dict.__contains__(reply, key)
    if type(key) is str and is_there:
        _read[:] = [*_read[1 - _MAX_READ :], (*path, key[:_MAX_KEY])]
    elif type(key) is str:
        _note((*path, key[:_MAX_KEY]), _TYPES.get(type(default), ""))
    elif key == 0:
        _note(path, "array")
    return is_there


def _gone_through(path: Path) -> None:
    """Not by a serialiser, which takes any object."""
    if own.name_of(sys._getframe(2).f_code.co_filename):
        _note(path, "map")


def _note(path: Path, kind: str) -> None:
    """The latest comes last, since it is the likeliest cause of an error."""
    _wanted[path] = _wanted.pop(path, "") or kind
    if len(_wanted) > _MAX_WANTED:
        _wanted.pop(next(iter(_wanted)), None)
