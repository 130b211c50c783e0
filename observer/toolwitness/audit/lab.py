"""What the cells of one audit share: the stage, the threads, and the runs so far."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from toolwitness.audit.budget import Budget
from toolwitness.client.offers import Offers
from toolwitness.errors import CannotRun
from toolwitness.settings import Settings
from toolwitness.targets.stage import Stage
from toolwitness.tracer.tracing import SWITCHED_OFF, Tracer
from toolwitness_policies.analysis.moves import Habit
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.inside import Code
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Message, Run, Trace
from toolwitness_sandbox.spec import Upstream

# Most live cells only wait for late effects, so there are more of them than jobs.
_CELLS_PER_JOB = 4
_HEED_SIGNALS_EVERY = 0.2


class Cancelled(Exception):
    """The audit was given up while this thread still worked."""


class Lab:
    def __init__(
        self,
        stage: Stage,
        policy: Policy,
        settings: Settings,
        tracer: Tracer | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.stage = stage
        self.policy = policy
        self.settings = settings
        self.tracer = tracer or Tracer(SWITCHED_OFF)
        self.budget = budget or Budget()
        self.at_stake: set[str] | None = None
        """The tools whose verdicts rest on runs that are still to come. None for all."""
        self.unlike = ""
        """How the server differed under the tracer, if it did."""
        self.runs: dict[int, Run] = {}
        self.messages: dict[int, tuple[Message, ...]] = {}
        self.unfinished: dict[int, Callable[[], None]] = {}
        """For each run that has not ended, what files it as far as it has got."""
        self.glimpses: dict[int, Callable[[], Run]] = {}
        """For each of those, what gives it as far as it has got, and files nothing."""
        self.outline: Trace | None = None
        """The trace without its runs, once the server has listed its tools."""
        self.offered = Offers()
        """The resources and prompts, as the first start listed them."""
        self.notices: list[str] = []
        self.silent_witnesses: set[str] = set()
        """Those that left a read unanswered. They show nothing, and would cost every cell."""
        self.backed_off: list[str] = []
        """The tool of each call that timed out because the upstream had asked it to wait."""
        self.trials: set[int] = set()
        """The calls whose replies were given up for better ones."""
        self.background: set[Habit] = set()
        """What the controls have done while idle, so far."""
        self.loopback_ports: tuple[int, ...] = ()
        self.loaded: list[tuple[str, ...]] = []
        """The paths of code that each cell used."""
        self.answering: list[float] = []
        """The seconds from each call to its reply."""
        self.run_ids = itertools.count(1)
        self.call_ids = itertools.count(1)
        self.at_work = threading.Semaphore(settings.jobs)
        self._began = time.monotonic()
        self._cancelled = threading.Event()
        self._pool = ThreadPoolExecutor(1 if self.is_remote else _CELLS_PER_JOB * settings.jobs)
        self._tasks: list[Future[None]] = []
        self._aside: list[Future[None]] = []

    @property
    def is_remote(self) -> bool:
        return self.stage.server.remote

    @property
    def code(self) -> Code:
        """The server's own code, as far as it has been seen to run."""
        return self.tracer.code

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def floor(self) -> float:
        """One start, and the time in calls shared among the cores that the audit may use."""
        runs = self.runs.copy().values()
        start = min((run.steps[0].window.closed for run in runs if not run.earlier), default=0.0)
        cores = 1 if self.is_remote else min(self.settings.jobs, os.cpu_count() or 1)
        return start + sum(self.answering) / cores

    @property
    def upstream(self) -> Upstream:
        known = self.stage.upstream
        return replace(known, loopback_ports=(*known.loopback_ports, *self.loopback_ports))

    @property
    def roots(self) -> tuple[str, ...]:
        """They equal the declared scope, because some servers replace their folders with them."""
        if self.is_remote:
            return ()
        setting = self.stage.setting
        scope = promises_of({}, self.policy, setting).paths
        folders = (
            (folder.removesuffix("/**") for folder in scope.value) if scope else setting.projects
        )
        return tuple(folder for folder in folders if "*" not in folder)

    def seen_so_far(self) -> tuple[Run, ...]:
        """All runs in order, with those that have not ended."""
        runs = {id: glimpse() for id, glimpse in self.glimpses.copy().items()} | self.runs.copy()
        return tuple(runs[id] for id in sorted(runs))

    def again(self) -> "Lab":
        """A lab in place of this one, with none of its runs."""
        self.close()
        lab = Lab(self.stage, self.policy, self.settings, Tracer(self.tracer.absent), self.budget)
        lab._began, lab.outline = self._began, self.outline
        return lab

    def again_without_tracer(self) -> "Lab":
        """A lab in place of this one, whose runs show a server that users do not get."""
        absent = f"the server behaved differently under the tracer ({self.unlike})"
        lab = self.again()
        lab.tracer.absent = absent
        lab.notices.append(f"Audited without the tracer, since {absent}.")
        return lab

    def spawn(self, task: Callable[[], None], *, aside: bool = False) -> None:
        """No further call depends on a task that is `aside`, though the verdicts do."""
        (self._aside if aside else self._tasks).append(self._pool.submit(self._guarded, task))

    def join(self, *, aside: bool = True) -> None:
        """Wait for the tasks, and for those that they spawn."""
        while tasks := self._tasks or (aside and self._aside):
            # A signal that reaches another thread does not end an unbounded wait.
            if wait(tasks[:1], _HEED_SIGNALS_EVERY).done:
                tasks.pop(0).result()

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(max(seconds, 0)):
            raise Cancelled

    def close(self) -> None:
        self._cancelled.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _guarded(self, task: Callable[[], None]) -> None:
        try:
            task()
        except CannotRun as error:
            # It started once, so the audit goes on. The work that was lost shows as UNMEASURED.
            self.notices.append(f"A later start of the server failed: {error.cause}")
