"""Shares the jobs out among as few cells as right verdicts allow."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from toolwitness.audit.budget import OutOfTime
from toolwitness.audit.job import SLOW, Job, company_of
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.memory import MemoryWatch
from toolwitness.audit.player import Player
from toolwitness.audit.probing import Prober, Stalled, UsedUp
from toolwitness.audit.spares import Spares
from toolwitness.audit.standing import conceals, is_bloated
from toolwitness.audit.witnessing import Panel, sweep
from toolwitness_policies.analysis.changes import changes_in, is_logged
from toolwitness_policies.declared.promises import Promises, promised
from toolwitness_sandbox.effects import Traffic

_JOBS_PER_CELL = 40
# A writer takes more calls than a reader: each success uses up its setup.
_WRITERS_WEIGHT = 1.5
_BARE_TOOL = 1
"""The calls for a tool without parameters, as a multiple of those for one parameter."""
_WORTH_HALVING = 6
_FEW_CELLS = 4
_MAX_LONERS = 12
_MAX_RESTARTS = 6
_MAX_RESTARTS_IF_SLOW = 2
_MAX_REFILLS = 12
_MAX_TIMEOUTS = 3
_MAX_BURST = 1000


def likely_cells(tools: Sequence[Promises]) -> int:
    """How many a schedule will take, if the tools work and some of them can bear witness."""
    companies = set(map(company_of, tools))
    weights = (_weight(p for p in tools if company_of(p) == company) for company in companies)
    halves = min(sum(weight >= _WORTH_HALVING for weight in weights), _FEW_CELLS - len(companies))
    watches_memory = sum(promises.no_writes for promises in tools) > 1
    return len(companies) + halves + watches_memory


class Schedule:
    def __init__(
        self,
        lab: Lab,
        jobs: Sequence[Job],
        panel: Panel,
        spares: Spares,
        on_done: Callable[[Job], None],
    ) -> None:
        self._lab, self._jobs, self._panel, self._on_done = lab, jobs, panel, on_done
        self._spares = spares
        readers = [job for job in jobs if job.promises.no_writes and not job.wrote]
        self._memory = MemoryWatch(lab, panel, readers)

    def run(self) -> None:
        self._start()
        self._lab.join(aside=False)
        self._memory.close()
        for job in self._jobs:
            job.corpus.close()
            if self._lab.budget.is_spent and "witness" in job.given_up:
                self._lab.budget.cut.add(job.name)

    @contextmanager
    def _in_time(self, job: Job) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self._lab.budget.cut.add(job.name)
            job.corpus.close()

    def _start(self) -> None:
        loners = [job for job in self._jobs if _works_alone(job)][:_MAX_LONERS]
        companies: dict[tuple[bool, bool], list[Job]] = defaultdict(list)
        for job in sorted((job for job in self._jobs if job not in loners), key=_turn):
            companies[company_of(job.promises)].append(job)
        # Witnesses that may send traffic must stay out of the closed-world cell, if there are any.
        host = companies.get((True, False)) or companies.get((True, True))
        for job in loners:
            self._lab.spawn(partial(self._work, [job]))
        room = _FEW_CELLS - len(companies) - len(loners)
        weighed = [(_weight(job.promises for job in jobs), jobs) for jobs in companies.values()]
        for weight, jobs in sorted(weighed, key=lambda pair: -pair[0]):
            cells = math.ceil(len(jobs) / _JOBS_PER_CELL)
            if room > 0 and weight >= _WORTH_HALVING and self._lab.settings.jobs > cells:
                cells, room = cells + 1, room - 1
            for number, share in enumerate(_shares(jobs, cells)):
                watch = jobs is host and not number and self._memory.is_useful
                self._lab.spawn(partial(self._work, share, watch))
        if self._memory.is_useful:
            self._memory.start(self._spares)
        if not self._lab.is_remote or self._lab.settings.remote_probes:
            for job in (job for job in self._jobs if job.promises.rate):
                self._lab.spawn(partial(self._burst, job))

    def _burst(self, job: Job) -> None:
        """In a cell of its own, since even a refused call may use up some of the allowance."""
        assert job.promises.rate is not None
        rate = job.promises.rate.value
        fits = rate.calls <= _MAX_BURST and rate.calls * job.seconds < rate.seconds
        if fits or job.reads:
            with LiveRun(self._lab, "probe") as run:
                with suppress(Stalled), self._in_time(job):
                    Prober(run, job, Player(run), Panel()).burst(rate.calls + 1 if fits else 0)
                run.wait_for_late_effects()
                run.finish()

    def _work(self, jobs: list[Job], watch: bool = False, cut_short: Sequence[Job] = ()) -> None:
        if self._lab.budget.is_spent:
            readers = [job for job in self._jobs if watch and job.promises.no_writes]
            self._lab.budget.cut.update(job.name for job in (*jobs, *cut_short, *readers))
            return
        with self._spares.take() as run:
            player = Player(run)
            # Setup comes first, so that no reader's late effect can fall in a writer's window.
            plain = [job for job in jobs if job.has_work(late=False)]
            readers = [job for job in (*plain, *cut_short) if job.promises.no_writes]
            player.lay(job.recipe for job in readers)
            questions = self._panel.questions(player) if watch else []
            before = sweep(run, questions)
            if conceals(run):  # A witness wrote, so the tools are probed where none is read.
                self._lab.spawn(partial(self._work, jobs))
                self._memory.end_pass(run, player, questions, before)
                return
            left, done, is_fit = self._take_turns(run, player, plain, late=False)
            self._memory.compare(run, questions, before)
            for job in cut_short:
                with suppress(Stalled), self._in_time(job):
                    Prober(run, job, player, Panel()).plain_call()
            waiting = [job for job in jobs if job not in left and job.has_work(late=True)]
            waiting = [job for job in waiting if job.opened]
            # The timers of a connection that is kept alive take longer than another start.
            if not is_fit or run.broken or any(job.sent for job in readers):
                left, waiting = left + waiting, []
            self._go_on(run, left, [*done, *(cut_short if jobs else ())])
            if waiting:
                # Writers come only now, for the same reason, and after the readers' late effects.
                if readers:
                    run.wait_for_late_effects()
                left, more, _ = self._take_turns(run, player, waiting, late=True)
                self._go_on(run, left, [] if readers else list(dict.fromkeys(done + more)))
            run.wait_for_late_effects()
            run.finish()

    def _go_on(self, run: LiveRun, left: list[Job], called: list[Job]) -> None:
        """In another cell. If this one was cut short, late effects are watched for there."""
        unseen = called if run.cut_short else []
        if left or unseen:
            self._lab.spawn(partial(self._work, left, False, unseen))

    def _take_turns(
        self, run: LiveRun, player: Player, jobs: list[Job], *, late: bool
    ) -> tuple[list[Job], list[Job], bool]:
        """Gives the jobs that need another cell, those that finished, and if this one is fit."""
        stalled: list[Job] = []
        done: list[Job] = []
        jobs = list(jobs)
        for position, job in enumerate(jobs):
            prober = Prober(run, job, player, self._panel)
            was_at = job.progress
            try:
                is_done = self._take_turn(prober, job, late=late)
                (done if is_done else jobs).append(job)
            except UsedUp:
                job.refills += job.progress != was_at or not position
                if job.refills < _MAX_REFILLS:
                    stalled.append(job)
                else:
                    job.corpus.close()
            except Stalled:
                stuck = not (position or job.hung_after) and job.progress == was_at
                goes_on = run.lost_to_a_witness or _goes_on(job, stuck=stuck)
                if goes_on or _blames_marks(run, job):
                    stalled.append(job)
                else:
                    job.corpus.close()
            if job not in stalled and not (job.opened and job.has_work(late=True)):
                self._on_done(job)
            rest = jobs[position + 1 :]
            others = bool(rest) or (not late and any(other is not job for other in jobs))
            # One tool's announced change would excuse the next tool's silent one.
            relisted = bool(rest) and _is_free_to_list(run) and run.listing_has_changed()
            concealed = others and job.promises.no_writes and conceals(run)
            if (
                run.broken
                or relisted
                or concealed
                or (others and prober.may_have_opened_up)
                or (rest and is_bloated(run))
                or (prober.spoilt and not late and any(map(_is_careful, rest)))
            ):
                return rest + stalled, done, False
        return stalled, done, True

    def _take_turn(self, prober: Prober, job: Job, *, late: bool) -> bool:
        """Under a budget the first turns are short, so that every tool gets its first probes."""
        budget, rations = self._lab.budget, job.rations[late]
        job.corpus.ration(rations.pop(0) if budget.is_set and rations else None)
        try:
            with self._in_time(job):
                budget.check()
                prober.work(late=late)
        finally:
            job.corpus.ration(None)
        return (job.name in budget.cut and budget.is_spent) or not job.has_work(late=late)


def _blames_marks(run: LiveRun, job: Job) -> bool:
    """A call that worked in discovery may have failed by them. Later cells go without."""
    if job.opened or not run.marks:
        return False
    run.marks.are_dropped = True
    return True


def _is_careful(job: Job) -> bool:
    return job.promises.no_writes or promised(job.promises.non_destructive)


def _is_free_to_list(run: LiveRun) -> bool:
    """A listing that has effects of its own would put them in the next call's window."""
    start = run.steps[0]
    sends = any(isinstance(effect, Traffic) for effect in start.window.effects)
    loud = sends or any(map(is_logged, changes_in(start)))
    return len(run.tools) <= _JOBS_PER_CELL and not loud and not run.lab.is_remote


