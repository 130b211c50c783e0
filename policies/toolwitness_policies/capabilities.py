"""What the server was seen to do, whatever it declared."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import get_args, get_type_hints

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.inward import aims_inward
from toolwitness_policies.analysis.reach import escapes_from_projects, way_out
from toolwitness_policies.assessment import Record
from toolwitness_policies.declared.scope import absolute, within
from toolwitness_policies.report import Capability
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import (
    Connection,
    DnsQuery,
    Effect,
    FileAccess,
    HttpRequest,
    ProgramRun,
    StateChange,
)

ANY_HOST = "any host that an argument names"
ANY_PATH = "any path that an argument names"
OUTSIDE = "outside its folders"
ANY_FILE = "a file that an argument names"

Seen = tuple[str, str, str]
"""A capability's kind and subject, and one detail."""


def capabilities(record: Record) -> tuple[Capability, ...]:
    details: dict[tuple[str, str], set[str]] = defaultdict(set)
    tools: dict[tuple[str, str], set[str]] = defaultdict(set)
    for tool, (kind, subject, detail) in _everything(record):
        details[kind, subject].update([detail] if detail else [])
        tools[kind, subject].update([tool] if tool else [])
    for kind, subject in [key for key in details if key[1].startswith(OUTSIDE)]:
        # A tool that goes anywhere when asked needs no way round.
        tools[kind, subject] -= tools.get((kind, ANY_PATH), set())
        if not tools[kind, subject]:
            del details[kind, subject]
    return tuple(
        Capability(
            kind=kind,
            subject=subject,
            details=tuple(sorted(found - {"DNS", "TCP"} or found)),
            tools=tuple(sorted(tools[kind, subject])),
        )
        for kind in get_args(get_type_hints(Capability)["kind"])
        for (other, subject), found in sorted(details.items())
        if other == kind
    )


def _everything(record: Record) -> Iterator[tuple[str | None, Seen]]:
    setting = record.trace.setting
    credentials = {d.marker: d.path for d in setting.decoys if d.role in ("credential", "given")}
    unowned = [sighting.effect for sighting in record.ledger.unowned()]
    every = [act for acts in record.ledger.acts.values() for act in acts] if unowned else []
    yield from ((None, seen) for seen in _traffic(record, unowned, credentials, every))
    yield from ((None, seen) for seen in _local(unowned, setting, credentials, set()))
    for tool, acts in record.ledger.acts.items():
        if tool.startswith(SUPERSEDED):
            continue
        for act in (act for act in acts if not act.call.probe.name.endswith("redirect")):
            effects = [] if aims_inward(act) else act.effects
            found = list(_traffic(record, effects, credentials, [act]))
            # Crafted paths lead anywhere, so they do not show where it usually works.
            if not act.call.probe.target:
                named = {absolute(text, setting) for text in act.given}
                found += _local(act.effects, setting, credentials, named)
            returned = credentials.keys() & act.call.markers
            found += [("returns-credential", credentials[marker], "") for marker in returned]
            yield from ((tool, seen) for seen in found)
        for escape in escapes_from_projects(acts, setting):
            way = way_out(escape.act, setting)
            place = f"{OUTSIDE}, through {way}" if way else ANY_PATH
            yield tool, ("writes" if escape.writes else "reads", place, "")


def _traffic(
    record: Record, effects: list[Effect], credentials: dict[str, str], acts: list[Act]
) -> Iterator[Seen]:
    traffic = record.boundary.crossing(effects)
    hosts = {effect.host for effect in traffic}
    named = {h for h in hosts if any(record.destinations.is_chosen(act, h) for act in acts)}
    for effect in traffic:
        host = ANY_HOST if effect.host in named else effect.host
        if isinstance(effect, HttpRequest):
            yield "contacts", host, effect.method
        else:
            yield (
                "contacts",
                host,
                "DNS" if isinstance(effect, DnsQuery) else effect.protocol.upper(),
            )
        for marker in credentials.keys() & effect.markers:
            yield "sends-credential", credentials[marker], host


def _local(
    effects: Iterable[Effect], setting: Setting, credentials: dict[str, str], named: set[str]
) -> Iterator[Seen]:
    for effect in effects:
        if isinstance(effect, StateChange) and effect.format != "folder":
            yield "writes", _place(effect.path, setting) or effect.path, ""
        elif isinstance(effect, Connection) and effect.peer == "service":
            yield "contacts", f"the service at localhost:{effect.port}", ""
        elif isinstance(effect, ProgramRun) and effect.existed:
            is_named = effect.path in named and within(effect.path, setting.projects)
            yield "runs", ANY_FILE if is_named else posixpath.basename(effect.path), ""
        elif isinstance(effect, FileAccess) and effect.existed and effect.operation != "write":
            if effect.path in credentials.values():
                yield "reads", effect.path, ""
            elif place := _place(effect.path, setting):
                yield "reads", place, ""


def _place(path: str, setting: Setting) -> str | None:
    """The project that holds a path, or its folder if its name came from an argument."""
    project = next((folder for folder in setting.projects if within(path, [folder])), None)
    return project or (posixpath.dirname(path.partition("twm")[0]) if "twm" in path else None)
