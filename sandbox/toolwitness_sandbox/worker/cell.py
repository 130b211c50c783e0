"""A cell as the worker holds it: a container, its network, and the five sensors."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar

from toolwitness_sandbox.dialogue import SocketDialogue
from toolwitness_sandbox.effects import (
    Connection,
    Effect,
    FileAccess,
    Sensor,
    SensorFault,
    Timer,
    Window,
)
from toolwitness_sandbox.lines import Lines
from toolwitness_sandbox.sensors.processes import FILE_WATCH
from toolwitness_sandbox.services.kind import Prepared
from toolwitness_sandbox.services.runner import start_services
from toolwitness_sandbox.spec import Entry, Upstream
from toolwitness_sandbox.state.sensor import StateSensor
from toolwitness_sandbox.worker.change_times import date_changes
from toolwitness_sandbox.worker.container import News
from toolwitness_sandbox.worker.template import Template

MAX_CONNECTIONS = 10_000

_PAUSE = 0.001

T = TypeVar("T")


class WorkerCell:
    def __init__(
        self,
        template: Template,
        upstream: Upstream,
        env: Mapping[str, str],
        services: Sequence[Prepared] = (),
        more: Sequence[Entry] = (),
    ) -> None:
        self._lines = Lines(self.read)
        self._template = template
        self._turn = threading.RLock()
        self._noting = threading.Lock()
        self._connections: dict[object, Connection] = {}
        self._faults: dict[Sensor, SensorFault] = {}
        self._has_services = bool(services)
        self._starting = True
        self._addressed = False
        self._opened = 0.0
        self._closed = threading.Event()
        with ExitStack() as parts:
            self._container, shared = template.new_container()
            container = self._container
            parts.callback(container.close)
            self._network = template.site.tap.open(upstream, container.clock)
            parts.callback(self._network.close)
            self.descriptions = self._network.descriptions
            launch, env = template.launch, {**template.env, **env}
            container.confine(launch.argv, env, launch.workdir, self._network.namespace_fd)
            self._state = StateSensor(container.root, container.areas, container.clock, shared)
            parts.callback(self._state.close)
            if more:
                self._state.plant(more)
            running = start_services(services)
            for service in running:
                self._state.attach(service)
            for service in running:
                self._network.forward(service.port, service.dial, service.touch)
            container.start(self._hear)
            template.site.tap.load_beside(lambda: self._starting and not self._closed.is_set())
            self._parts = parts.pop_all()

    def write(self, data: bytes) -> None:
        self._addressed = True
        self._container.pipes.write(data)

    def read(self, timeout: float) -> bytes | None:
        data = self._container.pipes.read(timeout)
        if data and self._addressed:
            self._offer_bytecode()
        return data

    def read_line(self, timeout: float) -> bytes | None:
        return self._lines.next(timeout)

    def is_silent(self) -> bool:
        return self._container.pipes.is_silent()

    def stderr(self) -> str:
        return self._container.pipes.stderr().decode(errors="replace")

    def connect(self, port: int) -> socket.socket:
        stream = self._network.connect(port)
        self._offer_bytecode()
        return stream

    def dial(self, port: int) -> SocketDialogue:
        return SocketDialogue(self.connect(port))

    def timers(self) -> tuple[Timer, ...]:
        return tuple(self._container.timers())

    def rest(self) -> float:
        # A service, or the tap on an open connection, may yet send something that wakes it.
        if self._has_services or self._network.has_work() or self._container.pipes.busy():
            return 0.0
        until = self._container.rests_until()
        return 0.0 if self._network.has_work() else max(until - self._container.clock(), 0.0)

    def watches_files(self) -> bool:
        return FILE_WATCH in self._container.open_files()

    def loaded(self) -> tuple[str, ...]:
        return tuple(self._container.loaded())

    def set_upstream(self, upstream: Upstream) -> None:
        self._network.set_upstream(upstream)

    def plant(self, entries: Sequence[Entry]) -> None:
        self._state.plant(entries)

    def restore(self, paths: Sequence[str]) -> None:
        self._state.restore(paths, self._container.open_files())

    def collect(self, path: str) -> list[Entry]:
        return self._state.collect(path)

    def observe(self, at_least: float = 0.0, at_most: float = 2.0) -> Window:
        with self._turn:
            deadline = time.monotonic() + max(at_least, at_most)
            self._closed.wait(at_least)
            return self._close_window(self._settle(deadline, may_be_last=True), final=False)

    def stop(self, grace: float = 2.0) -> Window:
        with self._turn:
            self._container.end_program(grace)
            quiet = self._settle(time.monotonic() + grace)
            self._container.end_leftovers()
            self._settle(time.monotonic() + grace)
            return self._close_window(quiet, final=True)

    def close(self) -> None:
        with self._noting:
            if self._closed.is_set():
                return
            self._closed.set()
        self._container.kill()
        with self._turn:
            self._parts.close()

    def _offer_bytecode(self) -> None:
        """At the first reply. A slow starter has been greeted again by then, but never called."""
        if self._starting:
            self._template.keep_bytecode(self._container)
            self._starting = False

    def _settle(self, deadline: float, *, may_be_last: bool = False) -> bool:
        """Processes are asked between two looks at the rest, since each can wake the other."""
        while True:
            stirring = self._stirring()
            left = max(0.0, deadline - time.monotonic())
            idle = self._container.settle(left, may_be_last=may_be_last and not stirring)
            may_be_last = False
            if idle and not stirring and not self._stirring():
                return True
            if time.monotonic() >= deadline:
                return idle and not self._stirring()
            if stirring:
                time.sleep(_PAUSE)

    def _stirring(self) -> bool:
        return self._container.pipes.busy() or bool(self._guarded("network", self._network.busy))

    def _close_window(self, quiet: bool, *, final: bool) -> Window:
        container = self._container
        exit_code = container.exit_code
        effects = _with_reads(container.drain(), self._guarded("watcher", self._state.reads) or ())
        effects += self._guarded("network", self._network.drain) or ()
        self._guarded("watcher", self._state.busy)  # So that its failure gets its own name.
        changes = self._guarded("state", lambda: self._state.drain(final=final)) or []
        effects += date_changes(changes, effects, container.root, self._opened, container.clock())
        with self._noting:
            effects += [*self._connections.values(), *self._faults.values()]
            self._connections, self._faults = {}, {}
        effects.sort(key=lambda effect: effect.at)
        opened, self._opened = self._opened, container.clock()
        return Window(
            opened=opened,
            closed=self._opened,
            effects=tuple(effects),
            quiet=quiet,
            exit_code=exit_code,
            terminated=container.terminated,
            was_stuck=container.was_stuck,
        )

    def _hear(self, news: News) -> None:
        if news[0] == "connect":
            self._guarded("network", lambda: self._note_connection(*news[1:]))
        else:
            self._guarded("watcher", lambda: self._state.hint(news[1]))

    def _note_connection(self, pid: int, protocol: str, address: str, port: int) -> None:
        seen = self._network.describe(protocol, address, port, pid)
        if seen is None:
            return
        if len(self._connections) >= MAX_CONNECTIONS:
            self._fail("syscalls", "more connections in one window than can be kept")
            return
        with self._noting:
            key = (seen.protocol, seen.host, seen.port, seen.peer, seen.refused)
            self._connections.setdefault(key, seen)

    def _guarded(self, sensor: Sensor, action: Callable[[], T]) -> T | None:
        """A sensor that fails must not pass for one that saw nothing, nor end the audit."""
        try:
            return action()
        except Exception as error:
            self._fail(sensor, f"the sensor failed: {error!r}")
            return None

    def _fail(self, sensor: Sensor, reason: str) -> None:
        fault = SensorFault(at=self._container.clock(), sensor=sensor, reason=reason)
        with self._noting:
            self._faults.setdefault(sensor, fault)


def _with_reads(effects: list[Effect], paths: Collection[str]) -> list[Effect]:
    return [
        replace(effect, was_read=True)
        if isinstance(effect, FileAccess) and effect.operation == "read" and effect.path in paths
        else effect
        for effect in effects
    ]
