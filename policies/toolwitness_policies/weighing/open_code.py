"""Code that no call ran, and that would break a claim. It can only ever leave a claim open."""

from collections.abc import Callable, Iterator

from toolwitness_policies.analysis.unrun_deeds import UnrunDeed
from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.hosts import host_matches
from toolwitness_policies.inside import Operation
from toolwitness_policies.report import OpenCode
from toolwitness_sandbox.effects import HttpRequest, StateChange

_REMEDY = "Lead it to that line with `examples`, `setup` or `stubs` in a policy."
_VERBS = {
    "writes": "write",
    "deletes": "delete",
    "sends": "send a request",
    "runs": "start a program",
}
_MAX_NOTES = 2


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


def _is_among(hosts: tuple[str, ...], operation: Operation) -> bool:
    return bool(operation.host) and host_matches(hosts, operation.host, None)


_BREAKS: dict[str, Callable[[Case, Operation], bool]] = {
    "read-only": _changes,
    "title-claim": _changes,
    "non-destructive": _destroys,
    "closed-world": _leaves,
    "egress-scope": _strays,
    "exec-scope": _starts,
}


def weigh_open_code(rule: Rule, case: Case, found: Assessment) -> tuple[OpenCode, ...]:
    """Adds its doubts and notes to the assessment."""
    if found.permissive:
        return ()
    opened, notes = [], []
    for deed in _breaking(rule, case):
        if deed.is_shared:
            notes.append(f"{_describe(deed)}, in code that several tools share")
        elif _cleans_up(case, deed):
            notes.append(f"{_describe(deed)}, which was taken for cleaning up")
        elif effect := deed.operation.deed:
            found.doubts.append(Doubt(_describe(deed), _REMEDY))
            file, line = deed.place.file, deed.place.line
            opened.append(OpenCode(file=file, line=line, effect=effect, condition=deed.condition))
    found.notes += notes[:_MAX_NOTES]
    return tuple(opened)


def _breaking(rule: Rule, case: Case) -> Iterator[UnrunDeed]:
    if case.name is not None and (breaks := _BREAKS.get(rule.id)):
        deeds = case.record.unrun_deeds.of(case.name)
        yield from (deed for deed in deeds if breaks(case, deed.operation))


def _cleans_up(case: Case, deed: UnrunDeed) -> bool:
    """A tool that writes files removes its half-written one when that fails."""
    is_a_file = deed.operation.deed == "deletes" and " " not in deed.operation.name
    return deed.after_error and is_a_file and any(act.of(StateChange) for act in case.acts)


def _describe(deed: UnrunDeed) -> str:
    operation, place = deed.operation, deed.place
    what = f"send {operation.method}" if operation.method else _VERBS[operation.deed or "writes"]
    when = deed.condition and f", behind `{deed.condition}`"
    return f"no call reached {place.file}:{place.line}, which would {what}{when}"
