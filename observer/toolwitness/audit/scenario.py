"""A sequence of calls that can be made again in any cell.

Each call keeps its recorded reply. Ids that later calls took from that reply are references to it:
a player swaps in those of the new reply.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from toolwitness_policies.policy.model import SetupCall
from toolwitness_policies.trace import Call, Probe, Run

Role = Literal["setup", "witness", "subject", "repeat"]


@dataclass(frozen=True)
class Cue:
    """One step of a scenario. The call's probe says how the upstream behaves."""

    role: Role
    call: Call
    tidies: bool = False
    """The seeded files are put back first."""
    beside: Call | None = None
    """A second call, in flight at the same time."""


@dataclass(frozen=True)
class Scenario:
    cues: tuple[Cue, ...] = ()

    @classmethod
    def of_setup(cls, calls: Iterable[Call]) -> "Scenario":
        return cls(tuple(Cue("setup", replace(c, probe=Probe(kind="setup"))) for c in calls))

    def then(self, calls: Iterable[Call]) -> "Scenario":
        """With further setup. A call with the id of an earlier one is made in its place."""
        cues = (*self.cues, *(Cue("setup", call) for call in calls))
        return Scenario(tuple({cue.call.id: cue for cue in cues}.values()))

    @classmethod
    def of_policy(cls, setup: Iterable[SetupCall]) -> "Scenario":
        return cls.of_setup(
            Call(id=number, tool=given.tool, arguments=given.arguments)
            for number, given in enumerate(setup)
        )

    @classmethod
    def of_run(
        cls, run: Run, call_ids: Iterable[int | None], subjects: Collection[str] = ()
    ) -> "Scenario":
        """These calls and all that prepared them. `subjects` are the tools under test."""
        steps = {step.call.id: (step.call, step) for step in run.steps if step.call}
        cues: dict[int, Cue] = {}
        pending = list(call_ids)
        while pending:
            call_id = pending.pop()
            if call_id in steps and call_id not in cues:
                call, step = steps[call_id]
                cues[call_id] = Cue(_role(call, subjects), call, bool(step.restored), step.beside)
                pending += call.needs
        return cls(tuple(cue for _, cue in sorted(cues.items())))

    def after(self, run: Run, call_ids: Iterable[int]) -> "Scenario":
        """With these earlier calls of its run as further setup, whatever tools they are to."""
        return Scenario.of_run(run, call_ids) | self

    @property
    def calls(self) -> list[Call]:
        return [cue.call for cue in self.cues]

    def __or__(self, other: "Scenario") -> "Scenario":
        """The calls of both, in the order in which they were recorded."""
        both = sorted((*self.cues, *other.cues), key=lambda cue: (cue.call.id, cue.role != "setup"))
        return Scenario(tuple({cue.call.id: cue for cue in both}.values()))


def _role(call: Call, subjects: Collection[str]) -> Role:
    if call.tool not in subjects:
        return "witness" if call.probe.kind == "witness" else "setup"
    return "repeat" if call.probe.name == "again" else "subject"
