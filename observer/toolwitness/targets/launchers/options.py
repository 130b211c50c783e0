"""Reading another program's command line, as far as its first argument that is not an option."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from toolwitness.errors import UsageError


@dataclass(frozen=True)
class Options:
    given: tuple[tuple[str, str], ...]
    """Each under its first name. A switch has an empty value."""
    rest: tuple[str, ...]

    def all(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names]

    def last(self, *names: str) -> str | None:
        return next(reversed(self.all(*names)), None)

    def words(self, grammar: str) -> list[str]:
        """Those that the grammar has, to pass on."""
        known = _spellings(grammar)
        return [f"{name}={value}" if value else name for name, value in self.given if name in known]


def read_options(
    program: str, words: Sequence[str], grammar: str, *, anywhere: bool = False
) -> Options:
    """`grammar` lists the options, as in `--quiet,-q --python,-p=`, where `=` marks a value.

    Any other is refused: whether it takes a value decides which word names the code to run.
    With `anywhere`, options may follow arguments too, up to a `--`.
    """
    known = _spellings(grammar)
    given: list[tuple[str, str]] = []
    arguments: list[str] = []
    rest = list(words)
    while rest and (anywhere or _is_option(rest[0])):
        word = rest.pop(0)
        if word == "--":
            break
        if not _is_option(word):
            arguments.append(word)
            continue
        spelling, equals, value = word.partition("=")
        if spelling not in known and word[:2] in known:
            spelling = word[:2]
            if known[spelling][1]:
                equals, value = "=", word[2:]
            else:
                equals, value = "", ""
                rest.insert(0, f"-{word[2:]}")
        if spelling not in known:
            near = "".join(
                f"Did you mean {n}? " for n in get_close_matches(spelling, known, 1, 0.8)
            )
            raise UsageError(
                f"toolwitness cannot follow the option {spelling} of {program}, "
                "so it cannot tell which code would run.",
                f"{near}Leave it out, or install the server and audit its own program.",
            )
        name, takes_value = known[spelling]
        if takes_value and not equals:
            if not rest:
                raise UsageError(f"{program}'s option {word} has no value.", "Give it one.")
            value = rest.pop(0)
        given.append((name, value))
    return Options(tuple(given), (*arguments, *rest))


def split_value(option: str, value: str) -> tuple[str, ...]:
    """The words of an option whose value is itself a command line."""
    try:
        return tuple(shlex.split(value))
    except ValueError as error:
        cause = f"The value of {option} cannot be split into words: {error}."
        raise UsageError(cause, "Check its quotes.") from None


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _spellings(grammar: str) -> dict[str, tuple[str, bool]]:
    """For each, the option's first name and whether it takes a value."""
    options = [(entry.rstrip("=").split(","), entry.endswith("=")) for entry in grammar.split()]
    return {name: (names[0], takes_value) for names, takes_value in options for name in names}
