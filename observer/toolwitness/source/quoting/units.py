"""What the quoters of both languages build, and what they ask while they spell it out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, Protocol


class Speller(Protocol):
    """Gives what to write for a word. Asking for a name has its definition quoted too."""

    def name(self, name: str, bound: Collection[str]) -> str:
        """`bound` are the names that the unit itself gives a value."""

    def attribute(self, owner: str, name: str) -> str: ...

    def keyword(self, called: str, name: str) -> str: ...

    def string(self, text: str) -> str: ...

    def is_wrapper(self, name: str) -> bool:
        """Whether a decorator is the server's own, and has a part in the calls."""

    def is_for_another_tool(self, test: str) -> bool: ...


@dataclass(eq=False, kw_only=True)
class Unit:
    """Something that can be quoted by itself. A class is quoted without its methods."""

    kind: Literal["import", "value", "class", "function"]
    names: tuple[str, ...]
    lines: range
    holder: "Unit | None"
    """The class or function that it is defined in."""
    show: Callable[[Speller], str]
    origin: str = ""
    """For an import under another name, the first name."""
    closer: str = ""
    """What follows a class's methods."""
