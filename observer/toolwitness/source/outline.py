"""What the readers of both languages build: blocks, with positions in the file that runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from typing import Literal

from toolwitness_policies.inside import Comparison, Operation

Position = tuple[int, int]
"""A line from 1, and a column from 0."""
Value = str | int | float | bool | None
Kind = Literal["function", "branch", "loop", "handler", "rest"]

MAX_BLOCKS = 20_000
MAX_CONSTANTS = 24
_MAX_OPERATIONS = 60
_MAX_WORDS = 160
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "in": "not in"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Unreadable(Exception):
    """Its text follows the file's name in a sentence."""


@dataclass(frozen=True)
class Condition:
    """Each comparison is turned so that making it true leads towards the block.

    The operators are `==`, `!=`, `<`, `<=`, `>`, `>=`, `in` and `not in` (one comparison for each
    member), and `contains`, `startswith` and `endswith`, each also after `not `. A bare name is
    compared with True.
    """

    text: str = ""
    compared: tuple[Comparison, ...] = ()


def condition(text: str, compared: Iterable[Comparison] = ()) -> Condition:
    return Condition(brief(text), tuple(dict.fromkeys(compared))[:MAX_CONSTANTS])


def brief(text: str) -> str:
    words = " ".join(text[: 20 * _MAX_WORDS].split())
    words = words.encode(errors="replace").decode()
    # Cut between words: half of a secret could not be masked.
    return words if len(words) <= _MAX_WORDS else words[:_MAX_WORDS].rpartition(" ")[0] + " ..."


def comparisons(name: str, operator: str, values: Iterable[Value]) -> list[Comparison]:
    return [
        Comparison(name=brief(name), operator=operator, value=value)
        for value in values
        if name and _can_be_stored(value)
    ]


def opposite(compared: Iterable[Comparison]) -> list[Comparison]:
    def turned(operator: str) -> str:
        plain = operator.removeprefix("not ")
        return _OPPOSITES.get(operator) or (plain if plain != operator else f"not {plain}")

    return [Comparison(name=c.name, operator=turned(c.operator), value=c.value) for c in compared]


def _can_be_stored(value: Value) -> bool:
    if isinstance(value, str):
        return len(value) <= _MAX_WORDS and not any("\ud800" <= c <= "\udfff" for c in value)
    return value is None or (abs(value) < 2**63 and isfinite(value))


@dataclass(eq=False, kw_only=True)
class Draft:
    kind: Kind
    start: Position
    end: Position
    head: Position
    around: "Draft | None"
    condition: Condition = field(default_factory=Condition)
    name: str = ""
    operations: list[tuple[Operation, Position]] = field(default_factory=list)
    picks: tuple[Comparison, ...] = ()

    def pick_by(self, test: Condition) -> None:
        self.picks = tuple(dict.fromkeys((*self.picks, *test.compared)))[:MAX_CONSTANTS]

    def note(self, operation: Operation | None, at: Position) -> None:
        if operation and len(self.operations) < _MAX_OPERATIONS * (2 if operation.deed else 1):
            self.operations.append((operation, at))


class Outline:
    """Blocks in the order in which they were opened, so each comes after the one around it."""

    def __init__(self) -> None:
        self.drafts: dict[Position, Draft] = {}

    def add(self, draft: Draft) -> Draft:
        """Two blocks that start at one position have one id, so the outer stands for both."""
        if len(self.drafts) >= MAX_BLOCKS:
            raise Unreadable(f"has more than {MAX_BLOCKS:,} blocks")
        return self.drafts.setdefault(draft.start, draft)
