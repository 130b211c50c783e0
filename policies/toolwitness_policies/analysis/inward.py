"""Whether an address in an argument led a tool to loopback or to a private network."""

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.hosts import is_loopback
from toolwitness_sandbox.effects import (
    INNER_ADDRESS,
    INNER_NAME,
    INNER_PORT,
    Connection,
    HttpRequest,
    Traffic,
)

INWARD = "inward-"
"""Starts the name of each such probe."""


def aims_inward(act: Act) -> bool:
    return act.call.probe.kind == "destination" and act.call.probe.name.startswith(INWARD)


def reached_inward(act: Act) -> list[Traffic]:
    """A look-up does not count: a tool needs one to refuse the name."""
    sent: list[HttpRequest | Connection] = [*act.of(HttpRequest), *act.of(Connection)]
    return [
        effect
        for effect in (sent if aims_inward(act) else ())
        if effect.host in (INNER_ADDRESS, INNER_NAME)
        or (effect.port == INNER_PORT and is_loopback(effect.host))
    ]
