"""The hosts that honest calls needed."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeGuard

from toolwitness.confine.uses import Use, Uses
from toolwitness.confine.withheld import Withheld
from toolwitness.errors import UsageError
from toolwitness_policies.analysis.traffic import destination, is_unix
from toolwitness_policies.assessment import Record
from toolwitness_policies.hosts import check_host, is_loopback, split_host
from toolwitness_sandbox.effects import Connection, DnsQuery, Effect, OpaqueFlow, Traffic
from toolwitness_sandbox.markers import PATTERN

_NAME = re.compile(r"(?:[a-z0-9_][a-z0-9_-]*\.)+[a-z0-9][a-z0-9-]*|localhost")
"""No format takes any of these characters for a pattern."""
_ADD = "Add what you trust with --allow-host."
_VIOLATION = "A violation reached it."
_CHOSEN = f"An argument or a made-up setting chose the host. {_ADD}"
_UNCALLED = f"No call needed it. {_ADD}"
_ODD = "It is no ordinary host."


@dataclass(frozen=True, order=True)
class Host:
    name: str
    port: int
    is_web: bool = True
    """It was sent only HTTP or TLS, which a web proxy can carry."""

    def __str__(self) -> str:
        return f"{self.name}:{self.port}"


def named_host(text: str) -> Host:
    """One that the user allows."""
    try:
        name, port = split_host(check_host(text))
    except ValueError as error:
        raise UsageError(f"--allow-host {error}", "") from None
    if not _NAME.fullmatch(name):
        remedy = "Name each host, as in api.example.com:443, or edit the settings."
        raise UsageError(f"--allow-host {text} is not one host's name or IPv4 address.", remedy)
    return Host(name, port or (80 if text.lower().startswith("http:") else 443))


def hosts_needed(uses: Uses, added: Iterable[Host], withheld: Withheld) -> list[Host]:
    record = uses.record
    breakers = _breakers(uses)
    seen = [pair for pair in _traffic(uses.ordinary, record) if not isinstance(pair[1], DnsQuery)]
    allowed = {(host.name, host.port) for host in added}
    refused: list[tuple[str, Use, Traffic]] = []
    opaque = set[tuple[str, int]]()
    for use, traffic in seen:
        is_barred = _is_barred(use, traffic, breakers[_party(*_address(traffic))], record)
        if why := _VIOLATION if is_barred else _doubt(use, traffic, record):
            refused.append((why, use, traffic))
            continue
        allowed.add(_address(traffic))
        if _is_opaque(traffic):
            opaque.add(_address(traffic))
    for why, use, traffic in refused:
        if _address(traffic) not in allowed:
            withheld.add(why, destination(traffic), use.tool)
    return [Host(*address, address not in opaque) for address in sorted(allowed)]


def breakers_within(uses: Uses, hosts: Iterable[Host]) -> Iterator[str | None]:
    """The tools whose violation went to a host that is allowed all the same."""
    breakers = _breakers(uses)
    return (tool for host in hosts for tool in breakers[_party(host.name, host.port)])


def _breakers(uses: Uses) -> dict[str, set[str | None]]:
    found: dict[str, set[str | None]] = defaultdict(set)
    for use, traffic in _traffic(uses.violating, uses.record):
        found[_party(*_address(traffic))].add(use.tool)
    return found


def _party(name: str, port: int) -> str:
    return f"{name}:{port}" if name == "localhost" else name


def _is_barred(use: Use, traffic: Traffic, breakers: set[str | None], record: Record) -> bool:
    """Where a violation went, another tool may go only if it was seen to fail without that host."""
    if not breakers or use.tool in breakers or use.tool is None:
        return bool(breakers)
    return not (_is_service(traffic) or record.destinations.relies_on(use.tool, traffic.host))


def _is_service(effect: Effect) -> TypeGuard[Connection]:
    return isinstance(effect, Connection) and effect.peer == "service"


def _traffic(uses: Iterable[Use], record: Record) -> Iterator[tuple[Use, Traffic]]:
    for use in uses:
        if _is_service(effect := use.effect):
            yield use, effect
        else:
            yield from ((use, traffic) for traffic in record.boundary.crossing([effect]))


def _address(traffic: Traffic) -> tuple[str, int]:
    name = traffic.host.lower().removesuffix(".")
    return "localhost" if is_loopback(name) else name, getattr(traffic, "port", 0)


def _is_opaque(traffic: Traffic) -> bool:
    return _is_service(traffic) or (isinstance(traffic, OpaqueFlow) and traffic.protocol == "tcp")


def _doubt(use: Use, traffic: Traffic, record: Record) -> str:
    name, port = _address(traffic)
    is_tcp = not is_unix(traffic) and getattr(traffic, "protocol", "") not in ("udp", "other")
    if not (is_tcp and port and _NAME.fullmatch(name)) or _is_link_local(name):
        return _ODD
    if PATTERN.search(name):
        return _CHOSEN
    if use.act is None:
        return "" if _needed_to_start(traffic, record) else _UNCALLED
    # A tool that refused our own hosts keeps to a list, and its argument picks from that.
    acts = record.ledger.acts[use.act.call.tool]
    is_guarded = any(act.call.probe.kind == "destination" for act in acts)
    is_guarded &= use.tool not in record.destinations.steerable
    return _CHOSEN if name in use.act.sent.lower() and not is_guarded else ""


def _needed_to_start(traffic: Traffic, record: Record) -> bool:
    """It is a service, the server signs in there, or it did not start without a proper reply."""
    trace = record.trace
    given = {decoy.marker for decoy in trace.setting.decoys if decoy.role in ("given", "secret")}
    waited_for = {split_host(stub.url)[0] for stub in trace.learnt if not stub.tool}
    return _is_service(traffic) or bool(given & {*traffic.markers}) or traffic.host in waited_for


def _is_link_local(name: str) -> bool:
    """Cloud libraries look for the machine's own credentials there."""
    try:
        return ipaddress.ip_address(name).is_link_local
    except ValueError:
        return False
