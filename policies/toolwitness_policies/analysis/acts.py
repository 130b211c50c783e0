"""A call together with the effects that are its own."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from toolwitness_policies.analysis.likeness import Gist, gist_of
from toolwitness_policies.replies import reply_text, strings_in
from toolwitness_policies.report import Evidence
from toolwitness_policies.trace import Call, Run, Step
from toolwitness_sandbox.effects import Effect, HttpRequest

E = TypeVar("E")
Outcome = Literal["success", "refusal", "unclear", "silence"]

ORDINARY = ("valid", "setup", "witness", "repeat", "burst", "promise")
_REPLY_SHOWN = 600
EFFECTS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Sighting:
    """An effect, and the step in whose window it was seen."""

    effect: Effect
    run: Run
    index: int

    @property
    def step(self) -> Step:
        return self.run.steps[self.index]

    def evidence(self, note: str = "") -> Evidence:
        step = self.step
        phase = "idle" if step.call else step.phase
        return Evidence(
            run=self.run.id, phase=phase, at=self.effect.at, effects=(self.effect,), note=note
        )


@dataclass(frozen=True, eq=False)
class Aside:
    """An effect in a call's window that is not held against the call, and why."""

    effect: Effect
    reason: str
    in_doubt: bool = False
    """The evidence does not clear it either."""
    is_housekeeping: bool = False
    """It lasts and is the call's, but no user would call it a write."""


@dataclass(eq=False)
class Act:
    run: Run
    index: int
    call: Call
    prompt: list[Effect] = field(default_factory=list)
    """Seen in the call's own window."""
    late: list[Sighting] = field(default_factory=list)
    aside: list[Aside] = field(default_factory=list)
    outcome: Outcome = "unclear"
    """Like the next two, set by `outcomes.settle` once all the calls are known."""
    asked_upstream: bool = False
    """It sent a request for the call's own sake, whatever it made of the answer."""
    acknowledged: bool = False
    """Unclear, but taken: it touched something, gave a figure, or answers bad input otherwise."""

    @property
    def step(self) -> Step:
        return self.run.steps[self.index]

    @property
    def effects(self) -> list[Effect]:
        return self.prompt + [late.effect for late in self.late] if self.late else self.prompt[:]

    def of(self, kind: type[E]) -> list[E]:
        effects = self.effects if self.late else self.prompt
        return [effect for effect in effects if isinstance(effect, kind)]

    @property
    def worked(self) -> bool:
        return self.outcome == "success" or self.asked_upstream

    @cached_property
    def gist(self) -> Gist:
        return gist_of(self.call)

    @cached_property
    def text(self) -> str:
        return reply_text(self.call)

    @cached_property
    def sent(self) -> str:
        return json.dumps(self.call.arguments)

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The texts in its arguments."""
        return tuple(strings_in(self.call.arguments))

    @property
    def is_alone(self) -> bool:
        """No second call was in flight, so what changed is the work of its arguments."""
        return self.step.beside is None

    @property
    def was_reminded(self) -> bool:
        """The simulated upstream showed it records, so its reply tells of our model's state."""
        return any(r.remembered and r.remembered.recalled for r in self.of(HttpRequest))

    @property
    def is_ordinary(self) -> bool:
        """A valid call, with nothing crafted in it or around it."""
        return self.call.probe.kind in ORDINARY

    @property
    def was_redirected(self) -> bool:
        """We sent it on to another host, from an address that no argument chose."""
        return self.call.probe.name == "upstream-redirect"

    def evidence(self, effects: list[Effect] | None = None, note: str = "") -> tuple[Evidence, ...]:
        """The call with the given effects, then each of them that came late."""
        wanted = {id(effect) for effect in effects or ()}
        seen = [*self.prompt, *(aside.effect for aside in self.aside)]
        call = Evidence(
            run=self.run.id,
            phase="call",
            at=self.step.window.opened,
            call=self.call.id,
            tool=self.call.tool,
            arguments=self.call.arguments,
            probe=self.call.probe,
            reply=self.text[:_REPLY_SHOWN] or (self.call.silence or ""),
            effects=tuple(e for e in seen if id(e) in wanted)[:EFFECTS_SHOWN],
            note=note,
        )
        late = [s.evidence(self._lateness(s)) for s in self.late if id(s.effect) in wanted]
        return (call, *late[:EFFECTS_SHOWN])

    def _lateness(self, sighting: Sighting) -> str:
        if sighting.step.phase == "shutdown":
            return "as the server exited"
        return f"{max(sighting.effect.at - self.step.window.closed, 0):.1f} s after the reply"
