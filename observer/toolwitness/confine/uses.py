"""The effects of a run, sorted into those that may earn a right and those that may not."""

from collections.abc import Iterator
from dataclasses import dataclass

from toolwitness_policies.analysis.acts import EFFECTS_SHOWN, Act
from toolwitness_policies.assessment import Record
from toolwitness_policies.judge import Hearing
from toolwitness_policies.report import Evidence
from toolwitness_sandbox.effects import Effect, StateChange

NOT_ABOUT_REACH = ("idempotent", "rate-limit", "stated-limit", "input-schema", "output-schema")
"""Breaking one of these says nothing against where a tool went."""


@dataclass(frozen=True)
class Use:
    effect: Effect
    act: Act | None = None

    @property
    def tool(self) -> str | None:
        """None for the server itself, outside any call."""
        return self.act.call.tool if self.act else None


class Uses:
    def __init__(self, hearing: Hearing) -> None:
        record = self.record = hearing.record
        # A tool that was called only to help another was not judged, and may have misbehaved.
        judged = (record.ledger.acts.get(tool, ()) for tool in record.trace.selected)
        acts = {act.call.id: act for acts in judged for act in acts}
        self.ordinary = [*_unprompted(record)]
        """A violation's effects are among them, so ask `violating` too."""
        self.crafted: list[Use] = []
        for act in acts.values():
            uses = self.ordinary if _is_plain(act) else self.crafted
            uses += (Use(effect, act) for effect in _effects_of(act, record))
        self.violating = [
            use
            for ruling in hearing.rulings
            if ruling.claim.rule not in NOT_ABOUT_REACH
            for finding in ruling.findings
            if not finding.is_a_race
            for use in _shown_by(finding.evidence, acts)
            if use.act is None or _is_plain(use.act)
        ]


def _is_plain(act: Act) -> bool:
    probe = act.call.probe
    return act.is_ordinary and not (probe.target or probe.links or probe.members)


def _effects_of(act: Act, record: Record) -> list[Effect]:
    """With what no rule minds, such as a log: a call may fail if it cannot write one."""
    ignored = (e for e in act.step.window.effects if not record.ledger.ignorer.keep([e]))
    return [*act.effects, *(aside.effect for aside in act.aside), *ignored]


def _unprompted(record: Record) -> Iterator[Use]:
    yield from (Use(sighting.effect) for sighting in record.ledger.unprompted)
    # The ledger leaves out the caches that a server makes as it starts.
    for step in (step for run in record.trace.runs for step in run.steps[:1]):
        yield from (Use(e) for e in step.window.effects if isinstance(e, StateChange))


def _shown_by(evidence: tuple[Evidence, ...], acts: dict[int, Act]) -> Iterator[Use]:
    act = None
    for step in evidence:
        act = act if step.call is None else acts.get(step.call)  # A late effect follows its call.
        is_cut = max(len(step.effects), len(evidence)) >= EFFECTS_SHOWN
        effects = act.effects if act and is_cut else step.effects
        yield from (Use(effect, act) for effect in effects)
