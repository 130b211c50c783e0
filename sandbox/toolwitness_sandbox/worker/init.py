"""PID 1 of a cell. It reaps, and hosts the syscall and process sensors.

A process of its own keeps the sensors clear of the worker's interpreter lock, and PID 1 is deaf
to signals from inside its namespace.
"""

import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolwitness_sandbox import linux
from toolwitness_sandbox.blueprint import Blueprint
from toolwitness_sandbox.container import mounts, program
from toolwitness_sandbox.container.seccomp import Filter
from toolwitness_sandbox.effects import Effect
from toolwitness_sandbox.sensors.events import Events
from toolwitness_sandbox.sensors.processes import ProcessSensor
from toolwitness_sandbox.sensors.rest import RestSensor
from toolwitness_sandbox.sensors.syscalls import SyscallSensor
from toolwitness_sandbox.sensors.timers import TimerSensor
from toolwitness_sandbox.spec import Limits
from toolwitness_sandbox.wire import Channel

_MAX_HELD_CALLS = 64
_FIRST_PAUSE = 0.0002
_LONGEST_PAUSE = 0.005
_TIMERS_EVERY = (0.1, 0.2)
_LIMITS_EVERY = (0.1, 0.4)
"""Seconds, at least and at most."""
_REST_PER_LOOK = 100
_PAUSE_PER_LOOK = 10


def run_cell(control: socket.socket, rules: Filter) -> None:
    """Assemble the root, confine the program while the worker looks at it, then watch."""
    channel = Channel(control)
    folder, blueprint, limits = channel.receive()
    mounts.assemble(folder, blueprint, limits)
    channel.send("done", None)
    _, (network, *stdio), _, _ = socket.recv_fds(control, 1, 4)
    argv, env, workdir, hostname = channel.receive()
    linux.setns(network, linux.CLONE_NEWNET)
    linux.unshare(linux.CLONE_NEWIPC | linux.CLONE_NEWUTS | linux.CLONE_NEWCGROUP)
    socket.sethostname(hostname)
    os.setsid()
    # From here on, an import would run whatever the cell has put at that path.
    sys.meta_path.clear()
    mounts.enter(folder, rules.numbers["pivot_root"])
    if blueprint.owner != os.getuid():
        os.setgroups([])
        os.setresgid(*[blueprint.owner] * 3)
        os.setresuid(*[blueprint.owner] * 3)
    listener = program.spawn(argv, env, workdir, stdio, limits, rules)
    linux.drop_capabilities()
    linux.prctl(linux.PR_SET_DUMPABLE, 0)
    for descriptor in (network, *stdio):
        os.close(descriptor)
    (started,) = channel.receive()  # No call is answered until the worker has seen the root.
    init = _Init(control, listener, rules, blueprint, limits, lambda: time.monotonic() - started)
    channel.send("done", None)
    init.run()


class _Init:
    def __init__(
        self,
        control: socket.socket,
        listener: int,
        rules: Filter,
        blueprint: Blueprint,
        limits: Limits,
        clock: Callable[[], float],
    ) -> None:
        self._control = control
        self._channel = Channel(control)
        self._listener = listener
        self._clock = clock
        self._processes = ProcessSensor(limits, clock)
        self._timers = TimerSensor(rules.numbers, clock)
        self._rest = RestSensor(rules.numbers, self._timers)
        self._events = Events(blueprint, clock, self._processes)
        self._syscalls = SyscallSensor(listener, rules.numbers, self._events, self._channel.send)
        self._listening = True
        self._settle_by: float | None = None
        self._drains = False
        self._pause = _FIRST_PAUSE
        self._next_look = self._timers_due = self._limits_due = 0.0
        self._children, wake = os.pipe2(os.O_NONBLOCK)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def run(self) -> None:
        self._reap()
        while True:
            sources: list[Any] = [self._control, self._children]
            if self._listening and self._syscalls.held < _MAX_HELD_CALLS:
                sources.append(self._listener)
            due = min(self._limits_due, self._timers_due)
            if self._settle_by is not None:
                due = min(due, self._next_look)
            ready, _, _ = select.select(sources, (), (), max(0.0, due - self._clock()))
            if self._listener in ready:
                self._listening = self._syscalls.serve()
            if self._children in ready:
                os.read(self._children, 4096)
                self._reap()
            if self._control in ready:
                name, *arguments = self._channel.receive()
                getattr(self, f"_on_{name}")(*arguments)
            if self._clock() >= self._limits_due:
                self._limits_due = self._paced(self._processes.check_limits, *_LIMITS_EVERY)
            if self._clock() >= self._timers_due:
                self._timers_due = self._paced(self._timers.look, *_TIMERS_EVERY)
            if self._settle_by is not None and self._clock() >= self._next_look:
                self._look_for_quiet(self._settle_by)

    def _paced(self, look: Callable[[], None], least: float, most: float) -> float:
        """Gives when the next look is due. One at a browser's many threads is dear."""
        began = time.process_time()
        look()
        return self._clock() + min(max(_REST_PER_LOOK * (time.process_time() - began), least), most)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == program.PROGRAM_PID:
                    self._channel.send("exited", os.waitstatus_to_exitcode(ended[1]))

    def _look_for_quiet(self, deadline: float) -> None:
        began = time.process_time()
        quiet = not self._syscalls.busy() and self._processes.idle() and not self._syscalls.busy()
        if quiet or self._clock() >= deadline:
            self._settle_by = None
            self._reap()
            self._channel.send("done", (quiet, self._effects() if quiet and self._drains else None))
        else:
            cost = time.process_time() - began
            pause = max(self._pause, _PAUSE_PER_LOOK * cost if cost > _FIRST_PAUSE else 0.0)
            self._next_look = min(deadline, self._clock() + pause)
            self._pause = min(1.5 * self._pause, _LONGEST_PAUSE)

    def _effects(self) -> list[Effect]:
        return [*self._syscalls.drain(), *self._processes.drain()]

    def _on_settle(self, seconds: float, drains: bool) -> None:
        self._drains = drains
        self._next_look, self._pause = self._clock(), _FIRST_PAUSE
        self._settle_by = self._next_look + seconds

    def _on_release(self, call: int) -> None:
        self._syscalls.release(call)

    def _on_drain(self) -> None:
        self._channel.send("done", self._effects())

    def _on_open_files(self) -> None:
        self._channel.send("done", self._processes.open_files())

    def _on_timers(self) -> None:
        self._channel.send("done", self._timers.timers())

    def _on_rest(self) -> None:
        self._channel.send("done", 0.0 if self._events.has_alarms else self._rest.until())

    def _on_compiled(self) -> None:
        self._channel.send("done", sorted(self._events.compiled))

    def _on_loaded(self) -> None:
        self._channel.send("done", sorted(self._events.loaded))

    def _on_terminate(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(program.PROGRAM_PID, signal.SIGTERM)

    def _on_kill_program(self) -> None:
        # The program may have stopped its parent, which would then never hand over the status.
        for pid in (program.PROGRAM_PID, program.PARENT_PID):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _on_note_leftovers(self) -> None:
        self._processes.note_leftovers()

    def _on_kill_all(self) -> None:
        self._processes.kill_all()
