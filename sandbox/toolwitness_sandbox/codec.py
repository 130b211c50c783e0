"""Dataclasses to and from JSON values."""

import dataclasses
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


def to_data(value: Any) -> Any:
    # pydantic's serialiser is not used: it rejects the lone surrogates that servers can send.
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [to_data(item) for item in value]
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {f.name: to_data(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value


def from_data(kind: type[T], data: Any) -> T:
    """Raises pydantic's ValidationError if the data has another shape."""
    return cast(T, adapter(cast(Any, kind)).validate_python(data))


@cache
def adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
