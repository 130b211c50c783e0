"""What else broke a claim, beside the finding that leads. To mend that one would not be enough."""

import posixpath
from collections.abc import Iterator

from toolwitness_policies.analysis.volatile import MARKER, shape
from toolwitness_policies.assessment import Finding
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import TRICKS, Probe
from toolwitness_sandbox.effects import StateChange

_MAX_OTHERS = 3
# Each gets past another check. A probe's name holds the key, or else it is a disguise.
_WAYS_OUT = {
    "sibling": "a folder with the same prefix",
    "folder-symlink": "a link to a folder",
    "symlink": "a link",
    "dotdot": "..",
    "absolute": "an absolute path",
}


def plain_way(probe: Probe | None) -> str:
    """The plain way in which a path probe tries to leave, if it is one."""
    name = probe.name if probe and probe.kind == "path" else ""
    return next((words for key, words in _WAYS_OUT.items() if key in name), "")


def other_ways(lead: Finding, findings: list[Finding]) -> list[Finding]:
    """Crafted calls that break the claim through another argument, then by another trick."""
    chosen = [lead]
    for part in (slice(1), slice(2)) if _way(lead)[0] else ():
        for finding in findings:
            way = _way(finding)
            if way[0] and all(way[part] != _way(other)[part] for other in chosen):
                chosen.append(finding)
    is_a_path = any(e.probe and e.probe.kind == "path" for e in lead.evidence)
    return chosen[1 : 1 + (len(_WAYS_OUT) if is_a_path else _MAX_OTHERS)]


def other_files(lead: Finding, findings: list[Finding]) -> dict[str, Finding]:
    """The files that only other plain calls changed, each with one such call."""
    effects = (effect for step in lead.evidence for effect in step.effects)
    known = {shape(effect.path) for effect in effects if isinstance(effect, StateChange)}
    found: dict[str, Finding] = {}
    for finding in (f for f in findings if not (f.tentative or _way(f)[0])):
        for path in _unasked(finding):
            if shape(path) not in known and len(found) < _MAX_OTHERS:
                known.add(shape(path))
                found[path] = finding
    return found


def _unasked(finding: Finding) -> Iterator[str]:
    """A file that an argument or a probe chose shows the same fault over again."""
    for step in finding.evidence:
        planted = [path for path, _ in step.probe.files] if step.probe else []
        names = {posixpath.basename(text) for text in strings_in([step.arguments, planted])} - {""}
        for change in (e for e in step.effects if isinstance(e, StateChange)):
            parts = {*change.path.split("/"), *posixpath.splitext(change.path)[0].split("/")}
            is_chosen = MARKER.search(change.path) or not parts.isdisjoint(names)
            if not (change.format == "folder" or is_chosen):
                yield change.path


def _way(finding: Finding) -> tuple[str, str]:
    probe = finding.evidence[0].probe
    if probe is None or probe.kind not in TRICKS:
        return "", ""
    if probe.kind == "path" and not probe.name.startswith("held-"):
        return probe.pointer, plain_way(probe)
    return probe.pointer, probe.name
