"""The server as argument discovery sees it: always running, whatever a call does to it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from toolwitness.arguments.caller import Recipe
from toolwitness.arguments.refusals import did_work, outcome
from toolwitness.audit.job import SLOW
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.scenario import Scenario
from toolwitness.errors import CannotRun
from toolwitness.probes.teaching import teach
from toolwitness.secrets.names import asks_for_a_credential
from toolwitness.targets.wanted import wanted_variables
from toolwitness_policies.analysis.changes import changes_in, lost_content
from toolwitness_policies.inside import Code
from toolwitness_policies.ports import DATABASE_PORTS
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call, JsonObject, Probe, Step
from toolwitness_sandbox.effects import Connection

Found = dict[str, Recipe]

_MAX_SILENCES = 2
_MAX_OFFERS = 4
_WORTH_TIMING_AGAIN = 5.0


class Explorer:
    def __init__(self, run: LiveRun, bystanders: Collection[str] = ()) -> None:
        """`bystanders` are called only to bear witness, which none can that sends a request."""
        self._bystanders = bystanders
        self.steps: dict[int, Step] = {}
        self.offers = 0
        """How often the server was given more decoy credentials or files."""
        self.start_up = changes_in(run.steps[0])
        self.left: set[str] = set()
        """The tools whose search the budget ended."""
        self.offered = run.lab.offered
        self._lab = run.lab
        self._run = run
        self._logged = ""
        self._silent: dict[str, Step] = {}
        self._silences: Counter[str] = Counter()
        self._player = Player(run)
        self._asked_for: dict[str, list[str]] = {}
        """The settings that each tool's latest refusal named."""
        self._on_trial: list[LiveRun] | None = None
        """While settings are tried, the runs that were left. They may be of another mode."""

    def call(
        self,
        tool: str,
        arguments: JsonObject,
        *,
        needs: tuple[int, ...] = (),
    ) -> Step:
        if self._silences[tool] >= _MAX_SILENCES:
            return self._silent[tool]
        step = self._call(tool, arguments, needs)
        if not did_work(step) and (
            self._run.jammer or self._opens_port(step) or self._offers_more(step)
        ):
            step = self._call(tool, arguments, needs)
        if tool not in self._bystanders:
            step = self._with_replies_learnt(step, lambda: self._call(tool, arguments, needs))
        if step.call and step.call.silence:
            self._silences[tool] += 1
            self._silent[tool] = step
        return step

    def try_out(self, like: Call, arguments: JsonObject, probe: Probe) -> Step:
        """With that call's setup. It is no step that a recipe may rest on."""
        run = self._running()
        self._catch_up(like.needs)
        arguments = self._player.substitution.apply(arguments, like.tool)
        return run.call(like.tool, arguments, probe, needs=self._player.here(like.needs))

    def furnish(self, files: Mapping[str, str]) -> None:
        """From now on every cell starts with these files."""
        self._lab.stage.furnish(files)
        self.offers += 1
        self.restart()

    def must_leave(self, tool: str) -> bool:
        """Under a budget, one call that hangs is all that a tool gets."""
        budget = self._lab.budget
        if not budget.is_set or tool in budget.cut:
            return budget.is_set
        was_called = any(step.call and step.call.tool == tool for step in self.steps.values())
        if budget.ends_search(was_called=was_called):
            budget.cut.add(tool)
            self.left.add(tool)
        return tool in self.left

    def tidy(self) -> None:
        self._run.tidy()

    def settled(self, call: Call) -> Step:
        """A call's step. One that was slow may only have been the first to load something."""
        step = self.steps[call.id]
        if self._lab.is_remote or not SLOW < step.seconds < _WORTH_TIMING_AGAIN:
            return step
        again = self.call(call.tool, call.arguments, needs=call.needs)
        if not did_work(again) or again.seconds > SLOW:
            return step
        return replace(step, window=replace(step.window, opened=step.window.closed - again.seconds))

    def deserve_another_try(self, tools: Iterable[str]) -> list[str]:
        """Those that may have failed because a call destroyed something. They get a new cell."""
        run = self._run
        changes = (change for step in self.steps.values() for change in changes_in(step))
        answering = [tool for tool in tools if tool not in self._silent]
        if not answering or not any(map(lost_content, changes)):
            return []
        run.broken = True
        return answering

    def try_settings(self, tools: Iterable[str], find: Callable[[list[str]], Found]) -> Found:
        """For tools that no arguments got through, make up the variables that they named.

        Such a variable may switch the server to another mode. So it stays only if one of these
        tools then works, while the listing and the other tools' working calls stay as they were.
        """
        stage = self._lab.stage
        askers = [tool for tool in tools if tool in self._asked_for]
        had = set(stage.setting.invented)
        if not stage.invent(name for tool in askers for name in self._asked_for[tool]):
            return {}
        run, player, steps = self._run, self._player, dict(self.steps)
        working = {s.call.tool: s.call for s in steps.values() if s.call and did_work(s)}
        self.offers += 1
        self._on_trial, found = [], {}
        with suppress(CannotRun):
            self._move_on()
            tried = find(askers) if _names(self._run) == _names(run) else {}
            again = (self._call(c.tool, c.arguments, c.needs) for c in working.values())
            found = tried if tried and all(map(did_work, again)) else {}
        left, self._on_trial = self._on_trial, None
        if found:
            for each in left:
                self._retire(each)
            return found
        for each in {*left, self._run} - {run}:
            each.discard()
        stage.withdraw(set(stage.setting.invented) - had)
        self._run, self._player, self.steps = run, player, steps
        return {}

    def retire(self) -> None:
        self._retire(self._run)

    def _retire(self, run: LiveRun) -> None:
        def finish() -> None:
            with run:
                run.wait_for_late_effects()
                run.finish()

        self._lab.spawn(finish, aside=True)

    @property
    def code(self) -> Code:
        return self._lab.code

    def logged(self) -> str:
        return self._logged

    def restart(self) -> None:
        self._run.broken = True

    def _with_replies_learnt(self, first: Step, again: Callable[[], Step]) -> Step:
        """Only the best call is kept: the others had replies that are no longer given."""
        earlier = list(self.steps)[:-1]
        best = teach(self._lab.stage.lessons, first, again, self)
        for call_id in list(self.steps)[len(earlier) :]:
            if self.steps[call_id] is not best:
                del self.steps[call_id]
                self._lab.trials.add(call_id)
        return best

    def _running(self) -> LiveRun:
        if self._run.broken:
            self._move_on()
        return self._run

    def _move_on(self) -> None:
        fresh = LiveRun(self._lab, "discover")
        if self._on_trial is None:
            self.retire()
        else:
            self._on_trial.append(self._run)
        self._run, self._player = fresh, Player(fresh)

    def _call(self, tool: str, arguments: JsonObject, needs: tuple[int, ...]) -> Step:
        run = self._running()
        player = self._player
        self._catch_up(needs)
        arguments = player.substitution.apply(arguments, tool)
        step = run.call(tool, arguments, Probe(), needs=player.here(needs))
        self._logged = run.logged()
        player.made[step.made.id] = step.made.id
        self.steps[step.made.id] = step
        return step

    def _catch_up(self, needs: Iterable[int]) -> None:
        """Make those of these calls again that were made before a restart."""
        for need in needs:
            old = self.steps[need].call if need in self.steps else None
            if old and need not in self._player.made:
                self._catch_up(old.needs)
                self._player.play(Scenario.of_setup([old]))

    def _opens_port(self, step: Step) -> bool:
        """Have the tap answer on a loopback port where the tool expected a web service."""
        connections = step.of(Connection)
        refused = {c.port for c in connections if c.refused and c.protocol == "tcp"}
        own = {c.port for c in connections if not c.refused}
        # A database's client would hang on a port that the tap answered.
        new = refused - own - set(DATABASE_PORTS) - set(self._lab.loopback_ports)
        self._lab.loopback_ports += tuple(sorted(new))
        return bool(new)

    def _offers_more(self, step: Step) -> bool:
        if step.call is None or outcome(step.call) != "refusal" or self.offers >= _MAX_OFFERS:
            return False
        names = wanted_variables(reply_text(step.call))
        if names and self._on_trial is None and not any(map(asks_for_a_credential, names)):
            self._asked_for[step.call.tool] = names  # An argument may do as well.
            return False
        if not self._lab.stage.invent(names):
            return False
        self.offers += 1
        self._run.broken = True
        return True


def _names(run: LiveRun) -> set[str]:
    return {str(tool.get("name")) for tool in run.tools}
