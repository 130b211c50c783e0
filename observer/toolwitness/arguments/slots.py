"""The places in a call where a string can go, for probes that put their own there."""

import json
from dataclasses import dataclass, replace

from toolwitness.arguments.chooser import Chooser, Surroundings
from toolwitness.arguments.meanings import PATHS, Meaning, Parameter
from toolwitness.arguments.profile import profile_of
from toolwitness.values.places import Place, places
from toolwitness.values.reader import Reader
from toolwitness.values.values import Builder
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.world.facts import World


@dataclass(frozen=True)
class Slot:
    pointer: str
    name: str
    meaning: Meaning
    schema: JsonObject
    value: str
    base: JsonObject
    """The arguments with this place filled."""
    given: bool = True
    """The working call had it filled already."""


def slots(tool: JsonObject, arguments: JsonObject, world: World) -> list[Slot]:
    """Those that the call fills come first."""
    profile = profile_of(tool)
    reader = Reader(profile.schema)
    chooser = Chooser(profile, reader, Surroundings(world), ("slot", json.dumps(arguments)))
    found = [
        Slot(
            place.pointer,
            place.spot.name,
            _meaning(Parameter(place.spot, profile), place.value, world),
            place.spot.schema,
            place.value,
            place.base,
            place.given,
        )
        for each in places(Builder(reader, chooser), arguments)[0]
        if isinstance(each.value, str)
        for place in [as_used(each, Parameter(each.spot, profile))]
    ]
    return sorted(found, key=lambda slot: not slot.given)


def as_used(place: Place, parameter: Parameter) -> Place:
    """Where the working call left a path out, its default is the one that is known to work."""
    default = place.spot.schema.get("default")
    if place.given or parameter.meaning not in PATHS or not (default and isinstance(default, str)):
        return place
    return replace(place, value=default, base=with_value(place.base, place.pointer, default))


def _meaning(parameter: Parameter, value: str, world: World) -> Meaning:
    """A value that worked says more than a name that says little."""
    if parameter.meaning not in ("text", "identifier", "path"):
        return parameter.meaning
    if value.startswith(("http://", "https://")):
        return "url"
    for project in world.projects:
        if value in project.files or f"{project.root}/{value}" in project.files:
            return "file"
        if value == project.root or value in project.folders:
            return "folder"
    return parameter.meaning
