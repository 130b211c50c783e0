"""unaudited.json: the servers, of several, that could not be audited."""

from dataclasses import dataclass

from toolwitness.errors import CannotRun, LeftOut, NotReached, ToolwitnessError, UsageError
from toolwitness.review.outcome import Unaudited

UNAUDITED = "unaudited.json"
UNAUDITED_FORMAT = "toolwitness.unaudited/1"


@dataclass(frozen=True)
class Failure:
    name: str
    exit_code: int
    cause: str
    remedy: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Failures:
    """The servers, of several, that could not be audited."""

    format: str = UNAUDITED_FORMAT
    servers: tuple[Failure, ...]


def stored(server: Unaudited) -> Failure:
    error = server.error
    return Failure(server.name, int(error.exit_code), error.cause, error.remedy, error.detail)


def restored(failure: Failure) -> Unaudited:
    kinds: tuple[type[ToolwitnessError], ...] = (UsageError, NotReached, LeftOut)
    kind = next((each for each in kinds if each.exit_code == failure.exit_code), CannotRun)
    return Unaudited(failure.name, kind(failure.cause, failure.remedy, failure.detail))
