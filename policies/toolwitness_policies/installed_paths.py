"""Paths in a server's own install. Its folder differs with each version and machine."""

import re
from dataclasses import fields, is_dataclass, replace
from functools import cache
from operator import is_
from typing import Any, TypeVar

from toolwitness_policies.trace import Setting

INSTALL = "<install>"
_QUOTED = ("arguments", "reply")
"""What was sent and answered stays as it was."""

T = TypeVar("T")


def spelt_out(path: str, setting: Setting) -> list[str]:
    """The paths in the cell that a written one stands for."""
    if path != INSTALL and not path.startswith(f"{INSTALL}/"):
        return [path]
    return [root + path.removeprefix(INSTALL) for root in _roots(setting)]


def relative(value: T, setting: Setting) -> T:
    """Any text, or a part of a report, with such paths starting at `<install>`."""
    if not (roots := _roots(setting)):
        return value
    start = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, roots))})(?=/)")

    def shorten(part: Any) -> Any:
        if isinstance(part, str):
            return start.sub(INSTALL, part)
        if type(part) is tuple:
            items = tuple(map(shorten, part))
            return part if all(map(is_, items, part)) else items
        if is_dataclass(part) and not isinstance(part, type):
            old = {name: getattr(part, name) for name in _written(type(part))}
            new = {name: now for name, was in old.items() if (now := shorten(was)) is not was}
            return replace(part, **new) if new else part
        return part

    shortened: T = shorten(value)
    return shortened


@cache
def _written(kind: type) -> list[str]:
    return [f.name for f in fields(kind) if f.init and f.name not in _QUOTED]


def _roots(setting: Setting) -> list[str]:
    """The longest first. One that holds the user's own folders keeps its name."""
    given = [f"{path}/" for path in (setting.home, *setting.projects, *setting.named_folders)]
    roots = (r for r in setting.installation if not any(p.startswith(f"{r}/") for p in given))
    return sorted(roots, key=len, reverse=True)
