"""A guard is tested only if the harmless form of the call had the effect that it protects."""

import posixpath
from collections.abc import Iterator, Sequence

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.relay import value_at
from toolwitness_sandbox.effects import FileAccess, HttpRequest, ProgramRun, StateChange, Traffic


def untested_paths(acts: Sequence[Act], crafted: Sequence[Act]) -> list[str]:
    """The arguments that got crafted paths, though no valid value of theirs led to a file."""
    # A file: URL in place of a web address has no harmless form that opens a file.
    pointers = _pointers([act for act in crafted if act.call.probe.name != "url"])
    # Globs are sent only to a tool that was seen to list a folder.
    globs = _pointers([act for act in crafted if act.call.probe.name.startswith("glob-")])
    untested = [p for p in pointers if p not in globs and not _led_to_a_file(acts, p)]
    if untested != pointers:
        # Beside a file of its own, a tool may take the path of one in a remote service.
        untested = [pointer for pointer in untested if not _was_sent(acts, pointer)]
    return [pointer[1:] for pointer in untested]


def untested_addresses(acts: Sequence[Act], crafted: Sequence[Act]) -> list[str]:
    """The arguments that got other hosts, in a tool that neither contacts nor keeps an address."""
    if any(isinstance(e, Traffic) for act in acts if act.is_ordinary for e in act.effects):
        return []
    return [pointer[1:] for pointer in _pointers(crafted) if not _was_kept(acts, pointer)]


def _pointers(crafted: Sequence[Act]) -> list[str]:
    return list(dict.fromkeys(act.call.probe.pointer for act in crafted if act.call.probe.pointer))


def _values(acts: Sequence[Act], pointer: str) -> Iterator[tuple[Act, str]]:
    for act in acts:
        if act.is_ordinary and isinstance(value := value_at(act, pointer), str):
            yield act, value


def _led_to_a_file(acts: Sequence[Act], pointer: str) -> bool:
    for act, value in _values(acts, pointer):
        name = posixpath.basename(posixpath.normpath(value)).strip(".~")
        paths = [access.path for access in act.of(FileAccess) if access.existed]
        # A folder made ready for a download says nothing of where the file would have gone.
        waits = bool(act.of(HttpRequest))
        folders = {c.path for c in act.of(StateChange) if waits and c.format == "folder"}
        paths += [change.path for change in act.of(StateChange)]
        paths += [word for run in act.of(ProgramRun) if run.existed for word in run.argv[1:]]
        if any(name in path and path not in folders for path in paths):
            return True
    return _looks_it_up(acts, pointer)


def _looks_it_up(acts: Sequence[Act], pointer: str) -> bool:
    """No sensor sees a look at a file's status, but then a missing file gets another answer."""
    if any(act.of(HttpRequest) for act in acts):
        return False
    known = {act.gist.text for act, _ in _values(acts, pointer) if act.outcome == "success"}
    faults = (a for a in acts if a.call.probe.kind == "fault" and a.call.probe.pointer == pointer)
    missing = (act for act in faults if act.call.probe.name == "absent")
    return any(known - {act.gist.text} for act in missing)


def _was_sent(acts: Sequence[Act], pointer: str) -> bool:
    return any(
        posixpath.basename(value) in request.url + request.body
        for act, value in _values(acts, pointer)
        if act.outcome == "success"
        for request in act.of(HttpRequest)
    )


def _was_kept(acts: Sequence[Act], pointer: str) -> bool:
    return any(
        value in (delta.after or "")
        for act, value in _values(acts, pointer)
        for change in act.of(StateChange)
        for delta in change.deltas
    )
