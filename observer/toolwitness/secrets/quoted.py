"""The secrets that plain data shows by itself, wherever they came from."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from toolwitness.secrets.search import Found, in_field, secrets_in
from toolwitness_sandbox.effects import Delta


def in_data(data: Any) -> Found:
    """In any text, JSON value or dataclass."""
    found: dict[tuple[str, str], None] = {}
    _collect("", data, found)
    for name, text in found:
        yield from in_field(name, text) if name else secrets_in(text)


def _collect(name: str, value: Any, found: dict[tuple[str, str], None]) -> None:
    """Each text without a name, and again with the name that it stands under."""
    if isinstance(value, str):
        found["", value] = found[name, value] = None
    elif isinstance(value, (int, float)) or not value:
        if type(value) is int and name and value > 999:
            found[name, str(value)] = None
    elif isinstance(value, dict):
        for key, item in value.items():
            _collect(str(key), item, found)
    elif isinstance(value, (list, tuple)):
        is_pair = len(value) == 2 and isinstance(value, tuple)
        if (
            is_pair
            and type(value[0]) is type(value[1]) is str
            and value[0].replace("-", "").isalnum()
        ):
            found[value[0], value[1]] = None
        for item in value:
            _collect(name, item, found)
    elif isinstance(value, Delta):
        found.update(dict.fromkeys(_sides(value)))
    elif dataclasses.is_dataclass(value):
        for item in filter(None, [getattr(value, field) for field in value.__dataclass_fields__]):
            _collect("", item, found)


def _sides(delta: Delta) -> Iterator[tuple[str, str]]:
    field = delta.field or delta.where.replace(".", "/").rpartition("/")[2]
    for side in filter(None, (delta.before, delta.after)):
        yield "", side
        if not delta.where.startswith(("line ", "table ", "view ", "index ", "trigger ")):
            yield field, side.strip("\"'")
