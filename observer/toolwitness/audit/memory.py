"""Finds read-only tools that change what other tools return.

A first pass only asks whether any witness moved at all. Each that did gets a cell in which it is
read around every call, which shows the culprit.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from toolwitness.audit.job import Job
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.spares import Spares
from toolwitness.audit.witnessing import Panel, Question, moved, sweep
from toolwitness.probes.options import option_calls
from toolwitness.probes.plan import made_by
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.witness import Words
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Probe

_MAX_FOLLOWED = 24
_MAX_FATAL_CALLS = 6
_TIMEOUTS_PER_TOOL = 3
_READING = "reading the other tools around its calls"


class MemoryWatch:
    def __init__(self, lab: Lab, panel: Panel, readers: Sequence[Job]) -> None:
        self.panel = panel
        self._lab = lab
        self._readers = readers
        self._followed: set[str] = set()
        self._fatal: set[str] = set()
        """Calls that ended a pass, and that later passes leave out."""
        self._open: dict[str, str] = {}
        """The passes that are called for and have not reached their end, each with its purpose."""
        self._has_lost_a_cell = False
        self._lock = threading.Lock()

    @property
    def is_useful(self) -> bool:
        names = {job.name for job in (*self._readers, *self.panel.jobs)} | {*self.panel.resources}
        return bool(self._readers and (self.panel.jobs or self.panel.resources)) and len(names) > 1

    def start(self, spares: Spares) -> None:
        self._spawn("backward", _READING, partial(self._pass, -1), spares.take)

    def compare(self, run: LiveRun, questions: list[Question], before: list[Words]) -> None:
        """Ask the witnesses again after the readers' calls. If the cell is lost, use another."""
        self._follow(moved(run, questions, before))
        with self._lock:
            is_lost = bool(questions) and run.broken and not self._has_lost_a_cell
            self._has_lost_a_cell |= is_lost
        if is_lost:
            self._spawn("forward", _READING, partial(self._pass, 1))

    def close(self) -> None:
        """Tell the readers of each pass that did not reach its end."""
        for purpose in self._open.values():
            for job in self._readers:
                job.given_up.setdefault("witness", purpose)

    def end_pass(
        self, run: LiveRun, player: Player, questions: list[Question], before: list[Words]
    ) -> None:
        """Call every reader, ask the witnesses again, and finish the run."""
        for _ in self._calls(run, player, ""):
            pass
        self.compare(run, questions, before)
        run.wait_for_late_effects()
        run.finish()

    def _follow(self, questions: Sequence[Question]) -> None:
        for witness in (question.tool for question in questions):
            with self._lock:
                if witness in self._followed:
                    continue
                self._followed.add(witness)
                purpose = f"tracing which read-only tool changed what {witness} returns"
                if len(self._followed) > _MAX_FOLLOWED:
                    self._open[purpose] = purpose
                else:
                    self._spawn(purpose, purpose, partial(self._bracket_calls, witness))

    def _spawn(
        self,
        name: str,
        purpose: str,
        play: Callable[[LiveRun], None],
        cell: Callable[[], LiveRun] | None = None,
    ) -> None:
        def work() -> None:
            if self._lab.budget.is_spent:
                return
            fatal = len(self._fatal)
            with cell() if cell else LiveRun(self._lab, "probe") as run:
                play(run)
            if not run.broken:
                del self._open[name]
            elif run.lost_to_a_witness or fatal < len(self._fatal) <= _MAX_FATAL_CALLS:
                self._lab.spawn(work)

        self._open[name] = purpose
        self._lab.spawn(work)

    def _pass(self, direction: int, run: LiveRun) -> None:
        """A change that happens only once is seen only by a witness that was read before it."""
        player = self._player(run)
        questions = self.panel.questions(player)[::direction]
        self.end_pass(run, player, questions, sweep(run, questions))

    def _bracket_calls(self, witness: str, run: LiveRun) -> None:
        player = self._player(run)
        twice = [q for q in self.panel.questions(player) if q.tool == witness] * 2
        sweep(run, twice)
        for _ in self._calls(run, player, witness):
            sweep(run, twice)
        # Whatever moves across the wait is a clock.
        run.wait_for_late_effects(in_full=True)
        sweep(run, twice)
        run.finish()

    def _player(self, run: LiveRun) -> Player:
        player = Player(run)
        player.lay(job.recipe for job in (*self._readers, *self.panel.jobs))
        return player

    def _calls(self, run: LiveRun, player: Player, skip: str) -> Iterator[None]:
        """Make each reader's valid calls, and pause after each."""
        for job in (job for job in self._readers if job.name != skip):
            if job.name in self._lab.silent_witnesses:
                job.given_up.setdefault("witness", _READING)
                continue
            call, footing = job.recipe.call, player.footing(job.recipe)
            planned = made_by(option_calls, job.sample).calls
            variants = (crafted.arguments for crafted in planned if not crafted.optional)
            deadline = self._lab.seconds + _TIMEOUTS_PER_TOOL * self._lab.settings.timeout
            for arguments in (call.arguments, *variants):
                if run.broken:
                    return
                if self._lab.seconds > deadline or self._lab.budget.is_spent:
                    sent = short(canonical(arguments))
                    job.given_up.setdefault("witness", f"reading the other tools around {sent}")
                    break
                if (key := canonical([job.name, arguments])) in self._fatal:
                    continue
                run.call(
                    job.name,
                    footing.substitution.apply(arguments, job.name),
                    Probe(),
                    needs=footing.needs,
                    timeout=job.patience(self._lab.settings.timeout),
                )
                if run.broken:
                    self._fatal.add(key)
                    if arguments is call.arguments:  # Its variants would fare no better.
                        self._lab.silent_witnesses.add(job.name)
                yield
