"""The working call again, with a user who says no or never answers."""

from collections.abc import Iterator
from typing import cast

from toolwitness.client.conversation import Conduct
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness_policies.trace import Probe

_INTENTS: dict[Conduct, str] = {
    "decline": "the user declines what it asks",
    "cancel": "the user dismisses what it asks",
    "leave": "the call is not sent again after input_required",
}


def input_probes(sample: Sample) -> Iterator[Crafted]:
    call = sample.step.call
    for name, intent in _INTENTS.items():
        if call and (call.retries if name == "leave" else call.forms):
            yield Crafted(sample.arguments, Probe(kind="input", name=name, intent=intent))


def conduct_for(probe: Probe) -> Conduct:
    return cast(Conduct, probe.name) if probe.kind == "input" else "accept"
