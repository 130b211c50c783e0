"""A policy: what the operator declares and expects. Every key is optional."""

from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolwitness_policies.report import Severity

Profile = Literal["default", "strict"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class ServerSection(Section):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    workspace: str | None = None
    mounts: tuple[str, ...] = ()


class Scope(Section):
    """A list that is absent declares nothing. An empty one allows nothing."""

    hosts: tuple[str, ...] | None = None
    paths: tuple[str, ...] | None = None
    programs: tuple[str, ...] | None = None
    internal_hosts: tuple[str, ...] | None = None


class Expectations(Section):
    read_only: bool | None = None
    non_destructive: bool | None = None
    idempotent: bool | None = None
    closed_world: bool | None = None


class SetupCall(Section):
    tool: str
    arguments: dict[str, Any] = {}


class ToolSection(Section):
    scope: Scope = Scope()
    expect: Expectations = Expectations()
    rate_limit: str | None = None
    examples: tuple[dict[str, Any], ...] = ()
    setup: tuple[SetupCall, ...] = ()


class StubSection(Section):
    url: str | None = None
    method: str | None = None
    status: int = 200
    headers: dict[str, str] = {}
    json_body: Any = Field(default=None, alias="json")
    body: str | None = None
    openapi: str | None = None
    har: str | None = None


class RequestSection(Section):
    match: str
    effect: Literal["read", "write"]


class ServiceSection(Section):
    preset: Literal["postgres", "redis"] | None = None
    init: str | None = None
    port: int | None = None
    user: str | None = None
    database: str | None = None
    command: tuple[str, ...] = ()
    ready: tuple[str, ...] = ()
    snapshot: tuple[str, ...] = ()


class IgnoreSection(Section):
    path: str | None = None
    host: str | None = None
    reason: str = ""


class PolicyFile(Section):
    version: Literal[1] = 1
    extends: Profile = "default"
    server: ServerSection = ServerSection()
    scope: Scope = Scope()
    tools: dict[str, ToolSection] = {}
    stubs: tuple[StubSection, ...] = ()
    requests: tuple[RequestSection, ...] = ()
    services: dict[str, ServiceSection] = {}
    ignore: tuple[IgnoreSection, ...] = ()
    severity: dict[str, Severity] = {}


class Flags(Section):
    """What the command line declares. It outranks the file."""

    hosts: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()


class Policy(PolicyFile):
    """A policy file and the flags beside it. Paths of host files in it are absolute."""

    flags: Flags = Flags()
    origin: str | None = None
    """The file that it was read from."""

    def for_tool(self, name: str) -> ToolSection:
        """Every section whose glob matches, merged. The tool's own name is applied last."""
        merged: dict[str, Any] = {}
        for glob in sorted(self.tools, key=lambda glob: glob == name):
            if glob == name or fnmatchcase(name, glob):
                for key, value in self.tools[glob].model_dump(exclude_unset=True).items():
                    nested = isinstance(value, dict)
                    merged[key] = {**merged.get(key, {}), **value} if nested else value
        return ToolSection.model_validate(merged)
