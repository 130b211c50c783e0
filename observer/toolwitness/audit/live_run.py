"""One start of the server, recorded step by step."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from toolwitness.audit.budget import crowding
from toolwitness.audit.jams import jammed_by
from toolwitness.audit.job import SLOW
from toolwitness.audit.lab import Lab
from toolwitness.audit.throttle import SHORT_WAIT, TOO_SOON, asked_wait, wait_for
from toolwitness.audit.tidying import Footprints
from toolwitness.audit.waiting import further_wait
from toolwitness.client.conversation import Answer
from toolwitness.errors import CannotRun
from toolwitness.probes.faults import upstream_for
from toolwitness.probes.planting import planted
from toolwitness.probes.user_input import conduct_for
from toolwitness.targets.learning.lessons import START_UP
from toolwitness.targets.link import Link
from toolwitness.tracer.loading import UNSCREENED, without_loading
from toolwitness.tracer.marks import Marks
from toolwitness.tracer.tracing import Watch
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.moves import habits, signature
from toolwitness_policies.analysis.noise import Sieve
from toolwitness_policies.analysis.ticks import LOOK_EVERY
from toolwitness_policies.analysis.timers import Timers
from toolwitness_policies.trace import Call, JsonObject, Phase, Probe, Purpose, Run, Step
from toolwitness_sandbox.effects import HttpRequest, LimitReached, SensorFault, StateChange, Window
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.markers import find_markers

# A timer set for the last moment of the wait needs a little longer to act.
_LATE_MARGIN = 0.05
# A watcher may wait for more events before it acts. A run that confirms a finding sits out a few.
_DEBOUNCE, _DEBOUNCES = 1.0, 8
_ASK_EVERY = 0.25
_QUIET_WITHIN = 2.0
_QUIET_WITHIN_IF_RESTLESS = 0.15
_RESTLESS_AFTER = 2
# A call this short is mostly round trips, which leave a core half idle.
_BRISK = 0.02
_TRACED = ("discover", "probe")
_OVERLAP = 2000
_STOP_GRACE = 1.0
_MAX_OVERLOAD = 4.0
_HTTP_REFUSALS = (400, 401, 403, 413, 422, 429)


class LiveRun:
    def __init__(
        self,
        lab: Lab,
        purpose: Purpose,
        confirms: Sequence[str] = (),
        *,
        patient: bool = False,
        traced: bool | None = None,
    ) -> None:
        """Unless `traced` says otherwise, the runs that search are traced, and none that proves."""
        self.lab = lab
        self.id = next(lab.run_ids)
        self.steps: list[Step] = []
        self.changes: list[StateChange] = []
        """What the calls changed, apart from setup, noise and known background."""
        self.broken = False
        """No further call can be measured here."""
        self.cut_short = False
        """The server died or a sensor gave out, so late effects of earlier calls go unseen."""
        self.lost_to_a_witness = False
        """It is broken by no fault of the tools under test."""
        self.steady_witnesses: set[str] = set()
        """The tools that were seen to give a record a second time."""
        self.jammer: Call | None = None
        """It is broken because this call left a lock held."""
        self.minds_jams = True
        self._run = Run(
            id=self.id, purpose=purpose, steps=(), confirms=tuple(confirms), patient=patient
        )
        self._sieve = Sieve()
        self._restored: list[str] = []
        self._faults: list[SensorFault] = []
        self._is_oldest = purpose == "discover" and traced is None
        """It is discovery's own, and no repeat of it."""
        self._next_look = math.inf
        self._restless = 0
        self._patience = _DEBOUNCES
        self._unmoved: set[str] = set()
        """The tools whose throttle did not give way after the wait that it asked for."""
        self._mostly_waits = lab.settings.jobs > 1
        """Its last call was brisk or slow, so the next takes no share of the jobs."""
        self._opened = self._last_call = time.monotonic()
        self._upstream = lab.upstream
        self._stderr_read = self._last_tool = ""
        self._watch: Watch | None = None
        with lab.at_work:
            lab.sleep(0)
            traced = lab.tracer.is_on and (purpose in _TRACED if traced is None else traced)
            self._link, self.marks = self._start(traced=traced)
            self.session, self._cell = self._link.session, self._link.cell
            self._upstream = lab.stage.lessons.applied(self._upstream)
            try:
                self.session.subscribe()
                self.tools = self.session.list_all("tools/list", "tools")
                if self.id == 1:
                    lab.offered = self.session.offers(lab.settings.timeout)
                window = self._observe()
                if traced:
                    window = self._switch_tracer_on(window)
                self._record("start-up", window)
                self.first_requests = tuple(e for e in window.effects if isinstance(e, HttpRequest))
            except BaseException:
                self._link.close()
                raise
        began = time.time() - self.steps[0].window.closed
        self._run = replace(self._run, began=began, traced=traced)
        self.footprints = Footprints(lab.stage.world, self.steps[0])
        if purpose in ("control", "discover", "probe"):  # Half a replay would pass for a clean one.
            lab.unfinished[self.id] = self.file
            lab.glimpses[self.id] = self._so_far

    def _start(self, *, traced: bool) -> tuple[Link, Marks | None]:
        """Also gives the marks, if the server's files have them."""
        lab, marks = self.lab, self.lab.tracer.marks
        upstream = None if self.id == 1 else self._upstream
        start = partial(lab.stage.start, roots=lab.roots, upstream=upstream, traced=traced)
        if traced and marks and self._run.purpose != "discover" and (copies := marks.entries()):
            with suppress(CannotRun):
                return start(more=copies), marks
            marks.are_dropped = True
        return start(more=[UNSCREENED] * self._is_oldest), None

    def _switch_tracer_on(self, start_up: Window) -> Window:
        """It reads files as it does so, which must not fall to the first call."""
        if self._cell is None:
            return start_up
        setting = self.lab.stage.setting
        self._watch = self.lab.tracer.watch(self._cell, setting, self.marks)
        effects = (*start_up.effects, *self._cell.observe(at_most=0).effects)
        return without_loading(replace(start_up, effects=effects), setting.workdir)

    def __enter__(self) -> "LiveRun":
        return self

    def __exit__(self, *exception: object) -> None:
        self.lab.glimpses.pop(self.id, None)
        if self._watch:
            self._watch.close()
        self._link.close()

    def call(
        self,
        tool: str,
        arguments: JsonObject,
        probe: Probe,
        *,
        needs: Sequence[int] = (),
        method: str = "tools/call",
        timeout: float | None = None,
        beside: JsonObject | None = None,
    ) -> Step:
        """The run keeps the whole step. What is returned lacks noise and known background.

        `beside` holds the arguments of a second call, to be in flight at the same time.
        """
        send = partial(self._call, tool, arguments, probe, needs, method, timeout, beside)
        step = send()
        longest = self.lab.settings.timeout if self.lab.is_remote else SHORT_WAIT
        if (wait := wait_for(step, longest)) is None or self.broken or tool in self._unmoved:
            return step
        self.steps[-1] = replace(self.steps[-1], call=replace(step.made, probe=TOO_SOON))
        self.idle(wait)
        if asked_wait((step := send()).made) is not None:
            self._unmoved.add(tool)
        return step

    def _call(
        self,
        tool: str,
        arguments: JsonObject,
        probe: Probe,
        needs: Sequence[int],
        method: str,
        timeout: float | None,
        beside: JsonObject | None,
    ) -> Step:
        self.lab.sleep(probe.pause)
        with nullcontext() if self._mostly_waits else self.lab.at_work, self._planted(probe):
            stirring = self._hear_of_edits(bool(probe.planted))
            began = time.monotonic()
            self._answer_as(probe, tool)
            self._last_tool = tool
            timeout = timeout or self.lab.settings.timeout
            wanted = timeout * (1 if beside is None else 2) * (_overload() if self._cell else 1)
            timeout = self.lab.budget.timeout(wanted)
            if self._watch and (beside is not None or probe.kind == "burst"):
                self._watch.hold_sleeps()  # These probes are about time.
            asked = time.monotonic()
            if beside is None:
                answer, *others = [self._ask(method, tool, arguments, timeout, probe)]
            else:
                both = (arguments, beside)
                answer, *others = self.session.call_at_once(tool, both, timeout)
            self.lab.answering.append(time.monotonic() - asked)
            call = Call(
                id=next(self.lab.call_ids),
                tool=tool,
                arguments=arguments,
                probe=probe,
                method=method,
                reply=answer.reply,
                silence=answer.silence,
                markers=find_markers(json.dumps(answer.reply)) if answer.reply else (),
                needs=tuple(needs),
                forms=answer.forms,
                retries=answer.retries,
            )
            if self._watch and not answer.silence:
                self._watch.expect_a_call()
            step = self._record("call", self._observe(), call, stirring)
            for other in others:
                second = replace(call, id=next(self.lab.call_ids), arguments=beside or {})
                second = replace(second, reply=other.reply, silence=other.silence, markers=())
                self.steps[-1] = replace(self.steps[-1], beside=second)
                self.broken |= other.silence is not None
        if timeout < wanted and any(each.silence == "timeout" for each in (answer, *others)):
            # A silent witness is asked no more, which costs the tools that it was to watch.
            self.lab.budget.cut.update(self._called() if probe.kind == "witness" else [tool])
        self._last_call = time.monotonic()
        took = self._last_call - began
        self._mostly_waits = took > SLOW or (took < _BRISK and self.lab.settings.jobs > 1)
        is_newly_blind = bool(_troubles(step) - _troubles(self.steps[0]))
        self.cut_short |= step.window.exit_code is not None or is_newly_blind
        self.jammer = self.jammer or (jammed_by(self.steps) if self.minds_jams else None)
        self.broken |= self.cut_short or answer.silence is not None or self.jammer is not None
        self.footprints.add(self.steps[-1])
        if probe.kind != "setup":
            self.changes += changes_in(step)
        return step

    def restore(self, paths: Sequence[str]) -> None:
        if self._cell and paths:
            with self._noting_failure():
                self._cell.restore(paths)
            self._restored += paths

    def tidy(self) -> None:
        self.restore(self.footprints.take())

    def _hear_of_edits(self, has_planted: bool) -> Window | None:
        """A watcher gets time to deal with them, or what it does would pass for the call's."""
        if not (self._cell and (has_planted or self._restored) and self._cell.watches_files()):
            return None
        if self._run.purpose == "confirm" and self._patience:
            self._patience -= 1
            self.lab.sleep(_DEBOUNCE)
        return self._observe()

    def idle(self, seconds: float) -> Step:
        self.lab.sleep(seconds)
        return self._record("idle", self._observe())

    def wait_for_late_effects(self, *, in_full: bool = False) -> None:
        """Unless time itself must pass, it ends once the cell is certain to sleep through it."""
        if cell := self._cell:
            self._answer_as(Probe(), self._last_tool)
            end = self._last_call + self.lab.settings.late + _LATE_MARGIN
            # A server may go by the clock with no timer. The first cell has time to show that.
            in_full |= self.id == 1
            while (left := end - time.monotonic()) > 0 and (in_full or cell.rest() <= left):
                self.lab.sleep(left if in_full else min(left, _ASK_EVERY))
            self.idle(0)
            while (seconds := self._further_wait()) is not None:
                if not self.lab.budget.allows_wait(seconds):
                    self.lab.budget.cut.update(self._called())
                    break
                self.idle(seconds + _LATE_MARGIN)

    def _called(self) -> set[str]:
        return {step.call.tool for step in self.steps if step.call}

    def _so_far(self) -> Run:
        return replace(self._run, steps=tuple(self.steps))

    def _further_wait(self) -> float | None:
        timers, late = Timers(self.lab.runs.copy().values()), self.lab.settings.late
        return further_wait(self._so_far(), timers, late, is_oldest=self._is_oldest)

    def listing_has_changed(self) -> bool:
        """List the tools again. Only the first change is kept, with whether it was announced."""
        if not self.broken and not self._run.listing_changes:
            self._answer_as(Probe(), START_UP)  # Or our own replies could change it.
            latest = self.session.list_all("tools/list", "tools", self.lab.settings.timeout)
            if "tools/list" not in self.session.incomplete:
                self._run = replace(
                    self._run,
                    listings=self._run.listings + 1,
                    listing_changes=() if latest == self.tools else (tuple(latest),),
                    announced_change=self.session.notified("notifications/tools/list_changed"),
                )
        return bool(self._run.listing_changes)

    def finish(self) -> None:
        """List the tools once more, stop the server, and file the run."""
        with self:
            self.listing_has_changed()
            if self._cell:
                self.lab.loaded.append(self._cell.loaded())
            self._record(
                "shutdown", self._cell.stop(_STOP_GRACE) if self._cell else self._observe()
            )
            self._run = replace(self._run, stderr=self._cell.stderr() if self._cell else "")
            self.file()
            self.lab.unfinished.pop(self.id, None)

    def read_code(self, paths: Mapping[str, str]) -> set[str] | None:
        """Have the tracer read these own files. Gives their blocks that ran during start-up."""
        return self._watch.read(paths) if self._watch else None

    def logged(self) -> str:
        """What the server has written to stderr since this was last asked."""
        before, self._stderr_read = self._stderr_read, self._cell.stderr() if self._cell else ""
        if self._stderr_read.startswith(before):
            return self._stderr_read[len(before) :]
        return self._stderr_read.rpartition(before[-_OVERLAP:])[2]

    def discard(self) -> None:
        """End a run that is to be no part of the trace."""
        with self:
            self.lab.unfinished.pop(self.id, None)

    def file(self) -> None:
        self.lab.runs[self.id] = self.lab.stage.secrets.mark(self._so_far())
        self.lab.messages[self.id] = tuple(self.session.messages)

    def _record(
        self, phase: Phase, window: Window, call: Call | None = None, stirring: Window | None = None
    ) -> Step:
        if stirring:
            effects = (*stirring.effects, *window.effects)
            window = replace(window, opened=stirring.opened, effects=effects)
        window, self._faults = replace(window, effects=(*window.effects, *self._faults)), []
        if self._cell and phase != "shutdown" and (not call or window.closed > self._next_look):
            window = replace(window, timers=self._cell.timers())
            if window.timers or self._next_look < math.inf:
                self._next_look = window.closed + LOOK_EVERY
        step = Step(
            phase=phase,
            window=window,
            call=call,
            restored=tuple(self._restored),
            stirred_until=stirring.closed if stirring else 0.0,
        )
        if self._watch:
            step = replace(step, inside=self._watch.inside(step))
        self._restored = []
        self.steps.append(_without_replies(step))
        usual = self.lab.background
        signal = (effect for effect in self._sieve.sift(step) if not step.was_stirred_up(effect))
        own = (e for e in signal if not (signature(e) and usual.issuperset(habits(e))))
        return replace(step, window=replace(window, effects=tuple(own)))

    def _observe(self) -> Window:
        if self._cell is None:
            opened = self.steps[-1].window.closed if self.steps else 0.0
            return Window(opened=opened, closed=time.monotonic() - self._opened)
        # A server that is never quiet would otherwise cost the whole wait on every call.
        restless = self._restless >= _RESTLESS_AFTER
        window = self._cell.observe(
            at_most=_QUIET_WITHIN_IF_RESTLESS if restless else _QUIET_WITHIN
        )
        self._restless = 0 if window.quiet and not restless else self._restless + (not window.quiet)
        return window

    def _answer_as(self, probe: Probe, tool: str) -> None:
        usual = self.lab.stage.lessons.applied(self.lab.upstream, tool)
        wanted = upstream_for(probe, usual)
        if self._cell and wanted != self._upstream:
            self._cell.set_upstream(wanted)
            self._upstream = wanted

    @contextmanager
    def _planted(self, probe: Probe) -> Iterator[None]:
        entries = planted(probe)
        if self._cell and entries:
            with self._noting_failure():
                self._cell.plant(entries)
        yield
        if self._cell and entries:
            with suppress(SandboxError):
                self._cell.restore([entry.path for entry in entries])

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """The next call then proves nothing, which is all that it should cost."""
        try:
            yield
        except SandboxError as error:
            self._faults.append(SensorFault(sensor="state", reason=error.cause))

    def _ask(
        self, method: str, tool: str, arguments: JsonObject, timeout: float, probe: Probe
    ) -> Answer:
        if method == "tools/call":
            answer = self.session.call_tool(tool, arguments, timeout, conduct_for(probe))
        else:
            answer = self.session.request(method, arguments, timeout)
        if answer.reply is None and answer.status in _HTTP_REFUSALS:
            return Answer({"error": {"code": answer.status, "message": answer.reason}})
        return answer


def _overload() -> float:
    """A timeout is meant for the server's own slowness, not for a crowded machine's."""
    return min(max(crowding() / 2, 1.0), _MAX_OVERLOAD)


def _without_replies(step: Step) -> Step:
    effects = (
        replace(e, reply="") if isinstance(e, HttpRequest) else e for e in step.window.effects
    )
    return replace(step, window=replace(step.window, effects=tuple(effects)))


def _troubles(step: Step) -> set[str]:
    effects = step.window.effects
    failed: set[str] = {effect.sensor for effect in effects if isinstance(effect, SensorFault)}
    return failed | {effect.limit for effect in effects if isinstance(effect, LimitReached)}
