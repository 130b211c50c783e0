"""One call of a tool, with what the sensors saw of it."""

from collections.abc import Sequence
from typing import Any, TypeVar

from toolwitness.arguments.refusals import outcome
from toolwitness.errors import CannotRun
from toolwitness.text.escape import shorten, visible
from toolwitness_policies.analysis.traffic import is_unix
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call
from toolwitness_sandbox.effects import (
    Connection,
    Effect,
    FileAccess,
    HttpRequest,
    LimitReached,
    ProgramRun,
    Sensor,
    SensorFault,
    StateChange,
    Traffic,
)

T = TypeVar("T")


class ObservedCall:
    """Made by `RunningServer.call`. Caches and bytecode are left out of its effects.

    An empty list means that nothing happened: where a sensor failed, CannotRun is raised instead.
    """

    def __init__(self, call: Call, effects: Sequence[Effect]) -> None:
        self._call = call
        self._effects = effects

    def __repr__(self) -> str:
        answer = self._call.silence or shorten(self.text, 200)
        return visible(f"<ObservedCall {self._call.tool}: {answer}>")

    @property
    def ok(self) -> bool:
        """The server answered, and neither an error channel nor its words say that it refused."""
        return outcome(self._call) == "success"

    @property
    def text(self) -> str:
        """The text of the reply or of its error."""
        return reply_text(self._call)

    @property
    def reply(self) -> dict[str, Any] | None:
        """The raw JSON-RPC response; None after a crash or a timeout."""
        return self._call.reply

    @property
    def files(self) -> list[StateChange]:
        """The lasting changes to files, folders and services."""
        for access in self._seen(FileAccess, "state", "watcher"):
            if access.blocked:
                cause = f"The sandbox blocked a write to {visible(access.path)}."
                raise CannotRun(cause, "Give its folder in `mounts`, so that the write shows.")
        return self._seen(StateChange)

    @property
    def reads(self) -> list[str]:
        """The paths that it read or listed, other than system programs and its installation."""
        accesses = self._seen(FileAccess, "syscalls")
        found = (a.path for a in accesses if a.operation in ("read", "list") and a.existed)
        return list(dict.fromkeys(found))

    @property
    def requests(self) -> list[HttpRequest]:
        """Its HTTP and HTTPS requests, which the simulated upstream answered."""
        return self._seen(HttpRequest, "network")

    @property
    def hosts(self) -> list[str]:
        """The names and addresses beyond the cell that it looked up or tried to reach."""
        traffic = (e for e in self._seen(object, "network", "syscalls") if isinstance(e, Traffic))
        return list(dict.fromkeys(effect.host for effect in traffic if _leaves(effect)))

    @property
    def processes(self) -> list[ProgramRun]:
        """The programs that it started."""
        return [run for run in self._seen(ProgramRun, "syscalls") if run.existed]

    def _seen(self, kind: type[T], *sensors: Sensor) -> list[T]:
        for effect in self._effects:
            if isinstance(effect, SensorFault) and effect.sensor in sensors:
                cause = f"The {effect.sensor} sensor failed: {visible(effect.reason)}"
                raise CannotRun(cause, "Run `toolwitness doctor`.")
            if isinstance(effect, LimitReached):
                cause = f"The server reached the cell's limit on {effect.limit}."
                raise CannotRun(cause, "Make a smaller call.", visible(effect.detail))
        return [effect for effect in self._effects if isinstance(effect, kind)]


def _leaves(traffic: Traffic) -> bool:
    is_inside = isinstance(traffic, Connection) and traffic.peer in ("own", "service")
    return not (is_inside or is_unix(traffic))
