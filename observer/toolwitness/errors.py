"""Errors that users see, and the exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from toolwitness_policies.errors import PolicyError
from toolwitness_sandbox.errors import SandboxError


class Exit(IntEnum):
    OK = 0
    VIOLATION = 1
    USAGE = 2
    CANNOT_RUN = 3
    TOO_LITTLE_MEASURED = 4
    INTERRUPTED = 130


class ToolwitnessError(Exception):
    """Names a cause and a remedy. `detail` is quoted material, such as a server's stderr."""

    exit_code = Exit.CANNOT_RUN

    def __init__(self, cause: str, remedy: str = "", detail: str = "") -> None:
        super().__init__(cause, remedy, detail)
        self.cause = cause
        self.remedy = remedy
        self.detail = detail

    def __str__(self) -> str:
        return "\n".join(part for part in (self.cause, self.detail, self.remedy) if part)


class UsageError(ToolwitnessError):
    """Bad usage, or a bad input file."""

    exit_code = Exit.USAGE


class CannotRun(ToolwitnessError):
    """There is no sandbox, or the server did not start."""


class NotReached(ToolwitnessError):
    """Of several servers, one whose turn had not come when the run was interrupted."""

    exit_code = Exit.INTERRUPTED


@contextmanager
def own_errors() -> Iterator[None]:
    """Raises the errors of the policies and of the sandbox as those that users are shown."""
    try:
        yield
    except PolicyError as error:
        raise UsageError(error.cause, error.remedy) from None
    except SandboxError as error:
        raise CannotRun(error.cause, error.remedy) from error
