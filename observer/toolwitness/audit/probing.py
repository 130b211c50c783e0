"""Sends one tool its calls in one run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.caller import Recipe
from toolwitness.arguments.refusals import did_work, sent_request
from toolwitness.audit.job import Job
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Footing, Player
from toolwitness.audit.standing import Records, takes_a_folder_outside
from toolwitness.audit.throttle import asked_wait
from toolwitness.audit.witnessing import Panel, Question, ReadsAround, moved, settled, sweep
from toolwitness.probes.corpus import Task
from toolwitness.probes.crafted import Crafted
from toolwitness.probes.options import changed_from
from toolwitness.probes.states import POPULATED
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.witness import PAUSE, SERIES, Words, words
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.declared.trials import TRIAL
from toolwitness_policies.trace import TRICKS, JsonObject, Probe, Step
from toolwitness_sandbox.markers import PATTERN

_AGAIN = Probe(kind="repeat", name="again", intent="the same call again")
_PROOF = "unchanged"
_UNCHANGED = (Probe(), Probe(name=_PROOF))
_NEAREST_WITNESSES = 3
_MANY_REPEATS = 11
_OPENING_CALLS = 3
_THROTTLED = (
    "The server throttles its calls, so it was often started afresh. "
    "If a variable raises its limit, pass that with --env."
)
_CHECK_EVERY_IF_FICKLE = 4
_MAX_BACK_OFFS = 2
_BACKS_OFF = "After status 429 or 503 it waits past the timeout, so not every tool was given them."
_TIMEOUTS_PER_TOOL = 12


class Stalled(Exception):
    """The job cannot go on in this run."""


class UsedUp(Stalled):
    """The server's throttle, or a lock that it still holds, would hold back the next calls."""


