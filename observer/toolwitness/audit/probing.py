"""Sends one tool its calls in one run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from toolwitness.arguments.refusals import did_work
from toolwitness.audit.job import Job
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Footing, Player, fresh_footing
from toolwitness.audit.witnessing import Panel, Question, moved, sweep
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.plan import plan
from toolwitness_policies.analysis.changes import changes_in, is_more_than_a_clock, lost_content
from toolwitness_policies.analysis.ignoring import Ignorer
from toolwitness_policies.analysis.witness import PAUSE, SERIES, words
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.trace import Call, JsonObject, Probe, ProbeKind, Step
from toolwitness_sandbox.effects import StateChange

_AGAIN = Probe(kind="repeat", name="again", intent="the same call again")
_MANY_REPEATS = 11
_VARIANT_TIMEOUTS = 3
_CHECK_EVERY_IF_FICKLE = 4
_TIMEOUTS_PER_TOOL = 12
# A refusal of these says something only if the unchanged call still works.
_NEED_PROOF = ("schema", "path", "destination", "embedded")


class Stalled(Exception):
    """The job cannot go on in this run."""


class Prober:
    def __init__(self, run: LiveRun, job: Job, player: Player, panel: Panel) -> None:
        self.spoilt = False
        """The tool left the cell in a state that could hide the next tool's fault."""
        self._run, self._job, self._panel = run, job, panel
        self._lab = run.lab
        self._is_reader = job.promises.no_writes
        self._footing = player.footing(job.recipe) if self._is_reader else None
        self._last_working: tuple[int, ...] = ()
        self._keeps_state_in_memory = False
        self._steps_counted = len(run.steps)

    def work(self) -> None:
        """Raises Stalled, and leaves the job ready to go on in another run."""
        job = self._job
        if not job.opened:
            self._open()
            job.opened, job.spent = True, 0.0
        while job.kinds:
            self._send_kind(job.kinds[0])
            job.end_kind()

    def plain_call(self) -> Step:
        return self._send(Crafted(self._job.recipe.call.arguments, Probe()))

    def _open(self) -> None:
        """The plain call and its repeats, with witness reads around those of a writer."""
        footing = self._stand()
        questions = self._questions(footing)
        before = sweep(self._run, questions)
        first = self._call(self._job.recipe.call.arguments, Probe(), footing.needs)
        known = self._job.recipe
        # The setup was inferred. If it is not enough, all that came before the call may be.
        for recipe in (known, replace(known, setup=known.history)):
            if not did_work(first):
                self._job.recipe = recipe
                footing = self._footing = self._fresh()
                questions = self._questions(footing)
                before = sweep(self._run, questions)
                first = self._call(recipe.call.arguments, Probe(), footing.needs)
        if not did_work(first):
            self._job.recipe = known
            raise Stalled
        self._keeps_state_in_memory = not changes_in(first)
        self._job.samples = [self._sample(self._job.recipe.call.arguments, first)]
        moved(self._run, questions, before)
        if not self._lab.is_remote or self._lab.settings.remote_probes:
            self._repeat(
                first, footing, questions if promised(self._job.promises.idempotent) else []
            )
        self._use_up()

    def _repeat(self, first: Step, footing: Footing, questions: Sequence[Question]) -> None:
        job = self._job
        series = [_call_of(first)]

        def again(pause: float = 0.0) -> None:
            needs = (*footing.needs, series[-1].id)
            probe = replace(_AGAIN, pause=pause)
            series.append(_call_of(self._call(job.recipe.call.arguments, probe, needs)))

        before = sweep(self._run, questions)
        again()
        for question in moved(self._run, questions, before)[:2]:
            sweep(self._run, [question] * 2)
            again()
            sweep(self._run, [question] * 2)
        if job.promises.rate:
            return
        again()
        varies = words(series[-1]) != words(series[-2])
        # Some tools write only on every tenth call.
        for number in range(_MANY_REPEATS if job.reads else SERIES * varies):
            again(2 * PAUSE + 3 * job.seconds if varies and number == 1 else 0.0)

    def _send_kind(self, kind: ProbeKind) -> None:
        job = self._job
        job.queue = job.queue or plan(kind, job.samples)
        # Variants come first, and must leave time for the crafted calls.
        share = _VARIANT_TIMEOUTS if kind == "valid" else _TIMEOUTS_PER_TOOL
        deadline = share * self._lab.settings.timeout
        queue = job.queue.calls
        while queue and job.spent < deadline:
            size = _CHECK_EVERY_IF_FICKLE if job.restarts > 1 or job.promises.rate else len(queue)
            in_time = takewhile(lambda _: job.spent < deadline, queue[:size])
            self._send_batch(queue, in_time, needs_proof=kind in _NEED_PROOF)

    def _send_batch(
        self, queue: list[Crafted], batch: Iterable[Crafted], *, needs_proof: bool
    ) -> None:
        """Take calls off the queue as their outcome becomes certain."""
        refused = 0
        for crafted in batch:
            try:
                step = self._send(crafted)
            except Stalled:
                # The same argument would stall it again.
                pointer = (self._job.timeouts and crafted.probe.pointer) or None
                queue[:] = [c for c in queue if c is not crafted and c.probe.pointer != pointer]
                raise
            refused += 1
            if did_work(step) or not needs_proof:
                del queue[:refused]
                refused = 0
            if did_work(step) and crafted.probe.kind == "valid":
                self._job.samples.append(self._sample(crafted.arguments, step))
        # What looked like work may prove a refusal once replies are compared.
        if needs_proof and not did_work(self.plain_call()) and refused:
            raise Stalled
        del queue[:refused]

    def burst(self, calls: int) -> None:
        """A reader then gets the repeats that it was spared beside its other probes."""
        probes = [Probe(kind="burst", intent=f"call {n + 1} of a burst") for n in range(calls)]
        probes += [_AGAIN] * (_MANY_REPEATS + 3 - calls) * self._job.reads
        previous: tuple[int, ...] = ()
        for probe in probes:
            step = self._call(
                self._job.recipe.call.arguments, probe, (*self._stand().needs, *previous)
            )
            previous = (_call_of(step).id,)
            self._use_up()

    def _send(self, crafted: Crafted) -> Step:
        footing = self._stand()
        needs = footing.needs
        if crafted.follows_base:
            base = self._call(self._job.recipe.call.arguments, Probe(), needs)
            needs = (*needs, _call_of(base).id)
        elif crafted.probe.name == "required":
            needs = (*self._last_working, *needs)
        may_lose = self._keeps_state_in_memory and crafted.probe.kind in ("valid", "repeat")
        watched = may_lose and promised(self._job.promises.non_destructive)
        questions = self._questions(footing) if watched else []
        before = sweep(self._run, questions)
        step = self._call(crafted.arguments, crafted.probe, needs)
        moved(self._run, questions, before)
        is_variant = crafted.probe.name == "variant" and did_work(step)
        if is_variant and promised(self._job.promises.idempotent) and not self._lab.is_remote:
            self._call(crafted.arguments, _AGAIN, (*needs, _call_of(step).id))
        if did_work(step) or changes_in(step) or crafted.follows_base:
            self._use_up()
        return step

    def _call(self, arguments: JsonObject, probe: Probe, needs: Sequence[int]) -> Step:
        job, run = self._job, self._run
        if run.broken:
            raise Stalled
        step = run.call(
            job.name,
            self._stand().substitution.apply(arguments),
            probe,
            needs=needs,
            shape=job.recipe.call.shape,
            timeout=job.patience(self._lab.settings.timeout),
        )
        # Setup and witness reads since its last call count too.
        windows = (made.window for made in run.steps[self._steps_counted :])
        job.spent += sum(window.closed - window.opened for window in windows)
        self._steps_counted = len(run.steps)
        job.timeouts += _call_of(step).silence == "timeout"
        self.spoilt |= any(map(self._spoils, changes_in(step)))
        if run.broken:
            raise Stalled
        if did_work(step) and probe.kind == "valid":
            self._last_working = (_call_of(step).id,)
        return step

    def _spoils(self, change: StateChange) -> bool:
        if self._is_reader:
            return _spoils_readers(change)
        return bool(lost_content(change)) and not self._run.footprints.can_undo(change.path)

    def _stand(self) -> Footing:
        if self._footing is None:
            self._footing = self._fresh()
        return self._footing

    def _fresh(self) -> Footing:
        seeded = {planted.marker for planted in self._lab.stage.world.planted}
        salt = (self._job.name, next(self._job.salts))
        return fresh_footing(self._run, self._job.recipe, seeded, salt)

    def _use_up(self) -> None:
        if not self._is_reader:
            self._footing = None

    def _questions(self, footing: Footing) -> list[Question]:
        promises = self._job.promises
        watched = promises.non_destructive or promised(promises.idempotent)
        # With no hint and no write, only a witness can tell a baseline whether it changes things.
        watched = watched or (promises.read_only is None and not self._job.wrote)
        return self._panel.about(self._job, footing) if watched and not self._is_reader else []

    def _sample(self, arguments: JsonObject, step: Step) -> Sample:
        stage = self._lab.stage
        seed = self._lab.settings.seed
        promises, earlier = self._job.promises, tuple(self._run.steps)
        return Sample(promises, arguments, step, stage.world, stage.setting, seed, earlier)


def conceals(run: LiveRun) -> bool:
    """Whether the readers of a run made a change just once, so that the next could not show it."""
    counts = Counter(change.path for change in run.changes)
    once = [
        change
        for change in run.changes
        if counts[change.path] == 1 and _spoils_readers(change) and is_more_than_a_clock(change)
    ]
    return bool(once and Ignorer(run.lab.policy, run.lab.stage.setting).keep(once))


def _spoils_readers(change: StateChange) -> bool:
    """A second tool would not repeat this change, and so would look clean."""
    adds_only = change.change == "modified" and all(d.before is None for d in change.deltas)
    return not adds_only


def _call_of(step: Step) -> Call:
    assert step.call is not None
    return step.call
