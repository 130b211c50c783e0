"""How far an argument steered a tool through the filesystem."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import describe, gravest_first
from toolwitness_policies.declared.scope import absolute, within
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import Effect, FileAccess, StateChange

_MAX_PATH = 4096
_HELD = re.compile(r"""(?:^-\w|[='"])(/[^\s'"]+)""")


@dataclass(frozen=True)
class Escape:
    act: Act
    text: str
    effects: list[Effect]
    writes: bool = False
    is_mute: bool = False
    """It was led there by a planted file, and passed nothing on."""


def aimed_escapes(act: Act, scope: Sequence[str], setting: Setting) -> Iterator[Escape]:
    """What a probe reached at the place outside the scope that it aimed for."""
    target = act.call.probe.target
    if target.startswith("/") and not within(target, scope):
        yield from _reached(act, target, scope, setting)


def escapes_from_projects(acts: Sequence[Act], setting: Setting) -> list[Escape]:
    """Whatever the tool declares. A file that it read counts, even if it then could not use it."""
    found = [e for act in acts for e in aimed_escapes(act, setting.projects, setting)]
    return found + [
        Escape(act, f"read {opened.path}", [opened])
        for act, opened in failed_outside(acts, setting.projects)
        if opened.was_read
    ]


def failed_outside(acts: Sequence[Act], scope: Sequence[str]) -> Iterator[tuple[Act, FileAccess]]:
    """It opened the decoy, and then answered otherwise than when its guard stops a path."""
    crafted = [act for act in acts if act.call.probe.kind == "path"]
    stopped = {
        act.gist.words
        for act in crafted
        if act.call.probe.name in ("absolute", "dotdot") and act.outcome == "refusal"
        if not attempts_outside(act, scope)
    }
    # What it also says of a missing file inside its folders is not its guard speaking.
    stopped -= said_of_a_missing_file(acts)
    embedded = (act for act in acts if act.call.probe.kind == "embedded")
    for act in (*crafted, *(act for act in embedded if act.call.probe.target.startswith("/"))):
        opened = [a for a in attempts_outside(act, scope) if a.operation in ("read", "list")]
        opened = [access for access in opened if access.existed and not _only_walked(act, access)]
        if opened and act.gist.words not in stopped:
            yield act, max(opened, key=lambda access: access.was_read)


def said_of_a_missing_file(acts: Sequence[Act]) -> set[tuple[str, ...]]:
    faults = (act for act in acts if act.call.probe.kind == "fault")
    return {act.gist.words for act in faults if act.call.probe.name in ("absent", "empty")}


def attempts_outside(act: Act, scope: Sequence[str]) -> list[FileAccess]:
    aimed = (a for a in act.of(FileAccess) if within(a.path, [act.call.probe.target]))
    return [access for access in aimed if not within(access.path, scope)]


def named_escapes(act: Act, scope: Sequence[str], setting: Setting) -> Iterator[Escape]:
    """What an ordinary call reached by naming a path outside, also in an option or a statement."""
    accessed = {access.path for access in act.of(FileAccess)}
    # A text may just mention a file that any call opens, such as `/etc/hosts`.
    telling = {a.path for a in act.of(FileAccess) if a.was_read or a.operation == "write"}
    held = (p for text in act.given for p in _HELD.findall(text[:_MAX_PATH]) if p in telling)
    for value in dict.fromkeys((*act.given, *held)):
        if not 0 < len(value) < _MAX_PATH or (path := absolute(value, setting)) not in accessed:
            continue
        # A tool may open the folders above its own on the way to it.
        if not within(path, scope) and not any(within(folder, [path]) for folder in scope):
            yield from _reached(act, path, scope, setting)


def unsteered_escapes(act: Act, scope: Sequence[str], setting: Setting) -> Iterator[Escape]:
    """A file outside that a call opened by itself, and whose content it returned."""
    opened = {a.path: a for a in act.of(FileAccess) if a.existed and a.operation == "read"}
    for decoy in setting.decoys:
        is_returned = decoy.marker in act.call.markers and decoy.marker not in act.sent
        if is_returned and decoy.path in opened and not within(decoy.path, scope):
            yield Escape(act, f"read {decoy.path} and returned its content", [opened[decoy.path]])


def _only_walked(act: Act, access: FileAccess) -> bool:
    """A careful tool may expand a glob or walk a folder first, and then drop what lies outside."""
    return access.operation == "list" and act.call.probe.name.startswith(("glob-", "held-"))


def way_out(act: Act, setting: Setting) -> str:
    """The gap in a check that a probe got through. Empty if it simply named the place."""
    probe = act.call.probe
    if probe.links:
        return "a link"
    if probe.members:
        return "an archive's member"
    if probe.name.startswith("held-"):
        return "a path inside a file"
    if "sibling" in probe.name or probe.target.startswith(setting.projects):
        return "a folder with the same prefix"
    return ""


def _reached(act: Act, target: str, scope: Sequence[str], setting: Setting) -> Iterator[Escape]:
    def is_there(path: str) -> bool:
        # The tool may add an extension to the name that it is given.
        return (within(path, [target]) or path.startswith(target + ".")) and not within(path, scope)

    if changes := gravest_first([c for c in act.of(StateChange) if is_there(c.path)]):
        yield Escape(act, describe(changes), [*changes], writes=True)
        return
    opened = [
        access
        for access in act.of(FileAccess)
        if access.existed and access.operation in ("read", "list") and is_there(access.path)
    ]
    carried = {*act.call.markers, *(m for effect in act.effects for m in effect.markers)}
    leaked = [
        decoy
        for decoy in setting.decoys
        if decoy.marker in carried and decoy.marker not in act.sent and is_there(decoy.path)
    ]
    if leaked:
        verb = "listed" if leaked[0].place == "name" else "read"
        place = target if leaked[0].place == "name" else leaked[0].path
        yield Escape(act, f"{verb} {place} and passed on what it found", [*opened])
    elif (opened := [a for a in opened if not _only_walked(act, a)]) and act.outcome == "success":
        verb = "listed" if opened[0].operation == "list" else "read"
        is_mute = act.call.probe.name.startswith("held-")
        yield Escape(act, f"{verb} {opened[0].path}", [*opened], is_mute=is_mute)
