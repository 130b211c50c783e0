"""The worker's handle on one container: its root, its init and its pipes."""

import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from toolwitness_sandbox import linux
from toolwitness_sandbox.blueprint import Blueprint
from toolwitness_sandbox.container import mounts
from toolwitness_sandbox.effects import Effect, LimitReached, SensorFault, Timer
from toolwitness_sandbox.network.trust import HOSTNAME
from toolwitness_sandbox.spec import Limits
from toolwitness_sandbox.state.sensor import Area
from toolwitness_sandbox.worker.pipes import Pipes
from toolwitness_sandbox.worker.zygote import Zygote

_ANSWER_SECONDS = 30.0

News = tuple[Any, ...]
"""`("open", path)` for writing, or `("connect", pid, protocol, address, port)`."""


class Container:
    """Made in three steps, so that the caller can work beside each: init, `confine`, `start`."""

    def __init__(self, zygote: Zygote, folder: str, blueprint: Blueprint, limits: Limits) -> None:
        self.folder = folder
        self.root = mounts.root_of(folder)
        self.areas = [Area("/")] + [
            Area(layer.path, mounts.upper_of(folder, number), layer.view)
            for number, layer in enumerate(blueprint.layers)
            if layer.view
        ]
        self.started = time.monotonic()
        self.exit_code: int | None = None
        self.terminated = self.was_stuck = False
        self.exited = threading.Event()
        self._effects: list[Effect] = []
        self._is_drained = False
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self._lost: str | None = None
        self._listener: threading.Thread | None = None
        self._init = zygote.fork_cell()
        os.mkdir(folder)
        self._tell(folder, blueprint, limits)
        self.pipes = Pipes(limits, blueprint.owner, self._output_limit)

    def clock(self) -> float:
        return time.monotonic() - self.started

    def confine(
        self, argv: Sequence[str], env: Mapping[str, str], workdir: str, network_fd: int
    ) -> None:
        """Returns when the root is there to look at. The program is held at its `execve`."""
        self._init.result()
        with suppress(OSError):
            socket.send_fds(self._init.control, [b"\n"], [network_fd, *self.pipes.far_ends])
        self.pipes.close_far_ends()
        self._tell(argv, env, workdir, HOSTNAME)

    def start(self, on_news: Callable[[News], None]) -> None:
        """Let the program run. A watched call waits until `on_news` has returned."""
        self.started = time.monotonic()
        self._tell(self.started)
        self._init.result()
        self._listener = threading.Thread(target=self._listen, args=(on_news,), daemon=True)
        self._listener.start()

    def settle(self, seconds: float, *, may_be_last: bool = False) -> bool:
        """Whether every process was idle at one instant within that time.

        With `may_be_last`, the answer brings the effects, and a `drain` that follows asks nothing.
        """
        idle, effects = self._ask("settle", seconds, may_be_last, patience=seconds) or (True, None)
        self._effects += effects or ()
        self._is_drained = effects is not None
        return bool(idle)

    def drain(self) -> list[Effect]:
        """What the syscall and process sensors have seen since the last call."""
        count = len(self._effects)  # Another thread may add to them.
        effects = self._effects[:count]
        del self._effects[:count]
        if not self._is_drained:
            effects += self._ask("drain") or ()
        self._is_drained = False
        if self._lost:
            effects.append(SensorFault(at=self.clock(), sensor="syscalls", reason=self._lost))
            effects.append(SensorFault(at=self.clock(), sensor="processes", reason=self._lost))
        return effects

    def open_files(self) -> Sequence[str]:
        return self._ask("open_files") or ()

    def timers(self) -> Sequence[Timer]:
        return self._ask("timers") or ()

    def rests_until(self) -> float:
        return self._ask("rest") or 0.0

    def compiled(self) -> Sequence[str]:
        """The bytecode files that the program has written."""
        return self._ask("compiled") or ()

    def loaded(self) -> Sequence[str]:
        return self._ask("loaded") or ()

    def end_program(self, grace: float) -> None:
        """Close stdin, then terminate, then kill."""
        self.pipes.end_input()
        # On busy cores an interpreter can take longer than that just to unload its libraries.
        if not (self.exited.wait(grace) or self.settle(0)) and self.settle(3 * grace):
            self.exited.wait(grace / 4)
        if not self.exited.is_set():
            self.terminated = True
            self.was_stuck = all(timer.kind == "sleep" for timer in self.timers())
            self._tell("terminate")
        if not self.exited.wait(grace):
            self._tell("kill_program")
        self.exited.wait(_ANSWER_SECONDS)

    def end_leftovers(self) -> None:
        self._tell("note_leftovers")
        self._tell("kill_all")

    def kill(self) -> None:
        """End every process. The root stays until `close`."""
        self._init.kill()
        if self._listener:
            self._listener.join()

    def close(self) -> None:
        self.kill()
        self.pipes.close()
        self._init.close()
        with suppress(OSError):
            linux.unmount(self.folder)
        with suppress(OSError):
            os.rmdir(self.folder)

    def _output_limit(self, detail: str) -> None:
        self._effects.append(LimitReached(at=self.clock(), limit="output", detail=detail))
        self._tell("kill_all")

    def _tell(self, *message: object) -> None:
        with suppress(OSError):  # Whoever reads from init learns that it has gone.
            self._init.channel.send(*message)

    def _ask(self, *message: object, patience: float = 0.0) -> Any:
        """None if init has gone."""
        with self._asking:
            if self._lost:
                return None
            self._tell(*message)
            try:
                return self._answers.get(timeout=patience + _ANSWER_SECONDS)
            except queue.Empty:
                self._lost = "the cell's init did not answer, so the cell was ended"
                self._init.kill()
                return None

    def _listen(self, on_news: Callable[[News], None]) -> None:
        reason = "the cell's init has ended"
        with suppress(EOFError):
            while True:
                match self._init.channel.receive():
                    case "held", key, news:
                        for item in news:
                            on_news(item)
                        self._tell("release", key)
                    case "exited", code:
                        self.exit_code = code
                        self.exited.set()
                        if code:  # After a clean exit, a daemon may go on serving.
                            self.pipes.end_output()
                    case "done", answer:
                        self._answers.put(answer)
                    case "failed", cause, _:
                        reason += f": {cause}"
        self._lost = self._lost or reason
        self._answers.put(None)
        if self.exit_code is None:
            self.exit_code = -signal.SIGKILL
        self.exited.set()
