"""Any other service: a command, a readiness check, and a command that prints its state.

The cell's program is a shell, which starts the service and runs the other two beside it.
"""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from toolwitness_sandbox.errors import ProgramNotFound
from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.services.kind import ANSWER_SECONDS, DATA, Host, NoAnswer, Prepared
from toolwitness_sandbox.spec import Contents, Launch, Program, Service
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference
from toolwitness_sandbox.state.formats.document import Document, compare, passages

_OUTPUT = "/run/service-output"


def prepare(service: Service, host: Host) -> Prepared:
    port = service.port or 0
    main = _resolve(service, service.command)
    ready, snapshot = (
        _resolve(service, command) if command else None
        for command in (service.ready, service.snapshot)
    )
    launches = list(filter(None, (main, ready, snapshot)))
    script = (
        f'{{ {shlex.join(main.argv)}; echo "it exited with status $?"; kill $$; }} >&2 &\n'
        'while read -r line; do eval "$line"; done'
    )
    launch = replace(
        main,
        argv=("/bin/sh", "-c", script),
        workdir=DATA,
        installation=tuple(sorted({path for each in launches for path in each.installation})),
        mounts=tuple(sorted({path for each in launches for path in each.mounts})),
        hidden=tuple(sorted({path for each in launches for path in each.hidden})),
    )

    def store(cell: Cell) -> GenericStore:
        return GenericStore(cell, port, ready, snapshot)

    start = host(launch, Contents(), ("/",) if snapshot else (_OUTPUT,))
    return Prepared(service, port, start, store)


def _resolve(service: Service, command: tuple[str, ...]) -> Launch:
    try:
        return resolve(Program(command=command, directory=service.directory or "/"))
    except ProgramNotFound as error:
        raise ProgramNotFound(f"The service {service.name}: {error.cause}", error.remedy) from None


class GenericStore:
    """Without a snapshot command it holds nothing, and the service's files are its state."""

    def __init__(
        self, cell: Cell, port: int, ready: Launch | None, snapshot: Launch | None
    ) -> None:
        self._cell = cell
        self._port = port
        self._ready = ready
        self._snapshot = snapshot
        self._state = Document()

    def begin(self) -> None:
        self._cell.connect(self._port).close()
        if self._ready:
            self._run(self._ready, "ready")
        self.differences()

    def differences(self) -> list[Difference]:
        if self._snapshot is None:
            return []
        before, self._state = self._state, Document(self._run(self._snapshot, "snapshot"))
        return compare(before, self._state)[1]

    def passages(self) -> Iterable[tuple[str, str]]:
        return passages(self._state)

    def tables(self) -> list[dict[str, Any]]:
        return []

    def reset(self) -> None:
        """Only a new cell brings back its first state."""

    def close(self) -> None:
        """It has no connection."""

    def _run(self, command: Launch, key: str) -> bytes:
        line = f"{shlex.join(command.argv)} < /dev/null > {_OUTPUT}; echo $?\n"
        self._cell.write(line.encode("utf-8", "surrogateescape"))
        status = self._cell.read_line(ANSWER_SECONDS)
        if not status:
            # A late answer would be taken for the next command's.
            self._cell.stop(0)
            raise NoAnswer(f"its `{key}` command did not finish")
        if status.strip() != b"0":
            raise NoAnswer(f"its `{key}` command ended with status {status.strip().decode()}")
        if not (entries := self._cell.collect(_OUTPUT)):
            raise NoAnswer(f"its `{key}` command printed more than {limits.FILE_BYTES >> 20} MiB")
        return entries[0].content
