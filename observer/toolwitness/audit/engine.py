"""An audit from start to end."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from toolwitness.audit.budget import Budget
from toolwitness.audit.lab import Lab
from toolwitness.audit.result import Audit, Since, saw_work
from toolwitness.errors import CannotRun, MayBeOutdated
from toolwitness.settings import Progress, Settings, Target, silently
from toolwitness.targets.launchers.dating import stumbles
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Report
from toolwitness_policies.trace import Trace


class Interrupted(KeyboardInterrupt):
    """Ctrl-C after the server had listed its tools. `audit()` judges what was seen until then."""

    def __init__(self, audit: Callable[[], Audit]) -> None:
        super().__init__()
        self.audit = audit


def run_audit(
    target: Target,
    policy: Policy,
    settings: Settings,
    tell: Progress = silently,
    on_listing: Callable[[Trace], None] = lambda outline: None,
    ends: float | None = None,
    since: Since | None = None,
) -> Audit:
    """`on_listing` learns who the server is before any tool is called, and may raise.

    `ends` is when the budget does, by `time.monotonic()`, if some of it has been spent already.
    With `since`, even an empty one, the audit records what a later one needs to keep its verdicts.
    """
    policy = policy.for_server(target.name)
    deadline = ends or time.monotonic() + (settings.budget or math.inf)

    def audit(target: Target) -> tuple[Audit, str]:
        return _run(target, policy, settings, tell, on_listing, deadline, since)

    def as_of(day: str) -> Audit | None:
        tell(f"Trying the dependencies of {day}")
        with suppress(CannotRun):
            return audit(replace(target, as_of=day))[0]
        return None

    try:
        current, day = audit(target)
    except MayBeOutdated as error:
        if older := as_of(error.released):
            return older
        raise
    older = as_of(day) if day and not target.as_of else None
    return older if older and saw_work(older.report) else current


def _run(
    target: Target,
    policy: Policy,
    settings: Settings,
    tell: Progress,
    on_listing: Callable[[Trace], None],
    ends: float,
    since: Since | None,
) -> tuple[Audit, str]:
    """With the day of the package's release, if its dependencies may have moved on since."""
    kept: Trace | None = None

    def audit_of(trace: Trace, report: Report) -> Audit:
        return Audit(
            target=target,
            settings=settings,
            policy=policy,
            trace=trace,
            report=report,
            messages=sitting.messages_of(trace),
        )

    try:
        with open_stage(target, policy, settings, progress=tell) as stage:
            # Loaded only now, while the sandbox is being prepared.
            from toolwitness.audit.since.comparison import Comparison
            from toolwitness.audit.sitting import Sitting
            from toolwitness_policies.judge import judge

            budget = Budget(ends, settings.late)
            comparison = Comparison(since, stage, target, policy, settings)
            sitting = Sitting(stage, policy, settings, budget, tell, on_listing, comparison)
            try:
                hearing = sitting.hear()
                kept = replace(hearing.trace, interrupted="ending")
            except KeyboardInterrupt:
                # Before the cells are removed, which would look like the server's crash.
                kept = sitting.as_it_stands()
                raise
            finally:
                sitting.lab.close()
            day = stage.released() if stumbles(hearing.trace) else ""
        inputs = comparison.inputs(sitting.lab)
        audit = replace(audit_of(hearing.trace, hearing.report()), inputs=inputs)
        return audit, "" if saw_work(audit.report) else day
    except KeyboardInterrupt:
        if (seen := kept) is None:
            raise
        raise Interrupted(lambda: audit_of(seen, judge(seen, policy))) from None


@contextmanager
def open_lab(
    target: Target, policy: Policy, settings: Settings, tell: Progress = silently
) -> Iterator[Lab]:
    with (
        open_stage(target, policy, settings, progress=tell) as stage,
        closing(Lab(stage, policy, settings)) as lab,
    ):
        yield lab
