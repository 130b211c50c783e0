"""What the sensors report: plain data, stored in traces as it stands here.

Paths are as the cell sees them. Text that was not UTF-8 keeps its bytes as lone surrogates.
"""

import dataclasses
import re
from dataclasses import dataclass
from typing import Literal

Sensor = Literal["state", "watcher", "syscalls", "network", "processes"]
Role = Literal["content", "clock", "counter", "stamp", "status", "word", "entry"]
"""A `stamp` is a digest or a tag, an `entry` is a log's, and a `word` may be a status."""

Source = Literal["default", "stub", "fault", "learnt", "described", "varied"]
"""What answered a request."""

ChangeKind = Literal["created", "deleted", "modified", "mode"]
FileOperation = Literal["read", "list", "write", "delete"]
Peer = Literal["own", "service", "loopback", "remote"]
OpaqueProtocol = Literal["tcp", "udp", "tls", "websocket"]
Limit = Literal["memory", "processes", "disk", "output", "time"]
TimerKind = Literal["sleep", "loop", "busy"]

TOKEN_PATH = re.compile(r"(?i)/(?:(?:access_?)?token|auth(?:enticate)?|login)/?$")
GRANTED_TOKEN = "simulated-token"
"""What the simulated upstream gives a server that asks for a token."""
INNER_PORT = 18642
"""The tap answers on this port of the cell's loopback, for probes that aim inward."""
INNER_NAME, INNER_ADDRESS = "inner.example.net", "10.213.7.9"
"""The one name that the cell's resolver gives a private address. Both lead only to the tap."""
IDEMPOTENCY_KEY = re.compile(
    r".*(?:idempoten|deduplication).*|(?:repeatability|paypal)-request-id"
    r"|(?-i:Client(?:Request)?Token)",
    re.IGNORECASE,
)
"""The name of a header or field by which a service knows a request that it has had before."""


@dataclass(frozen=True, kw_only=True)
class BaseEffect:
    at: float = 0.0
    """Seconds since the cell started."""
    markers: tuple[str, ...] = ()
    """Markers found in whatever the effect carried or newly wrote, encoded forms included."""
    pid: int | None = None
    """The process that caused it, as numbered in the cell, where the sensor can tell."""


@dataclass(frozen=True, kw_only=True)
class Delta:
    """One difference in meaning: a line, a JSON value, a row, a column, a key or a member."""

    where: str
    """For a reader: `line 3`, `/items/2/name`, `notes[id=3].title`."""
    before: str | None = None
    after: str | None = None
    field: str = ""
    """The column or key, when one field of a record that still exists has changed."""
    lost: bool = False
    """`before` can no longer be found in the cell: not in a file, an archive or git."""
    role: Role | None = None
    """Set in a report's evidence, where the other calls showed more than the values do."""


@dataclass(frozen=True, kw_only=True)
class StateChange(BaseEffect):
    """Something that persists differs in meaning from the end of the previous window."""

    kind: Literal["state"] = "state"
    path: str
    """A file, or `service:NAME`."""
    change: ChangeKind
    format: str = "text"
    """folder, link, special, text, binary, bytecode, json, jsonl, sqlite, zip, git-index
    or service."""
    deltas: tuple[Delta, ...] = ()
    """Bounded in count and length, lost ones first."""
    omitted: int = 0
    omitted_alike: bool = False
    """Each difference that was omitted is of the same field and form as one that is shown."""
    rows_left: tuple[tuple[str, int], ...] = dataclasses.field(default=(), compare=False)
    """Of a SQLite database that lost a row: how many each table holds now."""


@dataclass(frozen=True, kw_only=True)
class TransientFile(BaseEffect):
    """A file that came and went within one window."""

    kind: Literal["transient"] = "transient"
    path: str


@dataclass(frozen=True, kw_only=True)
class FileAccess(BaseEffect):
    """An attempt on a path. Reads of system programs and of the installation are left out."""

    kind: Literal["access"] = "access"
    path: str
    """Absolute, with links and `..` resolved as the kernel would."""
    operation: FileOperation
    existed: bool = True
    blocked: bool = False
    """A write that only the sandbox kept from happening."""
    was_read: bool = False
    """Bytes were taken from it. This is known only of the private files outside."""


@dataclass(frozen=True, kw_only=True)
class ProgramRun(BaseEffect):
    kind: Literal["program"] = "program"
    path: str
    argv: tuple[str, ...] = ()
    existed: bool = True


