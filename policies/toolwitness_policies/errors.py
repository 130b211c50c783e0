"""Errors that users see. They are defined this low so that a bad file needs no translation."""

from enum import IntEnum
from typing import Self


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

    @classmethod
    def at(cls, where: object, fault: str) -> Self:
        """From a cause and a remedy, given as two sentences without the last full stop."""
        cause, _, remedy = fault.partition(". ")
        return cls(f"{where}: {cause}.", remedy and f"{remedy}.")


class PolicyError(UsageError):
    """A bad policy, or another text file that cannot be read."""
