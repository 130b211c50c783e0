"""Finds read-only tools that change what other tools return.

A first pass only asks whether any witness moved at all. Each that did gets a cell in which it is
read around every call, which shows the culprit.
"""

import threading
from collections.abc import Iterator, Sequence
from functools import partial

from toolwitness.audit.job import SLOW, Job
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.recipes import Groundwork
from toolwitness.audit.spares import Spares
from toolwitness.audit.witnessing import Panel, Question, moved, sweep
from toolwitness.probes.crafted import Sample
from toolwitness.probes.plan import plan
from toolwitness_policies.analysis.witness import Words
from toolwitness_policies.trace import Probe

_MAX_FOLLOWED = 6
_MAX_VARIANTS = 12


class MemoryWatch:
    def __init__(self, lab: Lab, panel: Panel, readers: Sequence[Job]) -> None:
        self.panel = panel
        self._lab = lab
        self._readers = readers
        self._followed: set[str] = set()
        self._lock = threading.Lock()

    @property
    def is_useful(self) -> bool:
        names = {job.name for job in (*self._readers, *self.panel.jobs)} | {*self.panel.resources}
        return bool(self._readers and (self.panel.jobs or self.panel.resources)) and len(names) > 1

    def backward_pass(self, spares: Spares) -> None:
        """A change that happens only once is seen only by a witness that was read before it."""
        with spares.take() as run:
            groundwork = self._groundwork(run)
            questions = self.panel.questions(groundwork)[::-1]
            self.end_pass(run, groundwork, questions, sweep(run, questions))

    def end_pass(
        self, run: LiveRun, groundwork: Groundwork, questions: list[Question], before: list[Words]
    ) -> None:
        """Call every reader, ask the witnesses again, and finish the run."""
        for _ in self._calls(run, groundwork, ""):
            pass
        self.follow(moved(run, questions, before))
        run.wait_for_late_effects()
        run.finish()

    def follow(self, questions: Sequence[Question]) -> None:
        for question in questions:
            with self._lock:
                if question.tool in self._followed:
                    continue
                if len(self._followed) < _MAX_FOLLOWED:
                    self._followed.add(question.tool)
                    self._lab.spawn(partial(self._bracket_calls, question.tool))
                else:
                    self._lab.notices.append(
                        f"What {question.tool} returns changed while read-only tools were called, "
                        "and the cause was not traced. Audit fewer at a time with --tool."
                    )

    def _bracket_calls(self, witness: str) -> None:
        with LiveRun(self._lab, "probe") as run:
            groundwork = self._groundwork(run)
            twice = [q for q in self.panel.questions(groundwork) if q.tool == witness] * 2
            sweep(run, twice)
            for _ in self._calls(run, groundwork, witness):
                sweep(run, twice)
            # Whatever moves across the wait is a clock.
            run.wait_for_late_effects()
            sweep(run, twice)
            run.finish()

    def _groundwork(self, run: LiveRun) -> Groundwork:
        groundwork = Groundwork(run)
        groundwork.lay(job.recipe for job in (*self._readers, *self.panel.jobs))
        return groundwork

    def _calls(self, run: LiveRun, groundwork: Groundwork, skip: str) -> Iterator[None]:
        """Make each reader's valid calls, and pause after each."""
        stage, seed = self._lab.stage, self._lab.settings.seed
        for job in (job for job in self._readers if job.name != skip):
            call, footing = job.recipe.call, groundwork.footing(job.recipe)
            sample = Sample(
                job.promises, call.arguments, job.discovered, stage.world, stage.setting, seed
            )
            others = [
                crafted.arguments
                for crafted in plan("valid", [sample])[: 2 if job.seconds > SLOW else _MAX_VARIANTS]
            ]
            for arguments in (call.arguments, *others):
                if run.broken:
                    return
                arguments = footing.substitution.apply(arguments)
                run.call(
                    job.name,
                    arguments,
                    Probe(),
                    needs=footing.needs,
                    shape=call.shape,
                    timeout=job.patience(self._lab.settings.timeout),
                )
                yield
