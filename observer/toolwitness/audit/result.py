"""One audit, with all that a bundle stores."""

from dataclasses import dataclass, field

from toolwitness.audit.inputs import Inputs
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Report
from toolwitness_policies.subjects import PROMPT, RESOURCE
from toolwitness_policies.trace import JsonObject, Message, Trace


@dataclass(frozen=True, kw_only=True)
class Audit:
    target: Target
    settings: Settings
    policy: Policy
    trace: Trace
    report: Report
    messages: dict[int, tuple[Message, ...]] = field(default_factory=dict)
    """The raw JSON-RPC messages of each run."""
    grade: JsonObject | None = None
    """The JSON report of `grade`, if it was asked for."""
    inputs: Inputs | None = None
    """What a later audit needs in order to keep its verdicts."""

    @property
    def is_partial(self) -> bool:
        return self.trace.interrupted is not None


@dataclass(frozen=True)
class Since:
    """An earlier audit whose verdicts may be kept."""

    audit: Audit | None = None
    absent: str = ""
    """Why there is none, if one was asked for."""


def saw_work(report: Report) -> bool:
    """A prompt or a resource, which may be fixed text, says nothing of the tools beside it."""
    tools = [tool for tool in report.tools if not tool.name.startswith((RESOURCE, PROMPT))]
    return any(tool.exercised for tool in tools or report.tools)
