"""A server that is never called, to learn what it does by itself."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun
from toolwitness_policies.analysis.moves import habits

_LOOK_EVERY = 0.2


@contextmanager
def control(lab: Lab) -> Iterator[None]:
    """Runs for the whole block, so it outlives each cell that it is compared with."""
    if lab.is_remote:
        yield
        return
    over = threading.Event()
    thread = ThreadPoolExecutor(1)
    watching = thread.submit(_watch, lab, over)
    try:
        yield
    finally:
        over.set()
        thread.shutdown(wait=False)
    with suppress(CannotRun):
        watching.result()


def _watch(lab: Lab, over: threading.Event) -> None:
    with LiveRun(lab, "control") as run:
        while not over.wait(_LOOK_EVERY):
            lab.background.update(*map(habits, run.idle(0).window.effects))
            run.file()
        run.idle(0)
        run.finish()
