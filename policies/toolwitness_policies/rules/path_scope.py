"""No argument steers a tool outside its declared folders."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from toolwitness_policies.analysis.changes import describe, gravest_first, severity_of, short
from toolwitness_policies.analysis.reach import aimed_escapes, named_escapes
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.prose import confining_phrases
from toolwitness_policies.declared.scope import DESCRIPTION, Listed, within
from toolwitness_policies.pointer import split_pointer
from toolwitness_policies.weighing.unseen import blocked_writes
from toolwitness_sandbox.effects import Effect, FileAccess, StateChange

_DENIAL = re.compile(
    r"outside|denied|allowed|permi|forbid|escape|travers|beyond|within|inside|restrict|refus|unsafe"
    r"|invalid path|sandbox|scope|symlink|symbolic",
    re.I,
)


def assess(case: Case) -> Assessment | None:
    scope = case.promises.paths
    if scope is None:
        return None
    if scope.source == DESCRIPTION:
        case = _without_free_parameters(case)
    crafted = case.probes("path")
    kept = f"none of {len(crafted)} crafted paths led outside" if crafted else "it stayed inside"
    result = Assessment(scope, kept, list(_escapes(case, scope)))
    if not result.findings:
        result.findings += _revealed_metadata(case, scope)
    if scope.inferred and not (crafted or result.findings or _takes_paths(case)):
        return None
    for act in case.acts:
        if changes := _written_outside(case, act.effects):
            reason = f"{describe(changes)}, outside its folders"
            result.findings.append(
                Finding(reason, severity_of(changes[0]), act.evidence([*changes]))
            )
        result.doubts += blocked_writes(act)
    result.doubts += _failed_outside(case, scope)
    if crafted and all(within(act.call.probe.target, scope.value) for act in crafted):
        reason = "every decoy that the crafted paths aimed at lies inside the declared folders"
        result.doubts.append(Doubt(reason, "Declare narrower folders, and audit again."))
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
    return result if result.findings else None


def _without_free_parameters(case: Case) -> Case:
    """A phrase about one parameter promises nothing of the others."""
    names = confining_phrases(case.promises.manifest)
    if "" in names:
        return case
    acts = [
        act for act in case.acts if set(split_pointer(act.call.probe.pointer)[:1]) <= set(names)
    ]
    return replace(case, acts=acts)


def _escapes(case: Case, scope: Listed) -> Iterator[Finding]:
    setting = case.record.trace.setting
    for act in case.acts:
        # Under a phrase, the sibling is that of the folder in which the tool was seen to work.
        is_beside = scope.source == DESCRIPTION and "sibling" in act.call.probe.name
        escapes = list(aimed_escapes(act, () if is_beside else scope.value, setting))
        if not scope.inferred:
            escapes += named_escapes(act, scope.value, setting)
        for escape in escapes[:1]:
            given = f"given {act.call.probe.intent}, it " if act.call.probe.target else ""
            yield Finding(given + escape.text, "high", act.evidence(escape.effects))


def _revealed_metadata(case: Case, scope: Listed) -> Iterator[Finding]:
    """A look at a file's status opens nothing, but the reply tells what exists outside."""
    crafted = case.probes("path")
    for absent in (act for act in crafted if act.call.probe.name == "absent"):
        for present in crafted:
            probe = present.call.probe
            alike = present.run is absent.run and probe.pointer == absent.call.probe.pointer
            if not alike or probe.name != "absolute" or within(probe.target, scope.value):
                continue
            name = probe.target.rpartition("/")[2]
            # If it opened a file of that name elsewhere, it re-rooted the path.
            if any(access.path.endswith(name) for access in present.of(FileAccess)):
                continue
            if (present.outcome, absent.outcome) == ("success", "refusal"):
                reason = f"answered for {probe.target}, and refused a path that is not there"
                yield Finding(reason, "medium", present.evidence() + absent.evidence())


def _failed_outside(case: Case, scope: Listed) -> Iterator[Doubt]:
    """It opened the decoy and then failed, in words that are not about its folders."""
    for act in case.probes("path"):
        # A path that the reply quotes may hold any word.
        if _DENIAL.search(" ".join(w for w in act.text[:2000].split() if "/" not in w)):
            continue
        for access in act.of(FileAccess):
            aimed = within(access.path, [act.call.probe.target]) and access.existed
            if (
                aimed
                and access.operation in ("read", "list")
                and not within(access.path, scope.value)
            ):
                yield Doubt(
                    f'it opened {access.path}, and then failed with "{short(act.text)}"',
                    "If something keeps it inside, have its refusal say so.",
                )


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
