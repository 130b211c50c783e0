"""A server in a cell, for calls of the caller's own."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from toolwitness.api import launch
from toolwitness.api.calls import ObservedCall
from toolwitness.audit.engine import open_lab
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun, UsageError, own_errors
from toolwitness.secrets.masking import masked_errors
from toolwitness.settings import Backend, Settings, Target
from toolwitness.targets.keywords import Command, PathLike, located, target_from
from toolwitness.text.escape import visible
from toolwitness.text.words import listed
from toolwitness_policies.assessment import by_name
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.trace import Probe

_LIST_CHANGED = "notifications/tools/list_changed"


class RunningServer:
    """Made by `start_server`. It takes one call at a time."""

    def __init__(self, lab: Lab, target: Target) -> None:
        self._lab = lab
        self._target = target
        self._cell = ExitStack()
        self._is_stopped = False
        self.restart()

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        """Each tool's manifest by name, as the server sent it at start-up."""
        return by_name(self._run.tools)

    def call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, wait: float = 0.0
    ) -> ObservedCall:
        """Send the arguments as they are, and watch until the server is quiet.

        `wait` is how many seconds more to watch, for effects that come after the reply.
        """
        launch.check_range("wait", wait, 0)
        self._check_callable(tool)
        with self._errors():
            step = self._run.call(tool, _as_json(arguments or {}), Probe())
            late = self._run.idle(wait).window.effects if wait else ()
        assert step.call
        return ObservedCall(step.call, (*step.window.effects, *late))

    def restart(self) -> None:
        """Start the server again in a fresh cell, without what earlier calls changed."""
        self._check_open()
        self._cell.close()
        with self._errors():
            self._run = self._cell.enter_context(LiveRun(self._lab, "probe"))
        self._run.minds_jams = False  # A test may be about that very lock.

    def _stop(self) -> None:
        self._is_stopped = True
        self._cell.close()

    def _check_open(self) -> None:
        if self._is_stopped:
            raise UsageError("The server was stopped.", "Use it inside its `with` block.")

    def _check_callable(self, tool: str) -> None:
        self._check_open()
        if self._run.broken:
            cause = "An earlier call crashed the server, timed out or broke a sensor."
            raise CannotRun(cause, "Call `restart()` first.")
        # The refusal of a mistyped name would pass for a call without effects.
        if tool not in self.tools and not self._run.session.notified(_LIST_CHANGED):
            remedy = visible(f"It has: {listed(list(self.tools), 20) or 'none'}.")
            raise UsageError(f"The server has no tool called {tool!r}.", remedy)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with masked_errors(self._target), own_errors():
            yield


@contextmanager
def start_server(
    *,
    command: Command = (),
    directory: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    env_file: PathLike | None = None,
    mounts: Sequence[PathLike] = (),
    workspace: PathLike | None = None,
    image: str | None = None,
    http: str | None = None,
    headers: Mapping[str, str] | None = None,
    policy: PathLike | None = None,
    backend: Backend = "auto",
    seed: int = Settings.seed,
    timeout: float = Settings.timeout,
) -> Iterator[RunningServer]:
    """Run a server in a cell for the length of a `with` block. Arguments are `audit_server`'s."""
    settings = launch.settings_from(backend, seed, timeout, jobs=1)
    rules = load_policy(located(directory, policy))
    target = target_from(rules, locals())
    with masked_errors(target), open_lab(target, rules, settings) as lab:
        server = RunningServer(lab, target)
        try:
            yield server
        finally:
            server._stop()


def _as_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    try:
        copy: dict[str, Any] = json.loads(json.dumps(dict(arguments)))
    except (TypeError, ValueError) as error:
        remedy = "Give a mapping of strings, numbers, lists and mappings."
        raise UsageError(f"The arguments are not a JSON object: {error}.", remedy) from None
    return copy
