"""Errors that users see, and the exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolwitness_policies.errors import Exit, ToolwitnessError, UsageError
from toolwitness_sandbox.errors import SandboxError

__all__ = ["CannotRun", "Exit", "NotReached", "ToolwitnessError", "UsageError", "own_errors"]


class CannotRun(ToolwitnessError):
    """There is no sandbox, or the server did not start."""


class NotReached(ToolwitnessError):
    """Of several servers, one whose turn had not come when the run was interrupted."""

    exit_code = Exit.INTERRUPTED


@contextmanager
def own_errors() -> Iterator[None]:
    """Raises the sandbox's errors as those that users are shown."""
    try:
        yield
    except SandboxError as error:
        raise CannotRun(error.cause, error.remedy) from error
