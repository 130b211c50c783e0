"""Dataclasses to and from JSON values."""

import dataclasses
import json
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

_NAMES: dict[type, tuple[str, ...]] = {}
_SHORT = 200
_one_copy = lru_cache(8192)(str)


def shared(value: Any) -> Any:
    """The same object for equal short texts. A trace holds a few words and paths many times."""
    return _one_copy(value) if type(value) is str and len(value) <= _SHORT else value


def to_data(value: Any) -> Any:
    # pydantic's serialiser is not used: it rejects the lone surrogates that servers can send.
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [to_data(item) for item in value]
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {name: to_data(getattr(value, name)) for name in _names(value)}
    return value


def to_json(value: Any) -> str:
    """As `json.dumps(to_data(value))`, several times faster."""
    return _ENCODER.encode(value)


def _fields(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, name) for name in _names(value)}
    return str(value)


_ENCODER = json.JSONEncoder(default=_fields, check_circular=False)


def _names(value: Any) -> tuple[str, ...]:
    if (kind := type(value)) not in _NAMES:
        _NAMES[kind] = tuple(field.name for field in dataclasses.fields(kind))
    return _NAMES[kind]


def from_data(kind: type[T], data: Any) -> T:
    """Raises pydantic's ValidationError if the data has another shape."""
    return cast(T, adapter(cast(Any, kind)).validate_python(data))


@cache
def adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