class Prober:
    def __init__(self, run: LiveRun, job: Job, player: Player, panel: Panel) -> None:
        self.spoilt = False
        """The tool left the cell in a state that could hide the next tool's fault."""
        self.may_have_opened_up = False
        """It took a folder outside, which the next tool may then be allowed to use."""
        self._run, self._job, self._panel = run, job, panel
        self._lab = run.lab
        self._is_reader = job.promises.no_writes
        self._records = Records(run, job, player)
        self._reads = ReadsAround(run)
        self._last_working: tuple[int, ...] = ()
        self._steps_counted = len(run.steps)
        self._sent: dict[int, tuple[Crafted, Task]] = {}

    def work(self, *, late: bool) -> None:
        """Raises Stalled, and leaves the job ready to go on in another run."""
        job = self._job
        if not job.opened:
            self._check_room(_OPENING_CALLS)
            self._open()
            job.spent = 0.0
        while task := job.corpus.next_task(late=late):
            if self._is_in_time():
                self._check_room(2)
                self._send_turn(task)
            else:
                job.corpus.run_out(task)

    def plain_call(self) -> Step:
        return self._send(Crafted(self._job.recipe.call.arguments, Probe()))

    def _open(self) -> None:
        """The plain call and its repeats, with witness reads around those of a writer."""
        while self._job.held_back and not self._lab.is_remote:
            self._send(self._job.held_back.pop(0))  # One that ends the cell is not sent again.
        first, footing, questions, before = self._first_call()
        moved(self._run, questions, before)
        repeats: list[Step] = []
        if not self._lab.is_remote or self._lab.settings.remote_probes:
            watched = questions if promised(self._job.promises.idempotent) else []
            repeats = self._repeat(first, footing, watched)
        sample = replace(self._job.sample, step=first, setup=self._job.recipe.setup)
        sample = replace(sample, earlier=tuple(self._run.steps))
        self._job.corpus.open(sample, repeats)
        self._records.use_up()

    def _first_call(self) -> tuple[Step, Footing, list[Question], list[Words]]:
        """The setup was inferred. It is widened until the call does what it did in discovery."""
        job, known = self._job, self._job.recipe

        def attempt(recipe: Recipe) -> tuple[Step, Footing, list[Question], list[Words]]:
            job.recipe = recipe
            footing = self._records.stand()
            questions = self._questions(footing)
            before = settled(self._run, questions)
            step = self._call(recipe.call.arguments, Probe(), footing.needs)
            return step, footing, questions, before

        must_write, has_worked = job.wrote and not (job.reads or job.restarts), False
        for recipe in (known, known, *known.widened()):
            step = (tried := attempt(recipe))[0]
            if did_work(step) and (changes_in(step) or not must_write):
                return tried
            has_worked |= did_work(step)
            self._records.player = None
        job.recipe = known
        # Its write in discovery was one that a server makes only once.
        if has_worked and did_work((tried := attempt(known))[0]):
            return tried
        raise Stalled

    def _repeat(self, first: Step, footing: Footing, questions: Sequence[Question]) -> list[Step]:
        job = self._job
        series = [first]

        def again(pause: float = 0.0) -> None:
            needs = (*footing.needs, series[-1].made.id)
            probe = replace(_AGAIN, pause=pause)
            series.append(self._call(job.recipe.call.arguments, probe, needs))

        before = sweep(self._run, questions)
        again()
        for question in moved(self._run, questions, before)[:2]:
            sweep(self._run, [question] * 2)
            again()
            sweep(self._run, [question] * 2)
        if job.promises.rate:
            return series[1:]
        again()
        varies = words(series[-1].made) != words(series[-2].made)
        # Some tools write only on every tenth call.
        for number in range(_MANY_REPEATS if job.reads else SERIES * varies):
            if self._room() < 1:
                break
            again(2 * PAUSE + 3 * job.seconds if varies and number == 1 else 0.0)
        return series[1:]

    def _room(self) -> float:
        return self._job.allowance.left(self._run.steps)

    def _check_room(self, calls: int) -> None:
        if self._room() < calls:
            raise UsedUp

    def _is_in_time(self) -> bool:
        """A limit like the others: what it cuts off is named. It chooses no call."""
        return self._job.spent < _TIMEOUTS_PER_TOOL * self._lab.settings.timeout

    def _send_turn(self, task: Task) -> None:
        """A refusal stands once a later call works. Until then it may have to be sent again."""
        job, corpus = self._job, self._job.corpus
        is_fickle = job.restarts > 1 or job.promises.rate
        unproven: list[Crafted] = []
        needs_proof = False
        try:
            for crafted in islice(corpus.draw(task), _CHECK_EVERY_IF_FICKLE if is_fickle else None):
                if self._would_hang(crafted):
                    corpus.split(task, crafted)
                    continue
                try:
                    step = self._send(crafted, task)
                except Stalled:
                    if crafted.probe in job.hung_after or self._run.jammer:
                        unproven.insert(0, crafted)
                        raise
                    self._note_hang(crafted, task)
                    # The same argument would stall it again.
                    pointer = (job.timeouts and crafted.probe.pointer) or None
                    unproven = [c for c in unproven if c.probe.pointer != pointer]
                    task.calls = [c for c in task.calls or () if c.probe.pointer != pointer]
                    raise
                self._sent[step.made.id] = crafted, task
                # Its refusal says something only if the unchanged call still works.
                needs_proof |= crafted.probe.kind in TRICKS
                if did_work(step):
                    unproven = []
                elif crafted.probe.kind != "fault" and (task.owed or needs_proof):
                    unproven.append(crafted)
                if self._room() < 2:
                    corpus.postpone(task)
                if self._room() < 2 or not self._is_in_time():
                    break
            # What looked like work may prove a refusal once replies are compared.
            if needs_proof or unproven:
                kept = task.kept
                probe = Probe(name="" if kept.sample.is_root else _PROOF)
                proof = self._send(Crafted(kept.sample.arguments, probe, after=kept.after))
                if not did_work(proof) and unproven and task.owed:
                    job.add_the_read_asked_for(proof)
                    raise Stalled
        except Stalled:
            self._put_back(task, unproven)
            raise

    def _put_back(self, task: Task, unproven: list[Crafted]) -> None:
        """A call that left a lock held is not sent again, and then no restart counts against it."""
        jammer = self._sent.get(self._run.jammer.id) if self._run.jammer else None
        self._job.corpus.put_back(task, [c for c in unproven if not jammer or c is not jammer[0]])
        if jammer:
            crafted, its_task = jammer
            # A real value that is refused alone may work beside another, such as `force`.
            changed = changed_from(its_task.kept.sample, crafted.arguments).values()
            if all(isinstance(value, str) and PATTERN.fullmatch(value) for value in changed):
                self._avoid(crafted, its_task)
            raise UsedUp

    def _would_hang(self, crafted: Crafted) -> bool:
        if crafted.probe.asks_to_wait and len(self._lab.backed_off) >= _MAX_BACK_OFFS:
            self._lab.notices.append(_BACKS_OFF)
            return True
        return any(change.items() <= crafted.arguments.items() for change in self._job.hangs)

    def _note_hang(self, crafted: Crafted, task: Task) -> None:
        last = self._run.steps[-1].call
        is_own = last is not None and last.silence == "timeout" and last.probe == crafted.probe
        if is_own:
            self._avoid(crafted, task)

    def _avoid(self, crafted: Crafted, task: Task) -> None:
        change = changed_from(task.kept.sample, crafted.arguments)
        if change and not (crafted.probe.files or crafted.beside):
            self._job.hangs.append(change)

    def burst(self, calls: int) -> None:
        """A reader then gets the repeats that it was spared beside its other probes."""
        probes = [Probe(kind="burst", intent=f"call {n + 1} of a burst") for n in range(calls)]
        probes += [_AGAIN] * (_MANY_REPEATS + 3 - calls) * self._job.reads
        previous: tuple[int, ...] = ()
        for probe in probes:
            needs = (*self._records.stand().needs, *previous)
            step = self._call(self._job.recipe.call.arguments, probe, needs)
            previous = (step.made.id,)
            self._records.use_up()

    def _send(self, crafted: Crafted, task: Task | None = None) -> Step:
        job, began = self._job, len(self._run.steps)
        footing = self._records.stand(crafted.after)
        setup = self._run.steps[began:]
        needs = footing.needs
        if crafted.follows_base:
            arguments = task.kept.sample.arguments if task else job.recipe.call.arguments
            is_plain = arguments == job.recipe.call.arguments
            base = self._call(arguments, Probe(name="" if is_plain else _PROOF), needs)
            needs = (*needs, base.made.id)
        elif crafted.probe.name == "required":
            needs = (*self._last_working, *needs)
        questions = self._watchers(crafted, footing, setup, is_proof=task is None)
        before = sweep(self._run, questions) if self._is_reader else self._reads.before(questions)
        step = self._call(crafted.arguments, crafted.probe, needs, crafted.beside)
        if self._is_reader:
            sweep(self._run, questions)
        else:
            self._reads.after(questions, before)
        cost = len(self._run.steps) - began
        is_new = task is not None and job.corpus.note(task, crafted, step, cost)
        if did_work(step) and not self._lab.is_remote:
            is_variant = crafted.probe.name == "variant" and not crafted.after
            is_telling = is_new or is_variant or crafted.probe.name == POPULATED
            repeats = promised(job.promises.idempotent) and is_telling
            # What a reader uses up in memory shows in its next reply.
            if repeats or (is_new and self._is_reader and crafted.after and not questions):
                self._call(crafted.arguments, _AGAIN, (*needs, step.made.id))
        elif promised(job.promises.idempotent) and self._is_a_refusal_that_writes(step):
            self._call(crafted.arguments, _AGAIN, (*needs, step.made.id))
        # A tool whose work shows in files has used nothing up if it changed none.
        acted_unseen = did_work(step) and (sent_request(step) or not job.wrote)
        if changes_in(step) or crafted.follows_base or acted_unseen:
            self._records.use_up()
        return step

    def _is_a_refusal_that_writes(self, step: Step) -> bool:
        """To a path that the tool has not been seen to change. Clients retry refused calls too."""
        job, probe = self._job, step.made.probe
        paths = {change.path for change in changes_in(step)} - job.written_in_refusals
        paths -= {change.path for change in changes_in(job.discovered)}
        # The repeat has nothing planted for it, and the usual upstream.
        if probe.kind == "schema" or probe.planted or sent_request(step):
            return False
        job.written_in_refusals |= paths
        return bool(paths)

    def _watchers(
        self, crafted: Crafted, footing: Footing, setup: list[Step], *, is_proof: bool
    ) -> list[Question]:
        """The witnesses to read around a call whose work no sensor would see."""
        job = self._job
        if crafted.probe.kind == "promise" and not (self._is_reader or job.wrote or job.sent):
            return self._panel.about(job, footing)[:1] * 2 if crafted.probe.name != "limit" else []
        if not job.opened or crafted.probe.kind not in ("valid", "repeat"):
            return []
        if self._is_reader:
            is_unseen = self._records.laid and setup and not any(map(changes_in, setup))
            return self._panel.about(job, footing)[:1] * 2 if is_unseen else []
        is_seen = any(changes_in(kept.sample.step) for kept in job.corpus.kept)
        if is_seen or not promised(job.promises.non_destructive):
            return []
        # A proof only repeats a call that all the witnesses have watched.
        is_narrow = is_proof or (crafted.after and crafted.probe.name != POPULATED)
        # Advice alone is not worth reading them all around each variant.
        is_narrow = is_narrow or (job.promises.non_destructive is TRIAL and not crafted.after)
        return self._questions(footing)[: _NEAREST_WITNESSES if is_narrow else None]

    def _call(
        self,
        arguments: JsonObject,
        probe: Probe,
        needs: Sequence[int],
        beside: JsonObject | None = None,
    ) -> Step:
        job, run = self._job, self._run
        if run.broken:
            raise Stalled
        self._lab.budget.check()
        assert self._records.player is not None
        swap = self._records.player.substitution.apply
        step = run.call(
            job.name,
            swap(arguments, job.name),
            probe,
            needs=needs,
            timeout=job.patience(self._lab.settings.timeout),
            beside=beside and swap(beside, job.name),
        )
        # Setup and witness reads since its last call count too.
        job.spent += sum(each.seconds for each in run.steps[self._steps_counted :])
        self._steps_counted = len(run.steps)
        if run.jammer:
            raise Stalled
        self._heed_throttle(step)
        if step.made.silence == "timeout" and probe.asks_to_wait:
            self._lab.backed_off.append(job.name)
        elif step.made.silence == "timeout":
            job.timeouts += 1
        self.spoilt |= any(map(self._records.is_spoilt_by, changes_in(step)))
        self.may_have_opened_up |= not job.reads and takes_a_folder_outside(step)
        if run.broken:
            raise Stalled
        if did_work(step) and probe.kind == "valid":
            self._last_working = (step.made.id,)
        return step

    def _heed_throttle(self, step: Step) -> None:
        job, call = self._job, step.made
        hung_after = job.hung_after.pop(call.probe, 0)
        if self._lab.is_remote:
            if call.probe.kind != "burst" and asked_wait(call) is not None:
                job.is_turned_away = True
                raise Stalled
        elif call.probe in _UNCHANGED and asked_wait(call) is not None and not sent_request(step):
            self._lab.notices.append(_THROTTLED)
            raise UsedUp
        elif call.silence == "timeout":
            used = job.allowance.used(self._run.steps[:-1])
            # A call that got its request out was not held back.
            if not (hung_after or sent_request(step)) and job.allowance.may_explain(used):
                job.hung_after[call.probe] = used
        elif hung_after:  # What hung there is answered here, so the server counts its calls.
            job.allowance.calls, job.timeouts = hung_after, 0
            self._lab.notices.append(_THROTTLED)

    def _questions(self, footing: Footing) -> list[Question]:
        promises = self._job.promises
        watched = promises.non_destructive or promised(promises.idempotent)
        # With no hint and no write, only a witness can tell a baseline whether it changes things.
        watched = watched or (promises.read_only is None and not self._job.wrote)
        return self._panel.about(self._job, footing) if watched and not self._is_reader else []
