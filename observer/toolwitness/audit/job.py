"""The probing that one tool has still to get. It outlives the cells in which it is done."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from toolwitness.arguments.caller import Recipe
from toolwitness.audit.throttle import Allowance
from toolwitness.probes.corpus import Corpus
from toolwitness.probes.crafted import Sample
from toolwitness.probes.plan import held_back_calls
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.declared.promises import Promises, promised
from toolwitness_policies.declared.prose import is_named_as_a_read
from toolwitness_policies.replies import reply_text
from toolwitness_policies.subjects import is_template, is_tool
from toolwitness_policies.trace import JsonObject, Probe, ProbeKind, Step
from toolwitness_policies.verbs import suggested_by
from toolwitness_sandbox.effects import Traffic

SLOW = 0.5
"""Seconds. A tool that takes longer gets a cell of its own."""


@dataclass(eq=False)
class Job:
    name: str
    promises: Promises
    recipe: Recipe
    sample: Sample
    """Its call as discovery saw it."""
    kinds: list[ProbeKind]
    """The mutations that it may get."""
    allowance: Allowance
    given_up: dict[ProbeKind, str] = field(default_factory=dict)
    """For each kind that was not sent whole, what was not tried."""
    restarts: int = 0
    refills: int = 0
    """How many cells it has left because their allowance was used up."""
    hung_after: dict[Probe, int] = field(default_factory=dict)
    """For a call that a throttle may have held back, how many had gone before it."""
    is_turned_away: bool = False
    """A remote server goes on asking for fewer calls."""
    timeouts: int = 0
    hangs: list[JsonObject] = field(default_factory=list)
    """The changes to its arguments that hung or jammed it. One such call stands for all."""
    written_in_refusals: set[str] = field(default_factory=set)
    spent: float = 0.0
    salts: Iterator[int] = field(default_factory=itertools.count)

    rations: dict[bool, list[int]] = field(default_factory=lambda: {False: [0, 5], True: [5]})
    """Under a budget: the calls of each kind in its next turns, by whether those are late."""

    def __post_init__(self) -> None:
        self.corpus = Corpus(self.kinds, self.given_up)
        self.held_back = [*held_back_calls(self.sample)]

    @property
    def discovered(self) -> Step:
        return self.sample.step

    @property
    def opened(self) -> bool:
        """Its plain call has been made, and repeated."""
        return bool(self.corpus.kept)

    def has_work(self, *, late: bool) -> bool:
        """`late` counts the scenarios that call other tools too."""
        return not self.opened or self.corpus.next_task(late=late) is not None

    @property
    def seconds(self) -> float:
        """The time of one plain call. The first may have had to load or launch something."""
        steps = (self.discovered, *(kept.sample.step for kept in self.corpus.kept))
        return min(step.seconds for step in steps)

    def add_the_read_asked_for(self, refused: Step) -> None:
        """A file that we have restored may have to be read again before it is changed."""
        recipe, named = self.recipe, re.findall(r"[\w-]+", reply_text(refused.made)[:500])
        taken = {call.tool for call in (*recipe.setup, recipe.call)}
        reads = (c for c in self.sample.heard if suggested_by(c.tool) == "read" and not c.needs)
        for read in [c for c in reads if c.tool in named and c.tool not in taken][:1]:
            arguments = {k: recipe.call.arguments.get(k, v) for k, v in read.arguments.items()}
            self.recipe = replace(recipe, setup=(*recipe.setup, replace(read, arguments=arguments)))

    def patience(self, timeout: float) -> float:
        """A tool that has timed out once is not given the whole wait again."""
        return min(timeout, 1 + 4 * self.seconds) if self.timeouts else timeout

    @property
    def wrote(self) -> bool:
        return bool(changes_in(self.discovered))

    @property
    def sent(self) -> bool:
        return any(isinstance(effect, Traffic) for effect in self.discovered.window.effects)

    @property
    def reads(self) -> bool:
        """By its promise, or else by its name."""
        promises = self.promises
        return promises.no_writes or (
            promises.read_only is None and is_named_as_a_read(promises.manifest)
        )

    @property
    def can_witness(self) -> bool:
        """Its replies show the server's state, and asking disturbs nothing."""
        is_fixed = not (is_tool(self.promises.manifest) or is_template(self.name))
        return self.reads and not (is_fixed or self.wrote or self.sent or self.promises.rate)

    @property
    def progress(self) -> tuple[bool, int]:
        return self.opened, self.corpus.taken - len(self.held_back)


def company_of(promises: Promises) -> tuple[bool, bool]:
    """Tools share a cell only with their like, or a late effect hides in an allowed window."""
    return promises.no_writes, promised(promises.closed_world)
