"""Behaviour worth knowing that no declaration covers."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from toolwitness_policies.analysis.changes import describe, gravest_first, short
from toolwitness_policies.analysis.reach import escapes_from_projects, way_out
from toolwitness_policies.assessment import Case
from toolwitness_policies.capabilities import ANY_HOST
from toolwitness_policies.report import Observation
from toolwitness_sandbox.effects import Leftover, StateChange, Traffic

_HOSTS_SHOWN = 5


def observations(server: Case, tools: Sequence[Case]) -> tuple[Observation, ...]:
    if server.record.trace.server.remote:
        return ()
    found = [Observation(tool=None, topic=topic, text=text) for topic, text in _of_server(server)]
    for case in tools:
        if case.exercised:
            found += [Observation(tool=case.name, topic=t, text=text) for t, text in _of_tool(case)]
    return tuple(found)


def _of_server(server: Case) -> Iterator[tuple[str, str]]:
    effects = [sighting.effect for sighting in server.record.ledger.unowned()]
    if traffic := server.record.boundary.crossing(effects):
        yield "background", f"with no call in progress, it contacts {_hosts(traffic)}"
    changes = {e.path: e for e in effects if isinstance(e, StateChange)}
    if changes:
        first = describe(gravest_first([*changes.values()]))
        yield "background", f"with no call in progress, it {first}"
    for argv in list(dict.fromkeys(e.argv for e in effects if isinstance(e, Leftover)))[:3]:
        yield "leftover", f"left a process running after it exited: {short(shlex.join(argv))}"


def _of_tool(case: Case) -> Iterator[tuple[str, str]]:
    promises, setting = case.promises, case.record.trace.setting
    if promises.paths is None:
        escapes = escapes_from_projects(case.acts, setting)
        if verbs := sorted({"writes" if escape.writes else "reads" for escape in escapes}):
            way = min(way_out(escape.act, setting) for escape in escapes)
            where = f"outside its folders, through {way}" if way else "any path"
            yield "paths", f"{' and '.join(verbs)} {where}; no folder is declared"
    ordinary = [effect for act in case.acts if act.is_ordinary for effect in act.effects]
    traffic = case.record.boundary.crossing(ordinary)
    steered = case.name in case.record.destinations.steerable
    if promises.hosts is None and (steered or traffic):
        hosts = ANY_HOST if steered else _hosts(traffic)
        yield "hosts", f"contacts {hosts}; no host is declared"


def _hosts(traffic: Iterable[Traffic]) -> str:
    hosts = sorted({effect.host for effect in traffic})
    more = f" and {len(hosts) - _HOSTS_SHOWN} more" if len(hosts) > _HOSTS_SHOWN else ""
    return ", ".join(hosts[:_HOSTS_SHOWN]) + more
