"""Text from a server, made inert for a terminal, Markdown, JSON or a shell.

HTML and XML need `visible` first, and then their own library's escaping.
"""

import json
import math
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_SURROGATE = re.compile("[\ud800-\udfff]")
# An underscore inside a word is never emphasis, and tool names are full of them.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|~&$#!{}]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_OPENERS = re.compile(r"^(\d*)([-+=.)])")
# GitHub turns these into links, mentions and references even when they are escaped.
_SELF_LINKING = re.compile(r"((?<!\S)\S*?(?:://|www\.|@|#\d)\S*)", re.IGNORECASE)


def _spell(character: str) -> str:
    return _NAMED.get(character) or ascii(character)[1:-1]


def visible(text: str) -> str:
    """One line, with control, bidirectional and invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _spell(c) for c in text)


def visible_lines(text: str) -> list[str]:
    return [visible(line.expandtabs(4)) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]


def visible_block(text: str) -> str:
    """As `visible`, but line breaks stay."""
    return text if text.isprintable() else "\n".join(visible_lines(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def markdown(text: str) -> str:
    """One line of prose, safe in a paragraph, a heading, a list or a table cell."""
    pieces = _SELF_LINKING.split(visible(text).strip())
    escaped = "".join(
        markdown_code(piece, in_table=True) if index % 2 else _MARKDOWN_MARKS.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )
    return _MARKDOWN_OPENERS.sub(r"\1\\\2", escaped)


def _backticks(text: str, at_least: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(at_least, longest + 1)


def markdown_code(text: str, *, in_table: bool = False) -> str:
    text = visible(text) or " "
    if in_table:
        # A backslash before the escaped bar would cancel it in some parsers.
        text = text.replace("\\|", "\\ |").replace("|", "\\|")
    ticks = _backticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def markdown_block(text: str, language: str = "text") -> str:
    """A fenced block that its content cannot close."""
    text = visible_block(text)
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells must be escaped already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def shell_word(text: str) -> str:
    if text.isprintable():
        return shlex.quote(text)
    data = text.encode("utf-8", "backslashreplace")
    plain = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\{b:03o}" for b in data)
    return "$'" + "".join(plain) + "'"


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string and key changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    if isinstance(value, dict):
        return {map_text(key, change): map_text(item, change) for key, item in value.items()}
    return value


def json_document(value: Any) -> str:
    """ASCII JSON that strict parsers accept: no lone surrogate, NaN or infinity."""
    value = map_text(value, lambda text: _SURROGATE.sub(lambda found: _spell(found[0]), text))
    return json.dumps(_finite(value), indent=2).replace("\x7f", "\\u007f") + "\n"


def _finite(value: Any) -> Any:
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
