"""A few calls under the tracer, without a whole audit."""

from contextlib import closing, contextmanager

from tests.support.kept_worker import kept_worker
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import open_stage
from toolwitness.tracer.tracing import Tracer
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Probe


@contextmanager
def traced_lab(folder, command, backend="auto", **target):
    target = Target(command=tuple(map(str, command)), directory=str(folder), **target)
    settings = Settings(backend=backend)
    with (
        kept_worker(),
        open_stage(target, Policy(), settings) as stage,
        closing(Lab(stage, Policy(), settings, Tracer())) as lab,
    ):
        yield lab


def traced_calls(folder, command, calls, **options):
    """Gives their steps, and the code."""
    with traced_lab(folder, command, **options) as lab, LiveRun(lab, "probe") as run:
        return [run.call(tool, arguments, Probe()) for tool, arguments in calls], lab.code
