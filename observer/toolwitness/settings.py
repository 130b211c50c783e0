"""What to audit, and how."""

import os
from dataclasses import dataclass, field
from typing import Literal, Protocol

Backend = Literal["auto", "native", "docker"]


class Progress(Protocol):
    def __call__(self, text: str, done: int | None = None, total: int | None = None) -> None: ...


def silently(text: str, done: int | None = None, total: int | None = None) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Target:
    """A server: a command or an image to run in a cell, or a remote URL."""

    command: tuple[str, ...] = ()
    name: str = ""
    """Its name in a client configuration."""
    directory: str = field(default_factory=os.getcwd)
    env: dict[str, str] = field(default_factory=dict)
    mounts: tuple[str, ...] = ()
    workspace: str | None = None
    expose_credentials: bool = False
    image: str | None = None
    entrypoint: str | None = None
    """Replaces the image's; the command follows it."""
    workdir: str | None = None
    """Where an image starts, if not in its own working directory."""
    covered: tuple[str, ...] = ()
    """Places in the image where `docker run` would lay a volume, and the cell has none."""
    pull: bool = False
    """Ask the registry for the image, even if the engine has one of its name."""
    as_of: str = ""
    """A day, if its launcher is to fetch nothing that was released later."""
    packages: dict[str, str] = field(default_factory=dict)
    """Its name and version, where a manifest gives them."""
    notices: tuple[str, ...] = ()
    """What the user should know about how it was read."""
    http: str | None = None
    """Where the launched server listens in the cell."""
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Settings:
    backend: Backend = "auto"
    seed: int = 0
    jobs: int = field(default_factory=lambda: os.cpu_count() or 1)
    timeout: float = 10.0
    """Seconds that one call may take."""
    start_timeout: float = 60.0
    late: float = 2.0
    """Seconds to wait for late effects."""
    budget: float | None = None
    """Seconds in which the audit must end."""
    no_trace: bool = False
    """Do not load the tracer into the server."""
    tools: tuple[str, ...] = ()
    """Globs; empty for all."""
    several_servers: bool = False
    """The policy is shared, so a tool that it names may be another server's."""
    remote_calls: bool = False
    """Call the tools that a remote server declares read-only. Otherwise it is only listed."""
    remote_writes: bool = False
    """Call a remote server's other tools too, not only those declared read-only."""
    remote_probes: bool = False
    """Send a remote server repeats, and bursts past its declared rates, too."""

    @property
    def calls_remote(self) -> bool:
        return self.remote_calls or self.remote_writes or self.remote_probes
