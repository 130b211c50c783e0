"""`audit.json`: what was audited and how, and how far the sensors can be trusted."""

from dataclasses import dataclass
from importlib.metadata import version

from toolwitness.audit.result import Audit
from toolwitness.render.phrases import NON_CLAIMS
from toolwitness.review.health import SensorHealth, sensor_health
from toolwitness.secrets.given import masked_names
from toolwitness.settings import Settings, Target
from toolwitness_policies.trace import Server

CONTEXT_FORMAT = "toolwitness.audit/1"


@dataclass(frozen=True, kw_only=True)
class Context:
    format: str = CONTEXT_FORMAT
    toolwitness: str
    """The release that made the audit."""
    created: str
    server: Server
    seed: int
    target: Target
    masked: tuple[str, ...]
    """The secrets that the target holds as `__MASKED_NAME__`."""
    settings: Settings
    sensors: tuple[SensorHealth, ...]
    non_claims: tuple[str, ...] = NON_CLAIMS


def context_of(audit: Audit, created: str) -> Context:
    return Context(
        toolwitness=version("toolwitness"),
        created=created,
        server=audit.trace.server,
        seed=audit.trace.seed,
        target=audit.target,
        masked=tuple(masked_names(audit.target)),
        settings=audit.settings,
        sensors=sensor_health(audit.trace),
    )
