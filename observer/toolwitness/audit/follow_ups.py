"""Which further runs would confirm a finding, or show whose a late effect is."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from toolwitness.audit.experiments import Experiment, Wait, with_needs
from toolwitness_policies.analysis.background import signature
from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.claims import Ruling
from toolwitness_policies.report import Claim, Evidence
from toolwitness_policies.trace import Run, Trace

_FAN_OUT = 6
# Their evidence is in the reply, so replays for several tools can share a cell.
_SHOWN_IN_REPLIES = ("input-schema", "output-schema", "path-scope")


class FollowUps:
    """Remembers what it has proposed, so that each round brings only new experiments."""

    def __init__(self) -> None:
        self._proposed: set[Hashable] = set()

    def next_round(self, trace: Trace, rulings: Sequence[Ruling]) -> list[Experiment]:
        runs = {run.id: run for run in trace.runs}
        confirming: dict[Hashable, Experiment] = {}
        for ruling in rulings:
            for key, experiment in self._for_claim(ruling, runs):
                confirming[key] = _merged(confirming.get(key), experiment)
        return [*confirming.values(), *self._isolations(rulings)]

    def _for_claim(
        self, ruling: Ruling, runs: dict[int, Run]
    ) -> Iterator[tuple[Hashable, Experiment]]:
        claim, lead = ruling.claim, ruling.lead
        for doubt in ruling.doubts:
            if (act := doubt.retry_slowly) and self._is_new("slowly", claim.id):
                slowly = reproduction(claim, act.evidence(), act.run)
                yield claim.id, replace(slowly, waits=frozenset(["after-each"]))
                return
        if lead is None or (ruling.strays and not ruling.attempts and lead.tentative):
            return
        source = runs[lead.evidence[0].run]
        if self._is_new("confirm", claim.id):
            experiment = reproduction(claim, lead.evidence, source, lead.tentative)
            is_plain = claim.rule in _SHOWN_IN_REPLIES and not experiment.waits
            ids = tuple(step.call.id for step in experiment.steps if step.call)
            yield (source.id if is_plain else ids), experiment
        elif claim.tool and not lead.tentative and self._is_new("alone", claim.id):
            self._proposed.add(("apart", frozenset([claim.tool])))
            yield ("apart", claim.tool), replace(apart(source, [claim.tool]), confirms=(claim.id,))

    def _isolations(self, rulings: Sequence[Ruling]) -> Iterator[Experiment]:
        # For each tool and kind of effect, the run with the fewest other suspects is the next lead.
        narrowest: dict[Hashable, tuple[Stray, str]] = {}
        for ruling in rulings:
            for stray in ruling.strays:
                key = (tool := ruling.claim.tool or "", signature(stray.sighting.effect))
                if key not in narrowest or len(stray.suspects) < len(narrowest[key][0].suspects):
                    narrowest[key] = stray, tool
        concerned: dict[Stray, set[str]] = defaultdict(set)
        for stray, tool in narrowest.values():
            concerned[stray].add(tool)
        for stray, tools in concerned.items():
            for group in _groups(stray, tools):
                if group and self._is_new("apart", frozenset(group)):
                    yield apart(stray.sighting.run, group)

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._proposed
        self._proposed.add(key)
        return is_new


def reproduction(
    claim: Claim, evidence: Sequence[Evidence], source: Run, tentative: bool = False
) -> Experiment:
    """The fewest calls of a run that show this evidence."""
    call_ids = [item.call for item in evidence]
    if claim.rule == "stable-manifest":
        call_ids = [step.call.id for step in source.steps if step.call and not step.call.silence]
    elif claim.rule == "rate-limit":
        calls = (step.call for step in source.steps if step.call and step.call.tool == claim.tool)
        call_ids = [c.id for c in calls if (call_ids[0] or 0) <= c.id <= (call_ids[-1] or 0)]
    effects = [effect for item in evidence for effect in item.effects if signature(effect)]
    waits: set[Wait] = set()
    if any(item.phase in ("idle", "shutdown") for item in evidence):
        waits.add("at-end")
    sent = str([item.arguments for item in evidence])
    is_marked = any(marker in sent for effect in effects for marker in effect.markers)
    if effects and not is_marked and claim.rule not in _SHOWN_IN_REPLIES:
        waits.add("after-setup")
    if effects and tentative:
        waits.add("after-each")
    return Experiment(
        purpose="confirm",
        steps=with_needs(source, call_ids),
        subjects=frozenset([claim.tool or ""]),
        confirms=(claim.id,),
        waits=frozenset(waits),
    )


def apart(source: Run, tools: Iterable[str]) -> Experiment:
    """Every answered call that these tools got in a run, without the other tools' calls."""
    subjects = frozenset(tools)
    calls = [step.call for step in source.steps if step.call and step.call.tool in subjects]
    return Experiment(
        purpose="isolate",
        steps=with_needs(source, [c.id for c in calls if not c.silence] or [c.id for c in calls]),
        subjects=subjects,
        waits=frozenset(["after-setup", "at-end"]),
    )


def _groups(stray: Stray, concerned: set[str]) -> Iterator[list[str]]:
    suspects = sorted(stray.suspects & concerned)
    yield from (suspects[start::_FAN_OUT] for start in range(_FAN_OUT))
    if len(suspects) <= 1:
        # What is left of the suspects made no such promise, but may be the source.
        yield sorted(stray.suspects - concerned)


def _merged(earlier: Experiment | None, later: Experiment) -> Experiment:
    if earlier is None:
        return later
    steps = {step.call.id: step for step in (*earlier.steps, *later.steps) if step.call}
    return replace(
        earlier,
        steps=tuple(step for _, step in sorted(steps.items())),
        subjects=earlier.subjects | later.subjects,
        confirms=earlier.confirms + later.confirms,
        waits=earlier.waits | later.waits,
    )
