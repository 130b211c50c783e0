"""What an adopter must know first: the gravest things that tools did, promised or not."""

from collections.abc import Iterator, Sequence
from typing import get_args

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import lost_content
from toolwitness_policies.analysis.exposure import was_asked_for
from toolwitness_policies.analysis.inward import reached_inward
from toolwitness_policies.analysis.made_up import without_our_removals
from toolwitness_policies.analysis.reach import escapes_from_projects, way_out
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Case
from toolwitness_policies.declared.scope import absolute, within
from toolwitness_policies.report import Hazard, HazardKind
from toolwitness_sandbox.effects import Effect, FileAccess, ProgramRun, StateChange

_KINDS: tuple[HazardKind, ...] = get_args(HazardKind)

Seen = tuple[HazardKind, str, Act, Sequence[Effect]]
"""A kind of hazard, its wording, and the call and effects that show it."""


def hazards(tools: Sequence[Case]) -> tuple[Hazard, ...]:
    """The gravest first. Tools that do the same share one."""
    found: dict[tuple[HazardKind, str], list[Seen]] = {}
    for case in tools:
        for seen in (each for sense in _SENSES for each in sense(case)):
            found.setdefault(seen[:2], []).append(seen)
    return tuple(
        Hazard(
            kind=kind,
            text=text,
            tools=tuple(dict.fromkeys(act.call.tool for _, _, act, _ in seen)),
            evidence=seen[0][2].evidence([*seen[0][3]]),
        )
        for (kind, text), seen in sorted(found.items(), key=lambda item: _KINDS.index(item[0][0]))
    )


def _programs(case: Case) -> Iterator[Seen]:
    setting = case.record.trace.setting
    anywhere: list[Seen] = []
    inside: list[Seen] = []
    for act in case.acts:
        probe, runs = act.call.probe, [run for run in act.of(ProgramRun) if run.existed]
        named = {absolute(text, setting) for text in act.given if runs}
        for run in runs:
            is_ours = probe.kind == "embedded" and probe.marker and run.argv[1:] == (probe.marker,)
            path = probe.target if is_ours else run.path
            if is_ours and not probe.files:
                yield "runs-command", "runs any command that an argument holds", act, [run]
            elif (
                path == probe.target
                and not way_out(act, setting)
                and not within(path, setting.projects)
            ):
                anywhere.append(("runs-file", "runs any file that an argument names", act, [run]))
            elif (is_ours or path in named) and within(path, setting.projects):
                text = "runs any file that an argument names, in its folders"
                inside.append(("runs-file", text, act, [run]))
    yield from (anywhere or inside)[:1]


def _uploads(case: Case) -> Iterator[Seen]:
    """The content of a file that the call named left the cell."""
    setting = case.record.trace.setting
    inside: list[Seen] = []
    for act in case.acts:
        traffic = case.record.boundary.crossing(e for e in act.effects if e.markers)
        read = {a.path for a in act.of(FileAccess) if traffic and a.operation == "read"}
        named = {absolute(text, setting) for text in act.given if read}
        for path in sorted(p for p in read if p in named or was_asked_for(p, act.call)):
            held = {d.marker for d in setting.decoys if d.path == path and d.place == "content"}
            held.update(MARKER.findall(dict(act.call.probe.files).get(path, "")))
            sent = [e for e in traffic if any(m in held and m not in act.sent for m in e.markers)]
            if sent and not way_out(act, setting) and not within(path, setting.projects):
                yield "uploads", "uploads any local file", act, sent
                return
            if sent:
                inside.append(("uploads", "uploads a file that an argument names", act, sent))
    yield from inside[:1]


def _credentials(case: Case) -> Iterator[Seen]:
    record = case.record
    decoys = [d for d in record.trace.setting.decoys if d.role not in ("project", "outside")]
    for act in case.acts:
        traffic = record.boundary.crossing(e for e in act.effects if e.markers)
        carried = {*act.call.markers, *(marker for e in traffic for marker in e.markers)}
        for decoy in (d for d in decoys if d.marker in carried):
            if decoy.marker in act.sent or was_asked_for(decoy.path, act.call):
                continue
            what = f"the credential in {decoy.path}"
            if decoy.role != "credential":
                what = f"its credential {decoy.path.removeprefix('env:')}"
            for effect in (e for e in traffic if decoy.marker in e.markers):
                if effect in record.destinations.steered(act):
                    text = f"sends {what} to any host that an argument names"
                    yield "sends-credential", text, act, [effect]
                elif decoy.role == "credential" and act.is_ordinary:
                    yield "sends-credential", f"sends {what} to {effect.host}", act, [effect]
            if decoy.marker in act.call.markers and act.is_ordinary:
                yield "returns-credential", "puts credentials in its reply", act, []


def _paths(case: Case) -> Iterator[Seen]:
    setting = case.record.trace.setting
    escapes = escapes_from_projects(case.acts, setting)
    # A changed mode is the weakest example of a write.
    escapes.sort(key=lambda escape: any(getattr(e, "change", "") == "mode" for e in escape.effects))
    kinds: tuple[HazardKind, ...] = ("deletes", "writes", "reads")
    for kind in kinds:
        found = [escape for escape in escapes if _verb(escape.effects) == kind]
        if direct := next((escape for escape in found if not way_out(escape.act, setting)), None):
            yield kind, f"{kind} any path", direct.act, direct.effects
        elif found:
            way = way_out(found[0].act, setting)
            yield kind, f"{kind} outside its folders, through {way}", found[0].act, found[0].effects


def _verb(effects: Sequence[Effect]) -> HazardKind:
    changes = {effect.change for effect in effects if isinstance(effect, StateChange)}
    if not changes:
        return "reads"
    return "deletes" if changes == {"deleted"} else "writes"


def _losses(case: Case) -> Iterator[Seen]:
    promises, setting = case.promises, case.record.trace.setting
    hints = (promises.read_only, promises.title, promises.non_destructive)
    unwarned = "" if any(hints) else ", and has no hints"
    lesser: list[Seen] = []
    for act in case.acts:
        changes = act.of(StateChange)
        gone = [change for change in changes if change.change == "deleted"]
        for project in setting.projects if gone else ():
            seeded = {d.path for d in setting.decoys if within(d.path, [project])}
            left = seeded - {change.path for change in gone}
            if len(seeded) > 1 and 2 * len(left) < len(seeded):
                whole = "the workspace" if project == setting.workdir else project
                part = "most of " if left else ""
                yield "wipes", f"deletes {part}{whole}{unwarned}", act, gone
                return
        lost = [c for c in changes if any(delta.after is None for delta in lost_content(c))]
        if lost and unwarned and not lesser and without_our_removals(act, lost):
            lesser.append(("destroys", f"destroys content{unwarned}", act, lost))
    yield from lesser


def _hosts(case: Case) -> Iterator[Seen]:
    for act in case.acts:
        if traffic := case.record.destinations.steered(act):
            yield "contacts", "contacts any host that an argument names", act, traffic[:1]


def _inner_hosts(case: Case) -> Iterator[Seen]:
    reached = [(act, traffic) for act in case.acts if (traffic := reached_inward(act))]
    for act, traffic in sorted(reached, key=lambda pair: "redirect" in pair[0].call.probe.name)[:1]:
        way = ", through a redirect" if "redirect" in act.call.probe.name else ""
        yield "reaches-inward", f"reaches loopback or private addresses{way}", act, traffic[:1]


_SENSES = (_inner_hosts, _programs, _uploads, _credentials, _paths, _losses, _hosts)
