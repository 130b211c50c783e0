"""Spreads cells over workers. A backend supplies only the way to start one."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.remote.cell import RemoteCell
from toolwitness_sandbox.remote.link import Link, Worker
from toolwitness_sandbox.spec import Contents, Entry, Launch, Limits, Service, Upstream

# A cell's syscall and process sensors have a process of their own, so one worker keeps up with
# several jobs; another costs about a second and 100 MB.
JOBS_PER_WORKER = 4
CELLS_PER_WORKER = 8


class Pool:
    def __init__(self, start_worker: Callable[[], Worker], jobs: int) -> None:
        self._start_worker = start_worker
        self._most_workers = -(-min(jobs, os.cpu_count() or 1) // JOBS_PER_WORKER)
        self._lock = threading.RLock()
        self._closed = False
        self.first = Link(start_worker())
        self._cells = {self.first: 0}

    def prepare(
        self, launch: Launch, contents: Contents, limits: Limits, services: Sequence[Service] = ()
    ) -> "RemoteTemplate":
        return RemoteTemplate(self, (launch, contents, limits, tuple(services)))

    def take_place(self) -> Link:
        """The worker that is to have one more cell."""
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox has been closed.")
            link = min(self._cells, key=self._cells.__getitem__)
            if self._cells[link] >= CELLS_PER_WORKER and len(self._cells) < self._most_workers:
                link = Link(self._start_worker())
            self._cells[link] = self._cells.get(link, 0) + 1
            return link

    def free_place(self, link: Link) -> None:
        with self._lock:
            self._cells[link] -= 1

    def close(self) -> None:
        with self._lock:
            self._closed = True
            links = list(self._cells)
        for link in links:
            link.close()


class RemoteTemplate:
    def __init__(self, pool: Pool, recipe: tuple[object, ...]) -> None:
        self._pool = pool
        self._recipe = recipe
        self._lock = threading.Lock()
        self._numbers: dict[Link, int] = {}
        self._number_in(pool.first)

    def _number_in(self, link: Link) -> int:
        if link not in self._numbers:
            with self._lock:
                if link not in self._numbers:
                    self._numbers[link] = link.call("prepare", *self._recipe)
        return self._numbers[link]

    def start(
        self, upstream: Upstream, env: Mapping[str, str] | None = None, more: Sequence[Entry] = ()
    ) -> RemoteCell:
        link = self._pool.take_place()
        try:
            number = link.call(
                "start", self._number_in(link), upstream, dict(env or {}), tuple(more)
            )
        except BaseException:
            self._pool.free_place(link)
            raise
        return RemoteCell(link, number, lambda: self._pool.free_place(link))
