"""A call that asked for input again, with a user who says no or never answers."""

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
    follows_base = sample.call.probe.name == "again"
    return unanswered(Crafted(sample.arguments, Probe(), follows_base), sample.step)


def unanswered(crafted: Crafted, step: Step) -> Iterator[Crafted]:
    """In the same scenario, and with the same files, as the call that made this step."""
    for name, intent in _INTENTS.items():
        if step.made.retries if name == "leave" else step.made.forms:
            probe = Probe(kind="input", name=name, intent=intent, files=crafted.probe.files)
            yield Crafted(crafted.arguments, probe, crafted.follows_base, crafted.after)


def asks_for_input(step: Step) -> bool:
    return step.call is not None and bool(step.call.forms or step.call.retries)


def conduct_for(probe: Probe) -> Conduct:
    return cast(Conduct, probe.name) if probe.kind == "input" else "accept"
