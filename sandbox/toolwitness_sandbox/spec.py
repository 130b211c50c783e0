"""What a caller asks of the sandbox."""

from dataclasses import dataclass, field
from typing import Literal

from toolwitness_sandbox.effects import Described, Variation

WORKSPACE = "/workspace"
HOME = "/home/user"
USER = "user"
USER_ID = 1000
TRACER = "/run/toolwitness"
"""Holds code of ours in some cells. As with all code, reading it is no effect."""
MAX_LOADED = 30_000
"""A cell that names this many paths of code may have used more."""


@dataclass(frozen=True, kw_only=True)
class Program:
    """A command as the user gave it."""

    command: tuple[str, ...]
    directory: str
    """The host folder that relative paths in the command start from."""
    env: dict[str, str] = field(default_factory=dict)
    mounts: tuple[str, ...] = ()
    """Host paths to expose, copy-on-write, at their own paths."""
    installation: tuple[str, ...] = ()
    """More host folders that hold the program's own code."""
    workdir: str | None = None
    """Where to start in the cell, if not in the workspace."""
    expose_credentials: bool = False
    image: str | None = None
    entrypoint: str | None = None
    """Replaces the image's own; `command` is then its arguments."""
    pull: bool = False
    covered: tuple[str, ...] = ()
    """Places where the user's own run would hide the image's files under a volume."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A program resolved to what runs in a cell, and what the cell must see for that."""

    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    workdir: str = WORKSPACE
    installation: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """Credential files inside those folders that the cell does not get."""
    folders: tuple[str, ...] = ()
    """Data folders that the arguments or the environment name, as the cell sees them."""
    stand_ins: tuple[str, ...] = ()
    """Folders that the cell would otherwise lack. The world seeds one at each path."""
    empty_folders: tuple[str, ...] = ()
    """Folders that need only exist, such as the one that holds a named database."""
    expose_credentials: bool = False
    """Copied folders keep their credential files too."""
    system: str | None = None
    """A folder with an image's filesystem, which takes the place of the machine's programs."""
    notices: tuple[str, ...] = ()
    """What the user should know about this choice."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A file, folder or link in a cell. Missing parent folders are implied."""

    path: str
    kind: Literal["file", "folder", "link"] = "file"
    content: bytes = b""
    target: str = ""
    mode: int | None = None
    modified: float | None = None


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What every cell starts with."""

    entries: tuple[Entry, ...] = ()
    copies: tuple[tuple[str, str], ...] = ()
    """Pairs of a host folder and the path of its private copy in the cell."""
    private: tuple[str, ...] = ()
    """Folders in which reading a file is told from only opening it."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    memory_bytes: int = 4 << 30
    tasks: int = 1024
    disk_bytes: int = 1 << 30
    line_bytes: int = 32 << 20
    output_bytes: int = 512 << 20
    seconds: float = 1800.0


@dataclass(frozen=True, kw_only=True)
class Stub:
    url: str
    """A glob over the URL. Without a `?` in it, the query is not compared.

    A segment such as `{id}` matches one segment.
    """
    method: str | None = None
    request_body: str = ""
    """A glob that some part of the request's body must match."""
    times: int | None = None
    """How many requests it answers in one window. Later ones go to the next match."""
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One of an API description."""

    described: Described
    stub: Stub | None = None
    """None if the description gives no reply that is better than the default."""


Fault = Literal["error", "reset", "garbage", "redirect"]


@dataclass(frozen=True, kw_only=True)
class Upstream:
    """How the tap answers. It forwards nothing."""

    stubs: tuple[Stub, ...] = ()
    """The first that matches wins."""
    learnt: tuple[Stub, ...] = ()
    """Our own guesses, for the requests that `stubs` leave."""
    has_descriptions: bool = False
    """The tap asks about each request, so the cell must be given something to `consult`."""
    variation: Variation | None = None
    fault: Fault | None = None
    fault_hosts: tuple[str, ...] = ()
    """The hosts that fail; empty for all."""
    redirect_to: str = ""
    loopback_ports: tuple[int, ...] = ()
    """Loopback ports that the tap answers as it does a remote host."""


@dataclass(frozen=True, kw_only=True)
class Service:
    """A real program beside the cell, reachable from it only through a loopback port."""

    name: str
    preset: Literal["postgres", "redis"] | None = None
    port: int | None = None
    init: str = ""
    """SQL or Redis commands that seed a preset."""
    user: str | None = None
    database: str | None = None
    command: tuple[str, ...] = ()
    ready: tuple[str, ...] = ()
    snapshot: tuple[str, ...] = ()
    directory: str = ""
    """The host folder that relative paths in those commands start from."""
