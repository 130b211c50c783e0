"""Servers that start ahead of need, while the stage before keeps only one core busy."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun
from toolwitness_policies.trace import Purpose


class Spares:
    def __init__(self, lab: Lab, count: int, purpose: Purpose = "probe") -> None:
        self._start = partial(LiveRun, lab, purpose, traced=True)
        starter = ThreadPoolExecutor(1)
        wanted = 0 if lab.is_remote or lab.settings.jobs == 1 else count
        self._starts = [starter.submit(self._start) for _ in range(wanted)]
        starter.shutdown(wait=False)

    def take(self) -> LiveRun:
        """A server that has had no call. It is started now if no spare is left."""
        for start in self._claim():
            run = start.result()
            is_outdated = run.marks and run.marks.are_dropped
            # Some servers quit when they are left idle.
            if not is_outdated and run.idle(0).window.exit_code is None:
                return run
            run.finish()
        return self._start()

    def discard(self) -> None:
        for start in [start for start in self._claim() if not start.cancel()]:
            with suppress(CannotRun):
                start.result().finish()

    def _claim(self) -> Iterator[Future[LiveRun]]:
        """Each goes to one thread only."""
        with suppress(IndexError):
            while True:
                yield self._starts.pop(0)
