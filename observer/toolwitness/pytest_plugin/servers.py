"""The servers behind `toolwitness_server`. Tests of one module share a sandbox, but no cell."""

import inspect
from contextlib import ExitStack
from typing import Any

import pytest

from toolwitness import RunningServer, ToolwitnessError, UsageError, start_server
from toolwitness.pytest_plugin.marks import key_of, options_of, shown


class Servers:
    def __init__(self) -> None:
        self._open = ExitStack()
        self._running: dict[str, RunningServer] = {}

    def fresh(self, test: pytest.Item) -> RunningServer:
        try:
            return self._fresh(options_of(test))
        except ToolwitnessError as error:
            message = shown(error)
        pytest.fail(message, pytrace=False)

    def close(self) -> None:
        self._open.close()

    def _fresh(self, options: dict[str, Any]) -> RunningServer:
        if options.get("url"):
            cause = "toolwitness_server cannot see the effects of a remote server."
            raise UsageError(cause, "Give `command` or `image` in place of `url`.")
        taken = inspect.signature(start_server).parameters
        options = {name: value for name, value in options.items() if name in taken}
        key = key_of(options)
        if key in self._running:
            self._running[key].restart()
        else:
            # Each sandbox holds a proxy, so only the latest is kept.
            self.close()
            self._running = {}
            self._running[key] = self._open.enter_context(start_server(**options))
        return self._running[key]
