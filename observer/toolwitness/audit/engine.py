"""An audit from start to end."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from toolwitness.audit.lab import Lab, Progress
from toolwitness.audit.result import Audit
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Policy


def _silently(text: str, done: int | None = None, total: int | None = None) -> None:
    pass


def run_audit(
    target: Target, policy: Policy, settings: Settings, progress: Progress | None = None
) -> Audit:
    tell = progress or _silently
    with open_lab(target, policy, settings, tell) as lab:
        # Loaded only now, while the sandbox is being prepared.
        from toolwitness.audit.stages import follow_up, probe

        hearing = follow_up(lab, probe(lab, tell), tell)
    return Audit(
        target=target,
        settings=settings,
        policy=policy,
        trace=hearing.record.trace,
        report=hearing.report(),
        messages=dict(sorted(lab.messages.items())),
    )


@contextmanager
def open_lab(
    target: Target, policy: Policy, settings: Settings, tell: Progress = _silently
) -> Iterator[Lab]:
    with (
        open_stage(target, policy, settings, progress=tell) as stage,
        closing(Lab(stage, policy, settings)) as lab,
    ):
        yield lab
