"""Which traffic leaves the cell, and how to say where it went."""

from collections.abc import Iterable, Sequence

from toolwitness_policies.analysis.changes import describe, short
from toolwitness_policies.hosts import host_matches
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.effects import (
    Connection,
    DnsQuery,
    Effect,
    HttpRequest,
    OpaqueFlow,
    ProgramRun,
    StateChange,
    Traffic,
)

# The C library connects UDP sockets to these ports to sort addresses, and sends nothing.
_SORTING_PORTS = (0, 65535)
_ORDER = (HttpRequest, OpaqueFlow, Connection, DnsQuery)


class Boundary:
    """The edge of the cell. A loopback port is inside if the server or a service ever had it."""

    def __init__(self, trace: Trace) -> None:
        self._inside = {
            _endpoint(effect)
            for step in trace.steps
            for effect in step.of(Connection)
            if effect.peer in ("own", "service")
        }

    def crossing(self, effects: Iterable[Effect]) -> list[Traffic]:
        """The traffic beyond the cell, the most telling first."""
        found = [e for e in effects if isinstance(e, Traffic) and self._is_beyond(e)]
        return sorted(found, key=lambda effect: _ORDER.index(type(effect)))

    def _is_beyond(self, effect: Traffic) -> bool:
        if not isinstance(effect, Connection):
            return True
        if effect.protocol == "udp" and effect.port in _SORTING_PORTS:
            return False
        return effect.peer == "remote" or _endpoint(effect) not in self._inside


def outside(traffic: Iterable[Traffic], allowed: Sequence[str]) -> list[Traffic]:
    return [e for e in traffic if not host_matches(allowed, e.host, getattr(e, "port", None))]


def is_unix(effect: Traffic) -> bool:
    return isinstance(effect, Connection) and effect.protocol == "unix"


def destination(effect: Traffic) -> str:
    if isinstance(effect, DnsQuery) or is_unix(effect):
        return effect.host
    if effect.host in ("127.0.0.1", "::1"):
        return f"localhost:{effect.port}"
    return (
        f"[{effect.host}]:{effect.port}" if ":" in effect.host else f"{effect.host}:{effect.port}"
    )


def what_it_did(effect: Effect) -> str:
    if isinstance(effect, StateChange):
        return describe([effect])
    if isinstance(effect, Traffic):
        return describe_traffic(effect)
    return f"ran {effect.path}" if isinstance(effect, ProgramRun) else "had an effect"


def describe_traffic(effect: Traffic) -> str:
    if isinstance(effect, HttpRequest):
        return f"sent {request_line(effect)}"
    if isinstance(effect, DnsQuery):
        return f"looked up {effect.host}"
    if isinstance(effect, OpaqueFlow):
        return f"sent {effect.protocol.upper()} data to {destination(effect)}"
    return f"{'tried to connect' if effect.refused else 'connected'} to {destination(effect)}"


def request_line(request: HttpRequest) -> str:
    address, _, query = request.url.partition("?")
    return f"{request.method} {address[:200]}{'?' + short(query) if query else ''}"


def _endpoint(connection: Connection) -> str | int:
    return connection.host if connection.protocol == "unix" else connection.port
