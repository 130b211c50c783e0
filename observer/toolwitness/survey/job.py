"""One target's audit, in a child process that may hang or die without harm to the survey."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from toolwitness.errors import CannotRun, ToolwitnessError
from toolwitness.secrets.masking import mask_error
from toolwitness.settings import Settings, Target
from toolwitness.survey.results import Result, not_run
from toolwitness_policies.policy.model import Policy

GRACE = 15.0
"""Seconds that a child has to remove its cells, once its stdin is closed."""
STEP = "step: "
"""Starts the lines of progress on a child's stderr."""

_CHILD = (sys.executable, "-P", "-m", "toolwitness.survey.child")
_POLL = 0.1
_LOG_KEPT = 2000


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What all the audits of a survey share."""

    policy: Policy
    settings: Settings
    time_limit: float
    own_files: tuple[Path, ...] = ()
    """The survey's list and folder, which may lie beside a server and are no part of it."""


@dataclass(frozen=True, kw_only=True)
class Job(Terms):
    name: str
    target: Target
    bundle: Path
    """Where the survey will put it. Only the commands that repeat findings name it."""
    only_identify: bool = False
    """Give the digest of the code, and audit nothing."""


@dataclass(frozen=True)
class Delivery:
    """It holds the bundle itself, since a worker need not see the survey's folder."""

    result: Result
    files: dict[str, bytes] = field(default_factory=dict)


def failure(job: Job, error: ToolwitnessError) -> Delivery:
    return Delivery(not_run(job.name, mask_error(error, job.target)))


def perform(job: Job, stop: threading.Event | None = None) -> Delivery:
    stop = stop or threading.Event()
    deadline = time.monotonic() + job.time_limit
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
        # In a session of its own, Ctrl-C cannot end it as though the target had failed.
        child = subprocess.Popen(
            _CHILD, stdin=subprocess.PIPE, stdout=answer, stderr=log, start_new_session=True
        )
        assert child.stdin
        try:
            with suppress(BrokenPipeError):
                pickle.dump(job, child.stdin)
                child.stdin.flush()
            while child.poll() is None and time.monotonic() < deadline and not stop.wait(_POLL):
                pass
            is_late = child.poll() is None
        finally:
            _end(child)
        # What an audit hands over on being stopped must not replace a whole bundle.
        if child.returncode == 0 and not is_late:
            answer.seek(0)
            delivery: Delivery = pickle.load(answer)
            return delivery
        step, complaints = _read_log(log)
    if is_late:
        cause = f"The audit did not end within {job.time_limit:g} s{step}."
        return failure(job, CannotRun(cause, "Raise --time-limit, and add --retry."))
    cause = f"The audit's process ended with status {child.returncode}{step}."
    return failure(job, CannotRun(cause, "Run again with --retry.", complaints))


def _end(child: "subprocess.Popen[bytes]") -> None:
    assert child.stdin
    with suppress(BrokenPipeError):
        child.stdin.close()
    try:
        child.wait(2 * GRACE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _read_log(log: IO[bytes]) -> tuple[str, str]:
    """The last step, and the end of all else."""
    log.seek(max(0, os.fstat(log.fileno()).st_size - 32 * _LOG_KEPT))
    lines = log.read().decode(errors="replace").splitlines()
    steps = [f" (last {line})" for line in lines if line.startswith(STEP)]
    rest = "\n".join(line for line in lines if not line.startswith(STEP))
    return "".join(steps[-1:]), rest[-_LOG_KEPT:]
