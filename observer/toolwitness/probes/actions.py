"""Each action of a tool that has several, on a record that exists.

Such a tool leaves optional what only some actions need, and a made-up id would find nothing.
"""

from collections.abc import Iterator
from itertools import islice

from toolwitness.arguments.meanings import KEYS, Parameter
from toolwitness.arguments.variants import is_a_switch
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.records import id_from, onto, related
from toolwitness_policies.trace import JsonObject, Probe
from toolwitness_sandbox.markers import PATTERN

_MAX_MAKERS = 2


def action_calls(sample: Sample) -> Iterator[Crafted]:
    """The record is another tool's, or that of the action which this scenario calls."""
    parameters = [Parameter(p.spot, sample.profile) for p in sample.places if not p.spot.path[1:]]
    switch = next((p.spot.name for p in parameters if is_a_switch(p)), None)
    if switch is None or switch not in sample.arguments or sample.has_state:
        return
    others = (w for near, w in related(sample) if near and w.name != sample.name and w.makes)
    makers = [sample] * sample.added + [*islice(others, _MAX_MAKERS * sample.is_root)]
    usual = sample.arguments[switch]
    actions = [a for a in sample.variants[0] if a.get(switch, usual) != usual]
    for maker in makers:
        if names := _names(maker, parameters):
            after = onto(sample, maker, [maker.call])
            for arguments in actions:
                intent = f"{switch} is {arguments[switch]}, on a record from {maker.name}"
                probe = Probe(name="changed", intent=intent)
                if sample.allows(arguments | names):
                    # One for each action is owed, in whichever scenario it comes up first.
                    yield Crafted(arguments | names, probe, after=after, aim=intent)


def _names(maker: Sample, parameters: list[Parameter]) -> JsonObject:
    """The arguments that name the maker's record: what it was given, or the id that it gave."""
    found: JsonObject = {}
    for parameter in (p for p in parameters if p.head in KEYS | {"title"}):
        name = parameter.spot.name
        if PATTERN.search(str(given := maker.call.arguments.get(name))):
            found[name] = given
            continue
        as_text = parameter.type == "string"
        value = id_from(maker, maker.call, as_text=as_text, key=parameter.words)
        is_its_id = parameter.head == "id" and not any(key.lower().endswith("id") for key in found)
        if value is None and is_its_id:
            value = id_from(maker, maker.call, as_text=as_text)
        if value is not None:
            found[name] = value
    return found
