"""Reading another program's command line, as far as its first argument that is not an option."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from toolwitness.errors import UsageError


@dataclass(frozen=True)
class Options:
    given: tuple[tuple[str, str], ...]
    rest: tuple[str, ...]

    def all(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names]

    def last(self, *names: str) -> str | None:
        return next(reversed(self.all(*names)), None)


def read_options(
    program: str,
    words: Sequence[str],
    with_value: Collection[str],
    aliases: Mapping[str, str] | None = None,
) -> Options:
    """An option that is not in `with_value` or `aliases` is taken to be a switch."""
    aliases = aliases or {}
    given: list[tuple[str, str]] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        name, equals, value = word.partition("=")
        if name not in aliases and word[:2] in aliases:
            name, equals, value = word[:2], "=", word[2:]
        name = aliases.get(name, name)
        if not equals and (name in with_value or name in aliases.values()):
            if not rest:
                raise UsageError(f"{program}'s option {word} has no value.", "Give it one.")
            value = rest.pop(0)
        given.append((name, value))
    return Options(tuple(given), tuple(rest))


def split_value(option: str, value: str) -> tuple[str, ...]:
    """The words of an option whose value is itself a command line."""
    try:
        return tuple(shlex.split(value))
    except ValueError as error:
        cause = f"The value of {option} cannot be split into words: {error}."
        raise UsageError(cause, "Check its quotes.") from None
