"""Short strings that a regular expression is likely to match. The caller checks them.

Python has no public parser for patterns. Libraries such as rstr use this private one too.
"""

import re
import string
import warnings
from collections.abc import Iterator
from contextlib import suppress
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_MAX_LENGTH = 4096
_MAX_LINE = 300
_ALPHABET = (
    string.ascii_lowercase + "1234567890" + string.ascii_uppercase + string.punctuation + " "
)
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_UNWRITABLE = (re.error, RecursionError, OverflowError, ValueError)
_PYTHON_SPELLING = (
    (r"\(\?<(?=\w)", "(?P<"),
    (r"\\p\{Lu\}", "A"),
    (r"\\p\{N\w*\}", r"\\d"),
    (r"\\[pP]\{[^}]*\}", "a"),
    (r"\[\^\]", "."),
)


def strings_matching(pattern: str, least: int) -> Iterator[str]:
    """Several tries, with repeats of different lengths. `least` is the shortest length wanted."""
    with suppress(*_UNWRITABLE):
        tree = _parsed(pattern)
        for turn in range(4):
            shortest = _Writer(turn, 0).write(tree)
            for spare in dict.fromkeys((max(3, least - len(shortest)), least - len(shortest), 0)):
                yield _Writer(turn, spare).write(tree)
            yield shortest.ljust(least, "a")
            yield shortest.rjust(least, "a")


def full_matches(pattern: str) -> Iterator[str]:
    """With every optional part, and each of the first alternatives."""
    with suppress(*_UNWRITABLE):
        tree = _parsed(pattern)
        yield from (
            _Writer(turn, 0, each=1).write(tree) for turn in range(3 if "|" in pattern else 2)
        )
        if "\\b" in pattern:  # An optional part may have filled the gap between two words.
            yield _Writer(0, 0).write(tree)


def _parsed(pattern: str) -> Any:
    for foreign, own in _PYTHON_SPELLING:
        pattern = re.sub(foreign, own, pattern[:_MAX_LENGTH])
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(pattern)


class _Writer:
    def __init__(self, turn: int, spare: int, each: int = 0) -> None:
        self._each = each
        self._turn = turn
        self._spare = spare
        self._work = _MAX_LINE if each else 4 * _MAX_LENGTH
        self._groups: dict[int, str] = {}

    def write(self, tree: Any) -> str:
        self._work -= len(tree) + 1
        if self._work < 0:
            raise OverflowError
        return "".join(self._piece(str(operator), operand) for operator, operand in tree)

    def _piece(self, operator: str, operand: Any) -> str:
        match operator:
            case "LITERAL":
                return chr(operand)
            case "ANY":
                return self._one_of([("NEGATE", None)])
            case "NOT_LITERAL":
                return self._one_of([("NEGATE", None), ("LITERAL", operand)])
            case "IN":
                return self._one_of([(str(kind), value) for kind, value in operand])
            case "BRANCH":
                return self.write(operand[1][self._turn % len(operand[1])])
            case "SUBPATTERN":
                self._groups[operand[0]] = self.write(operand[3])
                return self._groups[operand[0]]
            case "GROUPREF":
                return self._groups.get(operand, "")[:_MAX_LENGTH]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeat(*operand)
            case "ASSERT" if self._turn % 2:
                # Writing out a look-ahead meets rules such as "has a digit somewhere".
                return self.write(operand[1])
        return ""

    def _repeat(self, least: int, most: int, tree: Any) -> str:
        pieces = [self.write(tree) for _ in range(max(least, min(self._each, most)))]
        while self._spare > 0 and len(pieces) < most:
            self._spare -= 1
            pieces.append(self.write(tree))
            self._spare -= max(len(pieces[-1]) - 1, 0)
        return "".join(pieces)

    def _one_of(self, members: list[tuple[str, Any]]) -> str:
        negated = members[0][0] == "NEGATE"
        named = [
            chr(v if k == "LITERAL" else v[0]) for k, v in members if k in ("LITERAL", "RANGE")
        ]
        self._work -= len(members) // 8
        if self._each and all(kind == "LITERAL" for kind, _ in members):
            return named[self._turn % len(named)]
        allowed = (
            letter
            for letter in (*_ALPHABET[self._turn :], *_ALPHABET[: self._turn], *named)
            if any(_holds(kind, value, letter) for kind, value in members) != negated
        )
        return next(allowed, "")


def _holds(kind: str, value: Any, letter: str) -> bool:
    if kind == "CATEGORY":
        name = str(value)
        return bool(re.match(_CATEGORIES[name.rpartition("_")[2]], letter)) != ("_NOT_" in name)
    if kind == "RANGE":
        return bool(value[0] <= ord(letter) <= value[1])
    return kind == "LITERAL" and value == ord(letter)
