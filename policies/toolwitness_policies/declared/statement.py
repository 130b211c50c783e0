"""A declaration, with the words and the place in which it was made."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Statement(Generic[T]):
    value: T
    text: str
    source: str
    inferred: bool = False
    """Read out of prose or a command line, not stated as a scope."""
    routine: bool = False
    """Almost any tool makes it, so it is no promise about what this one does."""
