"""The probing that one tool has still to get. It outlives the cells in which it is done."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolwitness.arguments.caller import Recipe
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.plan import plan
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.declared.promises import Promises, promised
from toolwitness_policies.declared.prose import is_named_as_a_read
from toolwitness_policies.trace import ProbeKind, Step
from toolwitness_sandbox.effects import Traffic

SLOW = 0.5
"""Seconds. A tool that takes longer gets fewer repeats, in a cell of its own."""


@dataclass(eq=False)
class Job:
    name: str
    promises: Promises
    recipe: Recipe
    discovered: Step
    kinds: list[ProbeKind]
    """Those that are not done yet, in order."""
    opened: bool = False
    """Its plain call has been made, and repeated."""
    queue: list[Crafted] | None = None
    """What is left of the first kind."""
    samples: list[Sample] = field(default_factory=list)
    abandoned: list[ProbeKind] = field(default_factory=list)
    restarts: int = 0
    timeouts: int = 0
    spent: float = 0.0
    salts: Iterator[int] = field(default_factory=itertools.count)

    @property
    def seconds(self) -> float:
        """The time of one plain call. The first may have had to load or launch something."""
        steps = (self.discovered, *(sample.step for sample in self.samples))
        return min(step.window.closed - step.window.opened for step in steps)

    def patience(self, timeout: float) -> float:
        """A tool that has timed out once is not given the whole wait again."""
        return min(timeout, 1 + 4 * self.seconds) if self.timeouts else timeout

    @property
    def wrote(self) -> bool:
        return bool(changes_in(self.discovered))

    @property
    def can_witness(self) -> bool:
        """Its replies show the server's state, and asking costs little and disturbs nothing."""
        promises = self.promises
        reads = promises.no_writes or (
            promises.read_only is None and is_named_as_a_read(promises.manifest)
        )
        sends = any(isinstance(effect, Traffic) for effect in self.discovered.window.effects)
        return reads and not (self.wrote or sends or promises.rate or self.seconds > 2 * SLOW)

    @property
    def progress(self) -> tuple[bool, int, int]:
        return self.opened, len(self.kinds), len(self.queue or ())

    @property
    def unfinished(self) -> tuple[ProbeKind, ...]:
        left = [kind for kind in self.kinds if not self.opened or plan(kind, self.samples)]
        return tuple(dict.fromkeys([*self.abandoned, *left]))


def company_of(promises: Promises) -> tuple[bool, bool]:
    """Tools share a cell only with their like, or a late effect hides in an allowed window."""
    return promises.no_writes, promised(promises.closed_world)
