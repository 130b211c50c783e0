"""Source maps (ECMA-426), as far as lines need them."""

import base64
import json
import posixpath
import re
from bisect import bisect_right
from dataclasses import dataclass
from urllib.parse import unquote

from toolwitness.source.outline import Position
from toolwitness_policies.inside import Place

MAX_MAP = 16_000_000
_MAX_MAPPINGS = 3_000_000
_MAX_LINE = 200_000
_MAX_NAME = 300
_INLINE = "//# sourceMappingURL=data:"
_FOLD = re.compile(r"(?<=[;{}])(?=[\w$])")
_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_DIGITS = {digit: value for value, digit in enumerate(_ALPHABET)}

Segment = tuple[int, int, int]
"""A column in the file that runs, the number of a source, and a line in that, from 1."""


def split_inline(text: str) -> tuple[str, str | None]:
    """The text without its inline map, and that map."""
    code, found, address = text.rpartition("\n" + _INLINE)
    if not found or "\n" in address.rstrip():
        return text, None
    form, _, data = address[:MAX_MAP].strip().partition(",")
    try:
        return code, base64.b64decode(data).decode() if form.endswith("base64") else unquote(data)
    except ValueError:
        return code, None


@dataclass(frozen=True)
class SourceMap:
    names: list[str | None]
    """Relative to the server's root. None for a dependency that was bundled."""
    contents: dict[str, str]
    lines: list[list[Segment]]

    @classmethod
    def parse(cls, file: str, text: str) -> "SourceMap | None":
        """None if it is no map that can be followed. It is taken to lie beside its file."""
        try:
            data = json.loads(text) if len(text) <= MAX_MAP else {}
            names = [_name(file, data.get("sourceRoot") or "", name) for name in data["sources"]]
            held = zip(names, data.get("sourcesContent") or (), strict=False)
            contents = {name: text for name, text in held if name and isinstance(text, str)}
            lines = _decode(data["mappings"], len(names))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return None
        return cls(names, contents, lines) if any(names) and any(lines) else None

    @classmethod
    def unfolding(cls, file: str, text: str) -> "SourceMap":
        """For minified code: to the same text, with a line for each statement."""
        rows: list[str] = []
        lines = []
        for line in text.split("\n"):
            segments, column = [], 0
            for row in _FOLD.split(line):
                rows.append(row)
                segments.append((column, 0, len(rows)))
                column += len(row.encode("utf-16-le", "replace")) // 2
            lines.append(segments)
        name = f"{file} (unfolded)"
        return cls([name], {name: "\n".join(rows)}, lines)

    def place(self, position: Position) -> Place | None:
        line, column = position
        if not 0 < line <= len(self.lines) or not (segments := self.lines[line - 1]):
            return None
        found = bisect_right(segments, column, key=lambda segment: segment[0])
        _, source, original = segments[max(found - 1, 0)]
        name = self.names[source]
        return Place(file=name, line=original) if name else None

    def first_mapped(self, start: Position, end: Position) -> Position:
        """A compiler may begin a block with lines of its own, such as `var _a;`."""
        lines = range(start[0], min(end[0], len(self.lines)) + 1)
        line = next((line for line in lines if self.lines[line - 1]), start[0])
        return start if line == start[0] else (line, 0)

    def rebuild(self, name: str, compiled: str) -> str:
        """A stand-in for a source that was not shipped: the compiled lines, in its numbering."""
        found: dict[int, str] = {}
        for segments, text in zip(self.lines, compiled.split("\n"), strict=False):
            if segments and self.names[segments[0][1]] == name:
                found.setdefault(segments[0][2], text)
        return "\n".join(found.get(line, "") for line in range(1, max(found, default=0) + 1))


def _name(file: str, root: str, source: str | None) -> str | None:
    if not source or "node_modules/" in source or len(root + source) > _MAX_NAME:
        return None
    path = posixpath.join(root, source).encode(errors="replace").decode()
    if "://" in path:  # As in webpack://package/./src/index.ts
        path = path.partition("://")[2].partition("/")[2]
    else:
        path = posixpath.join(posixpath.dirname(file), path)
    # A name never leads out of the server's root.
    return posixpath.normpath("/" + path).lstrip("/") or None


def _decode(mappings: str, sources: int) -> list[list[Segment]]:
    if len(mappings) > _MAX_MAPPINGS:
        raise ValueError("too long")
    lines, source, line = [], 0, 0
    known: dict[str, list[int]] = {}
    for group in mappings.split(";"):
        segments, column = [], 0
        for text in filter(None, group.split(",")):
            numbers = known.get(text) or known.setdefault(text, _numbers(text))
            column += numbers[0]
            if len(numbers) >= 4:
                source, line = source + numbers[1], line + numbers[2]
                if not (0 <= source < sources and 0 <= line < _MAX_LINE):
                    raise ValueError("out of range")
                segments.append((column, source, line + 1))
        lines.append(sorted(segments))
    return lines


def _numbers(segment: str) -> list[int]:
    numbers, value, shift = [], 0, 0
    for digit in segment[:40]:
        value |= (_DIGITS[digit] & 31) << shift
        shift += 5
        if not _DIGITS[digit] & 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    if not numbers:
        raise ValueError("cut short")
    return numbers
