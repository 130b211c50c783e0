"""A launch line, read as a POSIX shell reads it, though nothing in it is expanded."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from toolwitness.errors import UsageError

_WORD = re.compile(r"""#.*|(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\])++|\S""", re.DOTALL)
_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?[<>].*")
_TYPOGRAPHIC = re.compile("(?:^|=)[\u2018\u201c\u201e\u2013\u2014]")
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff]|\x1b\[[0-9;]*m")
# A bullet, a number or a check box; then a shell's prompt.
_LEAD = re.compile(
    r"(?:(?:[-*+\u2022]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?`?"
    r"(?:(?:\(\S+\) )?(?:\S+@\S+ ?\S*?|PS(?: [^>]*)?|[A-Z]:\\[^>]*|~\S*)??[$%>\u276f]\s+)?"
)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[\w ]*$", re.MULTILINE)
_NOT_A_PROGRAM = re.compile(r"[A-Z][a-z]+(?: |$)|[^\s=/]*[,;:](?!//|\\)|\S+\t|\[.*\]\(|[-=*_]{2}")


def without_fences(text: str) -> str:
    return _FENCE.sub("", text)


def refuse_other_text(line: str, directory: Path) -> None:
    """A title, a label or a table's row would otherwise be run as a command."""
    first = line.split()[0]
    if _NOT_A_PROGRAM.match(line) and not (
        shutil.which(first) or os.path.exists(directory / first)
    ):
        remedy = "Start a remark with #. Give a table a header, such as name,command."
        raise UsageError("This reads as text or a table's row, not as a launch line.", remedy)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that names a target, with its number. A backslash continues a line."""
    held: list[str] = []
    for number, line in enumerate([*_INVISIBLE.sub("", text).split("\n"), ""], 1):
        line = line.strip()
        if not held and (not line or line.startswith("#")):
            continue
        held.append(line.removesuffix("\\").strip())
        if not line.endswith("\\"):
            yield number - len(held) + 1, " ".join(held).strip()
            held = []


def bare(line: str) -> str:
    """Without what Markdown or a terminal put around it."""
    lead = "".join(_LEAD.findall(line)[:1])
    return re.sub(r"`(\s+#.*)?$", "", line[len(lead) :]) if "`" in lead else line[len(lead) :]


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
        if word.startswith("`") or word.endswith("`"):
            raise UsageError("A word has a backtick, but no shell runs here.", "Remove it.")
        if _TYPOGRAPHIC.search(word) and word[0] not in "'\"":
            cause = "A word starts with a typographic quote or dash."
            raise UsageError(cause, "Type plain quotes and hyphens.")
        words += shlex.split(word) or [word]
    return words
