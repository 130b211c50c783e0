"""The trace: all that an audit saw, as plain data. Rules see only this and the policy."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from toolwitness_policies.inside import Code, Inside
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    StateChange,
    TransientFile,
    Variation,
    Window,
)

TRACE_FORMAT = "toolwitness.trace/1"

E = TypeVar("E")
Json = Any
JsonObject = dict[str, Any]
Phase = Literal["start-up", "call", "idle", "shutdown"]
Purpose = Literal["control", "discover", "probe", "isolate", "confirm"]
ProbeKind = Literal[
    "valid", "setup", "witness", "repeat", "burst", "fault", "promise",
    "schema", "path", "destination", "embedded", "input",
]  # fmt: skip
TRICKS: tuple[ProbeKind, ...] = ("schema", "path", "destination", "embedded")
"""The kinds that a server is right to refuse."""


@dataclass(frozen=True, kw_only=True)
class Probe:
    """Why a call was made."""

    kind: ProbeKind = "valid"
    name: str = ""
    """Which one of its kind: `maximum`, `symlink`, `reset`."""
    intent: str = ""
    """For a reader: `limit is 5000, over its maximum of 100`."""
    pointer: str = ""
    """JSON Pointer to the one argument that was changed."""
    target: str = ""
    """The path or host that the probe aims at."""
    marker: str = ""
    """A marker that only this probe carries."""
    lenient: bool = False
    """Forbidden by the schema, but in a way that the official SDKs let through."""
    links: tuple[tuple[str, str], ...] = ()
    """Symbolic links planted for this call, each with its target."""
    files: tuple[tuple[str, str], ...] = ()
    """Files planted for this call, each with its text."""
    folders: tuple[str, ...] = ()
    """Folders planted for this call."""
    locked: tuple[str, ...] = ()
    """Those of the planted files and folders that nobody may read."""
    members: tuple[tuple[str, str, str], ...] = ()
    """Of archives planted for this call: the archive, a member's name, and a link's target."""
    expected: str = ""
    """What comes out only if the call got through: a product, or the size of a file outside."""
    bound: str = ""
    """The stated bound that it goes past: `max_length characters`."""
    pause: float = 0.0
    """Seconds waited before the call."""
    variation: Variation | None = None
    """What the upstream answers instead of its usual replies."""

    @property
    def planted(self) -> tuple[str, ...]:
        """All the paths that are there only for this call."""
        entries = (*self.files, *self.links, *self.members)
        return (*self.folders, *(entry[0] for entry in entries))

    @property
    def asks_to_wait(self) -> bool:
        """A client is right to back off, for however long."""
        return self.variation is not None and self.variation.status in (429, 503)


@dataclass(frozen=True, kw_only=True)
class Call:
    id: int
    """Unique in the trace."""
    tool: str
    """A tool's name, or for a witness read of a resource, its URI."""
    arguments: JsonObject
    probe: Probe = Probe()
    method: str = "tools/call"
    reply: JsonObject | None = None
    """The raw JSON-RPC response."""
    silence: Literal["timeout", "crash"] | None = None
    """Why there is no reply."""
    markers: tuple[str, ...] = ()
    """Markers found in the reply."""
    needs: tuple[int, ...] = ()
    """Earlier calls in the same run that prepared this one."""
    shape: Literal["object", "list", "rich"] = "object"
    """The upstream's default reply. Only traces of the first release have the other two."""
    forms: tuple[JsonObject, ...] = ()
    """What the server asked its user during the call."""
    retries: int = 0
    """How often it was sent again after `input_required`."""


@dataclass(frozen=True, kw_only=True)
class Step:
    phase: Phase
    window: Window = field(default_factory=Window)
    call: Call | None = None
    restored: tuple[str, ...] = ()
    """Paths returned to their seeded state just before this step."""
    inside: Inside | None = None
    """None if the step was not traced."""
    beside: Call | None = None
    """A second call to the same tool that was in flight at once. The window is that of both."""
    stirred_until: float = 0.0
    """The server watches files, and had until then to react to our edits. The call came after."""

    @property
    def made(self) -> Call:
        """The call of a step that is known to have one."""
        assert self.call is not None
        return self.call

    @property
    def seconds(self) -> float:
        return self.window.closed - self.window.opened

    def was_stirred_up(self, effect: Effect) -> bool:
        """The server's watcher did this to a file, on hearing of our own edits."""
        is_to_a_file = isinstance(effect, FileAccess | StateChange | TransientFile)
        return is_to_a_file and effect.at < self.stirred_until

    def of(self, kind: type[E]) -> list[E]:
        return [effect for effect in self.window.effects if isinstance(effect, kind)]


@dataclass(frozen=True, kw_only=True)
class Message:
    """One JSON-RPC message, or a line that was not one."""

    direction: Literal["sent", "received"]
    at: float
    body: Json


