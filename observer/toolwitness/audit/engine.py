"""An audit from start to end."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from toolwitness.audit.lab import Lab
from toolwitness.audit.result import Audit
from toolwitness.errors import CannotRun, MayBeOutdated
from toolwitness.settings import Progress, Settings, Target, silently
from toolwitness.targets.stage import open_stage
from toolwitness.tracer.tracing import REMOTE, SWITCHED_OFF, Tracer
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Report
from toolwitness_policies.trace import Trace

if TYPE_CHECKING:
    from toolwitness_policies.judge import Hearing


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
) -> Audit:
    """`on_listing` learns who the server is before any tool is called, and may raise."""
    policy = policy.for_server(target.name)
    try:
        return _run(target, policy, settings, tell, on_listing)
    except MayBeOutdated as error:
        tell(f"Trying the dependencies of {error.released}")
        with suppress(CannotRun):
            return _run(replace(target, as_of=error.released), policy, settings, tell, on_listing)
        raise


def _run(
    target: Target,
    policy: Policy,
    settings: Settings,
    tell: Progress,
    on_listing: Callable[[Trace], None],
) -> Audit:
    kept: Trace | None = None

    def audit_of(trace: Trace, report: Report) -> Audit:
        return Audit(
            target=target,
            settings=settings,
            policy=policy,
            trace=trace,
            report=report,
            messages={run.id: lab.messages.get(run.id, ()) for run in trace.runs},
        )

    try:
        with open_stage(target, policy, settings, progress=tell) as stage:
            # Loaded only now, while the sandbox is being prepared.
            from toolwitness.audit.stages import as_it_stands, follow_up, probe
            from toolwitness_policies.judge import judge

            off = REMOTE if stage.server.remote else SWITCHED_OFF if settings.no_trace else ""
            lab = Lab(stage, policy, settings, Tracer(off))
            try:
                if off or (hearing := _traced_hearing(lab, tell, on_listing)) is None:
                    lab = lab if off else lab.again_without_tracer()
                    hearing = follow_up(lab, probe(lab, tell, on_listing), tell)
                kept = replace(hearing.record.trace, interrupted="ending")
            except KeyboardInterrupt:
                # Before the cells are removed, which would look like the server's crash.
                kept = lab.outline and as_it_stands(lab, lab.outline)
                raise
            finally:
                lab.close()
        return audit_of(hearing.record.trace, hearing.report())
    except KeyboardInterrupt:
        if (partial := kept) is None:
            raise
        raise Interrupted(lambda: audit_of(partial, judge(partial, policy))) from None


def _traced_hearing(
    lab: Lab, tell: Progress, on_listing: Callable[[Trace], None]
) -> "Hearing | None":
    """None if the server is not the same under the tracer."""
    from toolwitness.audit.stages import follow_up, probe
    from toolwitness.audit.untraced import repeat_the_rest, retry_unconfirmed

    try:
        outline = probe(lab, tell, on_listing)
    except CannotRun:
        if lab.outline:
            raise
        lab.unlike = "it did not start"
        return None
    repeat_the_rest(lab)
    if lab.unlike:
        return None
    hearing = follow_up(lab, outline, tell)
    retry_unconfirmed(lab, hearing)
    return None if lab.unlike else hearing


@contextmanager
def open_lab(
    target: Target, policy: Policy, settings: Settings, tell: Progress = silently
) -> Iterator[Lab]:
    with (
        open_stage(target, policy, settings, progress=tell) as stage,
        closing(Lab(stage, policy, settings)) as lab,
    ):
        yield lab
