"""Errors that users see, and the exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolwitness_policies.errors import Exit, ToolwitnessError, UsageError
from toolwitness_sandbox.errors import SandboxError

__all__ = [
    "CannotRun",
    "Exit",
    "LeftOut",
    "MayBeOutdated",
    "NotReached",
    "ToolwitnessError",
    "UsageError",
    "own_errors",
]


class CannotRun(ToolwitnessError):
    """There is no sandbox, or the server did not start."""


class MayBeOutdated(CannotRun):
    """A published server crashed as it started, perhaps on a dependency that has moved on."""

    released = ""
    """The day on which its own package was published."""


class NotReached(ToolwitnessError):
    """Of several servers, one whose turn had not come when the run was interrupted."""

    exit_code = Exit.INTERRUPTED


class LeftOut(ToolwitnessError):
    """Of several servers, one that is not audited unless it is picked. That fails nothing."""

    exit_code = Exit.OK


@contextmanager
def own_errors() -> Iterator[None]:
    """Raises the sandbox's errors as those that users are shown."""
    try:
        yield
    except SandboxError as error:
        raise CannotRun(error.cause, error.remedy) from error
