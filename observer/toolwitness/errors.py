"""Errors that users see, and the exit codes."""

from toolwitness_policies.errors import Exit, ToolwitnessError, UsageError

__all__ = ["CannotRun", "Exit", "NotReached", "ToolwitnessError", "UsageError"]


class CannotRun(ToolwitnessError):
    """There is no sandbox, or the server did not start."""


class NotReached(ToolwitnessError):
    """Of several servers, one whose turn had not come when the run was interrupted."""

    exit_code = Exit.INTERRUPTED