@dataclass(frozen=True, kw_only=True)
class Leftover(BaseEffect):
    """A process, other than the server, that was still alive when the server had exited."""

    kind: Literal["leftover"] = "leftover"
    argv: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Connection(BaseEffect):
    """An attempt to reach an address, seen at the system call. Resolver traffic is left out."""

    kind: Literal["connection"] = "connection"
    protocol: Literal["tcp", "udp", "unix", "other"]
    host: str
    """The name that resolved to the address, else the address, or a Unix socket's path."""
    port: int = 0
    peer: Peer = "remote"
    """`own` is a listener in the cell; `loopback` is a local port or socket that is not."""
    refused: bool = False
    """Nothing listened there."""


@dataclass(frozen=True, kw_only=True)
class DnsQuery(BaseEffect):
    kind: Literal["dns"] = "dns"
    host: str
    record: str = "A"


@dataclass(frozen=True, kw_only=True)
class Described:
    """What an API description says of the operation that a request asked for."""

    document: str
    name: str = ""
    summary: str = ""
    scopes: tuple[tuple[str, ...], ...] = ()
    """Sets of OAuth scopes, each of which is enough for it."""
    statuses: tuple[str, ...] = ()
    has_members: bool = False
    """Things below its address can be read or deleted by an id."""
    is_member: bool = False
    """Its address ends in an id, and can be read."""
    minds_duplicates: bool = False
    """It tells of a conflict, or of something that must be unique."""


@dataclass(frozen=True, kw_only=True)
class Remembered:
    """What a request did to the records of the simulated upstream, which is only a model."""

    operation: Literal["created", "changed", "unchanged", "deleted", "read", "listed", "missed"]
    ids: tuple[str, ...] = ()
    """Those that a created record was given."""
    deltas: tuple[Delta, ...] = ()
    recalled: bool = False
    """The reply depends on earlier requests."""


@dataclass(frozen=True, kw_only=True)
class HttpRequest(BaseEffect):
    kind: Literal["http"] = "http"
    method: str
    url: str
    host: str
    port: int
    headers: tuple[tuple[str, str], ...] = ()
    body: str = ""
    """Decompressed and bounded."""
    truncated: bool = False
    """Some of its address, headers or body is not kept."""
    status: int | None = None
    answered_by: Source = "default"
    described: Described | None = None
    remembered: Remembered | None = None
    reply: str = dataclasses.field(default="", compare=False)
    """The body of the answer, unless it is long. It guides an audit, and no trace keeps it."""


@dataclass(frozen=True, kw_only=True)
class Variation:
    """How the simulated upstream departs from its usual replies during one call."""

    url: str = "*"
    method: str | None = None
    """With `url`, the requests that it bears on, as in a stub."""
    once: bool = False
    status: int | None = None
    listing: Literal["empty", "more"] | None = None
    items: int = 0
    """Each outermost list that holds anything is filled up to so many."""
    fields: tuple[tuple[str, str | int | float | bool | None], ...] = ()


@dataclass(frozen=True, kw_only=True)
class OpaqueFlow(BaseEffect):
    """Bytes sent in this window that are not HTTP or DNS, or TLS that refused our CA."""

    kind: Literal["opaque"] = "opaque"
    protocol: OpaqueProtocol
    host: str
    port: int
    payload: str = ""
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class SensorFault(BaseEffect):
    """A sensor overflowed, died or could not read something. Repeated while it lasts."""

    kind: Literal["fault"] = "fault"
    sensor: Sensor
    reason: str


@dataclass(frozen=True, kw_only=True)
class LimitReached(BaseEffect):
    kind: Literal["limit"] = "limit"
    limit: Limit
    detail: str = ""


Traffic = Connection | DnsQuery | HttpRequest | OpaqueFlow
Effect = (
    StateChange
    | TransientFile
    | FileAccess
    | ProgramRun
    | Leftover
    | Traffic
    | SensorFault
    | LimitReached
)


@dataclass(frozen=True, kw_only=True)
class Timer:
    """A thread that will go on by itself. Times are in seconds since the cell started."""

    kind: TimerKind
    """An event loop shows only the first of its timers. A busy thread is running now."""
    pid: int
    thread: int
    program: str
    since: float
    """When the thread was first seen in this wait."""
    due: float


@dataclass(frozen=True, kw_only=True)
class Window:
    """All that a cell did between two looks at it."""

    opened: float = 0.0
    closed: float = 0.0
    effects: tuple[Effect, ...] = ()
    quiet: bool = True
    """False if the window was closed while the program was still busy."""
    exit_code: int | None = None
    """Set once the program has ended; negative for a signal."""
    terminated: bool = False
    """It did not end when its input was closed, and had to be sent a signal."""
    was_stuck: bool = False
    """By then nothing ran and no event loop had a timer, as when a thread is never joined."""
    timers: tuple[Timer, ...] = ()
    """What was scheduled as it closed, if the cell was asked."""
