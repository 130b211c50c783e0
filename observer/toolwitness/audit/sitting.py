"""Takes one stage to a hearing: with the tracer or else without it, and within the budget."""

from collections.abc import Callable

from toolwitness.audit.budget import Budget, OutOfTime
from toolwitness.audit.lab import Lab
from toolwitness.audit.progress import Meter
from toolwitness.audit.since.comparison import Comparison
from toolwitness.audit.stages import as_it_stands, follow_up, out_of_time, probe
from toolwitness.audit.untraced import repeat_the_rest, retry_unconfirmed
from toolwitness.errors import CannotRun
from toolwitness.settings import Progress, Settings
from toolwitness.targets.stage import Stage
from toolwitness.tracer.tracing import REMOTE, SWITCHED_OFF, Tracer
from toolwitness_policies.judge import Hearing
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Message, Trace


class Sitting:
    def __init__(
        self,
        stage: Stage,
        policy: Policy,
        settings: Settings,
        budget: Budget,
        tell: Progress,
        on_listing: Callable[[Trace], None],
        since: Comparison,
    ) -> None:
        off = REMOTE if stage.server.remote else SWITCHED_OFF if settings.no_trace else ""
        self.lab = Lab(stage, policy, settings, Tracer(off), budget)
        self._tell, self._on_listing = tell, on_listing
        self._since = since

    def hear(self) -> Hearing:
        try:
            return self.lab.budget.within(self._hear)
        except OutOfTime:
            if (lab := self.lab).outline is None:
                cause = "The time budget ran out before the server had listed its tools."
                raise CannotRun(cause, "Raise --budget.") from None
            return Hearing(out_of_time(lab, lab.outline), lab.policy)

    def as_it_stands(self) -> Trace | None:
        """None if the server has not listed its tools."""
        return self.lab.outline and as_it_stands(self.lab, self.lab.outline)

    def messages_of(self, trace: Trace) -> dict[int, tuple[Message, ...]]:
        return {run.id: self.lab.messages.get(run.id, ()) for run in trace.runs}

    def _hear(self) -> Hearing:
        hearing = self._hear_once()
        if self._since.is_borne_out(hearing):
            return hearing
        self.lab = self.lab.again()
        return self._hear_once()

    def _hear_once(self) -> Hearing:
        if self.lab.tracer.is_on:
            with Meter(self.lab, self._tell) as meter:
                if hearing := self._traced(meter):
                    return hearing
            self.lab = self.lab.again_without_tracer()
        with Meter(self.lab, self._tell) as meter:
            return follow_up(self.lab, probe(self.lab, meter, self._on_listing, self._since), meter)

    def _traced(self, meter: Meter) -> Hearing | None:
        """None if the server is not the same under the tracer."""
        lab = self.lab
        try:
            outline = probe(lab, meter, self._on_listing, self._since)
        except CannotRun:
            if lab.outline:
                raise
            lab.unlike = "it did not start"
            return None
        repeat_the_rest(lab)
        if lab.unlike:
            return None
        hearing = follow_up(lab, outline, meter)
        retry_unconfirmed(lab, hearing)
        return None if lab.unlike else hearing
