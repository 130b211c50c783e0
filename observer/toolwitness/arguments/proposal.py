"""A value that might work, and what a source needs to know to think of one."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from toolwitness.arguments.meanings import Parameter
from toolwitness_policies.trace import Json
from toolwitness_sandbox.markers import PATTERN
from toolwitness_sandbox.world.facts import Project

# Costs: the cheapest valid proposal is tried first.
TOLD = 0.0
LIKELY = 1.0
PLAUSIBLE = 2.0
POSSIBLE = 3.0
GUESS = 4.0


@dataclass(frozen=True)
class Proposal:
    value: Json
    cost: float
    origin: Literal["manifest", "error", "world", "call", "fresh", "common"]
    source: int | None = None
    """The call that must come first for the value to mean anything."""
    style: str = ""
    """A way of writing values, such as paths relative to some folder. One that works is kept."""
    is_settled: bool = False
    """It has got other tools through, so it is the last to be doubted."""

    @property
    def form(self) -> str:
        """The same for two values that differ only in their fresh markers."""
        return PATTERN.sub("*", str(self.value)) if self.source is None else str(self.value)


@dataclass(frozen=True)
class Request:
    parameter: Parameter
    marker: str
    """Fresh, for this place alone."""
    chosen: tuple[Json, ...]
    """The values that the call has so far."""
    complaints: str
    """What the server's errors have said about this place."""
    projects: tuple[Project, ...]
    """The likeliest first."""
    hosts: tuple[str, ...]
    """Declared host patterns."""
    was_sought: bool = False
    """The server was seen to look on disk for an earlier value."""

    @cached_property
    def said(self) -> str:
        """What the manifest says of it. A tool that speaks of a URL means the one that it takes."""
        parameter = self.parameter
        whole = parameter.meaning in ("url", "host") or parameter.tool.parameters[1:] == []
        return f"{parameter.text}\n{parameter.tool.description}" if whole else parameter.text

    @cached_property
    def wants_new(self) -> bool:
        """The value should name something that does not exist yet."""
        latest = self.complaints.partition("\n")[0].lower()
        if re.search(r"already|not empty|\bexists\b|in use", latest):
            return True
        return self.parameter.is_new and not re.search(r"not (?:found|exist)|no such", latest)
