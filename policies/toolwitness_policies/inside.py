"""What the tracer says of a server's own code. The server can forge all of it: it is a guide."""

from dataclasses import dataclass, field
from typing import Literal

Deed = Literal["writes", "deletes", "sends", "runs"]
SiteKind = Literal["file", "absent", "program", "network", "sql"]
"""`absent` is a path that was tested for, and not there."""


@dataclass(frozen=True, kw_only=True)
class Place:
    """A line as its author sees it: after source maps, and relative to the server's own root."""

    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A constant in a condition: `loan.age > 365` has the name `age`."""

    name: str
    operator: str
    value: str | int | float | bool | None


@dataclass(frozen=True, kw_only=True)
class Operation:
    """A call or an SQL literal, as read from the source."""

    name: str
    """What is called, as written: `os.remove`, `self.save`. For SQL, the statement's start."""
    line: int
    deed: Deed | None = None
    """None unless it is SQL or a function of the runtime: it may be one of the server's own."""
    method: str = ""
    host: str = ""
    """These two are what the call spells out of a request."""


@dataclass(frozen=True, kw_only=True)
class Block:
    """A function's body, or a branch of it."""

    id: str
    """`FILE:LINE:COLUMN` of its first statement in the file that runs. Columns count from 0."""
    place: Place
    last_line: int
    function: str
    """The id of the block that is its function's body."""
    parent: str = ""
    """The id of the block around it, in the same function."""
    condition: str = ""
    compared: tuple[Comparison, ...] = ()
    kind: Literal["function", "branch", "loop", "handler", "rest"] = "branch"
    """A `handler` catches an error. The `rest` of a block is what follows an early exit."""
    head: int = 0
    """The line of its condition, or of its function's name."""
    name: str = ""
    """Only for a function's body: the function's name, if it has one."""
    within: str = ""
    """Only for a function's body: the id of the block that defines the function, if any."""
    operations: tuple[Operation, ...] = ()
    """Its own, without those of the blocks in it."""
    picks: tuple[Comparison, ...] = ()
    """What it picks items from a list by, as with `filter` or a comprehension's `if`."""


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where the server's own code caused an effect."""

    kind: SiteKind
    subject: str
    """An absolute path, a program, a host or a statement."""
    deed: Deed | None = None
    """None for a read."""
    stack: tuple[str, ...] = ()
    """`FILE:LINE:COLUMN` of each frame of own code, the innermost first."""


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A field that the code looked for in an upstream reply, and did not find or accept."""

    path: tuple[str | int, ...]
    type: str = ""
    """A JSON type, if the code showed one, or `map` if it went through an object's keys."""
    found: bool = False
    """It is instead one of the last fields that the code did find, so it may explain a failure."""
    reply: tuple[int, int] = (0, 0)
    """The length of the reply's text, and how many of that length the step had parsed before."""


@dataclass(frozen=True, kw_only=True)
class Inside:
    """What ran during one step."""

    blocks: tuple[str, ...] = ()
    sites: tuple[Site, ...] = ()
    wanted: tuple[Wanted, ...] = ()
    hurried: bool = False
    """A sleep of the server's was cut short, so the step took less time than it would have."""


@dataclass(frozen=True, kw_only=True)
class Code:
    """The server's own files that were seen to run."""

    blocks: tuple[Block, ...] = ()
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each file that a place names."""
    places: dict[str, Place] = field(default_factory=dict)
    """For the frames of sites in a file with a source map. Any other frame is its own place."""
    rebuilt: tuple[str, ...] = ()
    """Sources that were not shipped: each of their lines holds what it was compiled to."""
    unread: tuple[str, ...] = ()
    """Why each file that ran, and has no blocks, has none."""
    absent: str = ""
    """Why there is none, for a reader."""
