"""What a backend offers. Several cells may live at once, each driven by its own thread."""

import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from toolwitness_sandbox.effects import Timer, Window
from toolwitness_sandbox.spec import (
    Contents,
    Entry,
    Launch,
    Limits,
    Operation,
    Program,
    Service,
    Upstream,
)


class Dialogue(Protocol):
    """A connection on which each request is answered by one line."""

    def ask(self, request: bytes, seconds: float, limit: int) -> bytes:
        """What came in that time. It lacks its newline if it was cut short, or passed the limit."""

    def ask_ahead(self, request: bytes, seconds: float, limit: int) -> None:
        """The next `ask` will be this one, once the cell has been observed. That saves it time."""

    def close(self) -> None: ...


class Cell(Protocol):
    """One run of a program, in a fresh container."""

    def write(self, data: bytes) -> None:
        """Queue bytes for the program's stdin. Never blocks on the program."""

    def read_line(self, timeout: float) -> bytes | None:
        """The next line of stdout, None after the timeout, and `b""` at its end."""

    def stderr(self) -> str:
        """The end of what the program has written to stderr."""

    def connect(self, port: int) -> socket.socket:
        """A stream to a loopback port in the cell, or ConnectionRefusedError. Not an effect."""

    def dial(self, port: int) -> Dialogue:
        """As `connect`, at a third of the cost for each answer."""

    def observe(self, *, at_least: float = 0.0, at_most: float = 2.0) -> Window:
        """Wait until the cell is quiet, close the current window and open the next."""

    def timers(self) -> tuple[Timer, ...]:
        """What the cell has scheduled now."""

    def rest(self) -> float:
        """Seconds in which it is certain to do nothing unless it is addressed. 0 if in doubt."""

    def watches_files(self) -> bool:
        """Whether it would hear of what `plant` and `restore` do."""

    def loaded(self) -> tuple[str, ...]:
        """The paths of code that were read, run or looked for, which are no effects.

        A folder that was listed ends with a slash. Empty if the sensor has failed.
        """

    def set_upstream(self, upstream: Upstream) -> None: ...

    def plant(self, entries: Sequence[Entry]) -> None:
        """Put entries in the cell, over whatever is there. Not an effect."""

    def restore(self, paths: Sequence[str]) -> None:
        """Return paths, with all below them, to what the cell started with. Not an effect.

        A file that the program holds open is left as it is.
        """

    def collect(self, path: str) -> list[Entry]:
        """The file at a path, or all below a folder. Bounded; works until `close`."""

    def stop(self, grace: float = 2.0) -> Window:
        """Close stdin, then terminate, then kill, and return the last window."""

    def close(self) -> None:
        """Kill whatever is left and free the cell. Safe to repeat."""


class ServerCell(Cell, Protocol):
    """A cell as the observer holds it. A service's cell asks nothing."""

    def consult(self, describe: Callable[[str, str], Operation | None]) -> None:
        """Have the tap's questions answered, each a method and a URL, until the cell closes."""


class Template(Protocol):
    """A launch and its world, from which equal cells are made."""

    def start(
        self, upstream: Upstream, env: Mapping[str, str] | None = None, more: Sequence[Entry] = ()
    ) -> ServerCell:
        """Start the program, with `more` planted first. Its first window is open from then."""


class Sandbox(Protocol):
    name: str

    def resolve(self, program: Program) -> Launch:
        """Find the program and its installation, without running any of it."""

    def prepare(
        self, launch: Launch, contents: Contents, limits: Limits, services: Sequence[Service] = ()
    ) -> Template: ...

    def close(self) -> None:
        """End every cell and worker. Safe to repeat, and from any thread."""
