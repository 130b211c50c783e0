"""`audit.json`: what was audited and how, and how far the sensors can be trusted."""

from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal, get_args

from toolwitness.audit.result import Audit
from toolwitness.render.phrases import NON_CLAIMS
from toolwitness.secrets.given import masked_names
from toolwitness.settings import Settings, Target
from toolwitness_policies.trace import Server, Trace
from toolwitness_sandbox.effects import Sensor, SensorFault

CONTEXT_FORMAT = "toolwitness.audit/1"


@dataclass(frozen=True, kw_only=True)
class SensorHealth:
    sensor: Sensor
    status: Literal["healthy", "faulty", "unavailable"]
    faults: dict[str, int]
    """Each reason, with how often it was given."""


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


def sensor_health(trace: Trace) -> tuple[SensorHealth, ...]:
    effects = (e for run in trace.runs for step in run.steps for e in step.window.effects)
    faults = [effect for effect in effects if isinstance(effect, SensorFault)]
    health = []
    for sensor in get_args(Sensor):
        reasons = dict(Counter(fault.reason for fault in faults if fault.sensor == sensor))
        if trace.server.remote:
            health.append(SensorHealth(sensor=sensor, status="unavailable", faults={}))
        else:
            status: Literal["faulty", "healthy"] = "faulty" if reasons else "healthy"
            health.append(SensorHealth(sensor=sensor, status=status, faults=reasons))
    return tuple(health)
