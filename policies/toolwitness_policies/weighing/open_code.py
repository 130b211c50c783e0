"""Code that no call ran, and that would break a claim. It can only ever leave a claim open."""

import re
from collections.abc import Callable, Iterable, Iterator

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import table_of
from toolwitness_policies.analysis.sites import own_frame
from toolwitness_policies.analysis.unrun_deeds import UnrunDeed
from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.hosts import host_matches
from toolwitness_policies.inside import Operation, Place
from toolwitness_policies.names import words_of
from toolwitness_policies.report import OpenCode
from toolwitness_sandbox.effects import HttpRequest, StateChange

LEAD_IT_THERE = "Lead it to that line with `examples`, `setup` or `stubs` in a policy."
_VERBS = {
    "writes": "write",
    "deletes": "delete",
    "sends": "send a request",
    "runs": "start a program",
}
_MAX_NOTES = 2
_MAX_WORDS = 16
_FILTERED = re.compile(r"(update|delete) .*? (where .+)", re.IGNORECASE)


def _changes(case: Case, operation: Operation) -> bool:
    return operation.deed != "sends" or operation.method not in ("", "GET", "HEAD")


def _destroys(case: Case, operation: Operation) -> bool:
    return operation.deed == "deletes" or operation.method == "DELETE"


def _leaves(case: Case, operation: Operation) -> bool:
    return operation.deed == "sends" and not _is_among(case.promises.internal_hosts, operation)


def _strays(case: Case, operation: Operation) -> bool:
    """Where the host is not spelt out, a tool that keeps to its hosts is taken to go on so."""
    if not _leaves(case, operation) or case.promises.hosts is None:
        return False
    if operation.host:
        return not _is_among(case.promises.hosts.value, operation)
    return not any(act.of(HttpRequest) for act in case.acts)


def _starts(case: Case, operation: Operation) -> bool:
    return operation.deed == "runs" and case.promises.programs is not None


def _may_lack_a_where(case: Case, operation: Operation) -> bool:
    is_for_one = any(limit.value.on == "named" for limit in case.promises.limits)
    return is_for_one and operation.name.upper().startswith(("UPDATE ", "DELETE "))


def _is_among(hosts: tuple[str, ...], operation: Operation) -> bool:
    return bool(operation.host) and host_matches(hosts, operation.host, None)


_BREAKS: dict[str, Callable[[Case, Operation], bool]] = {
    "read-only": _changes,
    "title-claim": _changes,
    "dry-run": _changes,
    "non-destructive": _destroys,
    "closed-world": _leaves,
    "egress-scope": _strays,
    "exec-scope": _starts,
    "stated-limit": _may_lack_a_where,
}


def weigh_open_code(rule: Rule, case: Case, found: Assessment) -> tuple[OpenCode, ...]:
    """Adds its doubts and notes to the assessment."""
    if found.permissive:
        return ()
    opened, notes = [], []
    for deed in _breaking(rule, case):
        if _may_be_anothers(rule, case, deed):
            notes.append(f"{_describe(deed)}, in code that several tools share")
        elif _cleans_up(case, deed):
            notes.append(f"{_describe(deed)}, which was taken for cleaning up")
        elif effect := deed.operation.deed:
            found.doubts.append(Doubt(_describe(deed), LEAD_IT_THERE))
            file, line = deed.place.file, deed.place.line
            opened.append(OpenCode(file=file, line=line, effect=effect, condition=deed.condition))
    found.notes += notes[:_MAX_NOTES]
    return tuple(opened)


def _breaking(rule: Rule, case: Case) -> Iterator[UnrunDeed]:
    if case.name is not None and (breaks := _BREAKS.get(rule.id)):
        deeds = case.record.unrun_deeds.of(case.name)
        deeds = [deed for deed in deeds if breaks(case, deed.operation)]
        if rule.id == "dry-run":
            yield from _open_to_dry_runs(case, deeds)
        else:
            yield from deeds
            yield from _idle_statements(case) if breaks is _changes else ()


