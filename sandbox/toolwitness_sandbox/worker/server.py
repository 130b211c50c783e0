"""Answers the observer. Each request gets a thread, since most of them wait on a cell."""

import itertools
import socket
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from toolwitness_sandbox.dialogue import SocketDialogue
from toolwitness_sandbox.effects import Window
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.network.descriptions import Question
from toolwitness_sandbox.network.tap import Tap
from toolwitness_sandbox.remedies import RUN_DOCTOR
from toolwitness_sandbox.services.kind import Prepared, Start
from toolwitness_sandbox.services.runner import prepare_services
from toolwitness_sandbox.spec import Contents, Entry, Launch, Limits, Service, Upstream
from toolwitness_sandbox.wire import Channel
from toolwitness_sandbox.worker.cell import WorkerCell
from toolwitness_sandbox.worker.template import Site, Template
from toolwitness_sandbox.worker.zygote import Zygote

_MAX_THREADS = 1024
_CHUNK = 1 << 18
_CELL_METHODS = (
    *("read", "stderr", "set_upstream", "plant", "restore", "collect"),
    *("timers", "rest", "watches_files", "loaded", "stop"),
)


class Server:
    def __init__(self, channel: Channel, zygote: Zygote, stage: str, owner: int) -> None:
        self._channel = channel
        self._site = Site(zygote, Tap(), stage, owner)
        self._templates: dict[int, tuple[Template, list[Prepared]]] = {}
        self._cells: dict[int, WorkerCell] = {}
        self._streams: dict[int, socket.socket] = {}
        self._numbers = itertools.count()

    def run(self) -> None:
        """Returns when the observer has gone."""
        threads = ThreadPoolExecutor(_MAX_THREADS)
        with suppress(EOFError):
            while True:
                number, name, *arguments = self._channel.receive()
                if name != "write":
                    threads.submit(self._answer, number, name, arguments)
                elif cell := self._cells.get(arguments[0]):  # In order, and with no answer.
                    cell.write(arguments[1])

    def _answer(self, number: int, name: str, arguments: Sequence[Any]) -> None:
        try:
            if name in _CELL_METHODS:
                result = getattr(self._cell(arguments[0]), name)(*arguments[1:])
            else:
                result = getattr(self, f"_on_{name}")(*arguments)
            self._channel.send(number, "done", result)
        except SandboxError as error:
            self._channel.send(number, type(error).__name__, error.cause, error.remedy)
        except Exception as error:
            traceback.print_exc()
            cause = f"The sandbox failed in `{name}`: {error!r}."
            self._channel.send(number, SandboxError.__name__, cause, RUN_DOCTOR)

    def _cell(self, number: int) -> WorkerCell:
        if (cell := self._cells.get(number)) is None:
            raise SandboxError("The cell has been closed.")
        return cell

    def _on_prepare(
        self, launch: Launch, contents: Contents, limits: Limits, services: Sequence[Service]
    ) -> int:
        template = Template(self._site, launch, contents, limits)
        prepared = prepare_services(services, self._host)
        self._templates[number := next(self._numbers)] = template, prepared
        return number

    def _host(self, launch: Launch, contents: Contents, unwatched: tuple[str, ...]) -> Start:
        """Each service runs in a cell of its own."""
        template = Template(self._site, launch, contents, Limits(), unwatched)
        return lambda: WorkerCell(template, Upstream(), {})

    def _on_start(
        self, prepared: int, upstream: Upstream, env: Mapping[str, str], more: Sequence[Entry]
    ) -> int:
        template, services = self._templates[prepared]
        cell = WorkerCell(template, upstream, env, services, more)
        self._cells[number := next(self._numbers)] = cell
        return number

    def _on_observe(
        self, number: int, at_least: float, at_most: float, asks: Sequence[Any]
    ) -> tuple[Window, list[bytes], bool]:
        cell = self._cell(number)
        window = cell.observe(at_least, at_most)
        answers = [self._on_ask(*each) if window.exit_code is None else b"" for each in asks]
        return window, answers, cell.is_silent()

    def _on_question(self, cell: int, *answered: Any) -> Question | None:
        return self._cell(cell).descriptions.next_question(*answered)

    def _on_close(self, number: int) -> None:
        if cell := self._cells.pop(number, None):
            cell.close()

    def _on_connect(self, cell: int, port: int) -> int | None:
        try:
            stream = self._cell(cell).connect(port)
        except OSError:
            return None
        stream.settimeout(None)
        self._streams[number := next(self._numbers)] = stream
        return number

    def _on_send(self, stream: int, data: bytes) -> bool:
        """No data ends that direction."""
        try:
            if data:
                self._streams[stream].sendall(data)
            else:
                self._streams[stream].shutdown(socket.SHUT_WR)
        except (OSError, KeyError):
            return False
        return True

    def _on_receive(self, stream: int) -> bytes:
        try:
            return self._streams[stream].recv(_CHUNK)
        except (OSError, KeyError):
            return b""

    def _on_ask(self, number: int, request: bytes, seconds: float, limit: int) -> bytes:
        stream = self._streams.get(number)
        return SocketDialogue(stream).ask(request, seconds, limit) if stream else b""

    def _on_disconnect(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            with stream, suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)
