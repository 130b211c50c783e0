"""Which fields the code looked for in an upstream's reply, and did not find."""

from __future__ import annotations

import json
import sys

from . import own, sites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Path = tuple[str | int, ...]

_MAX_WANTED = 100
_MAX_TEXT = 1 << 18
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}

_wanted: dict[Path, str] = {}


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
    __class__ = dict  # type: ignore[assignment]

    @classmethod
    def at(cls, path: Path, content: dict[str, Any]) -> _Reply:
        reply = dict.__new__(cls)
        reply.update(content)
        reply.__path = path
        return reply

    def __missing__(self, key: object) -> Any:
        _want(self.__path, key)
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return dict.__contains__(self, key) or _want(self.__path, key)

    def get(self, key: object, default: Any = None, /) -> Any:
        if not dict.__contains__(self, key):
            _want(self.__path, key, default)
        return dict.get(self, key, default)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (), None, None, iter(self.items())


_Reply.__name__ = _Reply.__qualname__ = "dict"  # As error messages give it.


def switch_on() -> None:
    decoder: Any = json._default_decoder  # type: ignore[attr-defined]
    real = decoder.decode

    def decode(text: str) -> Any:
        value = real(text)
        is_reply = sites.has_sent and len(text) < _MAX_TEXT and _reads_a_reply()
        return _watching(value, ()) if is_reply else value

    decoder.decode = decode


def take() -> list[dict[str, object]]:
    found: list[dict[str, object]] = [{"path": p, "type": t} for p, t in list(_wanted.items())]
    _wanted.clear()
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
        return _Reply.at(path, {key: _watching(item, (*path, key)) for key, item in value.items()})
    return value


def _want(path: Path, key: object, default: object = None) -> bool:
    if len(_wanted) < _MAX_WANTED:
        if type(key) is str:
            _wanted[(*path, key)] = _TYPES.get(type(default)) or _wanted.get((*path, key), "")
        elif type(key) in (int, slice):
            _wanted[path] = "array"
    return False
