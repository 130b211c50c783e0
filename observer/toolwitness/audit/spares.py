"""Servers that start during discovery, which keeps only one core busy."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun


class Spares:
    def __init__(self, lab: Lab, count: int) -> None:
        self._lab = lab
        starter = ThreadPoolExecutor(1)
        wanted = 0 if lab.is_remote or lab.settings.jobs == 1 else count
        self._starts = [starter.submit(LiveRun, lab, "probe") for _ in range(wanted)]
        starter.shutdown(wait=False)

    def take(self) -> LiveRun:
        """A server that has had no call. It is started now if no spare is left."""
        try:
            start = self._starts.pop(0)
        except IndexError:
            return LiveRun(self._lab, "probe")
        run = start.result()
        run.idle(0)
        return run

    def discard(self) -> None:
        while self._starts:
            if not (start := self._starts.pop()).cancel():
                with suppress(CannotRun):
                    start.result().finish()