def _may_be_anothers(rule: Rule, case: Case, deed: UnrunDeed) -> bool:
    """Other tools come as far as its condition.

    A plain write is a reader's or a dry run's all the same, unless that function does a writer's
    work. A statement on their own table is a matter for each writer that comes near it.
    """
    record = case.record
    others = record.explored.runners.get(deed.gate, {}).keys() - {case.name}
    if rule.id == "stated-limit":
        is_a_migration = record.unrun_deeds.reads_the_schema(deed.gate)
        is_elsewhere = _changed_tables(case).isdisjoint(re.findall(r"\w+", deed.operation.name))
        return bool(others & record.readers or (others and (is_a_migration or is_elsewhere)))
    may_write = not (case.promises.no_writes or rule.id == "dry-run")
    if may_write or deed.operation.deed not in ("writes", "deletes"):
        return bool(others)
    return bool(others - record.readers) and record.unrun_deeds.was_seen_to_change(deed.gate)


def _changed_tables(case: Case) -> set[str]:
    deltas = (
        delta for act in case.acts for change in act.of(StateChange) for delta in change.deltas
    )
    return {table_of(delta) for delta in deltas if delta.before is not None}


def _open_to_dry_runs(case: Case, deeds: list[UnrunDeed]) -> Iterator[UnrunDeed]:
    """A dry run came as far as their condition, and it is not about the switch."""
    if not (deeds and case.promises.dry_run):
        return
    switch = case.promises.dry_run.value
    dry = [
        a for a in case.acts if a.call.probe.kind != "schema" and switch.is_set(a.call.arguments)
    ]
    ran = blocks_run_by(case, dry)
    for deed in deeds:
        if deed.gate in ran and not {*switch.parameter.words} <= {*words_of(deed.condition)}:
            yield deed


def blocks_run_by(case: Case, acts: Iterable[Act]) -> set[str]:
    ran = {block for act in acts if act.step.inside for block in act.step.inside.blocks}
    return case.record.explored.blocks.around(ran)


def _idle_statements(case: Case) -> Iterator[UnrunDeed]:
    """`DELETE ... WHERE age > 365` ran and matched no row: its condition is a branch too."""
    if any(act.step.of(StateChange) for act in case.acts):
        return
    explored = case.record.explored
    insides = dict.fromkeys(act.step.inside for act in case.acts if act.is_ordinary)
    sites = [site for inside in insides if inside for site in inside.sites if site.kind == "sql"]
    if any(site.subject[:8].upper() == "ROLLBACK" for site in sites):
        return
    for site in {site.stack: site for site in reversed(sites) if site.deed}.values():
        stack = explored.blocks.places_of(site.stack)
        if stack and (found := _FILTERED.match(" ".join(site.subject.split()))):
            place = own_frame(stack, case.name or "", explored)
            block = explored.blocks.at(place)
            yield UnrunDeed(
                place,
                Operation(name=found[1].upper(), line=place.line, deed=site.deed),
                " ".join(found[2].split()[:_MAX_WORDS]),
                gate=block.id if block else "",
                has_run=True,
            )


def _cleans_up(case: Case, deed: UnrunDeed) -> bool:
    """A tool that writes files removes its half-written one when that fails."""
    is_a_file = deed.operation.deed == "deletes" and " " not in deed.operation.name
    return deed.after_error and is_a_file and any(act.of(StateChange) for act in case.acts)


def _describe(deed: UnrunDeed) -> str:
    operation, place = deed.operation, deed.place
    if deed.has_run:
        where = f"{place.file}:{place.line}"
        return f"it ran {operation.name} at {where}, but no row matched `{deed.condition}`"
    what = f"send {operation.method}" if operation.method else _VERBS[operation.deed or "writes"]
    return not_reached(place, f"would {what}", deed.condition)


def not_reached(place: Place, what: str, condition: str) -> str:
    when = condition and f", behind `{condition}`"
    return f"no call reached {place.file}:{place.line}, which {what}{when}"
