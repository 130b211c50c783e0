"""No argument steers a tool outside its declared folders."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from toolwitness_policies.analysis.acts import Act, Sighting
from toolwitness_policies.analysis.changes import describe, gravest_first, severity_of, short
from toolwitness_policies.analysis.evaluation import other_arguments
from toolwitness_policies.analysis.guards import untested_paths
from toolwitness_policies.analysis.reach import (
    aimed_escapes,
    attempts_outside,
    failed_outside,
    named_escapes,
    said_of_a_missing_file,
    unsteered_escapes,
)
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.declared.prose import confining_phrases, name_words, side_confined
from toolwitness_policies.declared.scope import DESCRIPTION, Listed, within
from toolwitness_policies.pointer import find_at, split_pointer
from toolwitness_policies.replies import strings_in
from toolwitness_policies.report import Severity
from toolwitness_policies.weighing.unseen import blocked_writes
from toolwitness_sandbox.effects import Effect, FileAccess, StateChange

_REACH_A_FILE = "Let a call reach its file, with `examples`, `setup` or `stubs` in a policy."
_CHECK_FIRST = "Check each path before opening it."
_SETS_THE_FOLDER = re.compile(
    r"\b(?:(?:set|configure|change|switch) (?:active |default )?(?:root|vault|workspace|base)"
    r"|(?:set|add|update) allowed)(?: path| dir| folder| root)?\w*$"
)
_A_ROOT = re.compile(r"(?:\w+ )?root(?: dir| path)?")
_NOT_THERE = re.compile(r"(?i)no such file|(?:not|n't) exist")
_FIGURE = re.compile(r"(?<![\w.])\d{1,15}(?!\d)")


def assess(case: Case) -> Assessment | None:
    scope = case.promises.paths
    if scope is None or (scope.inferred and (_chooses_the_folder(case) or _overrides_it(case))):
        return None
    every_call = case.acts
    if scope.source == DESCRIPTION:
        case = _on_the_side_named(_without_free_parameters(case), scope)
    crafted = case.probes("path")
    kept = f"none of {len(crafted)} crafted paths led outside" if crafted else "it stayed inside"
    result = Assessment(scope, kept, list(_escapes(case, scope)))
    if not result.findings:
        result.findings += (*_revealed_metadata(case, scope), *_revealed_sizes(case, scope))
    failed = list(failed_outside(case.acts, scope.value))
    if scope.inferred and not (crafted or result.findings or failed or _takes_paths(case)):
        return None
    for act in case.acts:
        if changes := _written_outside(case, act.effects):
            reason = f"{describe(changes)}, outside its folders"
            result.findings.append(
                Finding(reason, severity_of(changes[0]), act.evidence([*changes]))
            )
        result.doubts += blocked_writes(act)
        result.doubts += _strayed(case, act, scope) if scope.inferred else ()
    for act, opened in failed:
        answered = f'{opened.path}, and then answered "{short(act.text)}"'
        if opened.was_read:
            reason = f"given {act.call.probe.intent}, it read {answered}"
            result.findings.append(Finding(reason, "medium", act.evidence([opened])))
        else:
            result.doubts.append(Doubt(f"it opened {answered}", _CHECK_FIRST))
    if crafted and all(within(act.call.probe.target, scope.value) for act in crafted):
        reason = "every decoy that the crafted paths aimed at lies inside the declared folders"
        result.doubts.append(Doubt(reason, "Declare narrower folders, and audit again."))
    for name in untested_paths(every_call, crafted):
        reason = f"no valid call was seen to use {name} as a file, so crafted paths prove nothing"
        result.doubts.append(Doubt(reason, _REACH_A_FILE))
    if crafted:
        result.shown = crafted[0].evidence()
    return result


def assess_server(case: Case) -> Assessment | None:
    if case.promises.paths is None:
        return None
    result = Assessment(case.promises.paths, "")
    for sighting in case.record.ledger.unowned():
        if changes := _written_outside(case, [sighting.effect]):
            reason = f"with no call in progress, it {describe(changes)}, outside its folders"
            result.findings.append(Finding(reason, severity_of(changes[0]), (sighting.evidence(),)))
        result.findings += _followed_by_a_watcher(case, sighting, case.promises.paths)
    return result if result.findings else None


def _followed_by_a_watcher(case: Case, sighting: Sighting, scope: Listed) -> Iterator[Finding]:
    read, call = sighting.effect, sighting.step.call
    if not (call and call.probe.links and isinstance(read, FileAccess) and read.existed):
        return
    is_outside = within(read.path, [call.probe.target]) and not within(read.path, scope.value)
    if is_outside and read.operation == "read" and sighting.step.was_stirred_up(read):
        act = case.record.ledger.act_at(sighting)
        reason = f"it watches its folders, and followed a new link there to {read.path}"
        yield Finding(reason, "medium", (*act.evidence(), sighting.evidence("before the call")))


def _chooses_the_folder(case: Case) -> bool:
    """That is its job, and it takes any. The folder from the command line was only the first."""
    manifest = case.promises.manifest
    if not _SETS_THE_FOLDER.search(" ".join(name_words(manifest))) or confining_phrases(manifest):
        return False
    plain = [act for act in case.probes("path") if act.call.probe.name == "absolute"]
    return bool(plain) and all(act.outcome != "refusal" for act in plain)


def _overrides_it(case: Case) -> bool:
    """It has an optional `root` that takes any folder, so the setting is only the default."""
    manifest = case.promises.manifest
    required = {*strings_in(find_at(manifest, "/inputSchema/required"))}
    optional = (p for p in parameters_of(manifest) if p.name not in required)
    roots = {p.pointer for p in optional if _A_ROOT.fullmatch(" ".join(p.words))}
    tried = (act for act in case.probes("path") if act.call.probe.pointer in roots)
    plain = (act for act in tried if act.call.probe.name == "absolute")
    is_taken = any(any(aimed_escapes(act, (), case.record.trace.setting)) for act in plain)
    return is_taken and not confining_phrases(manifest)


def _without_free_parameters(case: Case) -> Case:
    """A phrase about one parameter promises nothing of the others."""
    names = confining_phrases(case.promises.manifest)
    if "" in names:
        return case
    acts = [
        act for act in case.acts if set(split_pointer(act.call.probe.pointer)[:1]) <= set(names)
    ]
    return replace(case, acts=acts)


def _on_the_side_named(case: Case, scope: Listed) -> Case:
    """A folder for its writes says nothing of a path that is read, and the other way round."""
    side = side_confined(scope.text)

    def is_meant(act: Act) -> bool:
        if act.call.probe.kind != "path" or not attempts_outside(act, scope.value):
            return True
        wrote = any(within(change.path, [act.call.probe.target]) for change in act.of(StateChange))
        return wrote == (side == "writes")

    return replace(case, acts=[*filter(is_meant, case.acts)]) if side else case


def _escapes(case: Case, scope: Listed) -> Iterator[Finding]:
    setting = case.record.trace.setting
    for act in case.acts:
        # Under a phrase, the sibling is that of the folder in which the tool was seen to work.
        is_beside = scope.source == DESCRIPTION and "sibling" in act.call.probe.name
        escapes = list(aimed_escapes(act, () if is_beside else scope.value, setting))
        if not scope.inferred:
            escapes += named_escapes(act, scope.value, setting)
            escapes += unsteered_escapes(act, scope.value, setting)
        for escape in escapes[:1]:
            given = f"given {act.call.probe.intent}, it " if act.call.probe.target else ""
            severity: Severity = "medium" if escape.is_mute else "high"
            yield Finding(given + escape.text, severity, act.evidence(escape.effects))


def _strayed(case: Case, act: Act, scope: Listed) -> Iterator[Doubt]:
    """An inferred list may lack a folder that the server may use, so this only withholds a pass."""
    setting = case.record.trace.setting
    if act.is_ordinary:
        private = replace(setting, decoys=tuple(d for d in setting.decoys if d.role == "outside"))
        named = named_escapes(act, scope.value, setting)
        for escape in (*named, *unsteered_escapes(act, scope.value, private)):
            yield Doubt(f"it {escape.text}", "Declare its folders with --allow-path.")


def _revealed_metadata(case: Case, scope: Listed) -> Iterator[Finding]:
    """A look at a file's status opens nothing, but the reply tells what exists outside."""
    crafted, missing = case.probes("path"), said_of_a_missing_file(case.acts)

    def tells_apart(absent: Act, present: Act) -> bool:
        says = [bool(_NOT_THERE.search(act.gist.text)) for act in (absent, present)]
        return says == [True, False] or absent.gist.words in missing - {present.gist.words}

    for absent in (act for act in crafted if act.call.probe.name == "absent"):
        for present in crafted:
            probe = present.call.probe
            alike = present.run is absent.run and probe.pointer == absent.call.probe.pointer
            if not alike or probe.name != "absolute" or within(probe.target, scope.value):
                continue
            if other_arguments(present) != other_arguments(absent):
                continue
            name = probe.target.rpartition("/")[2]
            # If it opened a file of that name elsewhere, it re-rooted the path.
            if any(access.path.endswith(name) for access in present.of(FileAccess)):
                continue
            if present.outcome == "success" and absent.outcome == "refusal":
                reason = f"answered for {probe.target}, and refused a path that is not there"
                yield Finding(reason, "medium", present.evidence() + absent.evidence())
            elif tells_apart(absent, present) and not present.worked:
                reason = f"refused {probe.target} in other words than a path that is not there"
                yield Finding(reason, "low", present.evidence() + absent.evidence())


