"""A launch line, read as a POSIX shell reads it, though nothing in it is expanded."""

import re
import shlex
from collections.abc import Iterator

from toolwitness.errors import UsageError

_WORD = re.compile(r"""#.*|(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\])++|\S""", re.DOTALL)
_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?[<>].*")
_TYPOGRAPHIC = re.compile("(?:^|=)[\u2018\u201c\u201e\u2013\u2014]")
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff]|\x1b\[[0-9;]*m")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that names a target, with its number. A backslash continues a line."""
    held: list[str] = []
    for number, line in enumerate([*_INVISIBLE.sub("", text).split("\n"), ""], 1):
        line = line.strip()
        if not held and (not line or line.startswith(("#", "```"))):
            continue
        held.append(line.removesuffix("\\").strip())
        if not line.endswith("\\"):
            yield number - len(held) + 1, " ".join(held).removeprefix("$ ").strip()
            held = []


def words_of(line: str) -> list[str]:
    words = []
    for word in _WORD.findall(line):
        # Unlike shlex's, a comment starts only with a word: `git+URL#subdirectory=x` is none.
        if word.startswith("#"):
            break
        if word in ("'", '"', "\\"):
            raise UsageError(f"A {word} is not closed.", "Close it, or put a backslash before it.")
        if _OPERATOR.fullmatch(word):
            remedy = "Fill in a placeholder; for shell syntax, write sh -c '...'."
            raise UsageError("A word starts with <, >, |, & or ; but no shell runs here.", remedy)
        if _TYPOGRAPHIC.search(word) and word[0] not in "'\"":
            cause = "A word starts with a typographic quote or dash."
            raise UsageError(cause, "Type plain quotes and hyphens.")
        words += shlex.split(word) or [word]
    return words
