"""The secrets that plain data shows by itself, wherever they came from."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from toolwitness.secrets.search import Found, in_field, secrets_in
from toolwitness_sandbox.effects import Delta


def in_data(data: Any) -> Found:
    """In any text, JSON value or dataclass."""
    for name, text in dict.fromkeys(_fields("", data)):
        yield from in_field(name, text) if name else secrets_in(text)


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text without a name, and again with the name that it stands under."""
    if isinstance(value, str):
        yield from (("", value), (name, value))
    elif type(value) is int and name and value > 999:
        yield name, str(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(str(key), item)
    elif isinstance(value, list | tuple):
        is_header = isinstance(value, tuple) and [*map(type, value)] == [str, str]
        for item in value[1:] if is_header and value[0].replace("-", "").isalnum() else ():
            yield value[0], item
        for item in value:
            yield from _fields(name, item)
    elif isinstance(value, Delta):
        yield from _sides(value)
    elif dataclasses.is_dataclass(value):
        for each in dataclasses.fields(value):
            yield from _fields("", getattr(value, each.name))


def _sides(delta: Delta) -> Iterator[tuple[str, str]]:
    field = delta.field or delta.where.replace(".", "/").rpartition("/")[2]
    for side in filter(None, (delta.before, delta.after)):
        yield "", side
        if not delta.where.startswith("line "):
            yield field, side.strip("\"'")