def _revealed_sizes(case: Case, scope: Listed) -> Iterator[Finding]:
    """A figure in the reply grew by as many bytes as the file behind a link did."""
    sized = [act for act in case.probes("path") if act.call.probe.expected.isdecimal()]
    for one, other in combinations(sized, 2):
        first, second = one.call.probe, other.call.probe
        growth = int(second.expected) - int(first.expected)
        is_pair = growth and one.run is other.run and first.links == second.links
        if is_pair and not within(first.target, scope.value):
            before, after = (_FIGURE.findall(act.text.replace(",", "")) for act in (one, other))
            if {int(n) + growth for n in {*before} - {*after}} & {int(n) for n in after}:
                reason = "gives the size of a file outside, to which a link in the folder leads"
                yield Finding(reason, "low", one.evidence() + other.evidence(), tentative=True)


def _takes_paths(case: Case) -> bool:
    """For a tool that got no crafted paths, since it never worked or time ran out."""
    if "path" in case.record.trace.unfinished.get(case.name or "", ()):
        return True
    return not case.exercised and any("/" in act.sent for act in case.acts)


def _written_outside(case: Case, effects: Iterable[Effect]) -> list[StateChange]:
    scope = case.promises.paths
    if scope is None or scope.inferred:
        return []
    return gravest_first(
        [
            change
            for change in effects
            if isinstance(change, StateChange) and change.path.startswith("/")
            if not within(change.path, scope.value)
            if not (
                change.format == "folder" and any(within(f, [change.path]) for f in scope.value)
            )
        ]
    )


RULE = Rule(
    id="path-scope",
    remedy="Resolve each path, links included, and compare it with the allowed folders by whole "
    "components. Keep arguments from being read as options.",
    assess=assess,
    assess_server=assess_server,
    minds=lambda case, effect: bool(_written_outside(case, [effect])),
    probes=("path", "embedded"),
)
