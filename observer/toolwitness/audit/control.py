"""A server that is never called, to learn what it does by itself."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.moves import habits
from toolwitness_policies.declared.scope import within
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Entry

_LOOK_EVERY = 0.2
_MAX_FOLDERS = 4
_TYPES = (".md", ".txt")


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
        run.stir(_new_files(lab, run))
        while not over.wait(_LOOK_EVERY):
            lab.background.update(*map(habits, run.idle(0).window.effects))
            run.file()
        run.idle(0)
        run.finish()


def _new_files(lab: Lab, run: LiveRun) -> list[Entry]:
    """What a watcher does later on account of such files, as saving its index, is its own."""
    roots = [project.root for project in lab.stage.world.projects]
    made = (change.path for change in changes_in(run.steps[0]) if change.format == "folder")
    folders = [*roots, *islice((path for path in made if within(path, roots)), _MAX_FOLDERS)]
    name = make_marker(lab.settings.seed, "stir")
    return [
        Entry(path=f"{at}/{name}{end}", content=b"A line\n") for at in folders for end in _TYPES
    ]
