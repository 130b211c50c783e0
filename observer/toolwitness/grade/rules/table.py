"""What rule tables are made of.

A check takes items from a source and puts each to a test. A test answers with the problem as
text, with None if the item shows nothing either way, and with anything else for a pass. So
`value > 0 or "is not positive"` is a whole test.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from toolwitness.grade.recording import Exchange, Received, Recording
from toolwitness.grade.result import Level

Span = tuple[str, str]
"""The first and the last revision that has a rule."""
Test = Callable[[Any], object]
Witness = Exchange | Received

R2411, R2503, R2506, R2511, R2607 = (
    "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28",
)  # fmt: skip
ALL: Span = (R2411, R2607)
HANDSHAKE: Span = (R2411, R2511)
STATELESS: Span = (R2607, R2607)


def since(revision: str) -> Span:
    return revision, R2607


def only(revision: str) -> Span:
    return revision, revision


class Item(NamedTuple):
    value: Any
    witness: Witness | None
    name: str
    """What a sentence about it starts with: "tool `search`"."""


class Finding(NamedTuple):
    item: Item
    problem: str | None


@dataclass(frozen=True)
class Source:
    find: Callable[[Recording], Iterable[Item]]
    lack: str
    """Why there was nothing to test, if it finds nothing."""

    def where(self, keep: Callable[[Any], object], lack: str) -> "Source":
        return Source(lambda r: (item for item in self.find(r) if keep(item.value)), lack)

    def into(self, parts: Callable[[Any], Iterable[Any]], name: str, lack: str) -> "Source":
        """The parts of each item. `{}` in their name stands for the item's."""
        return Source(
            lambda r: (
                Item(part, item.witness, name.replace("{}", item.name))
                for item in self.find(r)
                for part in parts(item.value)
            ),
            lack,
        )

    def __add__(self, other: "Source") -> "Source":
        return Source(lambda r: (*self.find(r), *other.find(r)), self.lack)


@dataclass(frozen=True)
class Check:
    source: Source
    test: Callable[[Any, Recording], object]
    undecided: str = "What the server did shows nothing either way."
    """Why there is no verdict, if the test gave none for any item."""

    def __call__(self, recording: Recording) -> Iterator[Finding]:
        for item in self.source.find(recording):
            answer = self.test(item.value, recording)
            if answer is not None:
                yield Finding(item, answer if isinstance(answer, str) and answer else None)


def each(source: Source, test: Test) -> Check:
    return Check(source, lambda value, _: test(value))


def in_context(
    source: Source, test: Callable[[Any, Recording], object], undecided: str = Check.undecided
) -> Check:
    """For a test that must see the rest of the recording."""
    return Check(source, test, undecided)


@dataclass(frozen=True)
class Need:
    met: Callable[[Recording], object]
    otherwise: str


@dataclass(frozen=True)
class Rule:
    id: str
    level: Level
    span: Span
    clause: str
    """A page and an anchor in the newest revision of the span."""
    requirement: str
    check: Check
    needs: tuple[Need, ...] = ()

    @property
    def section(self) -> str:
        return self.id.partition(".")[0]

    def covers(self, revision: str) -> bool:
        return self.span[0] <= revision <= self.span[1]


def must(name: str, span: Span, clause: str, requirement: str, check: Check) -> Rule:
    return Rule(name, "MUST", span, clause, requirement, check)


def should(name: str, span: Span, clause: str, requirement: str, check: Check) -> Rule:
    return Rule(name, "SHOULD", span, clause, requirement, check)


def may(name: str, span: Span, clause: str, requirement: str, seen: Source) -> Rule:
    """It passes if the server was seen to take the option up, and else does not apply."""
    return Rule(name, "MAY", span, clause, requirement, each(seen, lambda _: True))


def given(need: Need, *rules: Rule) -> list[Rule]:
    return [replace(rule, needs=(need, *rule.needs)) for rule in rules]


def section(name: str, *rules: Rule) -> list[Rule]:
    return [replace(rule, id=f"{name}.{rule.id}") for rule in rules]
