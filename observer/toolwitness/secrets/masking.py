"""Taking a target's secrets out of plain data and errors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from toolwitness.errors import ToolwitnessError
from toolwitness.secrets.files import in_files, named_code
from toolwitness.secrets.given import Secret, in_target, named
from toolwitness.secrets.masker import Masker
from toolwitness.secrets.quoted import in_data
from toolwitness.secrets.shapes import PLACEHOLDER
from toolwitness.settings import Target

T = TypeVar("T")
E = TypeVar("E", bound=ToolwitnessError)

Pairs = Iterable[tuple[str, str]]

SHORTEST = 4
"""A shorter secret is masked only after a label, or it would be found all over the evidence."""
_A_VOCABULARY = 12
_DOTTED = re.compile(r"[a-z]{1,20}(?:\.(?:[a-z]{1,20}|\d{1,3})){1,12}")


def mask(value: T, target: Target, code: Sequence[str] = ()) -> T:
    """Any text, JSON value or dataclass. `code` is the server's installation, if that is known."""
    if isinstance(value, Target):
        return Masker(named(in_target(target))).apply(value)
    from_files = in_files(target, code or named_code(target))
    secrets = gather(in_target(target), from_files, in_data(value))
    short = {secret.value for secret in secrets if len(secret.value) < SHORTEST}
    return Masker(secrets, ordinary=short).apply(value)


def gather(given: Pairs, from_files: Pairs, shown: Pairs) -> list[Secret]:
    """What the evidence shows is added, unless it is only another form of a known secret."""
    known, shown = [*given, *_without_vocabulary([*from_files])], _without_vocabulary([*shown])
    masker = Masker(named(known))
    new = (pair for pair in shown if not PLACEHOLDER.fullmatch(masker.apply(pair[1])))
    return named([*known, *new])


def _without_vocabulary(found: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """A design system or a lexer has many tokens like `button.hover.color`. One may be a secret."""
    names = {pair for pair in found if pair[0].lower() == "token" and _DOTTED.fullmatch(pair[1])}
    return [pair for pair in found if pair not in names or len(names) < _A_VOCABULARY]


def mask_error(error: E, target: Target, code: Sequence[str] = ()) -> E:
    """An error may quote the command, or a server that printed its key."""
    error.args = mask((error.cause, error.remedy, error.detail), target, code)
    error.cause, error.remedy, error.detail = error.args
    return error


@contextmanager
def masked_errors(target: Target) -> Iterator[None]:
    try:
        yield
    except ToolwitnessError as error:
        raise mask_error(error, target) from None
