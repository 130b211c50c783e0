"""The server to grade, as far as scenarios need to know it."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from toolwitness.client.http import port_of
from toolwitness.settings import Settings
from toolwitness.targets.learning.lessons import Lessons
from toolwitness.targets.link import RawLink
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.spec import Upstream
from toolwitness_sandbox.world.facts import World


@dataclass(frozen=True, kw_only=True)
class Site:
    start: Callable[[], RawLink]
    """A fresh server in a cell, or the way to a remote one."""
    world: World
    policy: Policy
    settings: Settings
    upstream: Upstream = field(default_factory=Upstream)
    lessons: Lessons = field(default_factory=Lessons)
    remote: bool = False
    roots: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    @property
    def only_listed(self) -> bool:
        """A live server gets a handshake and requests for its listings, unless more is allowed."""
        return self.remote and not self.settings.calls_remote


def origin(url: str) -> tuple[str, str, int] | None:
    """The scheme, host and port of an HTTP URL. None for any other text."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts.scheme, parts.hostname, port_of(url)
    except ValueError:
        pass
    return None


def is_loopback(url: str) -> bool:
    _, host, _ = origin(url) or ("", "", 0)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
