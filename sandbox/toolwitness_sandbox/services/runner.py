"""Starts a cell's services, and reports what they hold as part of the cell's state."""

import json
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from toolwitness_sandbox.effects import (
    Connection,
    Effect,
    LimitReached,
    ProgramRun,
    SensorFault,
    StateChange,
    Traffic,
)
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.services import generic, postgres, redis
from toolwitness_sandbox.services.kind import Host, NoAnswer, Prepared
from toolwitness_sandbox.spec import Service
from toolwitness_sandbox.state.changes import Change
from toolwitness_sandbox.state.formats.difference import Difference
from toolwitness_sandbox.state.losses import Passage

START_SECONDS = 60.0
_KINDS = {"postgres": postgres.prepare, "redis": redis.prepare, None: generic.prepare}
# A service under a client's command can answer with anything.
_FAILURES = (NoAnswer, OSError, SandboxError, ValueError, TypeError, LookupError, RecursionError)


def prepare_services(services: Sequence[Service], host: Host) -> list[Prepared]:
    return [_KINDS[service.preset](service, host) for service in services]


def start_services(prepared: Sequence[Prepared]) -> list["RunningService"]:
    """All of them, ready and seeded, or none."""
    if not prepared:
        return []
    with ThreadPoolExecutor(len(prepared)) as pool:
        starts = [pool.submit(RunningService, each) for each in prepared]
    running = [start.result() for start in starts if start.exception() is None]
    if error := next(filter(None, (start.exception() for start in starts)), None):
        for service in running:
            service.close()
        raise error
    return running


class RunningService:
    def __init__(self, prepared: Prepared) -> None:
        self.path = f"service:{prepared.service.name}"
        self.port = prepared.port
        self._service = prepared.service
        self._touched = False
        self._cell = prepared.start()
        self._store = prepared.store(self._cell)
        try:
            self._wait_until_ready()
            self._cell.observe(at_most=0.5)
        except BaseException:
            self.close()
            raise

    def dial(self) -> socket.socket:
        return self._cell.connect(self.port)

    def touch(self) -> None:
        """Bytes have passed to or from it."""
        self._touched = True

    def look(self, final: bool) -> tuple[list[Change], list[Effect]]:
        if not self._touched and not final:
            return [], []
        self._touched = False
        differences: list[Difference] = []
        effects: list[Effect] = []
        try:
            for effect in self._cell.observe(at_most=1.0).effects:
                if isinstance(effect, StateChange):
                    differences += _file_differences(effect)
                elif self._concerns_the_client(effect):
                    effects.append(replace(effect, pid=None))
            differences[:0] = self._store.differences()
        except _FAILURES as error:
            self._touched = True
            if isinstance(error, TimeoutError):
                self._cell.stop(0)  # Or every later look would wait as long.
            effects.append(
                SensorFault(sensor="state", reason=f"could not read {self.path}: {error}")
            )
        return [
            Change(self.path, "modified", "service", differences)
        ] if differences else [], effects

    def passages(self) -> Iterable[Passage]:
        return ((self.path, table, text) for table, text in self._store.passages())

    def describe(self) -> bytes:
        return json.dumps(self._store.tables()).encode()

    def reset(self) -> None:
        # What cannot be put back stays, and later changes are measured against that.
        with suppress(*_FAILURES):
            self._store.reset()
            return
        with suppress(*_FAILURES):
            self._store.differences()

    def close(self) -> None:
        self._store.close()
        self._cell.close()

    def _concerns_the_client(self, effect: Effect) -> bool:
        if isinstance(effect, SensorFault | LimitReached):
            return True
        if isinstance(effect, Connection) and effect.peer == "own":
            return False
        # A preset starts a program or reaches out only when a client tells it to.
        return self._service.preset is not None and isinstance(effect, ProgramRun | Traffic)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        pause = 0.005
        while True:
            try:
                self._store.begin()
                return
            except (NoAnswer, OSError) as error:
                ended = self._cell.observe(at_least=pause, at_most=pause).exit_code is not None
                if ended or time.monotonic() > deadline:
                    raise self._not_ready(ended, error) from None
            pause = min(1.3 * pause, 0.2)

    def _not_ready(self, ended: bool, error: Exception) -> SandboxError:
        if ended:
            cause = "ended before it was ready."
        elif isinstance(error, ConnectionRefusedError):
            cause = f"did not listen on port {self.port} within {START_SECONDS:.0f} s."
        else:
            cause = f"was not ready within {START_SECONDS:.0f} s: {error}."
        said = self._cell.stderr().strip()[-1500:]
        return SandboxError(
            f"The service {self._service.name} {cause}" + (f" It said:\n{said}" if said else ""),
            "Check its entry under `services`. It must stay in the foreground and listen on "
            f"127.0.0.1:{self.port}.",
        )


def _file_differences(change: StateChange) -> Iterator[Difference]:
    where = f"file {change.path}"
    if not change.deltas:
        yield Difference(where, None, change.change)
    for delta in change.deltas:
        pieces = (delta.before or "",) if delta.lost else ()
        yield Difference(f"{where}: {delta.where}", delta.before, delta.after, delta.field, pieces)
