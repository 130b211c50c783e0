"""How far the sensors of a run can be trusted."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from toolwitness_policies.trace import Trace
from toolwitness_sandbox.effects import Sensor, SensorFault


@dataclass(frozen=True, kw_only=True)
class SensorHealth:
    sensor: Sensor
    status: Literal["healthy", "faulty", "unavailable"]
    faults: dict[str, int]
    """Each reason, with how often it was given."""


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
