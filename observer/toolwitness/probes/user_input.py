"""The working call again, with a user who says no or never answers."""

from collections.abc import Iterator
from typing import cast

from toolwitness.client.conversation import Conduct
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness_policies.trace import Probe, Step

_INTENTS: dict[Conduct, str] = {
    "decline": "the user declines what it asks",
    "cancel": "the user dismisses what it asks",
    "leave": "the call is not sent again after input_required",
}


def input_probes(sample: Sample) -> Iterator[Crafted]:
    call = sample.step.call
    for name, intent in _INTENTS.items():
        if call and (call.retries if name == "leave" else call.forms):
            probe = Probe(kind="input", name=name, intent=intent)
            yield Crafted(sample.arguments, probe, follows_base=call.probe.name == "again")


def asks_for_input(step: Step) -> bool:
    return step.call is not None and bool(step.call.forms or step.call.retries)


def conduct_for(probe: Probe) -> Conduct:
    return cast(Conduct, probe.name) if probe.kind == "input" else "accept"