def _works_alone(job: Job) -> bool:
    return job.seconds > SLOW or (job.promises.no_writes and job.wrote)


def _weight(tools: Iterable[Promises]) -> float:
    return sum(1 if promises.no_writes else _WRITERS_WEIGHT for promises in tools)


def _shares(jobs: list[Job], cells: int) -> list[list[Job]]:
    """Of about equal work, which grows with a tool's parameters. Each keeps the jobs' order."""
    work = {job: _BARE_TOOL + len(job.sample.profile.parameters) for job in jobs}
    loads, cell_of = [0] * cells, {}
    for job in sorted(jobs, key=lambda job: -work[job]):
        cell_of[job] = loads.index(min(loads))
        loads[cell_of[job]] += work[job]
    return [[job for job in jobs if cell_of[job] == cell] for cell in range(cells)]


def _turn(job: Job) -> int:
    """Tools that promise to lose nothing go first, while there is still something to lose."""
    hint = job.promises.non_destructive
    return 1 if hint is None else 0 if hint.value else 2


def _goes_on(job: Job, *, stuck: bool) -> bool:
    """Whether a stalled job gets another cell. It may lose the kind of probe that stalls it."""
    job.restarts += 1
    allowed = _MAX_RESTARTS_IF_SLOW if job.seconds > SLOW else _MAX_RESTARTS
    if job.timeouts >= _MAX_TIMEOUTS or job.is_turned_away:
        return False
    if not job.opened:
        return not stuck and job.restarts < allowed
    is_hopeless = job.restarts >= allowed or (stuck and job.restarts > 2)
    if is_hopeless and (task := job.corpus.next_task(late=True)):
        job.corpus.give_up(task)
    return job.has_work(late=True) and job.restarts < 2 * allowed