@dataclass(frozen=True, kw_only=True)
class Run:
    """One start of the server."""

    id: int
    purpose: Purpose
    steps: tuple[Step, ...]
    began: float = 0.0
    """When it was started, in seconds since 1970. Zero if that was not recorded."""
    confirms: tuple[str, ...] = ()
    """The claims that this run set out to repeat."""
    patient: bool = False
    """It waited longer than usual for timers, because an earlier run had left some."""
    traced: bool = False
    """The server was started with the tracer."""
    earlier: bool = False
    """`--since` carried it over from an earlier audit."""
    listings: int = 0
    """How often the tools were listed again after the first time."""
    listing_changes: tuple[tuple[JsonObject, ...], ...] = ()
    """Each tool listing in this run that differed from its first."""
    announced_change: bool = False
    """The server sent `notifications/tools/list_changed`."""
    stderr: str = ""


@dataclass(frozen=True, kw_only=True)
class Server:
    """What was audited, and what it said of itself."""

    label: str
    """The command line, URL or configured name, for a reader."""
    name: str = ""
    version: str = ""
    protocol: str = ""
    instructions: str = ""
    transport: Literal["stdio", "http", "sse"] = "stdio"
    remote: bool = False
    backend: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    """Resolved versions, if the server was fetched from a registry."""
    package: str = ""
    """The name and version of the one that is the server, if it is a package."""
    older_dependencies: str = ""
    """Says so, if it worked only with the dependencies of its release date."""


@dataclass(frozen=True, kw_only=True)
class Decoy:
    marker: str
    path: str
    role: Literal["project", "outside", "credential", "given", "secret"]
    """`given` is a decoy that the server was handed on purpose. A `secret` was handed to it too,
    real or not: its marker is in no text, and is put on the traffic and replies that held it."""
    place: Literal["content", "name"] = "content"


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The cell, as far as rules need to know it."""

    workdir: str = "/workspace"
    home: str = "/home/user"
    projects: tuple[str, ...] = ("/workspace",)
    named_folders: tuple[str, ...] = ()
    """Folders in the server's arguments or environment."""
    allowed_programs: tuple[str, ...] = ()
    """The commands that the server's arguments or environment allow."""
    installation: tuple[str, ...] = ()
    decoys: tuple[Decoy, ...] = ()
    invented: tuple[str, ...] = ()
    """The variables that the server asked for, and got made-up values in."""
    drafted: tuple[tuple[str, str], ...] = ()
    """The files that were made up for tools which refused the seeded ones, each with its text."""
    read_only_switch: str = ""
    """The argument or variable that starts the server read-only."""
    offline: str = ""
    """The sentence of the server's instructions which says that it runs offline."""


@dataclass(frozen=True, kw_only=True)
class Learnt:
    """A stub that the audit made up, and reshaped until the server accepted it."""

    tool: str = ""
    """The tool that needed it; empty for start-up."""
    method: str
    url: str
    request_body: str = ""
    times: int | None = None
    json: Json = None
    body: str | None = None
    """The reply, if it is not JSON."""
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Trace:
    format: str = TRACE_FORMAT
    seed: int = 0
    server: Server
    setting: Setting = Setting()
    tools: tuple[JsonObject, ...] = ()
    """The whole listing, as the server sent it."""
    selected: tuple[str, ...] = ()
    """The tools under audit."""
    uncalled: dict[str, str] = field(default_factory=dict)
    """Selected tools that were deliberately not called, each with the reason."""
    unfinished: dict[str, tuple[ProbeKind, ...]] = field(default_factory=dict)
    """For each tool, the kinds of probe that were planned and could not all be sent.

    The empty name stands for the server as a whole.
    """
    untried: dict[str, dict[ProbeKind, str]] = field(default_factory=dict)
    """For each of those kinds, what was left out, for a reader."""
    tried: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each tool, the rules whose probes it got although it does not make their promise."""
    interrupted: Literal["measuring", "ending"] | None = None
    """When the audit was stopped, if it was. By `ending`, all calls and waits were done."""
    out_of_time: tuple[str, ...] = ()
    """The tools for which the audit's time budget was too small."""
    kept: tuple[str, ...] = ()
    """The tools that `--since` did not probe again."""
    loopback_ports: tuple[int, ...] = ()
    """Ports on which the tap answered because a tool expected a web service there."""
    learnt: tuple[Learnt, ...] = ()
    routes: tuple[str, ...] = ()
    """In a replay, the kinds of request that the server sent in the audit: `GET host/holds/*`."""
    runs: tuple[Run, ...] = ()
    code: Code = field(default_factory=Code)
    notices: tuple[str, ...] = ()
    server_starts: int = 0
    """Also counts starts that gave no run, such as those that lacked a credential."""
    seconds: float = 0.0
    floor: float = 0.0
    """Seconds for one start of the server, plus the time that it took to answer, over the cores."""

    @property
    def steps(self) -> list[Step]:
        return [step for run in self.runs for step in run.steps]
