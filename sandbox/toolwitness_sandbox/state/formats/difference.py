"""One difference in meaning, and which parts of a removed value count as its content."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_BOOKKEEPING = re.compile(r"(?:^|[_\W])(?:id|status|state|version|at)$|[a-z](?:Id|At)$")
MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z -]*")


class Difference(NamedTuple):
    where: str
    before: str | None = None
    after: str | None = None
    field: str = ""
    pieces: tuple[str, ...] = ()
    """Unless all of these are found in one place, `before` is lost."""
    whole: bytes = b""
    """Bytes that were removed. If they are found, nothing is lost."""
    table: str = ""
    """The table that a row was in. Its other rows are no copy of it."""
    is_attribute: bool = False
    """It is beside the file's bytes, so a copy of those does not keep it."""


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def pieces_of(value: Any) -> tuple[str, ...]:
    """What a copy of the value must hold. An archived record may get a new id, state or date."""
    leaves = [(key, leaf) for key, leaf in _leaves("", value) if leaf]
    content = [
        leaf
        for key, leaf in leaves
        if leaf != 1 and not _BOOKKEEPING.search(key) and not MOMENT.fullmatch(str(leaf))
    ]
    return tuple(map(_written, content or [leaf for _, leaf in leaves]))


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    else:
        yield key, value


def _written(leaf: Any) -> str:
    if isinstance(leaf, float) and leaf.is_integer():
        return str(int(leaf))
    return "true" if leaf is True else str(leaf)
