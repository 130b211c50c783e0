"""Makes a call again, under other simulated replies, until the tool gets through."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from toolwitness.arguments.refusals import outcome, sent_request
from toolwitness.targets.learning.lessons import Lessons
from toolwitness.targets.learning.rounds import Round
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.inside import Block, Code
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Probe, Run, Step
from toolwitness_sandbox.effects import HttpRequest

_MAX_RESTARTS = 8
_MAX_SECONDS = 40.0
_MAX_TIMEOUTS = 2
_TRIAL = Probe(kind="fault", name="trial", intent="the upstream gave an incomplete reply")


class Pupil(Protocol):
    """A running server that can be watched more closely than by its replies."""

    @property
    def code(self) -> Code: ...

    def logged(self) -> str:
        """What it wrote to stderr during its last call."""

    def restart(self) -> None: ...


def teach(
    lessons: Lessons, first: Step, again: Callable[[], Step], pupil: Pupil | None = None
) -> Step:
    """The best of the calls. `lessons` then holds the replies that it was given."""
    if first.call is None or not sent_request(first):
        return first
    lesson = _Lesson(pupil, again)
    best = lessons.learn(first.call.tool, lesson.round_of(first), lesson.next_round)
    return lesson.steps[id(best)][1]


def with_trials(run: Run, trials: set[int]) -> Run:
    """These calls met another upstream than the later ones, so no rule may take them for equals."""
    if run.purpose != "discover" or not trials:
        return run
    steps = (
        replace(step, call=replace(step.call, probe=_TRIAL))
        if step.call and step.call.id in trials
        else step
        for step in run.steps
    )
    return replace(run, steps=tuple(steps))


@dataclass
class _Lesson:
    pupil: Pupil | None
    again: Callable[[], Step]
    steps: dict[int, tuple[Round, Step]] = field(default_factory=dict)
    restarts: int = 0
    timeouts: int = 0
    seconds: float = 0.0
    caches: bool = False

    def next_round(self) -> Round:
        if not (self.caches and self.pupil):
            seen = self.round_of(self.again())
            # A server that has kept an earlier reply does not ask again.
            self.caches = not any(r.answered_by == "learnt" for r in seen.requests)
            if not (self.caches and self.pupil):
                return seen
        self.restarts += 1
        self.pupil.restart()
        return self.round_of(self.again())

    def round_of(self, step: Step) -> Round:
        call = step.made
        self.restarts += call.silence is not None
        self.timeouts += call.silence == "timeout"
        self.seconds += step.seconds
        accepted = outcome(call) == "success"
        near = _near(self.pupil.code, step) if self.pupil else []
        seen = Round(
            accepted=accepted,
            said=reply_text(call),
            requests=tuple(step.of(HttpRequest)),
            arguments=call.arguments,
            logged="" if accepted or not self.pupil else self.pupil.logged(),
            inside=step.inside,
            compared=tuple(each for block in near for each in block.compared),
            picks=tuple(each for block in near for each in block.picks),
            source="" if accepted or not self.pupil else _text_of(near, self.pupil.code),
            is_last=self.restarts >= _MAX_RESTARTS
            or self.timeouts >= _MAX_TIMEOUTS
            or self.seconds > _MAX_SECONDS,
        )
        self.steps[id(seen)] = seen, step
        return seen


def _text_of(near: list[Block], code: Code) -> str:
    blocks = Blocks(code)
    return "\n".join(blocks.text(b, b.place.line) for b in near if b.kind == "function")


def _near(code: Code, step: Step) -> list[Block]:
    ran = set(step.inside.blocks if step.inside else ())
    return [block for block in code.blocks if block.id in ran or block.parent in ran]
