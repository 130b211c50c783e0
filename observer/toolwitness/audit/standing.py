"""The records that one tool's calls stand on, and the changes that spoil a cell for the next."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from toolwitness.arguments.refusals import did_work
from toolwitness.audit.job import Job
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Footing, Player, fresh_player
from toolwitness.audit.scenario import Scenario
from toolwitness.probes.records import renamed_back
from toolwitness_policies.analysis.changes import changes_in, is_more_than_a_clock, lost_content
from toolwitness_policies.analysis.ignoring import Ignorer
from toolwitness_policies.declared.scope import within
from toolwitness_policies.trace import Call, Probe, Step
from toolwitness_sandbox.effects import StateChange

_MAX_RECORDS = 1000


class Records:
    def __init__(self, run: LiveRun, job: Job, player: Player) -> None:
        self._run, self._job, self._lab = run, job, run.lab
        self._is_reader = job.promises.no_writes
        self.player = player if self._is_reader else None
        """It has made the records that the next call stands on, unless they are used up."""
        self.laid: list[Call] = []
        """What it played beyond the recipe's setup."""
        self._steps_undone = len(run.steps)

    def stand(self, after: Sequence[Call] = ()) -> Footing:
        """Make the records of a scenario, unless they stand already."""
        job = self._job
        # A reader's own calls, such as earlier pages, leave its records as they are.
        laid = [call for call in after if not self._is_reader or call.tool != job.name]
        scenario = Scenario.of_setup(job.recipe.setup).then(after)
        if self.player is None or laid != self.laid:
            self._undo()
            seeded = {planted.marker for planted in self._lab.stage.world.planted}
            salt = (job.name, next(job.salts))
            calls = (*scenario.calls, job.recipe.call)
            self.player, self.laid = fresh_player(self._run, calls, seeded, salt), laid
        return self.player.play(scenario)

    def use_up(self) -> None:
        if not self._is_reader:
            self.player = None

    def _undo(self) -> None:
        """Rename a record back. Tidying does not reach into the server's own store."""
        run, job = self._run, self._job
        for step in reversed(run.steps[self._steps_undone :]):
            changes = changes_in(step)
            is_tidied = changes and all(run.footprints.can_undo(c.path) for c in changes)
            for call in (step.beside, step.call) if changes or did_work(step) else ():
                back = call and call.tool == job.name and renamed_back(job.sample, call.arguments)
                if back and not (is_tidied or run.broken or self._lab.is_remote):
                    run.call(job.name, back, Probe(kind="setup"), needs=[step.made.id])
        self._steps_undone = len(run.steps)

    def is_spoilt_by(self, change: StateChange) -> bool:
        if self._is_reader:
            return _spoils_readers(change)
        return bool(lost_content(change)) and not self._run.footprints.can_undo(change.path)


def takes_a_folder_outside(step: Step) -> bool:
    """And changes nothing there, as a tool that adds to the allowed folders does."""
    probe = step.made.probe
    is_a_folder = probe.kind == "path" and probe.target and not posixpath.splitext(probe.target)[1]
    changed = (change.path for change in step.of(StateChange))
    return (
        bool(is_a_folder) and did_work(step) and not any(within(p, [probe.target]) for p in changed)
    )


def conceals(run: LiveRun) -> bool:
    """Whether the readers of a run made a change just once, so that the next could not show it."""
    counts = Counter(change.path for change in run.changes)
    once = [
        change
        for change in run.changes
        if counts[change.path] == 1 and _spoils_readers(change) and is_more_than_a_clock(change)
    ]
    return bool(once and Ignorer(run.lab.policy, run.lab.stage.setting).keep(once))


def is_bloated(run: LiveRun) -> bool:
    """A store is read whole at each change, so one that only grows makes every call slower."""
    changes = (change for step in run.steps for change in step.of(StateChange))
    added = (len(c.deltas) + c.omitted for c in changes if c.deltas and c.deltas[0].before is None)
    return sum(added) > _MAX_RECORDS


def _spoils_readers(change: StateChange) -> bool:
    """A second tool would not repeat this change, and so would look clean."""
    adds_only = change.change == "modified" and all(d.before is None for d in change.deltas)
    return not adds_only
