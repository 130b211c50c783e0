"""Other valid calls around one that works, to reach behaviour that depends on an option."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, zip_longest

from toolwitness.arguments.choices import beside
from toolwitness.arguments.chooser import Chooser, Surroundings
from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.profile import profile_of
from toolwitness.arguments.slots import as_used
from toolwitness.arguments.sources.common import is_wait
from toolwitness.arguments.sources.prose import spelled_out
from toolwitness.values.places import Place, places
from toolwitness.values.reader import Reader, property_schema
from toolwitness.values.scalars import bounds, edge
from toolwitness.values.values import Builder, NoValue
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import to_pointer, with_value
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_sandbox.world.facts import World

_MAX_NUMBER = 10_000
_ACTIONS = "action operation op mode method command"
_SWITCHES = f"{_ACTIONS} type kind"


def variants(
    tool: JsonObject,
    arguments: JsonObject,
    world: World,
    *,
    seed: int,
    sources: Collection[str] = (),
) -> Iterator[JsonObject]:
    """Each choice, boolean, optional parameter and boundary. Every place gets its turn.

    `sources` are the texts of the server's own code.
    """
    profile = profile_of(tool)
    reader = Reader(profile.schema)
    chooser = Chooser(
        profile, reader, Surroundings(world), (seed, "variant", json.dumps(arguments))
    )
    (_, *found), incomplete = places(builder := Builder(reader, chooser), arguments)
    # An action often needs parameters that the schema has to leave optional.
    extras = {
        place.spot.name: place.value
        for place in found
        if len(place.spot.path) == 1 and not place.given and "default" not in place.spot.schema
        if not isinstance(place.value, bool)
    }
    turns = []
    for place in found:
        parameter = Parameter(place.spot, profile)
        filled = [place.base, as_used(place, parameter).base] * (not place.given)
        choices = _choices(place, parameter, extras, sources)
        forms = chain(_entries(place, builder), _other_types(place, builder))
        turns.append(chain(choices, filled, _boundaries(place, parameter), forms))
    seen = {canonical(arguments)}
    for call in chain.from_iterable(zip_longest(*turns)):
        if call is not None and canonical(call) not in seen and reader.fits(reader.root, call):
            seen.add(canonical(call))
            yield call
    if incomplete:
        raise incomplete


def is_a_switch(parameter: Parameter) -> bool:
    """It chooses what the tool does."""
    return parameter.type == "string" and parameter.has(_ACTIONS)


def _choices(
    place: Place, parameter: Parameter, extras: JsonObject, sources: Collection[str]
) -> Iterator[JsonObject]:
    schema = place.spot.schema
    switch = parameter.has(_SWITCHES)
    values: list[Json] = schema.get("enum", [])
    if parameter.type == "boolean":
        values = [not place.setting]
    elif not values and parameter.meaning == "text":
        said = spelled_out(parameter.text, "string")
        known = (place.value, schema.get("default"))
        if said[1:] and (switch or any(value in said for value in known)):
            values = [*said, *beside(place.value, parameter.tool)]
        else:
            listed = (beside(value, parameter.tool, sources) for value in known)
            values = next(filter(None, listed), said if switch else [])
    for value in values:
        yield with_value(place.base, place.pointer, value)
    if switch and extras and to_pointer(place.spot.path[:1]) == place.pointer and place.given:
        yield from (with_value(extras | place.base, place.pointer, value) for value in values)


def _other_types(place: Place, builder: Builder) -> Iterator[JsonObject]:
    """Of a parameter that takes a text or a list, say, each is handled by code of its own."""
    forms = {flat["type"]: flat for flat in builder.reader.alternatives(place.node)[::-1]}
    for kind, flat in forms.items():
        if kind not in (place.spot.schema["type"], "null") and not flat["untyped"]:
            with suppress(NoValue):
                yield with_value(place.base, place.pointer, builder.build(flat, place.spot.path))


def _entries(place: Place, builder: Builder) -> Iterator[JsonObject]:
    """A map that was not filled gets a key. Another argument is often what it is looked up by."""
    is_unfilled = isinstance(place.value, dict) and not (place.given and place.value)
    if is_unfilled and not place.spot.schema.get("properties"):
        key = next(strings_in(place.base), None) or builder.advisor.marker()
        with suppress(NoValue):
            value = builder.build(property_schema(place.spot.schema, key), (*place.spot.path, 0))
            yield with_value(place.base, place.pointer, {key: value})


def _boundaries(place: Place, parameter: Parameter) -> Iterator[JsonObject]:
    schema, values = place.spot.schema, list[Json]()
    if parameter.type in ("integer", "number"):
        edges = {keyword: edge(schema, keyword) for keyword in bounds(schema)}
        # The longest wait that a tool allows would only cost a timeout.
        limit = 1 if is_wait(parameter) else _MAX_NUMBER
        values += [number for number in edges.values() if abs(number) <= limit]
    elif isinstance(place.value, str) and parameter.meaning == "text":
        lengths = (int(schema[key]) for key in ("maxLength", "minLength") if key in schema)
        values += [place.value.ljust(n, "x")[:n] for n in lengths if 0 < n <= _MAX_NUMBER]
    elif isinstance(place.value, list) and place.value and 1 < schema.get("maxItems", 0) <= 20:
        values.append((place.value * 20)[: int(schema["maxItems"])])
    if isinstance(place.value, list) and place.value[1:]:
        values.append(place.value[:1])
    return (with_value(place.base, place.pointer, value) for value in values)
