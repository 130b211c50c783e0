"""JSON as editors allow it, with comments and trailing commas, and the line of each part."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolwitness_policies.errors import PolicyError
from toolwitness_policies.typography import BACKSLASHES, fault_in_line

Place = tuple[str | int, ...]

_MAX_LOOSE = 500_000
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[\w$.+-]+|[][{},]""", re.DOTALL
)
_BAD_ESCAPE = re.compile(r"""(?:[^\\]|\\["'\\/bfnrt\n]|\\u[0-9a-fA-F]{4})*+(\\.)""")


class NotJson(PolicyError):
    """The text does not have JSON's syntax."""


def parse_json(
    path: Path, text: str, number: Callable[[str], Any] | None = None
) -> tuple[Any, dict[Place, int]]:
    """Raises PolicyError also for what parsers pass over: a repeated key, or a lone backslash."""
    try:
        data = _loads(text, number)
    except (ValueError, RecursionError) as error:
        raise _explain(path, text, error) from None
    return data, _lines(path, text)


def _loads(text: str, number: Callable[[str], Any] | None = None) -> Any:
    try:
        return json.loads(text, parse_int=number, parse_float=number)
    except ValueError:
        if len(text) > _MAX_LOOSE:
            raise
    import json5  # It is hundreds of times slower.

    def integer(digits: str, base: int = 10) -> Any:
        return number(digits) if number else int(digits, base)

    return json5.loads(text, parse_int=integer, parse_float=number)


def _lines(path: Path, text: str) -> dict[Place, int]:
    """Neither parser tells where a part stands, so the text that they accepted is walked."""
    lines: dict[Place, int] = {}
    place: list[str | int] = []
    line, position, wants_key = 1, 0, False
    for found in _TOKEN.finditer(text):
        token = found[0]
        line += text.count("\n", position, found.start())
        position = found.start()
        if token[0] == "/":
            continue
        if escape := _BAD_ESCAPE.match(token):
            raise _lone_backslash(path, line, escape[1])
        if token in ("}", "]"):
            place.pop()
            wants_key = False
        elif token == "," and isinstance(place[-1], int):
            place[-1] += 1
        elif token == ",":
            wants_key = True
        elif wants_key:
            place[-1], wants_key = _loads(token) if token[0] in "\"'" else token, False
            if first := lines.get(tuple(place)):
                cause = f"{path}:{line}: the key {place[-1]!r} is already on line {first}."
                raise PolicyError(cause, "Rename one, or join the two.")
            lines[tuple(place)] = line
        else:
            lines.setdefault(tuple(place), line)
            if token in ("{", "["):
                wants_key = token == "{"
                place.append("" if wants_key else 0)
    return lines


def _lone_backslash(path: Path, line: int, escape: str) -> PolicyError:
    cause = f"{path}:{line}: JSON takes a backslash for an escape, and {escape} is none."
    return PolicyError(cause, f"{BACKSLASHES}.")


def _explain(path: Path, text: str, error: Exception) -> PolicyError:
    if isinstance(error, RecursionError):
        return PolicyError(f"{path} is nested too deeply.", "Flatten it.")
    said = re.fullmatch(r"<string>:(\d+) (.*)", str(error), re.DOTALL)
    line = int(said[1]) if said else getattr(error, "lineno", 1)
    problem = said[2] if said else getattr(error, "msg", error)
    source = (*text.split("\n"), "")[line - 1]
    cause, _, remedy = fault_in_line(text, line).partition(". ")
    if not cause and (escape := _BAD_ESCAPE.match(source)):
        cause, remedy = f"{escape[1]} is no escape", BACKSLASHES
    cause = f"{path}:{line}: this is not valid JSON: {cause or problem}."
    return NotJson(cause, f"{remedy or 'Check the commas, quotes and brackets there'}.")
