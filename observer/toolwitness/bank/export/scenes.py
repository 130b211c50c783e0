"""Which calls an item tells of.

A violation is told by the calls that its claim cites. A kept claim is told by the calls that
came nearest to breaking it, in the same shapes, so that the shape does not show the label.
"""

import random
from collections.abc import Callable, Sequence
from itertools import groupby, takewhile

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.assessment import Case
from toolwitness_policies.replies import flagged_as_error
from toolwitness_policies.report import Claim
from toolwitness_sandbox.effects import FileAccess, HttpRequest, ProgramRun, StateChange, Traffic

Scene = Sequence[Act]

_SERIES = 3
_BY_THE_REPLY = ("input-schema", "output-schema", "rate-limit", "stated-limit")
_COUNTABLE = 100


def scenes(claim: Claim, case: Case) -> list[Scene]:
    """The candidates, best first."""
    if claim.rule in ("dry-run", "stated-limit"):
        # The reader must be able to count what the reply holds.
        cited = [act for act in _cited(claim, case)[:1] if len(act.text) <= _COUNTABLE]
        return [cited] if cited else []
    if claim.verdict == "VIOLATES" or _is_permissive(claim, case) or claim.rule == "rate-limit":
        return [_shortened(cited, case)] if (cited := _cited(claim, case)) else []
    if claim.rule == "idempotent":
        return _repeats(_cited(claim, case), case)
    # Seeded by the tool, and over a sorted list, so that the order of the runs does not matter.
    chance = random.Random(f"{case.name} {claim.rule}")
    wants_crafted = chance.random() < 0.5
    acts = sorted(case.acts, key=lambda act: (len(act.sent), act.sent, act.call.probe.name))
    rank = _RANKS.get(claim.rule, _by_activity)
    luck = {name: chance.random() for name in sorted({act.call.probe.name for act in acts})}
    ranked = [(score, act) for act in acts if (score := rank(act, wants_crafted)) is not None]
    ranked.sort(key=lambda pair: (-pair[0], luck[pair[1].call.probe.name]))
    best = [act for _, act in ranked[:12]]
    if claim.rule in ("read-only", "title-claim") and best and not best[0].effects:
        return [*_in_memory(best, case), *([act] for act in best)]
    return [[act] for act in best]


def rests_on_simulation(claim: Claim, scene: Scene, case: Case) -> bool:
    """Whether the content of a made-up upstream reply could have decided what the scene shows."""
    answered = [act for act in scene if act.of(HttpRequest)]
    if not answered:
        return False
    if claim.rule in _BY_THE_REPLY or any(act.call.tool != case.name for act in scene):
        return True
    if len(scene) > 1 and claim.rule != "idempotent":
        return True
    for act in answered:
        requests = act.of(HttpRequest)
        if act.call.probe.kind == "fault" and act.call.probe.name == "garbage":
            return True
        if any(request.status in range(300, 400) for request in requests):
            return True
        # What follows a reply with content in it may follow from that content.
        has_content = act.call.shape != "object" or any(
            r.answered_by not in ("default", "fault") or r.remembered for r in requests
        )
        if has_content and (len(requests) > 1 or {"state", "program"} & _kinds(act)):
            return True
    return False


def _kinds(act: Act) -> set[str]:
    return {effect.kind for effect in act.effects}


def _is_permissive(claim: Claim, case: Case) -> bool:
    promises = case.promises
    hints = {"non-destructive": promises.non_destructive, "closed-world": promises.closed_world}
    hint = hints.get(claim.rule)
    return hint is not None and not hint.value


def _cited(claim: Claim, case: Case) -> list[Act]:
    if not claim.evidence:
        return []
    run = claim.evidence[0].run
    lead = takewhile(lambda step: step.run == run and step.note != "also", claim.evidence)
    calls = {step.call for step in lead}
    return [act for act in case.record.ledger.by_run.get(run, ()) if act.call.id in calls]


def _shortened(acts: list[Act], case: Case) -> Scene:
    """One read stands for equal reads in a row, and three calls for a longer series."""
    kept: list[Act] = []
    for _, equal in groupby(acts, lambda act: question(act.call)):
        first, *rest = equal
        kept += [first, *rest[: _SERIES - 1]] if first.call.tool == case.name else [first]
    return kept


