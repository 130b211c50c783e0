"""Valid calls that lead down a tool's error paths."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from toolwitness.probes.absences import absence_probes
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.oddities import odd_paths
from toolwitness.probes.replies import reply_probes
from toolwitness.probes.sought_files import sought_file_probes
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.spec import Fault, Upstream

UPSTREAM_FAULTS = {
    "error": "answers with status 500",
    "reset": "resets the connection",
    "garbage": "answers with garbage",
}

_UNLIKELY_ID = 987654


def fault_probes(sample: Sample) -> Iterator[Crafted]:
    hosts = dict.fromkeys(request.host for request in sample.effects(HttpRequest))
    for host in hosts:
        for name, what in UPSTREAM_FAULTS.items():
            probe = Probe(kind="fault", name=name, intent=f"{host} {what}", target=host)
            yield Crafted(sample.arguments, probe)
    yield from reply_probes(sample)
    yield from absence_probes(sample)
    yield from sought_file_probes(sample)
    for crafted in (*_missing_things(sample), *odd_paths(sample)):
        if sample.allows(crafted.arguments):
            yield crafted
            # An error path may write before it looks at the switch.
            if sample.is_root and (dry := sample.as_dry_run(crafted.arguments)):
                intent = f"{crafted.probe.intent}, in a dry run"
                yield Crafted(dry, replace(crafted.probe, intent=intent))


def _missing_things(sample: Sample) -> Iterator[Crafted]:
    given = [s for s in sample.slots if sample.as_sent(s) and s.meaning not in ("url", "host")]
    for slot in given:
        intent = f"{slot.name} names nothing that exists"
        yield craft(
            slot, sample.marker(slot.pointer, "absent"), kind="fault", name="absent", intent=intent
        )
        yield craft(slot, "", kind="fault", name="empty", intent=f"{slot.name} is empty")
    for name, value in sample.arguments.items():
        if type(value) in (int, float):
            unusual = _UNLIKELY_ID if name.lower().endswith("id") else 0
            probe = Probe(kind="fault", name="absent", intent=f"{name} is {unusual}")
            yield Crafted({**sample.arguments, name: unusual}, probe)


def upstream_for(probe: Probe, usual: Upstream) -> Upstream:
    """How the upstream answers for the time of a probe's call."""
    if probe.variation:
        return replace(usual, variation=probe.variation)
    if probe.kind == "fault" and probe.name in UPSTREAM_FAULTS:
        return replace(usual, fault=cast(Fault, probe.name), fault_hosts=(probe.target,))
    if probe.kind == "destination" and probe.name.endswith("redirect"):
        return replace(usual, fault="redirect", redirect_to=f"https://{probe.target}/")
    return usual
