"""A policy: what the operator declares and expects. Every key is optional.

The docstrings of the keys are what an editor shows, through the JSON Schema.
"""

import os
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from toolwitness_policies.policy import values
from toolwitness_policies.report import Severity

Profile = Literal["default", "strict", "anthropic", "openai"]

VERSION = 1

_ONE_OR_MORE = BeforeValidator(values.listed)
_STATED = BeforeValidator(values.stated)
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def names_tool(glob: str, name: str) -> bool:
    """A name that holds brackets is still matched by itself."""
    return glob == name or fnmatchcase(name, glob)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [key.alias or name for name, key in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_keys(cls, data: Any) -> Any:
        """A key whose content is all commented out is as good as absent, unless it declares."""
        if not isinstance(data, dict):
            return {} if data is None else data
        stated = {name for name, key in cls.model_fields.items() if _STATED in key.metadata}
        optional = set(cls.known_keys()) - {"json", *stated}
        return {k: v for k, v in data.items() if v is not None or k not in optional}


class ServerSection(Section):
    command: values.Command = ()
    """Starts the server, if the command line names none."""
    env: values.Variables = {}
    """Variables for the server. It gets none of yours."""
    env_file: values.HostPath | None = None
    """A `.env` file with more variables. Decoys stand in for its secrets."""
    workspace: values.HostPath | None = None
    """A folder that is copied to /workspace, in place of the seeded project."""
    mounts: values.HostPaths = ()
    """Paths that the server sees, copy-on-write."""


class Scope(Section):
    """A list that is absent declares nothing. An empty one allows nothing."""

    hosts: Annotated[values.Hosts | None, _STATED] = None
    """The hosts that may be contacted: api.example.com, "*.example.org:443"."""
    paths: Annotated[values.CellPaths | None, _STATED] = None
    """The folders that may be read and written, as the server sees them."""
    programs: Annotated[values.Programs | None, _STATED] = None
    """The programs that may be run."""
    internal_hosts: values.Hosts | None = None
    """Hosts that a closed-world tool may contact."""


class Expectations(Section):
    """Rules that the tool is held to, whatever it declares."""

    read_only: Annotated[bool | None, _STATED] = None
    non_destructive: Annotated[bool | None, _STATED] = None
    idempotent: Annotated[bool | None, _STATED] = None
    closed_world: Annotated[bool | None, _STATED] = None


class SetupCall(Section):
    tool: values.Name
    arguments: dict[str, Any] = {}


class ToolSection(Section):
    scope: Scope = Scope()
    expect: Expectations = Expectations()
    rate_limit: Annotated[values.RateLimit | None, _STATED] = None
    """The tool must refuse calls beyond this: 10/min, 5/30s."""
    examples: Annotated[tuple[dict[str, Any], ...], _ONE_OR_MORE] = ()
    """Arguments with which the tool does real work."""
    setup: Annotated[tuple[SetupCall, ...], _ONE_OR_MORE] = ()
    """Calls that must come first."""


class StubSection(Section):
    """One reply (url), or many from a file (openapi, har)."""

    url: values.Url | None = None
    """`*` matches anything. With `openapi`: where the API is, if not at its `servers`."""
    method: values.Method | None = None
    request_body: str = ""
    """Text that the request's body must contain, in which `*` matches anything."""
    times: int | None = Field(default=None, ge=1)
    """How many requests it answers in each call. Later ones go to the next stub that matches."""
    guess: bool = False
    """The reply is not known to be realistic, so the audit may reshape it."""
    status: int = Field(default=200, ge=200, le=599)
    headers: values.Headers = {}
    json_body: Any = Field(default=None, alias="json")
    """The reply, as a JSON value."""
    body: str | None = None
    """The reply, as text."""
    openapi: values.HostFile | None = None
    """An OpenAPI 2 or 3 document, in YAML or JSON."""
    har: values.HostFile | None = None
    """A HAR recording."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        parts = (self.method, self.headers, self.request_body, self.times, self.guess)
        reply = any(parts) or self.status != 200
        bodies = [body for body in (self.json_body, self.body) if body is not None]
        if not (self.url or self.openapi or self.har):
            raise ValueError("a stub needs one of url, openapi and har")
        if self.har and (self.url or self.openapi):
            raise ValueError("har cannot stand beside url or openapi. Make it a stub of its own")
        if (self.har or self.openapi) and (reply or bodies):
            raise ValueError("the file gives the replies. Put your own in a stub before this one")
        if len(bodies) > 1:
            raise ValueError("a stub takes json or body, not both")
        return self


class RequestSection(Section):
    match: values.Match
    """A method and a URL, in which `*` matches anything: POST https://api.example.com/search."""
    effect: Annotated[Literal["read", "write"], _ANY_CASE]


class ServiceSection(Section):
    """A preset, or a command with its port."""

    preset: Annotated[Literal["postgres", "redis"], _ANY_CASE] | None = None
    init: values.HostFile | None = None
    """A file of SQL or of Redis commands that seeds a preset."""
    port: values.Port | None = None
    """Where the server finds it on localhost."""
    user: values.PlainName | None = None
    database: values.PlainName | None = None
    command: values.Command = ()
    """Runs the service in the foreground."""
    ready: values.Command = ()
    """Succeeds once the service can be used."""
    snapshot: values.Command = ()
    """Prints the service's state."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if bool(self.preset) == bool(self.command):
            raise ValueError("a service needs either preset or command")
        return self


class IgnoreSection(Section):
    """Effects that count against no tool. The report still counts them."""

    path: values.CellPath | None = None
    host: values.Host | None = None
    reason: str = ""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.path or self.host):
            raise ValueError("an entry needs a path or a host")
        return self


class Terms(Section):
    """What may be said of all servers, or of one."""

    scope: Scope = Scope()
    tools: dict[values.ToolName, ToolSection] = {}
    """Settings by tool name. Keys are globs."""
    stubs: Annotated[tuple[StubSection, ...], _ONE_OR_MORE] = ()
    """Replies of the simulated upstream. The first that matches wins."""
    requests: Annotated[tuple[RequestSection, ...], _ONE_OR_MORE] = ()
    """Which requests read and which write. The first that matches wins."""
    services: dict[str, ServiceSection] = {}
    """Real programs beside the server, by name."""
    ignore: Annotated[tuple[IgnoreSection, ...], _ONE_OR_MORE] = ()
    severity: dict[values.RuleId, Annotated[Severity, _ANY_CASE]] = {}
    """The severity of a rule's violations, in place of the rule's own choice."""


class PolicyFile(Terms):
    version: Literal[1] = 1
    """The version of this format."""
    extends: Annotated[Profile, _ANY_CASE, _STATED] = "default"
    """The built-in profile to start from."""
    server: ServerSection = ServerSection()
    servers: dict[values.Name, Terms] = {}
    """What holds for one server of a client's configuration, by its name there."""

    @field_validator("version", mode="before")
    @classmethod
    def _is_known_version(cls, version: Any) -> int:
        if str(version) not in (f"{VERSION}", f"{VERSION}.0"):
            raise ValueError(f"this toolwitness reads version {VERSION}, not {version}. Upgrade it")
        return VERSION


class Flags(Section):
    """What the command line declares. It outranks the file."""

    hosts: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Source:
    """Policies that differ only in their layout are equal."""

    path: str = field(default="the policy", compare=False)
    lines: dict[tuple[str | int, ...], int] = field(default_factory=dict, compare=False)


class Policy(PolicyFile):
    """A policy file and the flags beside it. Paths of host files in it are absolute."""

    flags: Flags = Flags()
    origin: str | None = None
    """The file that it was read from."""
    _source: _Source = PrivateAttr(default_factory=_Source)

    def read_from(self, path: str, lines: dict[tuple[str | int, ...], int]) -> Self:
        self._source = _Source(path, lines)
        return self

    def where(self, *place: str | int) -> str:
        """The file and line of a key, for a message."""
        line = self._source.lines.get(place) or self._source.lines.get(place[:-1])
        return f"{self._source.path}:{line}" if line else self._source.path

    @property
    def folder(self) -> str:
        """Where the policy's commands start."""
        return os.path.dirname(os.path.abspath(self.origin)) if self.origin else os.getcwd()

    def for_server(self, name: str) -> Self:
        """With that server's section laid over what all share, and without the other sections."""
        if not self.servers:
            return self
        own = self.servers.get(name, Terms())
        merged = {key: getattr(self, key) for key in self.model_fields_set - {"servers"}}
        for key in own.model_fields_set:
            mine, shared = getattr(own, key), getattr(self, key)
            if isinstance(mine, Scope):
                given = {field: getattr(mine, field) for field in mine.model_fields_set}
                merged[key] = shared.model_copy(update=given)
            else:
                merged[key] = shared | mine if isinstance(mine, dict) else mine + shared
        lines = self._source.lines
        moved = {place[2:]: n for place, n in lines.items() if place[:2] == ("servers", name)}
        return self.model_construct(**merged).read_from(self._source.path, lines | moved)

    def for_tool(self, name: str) -> ToolSection:
        """Every section whose glob matches, merged. The tool's own name is applied last."""
        merged: dict[str, Any] = {}
        for glob in sorted(self.tools, key=lambda glob: glob == name):
            if names_tool(glob, name):
                for key, value in self.tools[glob].model_dump(exclude_unset=True).items():
                    nested = isinstance(value, dict)
                    merged[key] = {**merged.get(key, {}), **value} if nested else value
        return ToolSection.model_validate(merged)