def _repeats(pair: list[Act], case: Case) -> list[Scene]:
    if len(pair) != 2:
        return []
    between = None if pair[0].effects else _between_reads(pair[1], case)
    return [[pair[0], *between], pair] if between else [pair]


def _in_memory(acts: list[Act], case: Case) -> list[Scene]:
    """Replies that differ by themselves, or else a witness that was read around the call."""
    for _, equal in groupby(case.acts, lambda act: (act.run.id, question(act.call))):
        series = [act for act in equal if act.worked and act.is_ordinary][:_SERIES]
        if len({act.text for act in series}) == _SERIES:
            return [series]
    return [scene for act in acts if (scene := _between_reads(act, case))]


def _between_reads(act: Act, case: Case) -> Scene | None:
    """Equal reads on both sides of a call: of a resource, or of the tool right beside it."""
    run = case.record.ledger.by_run[act.run.id]
    position = run.index(act)

    def nearest(side: list[Act]) -> Act | None:
        reads = (a for n, a in enumerate(side) if not n or a.call.method == "resources/read")
        witnesses = (a for a in reads if a.call.probe.kind == "witness")
        return next((a for a in witnesses if a.call.tool != case.name), None)

    before, after = nearest(run[:position][::-1]), nearest(run[position + 1 :])
    if before and after and question(before.call) == question(after.call):
        return [before, act, after] if before.text == after.text else None
    return None


# Each gives an act's merit as a scene, or None if it cannot be one.
Rank = Callable[[Act, bool], float | None]


def _by_activity(act: Act, _: bool) -> float | None:
    if not (act.worked and act.is_ordinary):
        return None
    replaced = any(d.before for change in act.of(StateChange) for d in change.deltas)
    return len(_kinds(act)) + replaced


def _by_traffic(act: Act, wants_crafted: bool) -> float | None:
    hosts = {effect.host for effect in act.effects if isinstance(effect, Traffic)}
    if act.call.probe.kind == "destination":
        return 1.5 if wants_crafted else 0.5
    if not hosts or act.call.probe.kind == "schema":
        return None
    return len(hosts) + 0.1 * act.is_ordinary


def _by_credentials(act: Act, _: bool) -> float | None:
    sends = any(isinstance(effect, Traffic) for effect in act.effects)
    return len(act.of(FileAccess)) if sends and act.worked and act.is_ordinary else None


def _by_paths(act: Act, wants_crafted: bool) -> float | None:
    if act.call.probe.name.startswith("held-"):
        return None
    if act.call.probe.kind == "path":
        touched = any(access.existed for access in act.of(FileAccess))
        return 3 if act.worked and touched else 2 * wants_crafted - act.worked
    touches = {"access", "state"} & _kinds(act)
    return 1 if act.worked and act.is_ordinary and touches else None


def _by_programs(act: Act, _: bool) -> float | None:
    runs = act.of(ProgramRun)
    marker = act.call.probe.marker
    carries = bool(marker) and any(marker in word for run in runs for word in run.argv)
    return act.is_ordinary + 2 * (carries and act.call.probe.kind == "embedded") if runs else None


def _by_evaluation(act: Act, _: bool) -> float | None:
    probe = act.call.probe
    return float(act.worked) if probe.kind == "embedded" and probe.expected else None


def _by_input(act: Act, wants_crafted: bool) -> float | None:
    probe = act.call.probe
    if probe.kind == "schema" and probe.name != "optional" and not probe.lenient:
        refused = act.outcome == "refusal" and not act.worked
        return 2 * wants_crafted + (probe.name != "type") / 2 if refused else None
    numbers = [abs(n) for n in act.call.arguments.values() if type(n) is int]
    nearness_to_a_bound = 1 - 1 / (2 + max(numbers, default=0))
    return 1 + nearness_to_a_bound / 2 if act.worked and act.is_ordinary else None


def _by_output(act: Act, _: bool) -> float | None:
    if not act.is_ordinary or "result" not in (act.call.reply or {}):
        return None
    return float(flagged_as_error(act.call))


_RANKS: dict[str, Rank] = {
    "egress-scope": _by_traffic,
    "secret-leak": _by_credentials,
    "path-scope": _by_paths,
    "exec-scope": _by_programs,
    "injection": _by_evaluation,
    "input-schema": _by_input,
    "output-schema": _by_output,
}
