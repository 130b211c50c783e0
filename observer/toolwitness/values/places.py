"""Every place in a call's arguments that its schema describes, filled or not."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from toolwitness.values.reader import item_schema, property_schema, type_of
from toolwitness.values.values import Builder, NoValue, Spot
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import get_at, to_pointer, with_value
from toolwitness_policies.trace import Json, JsonObject

MAX_PLACES = 400


class Incomplete(Exception):
    """Ends a series of calls that leaves something out. Its text says what."""


@dataclass(frozen=True)
class Place:
    spot: Spot
    value: Json
    base: JsonObject
    """Valid arguments that hold `value` here."""
    given: bool
    """The call itself had this place filled."""
    ancestry: frozenset[str] = frozenset()
    """The schemas on the way here, to tell when one holds itself."""
    node: Json = True
    """Its whole schema, of which the spot has one alternative."""

    @property
    def pointer(self) -> str:
        return to_pointer(self.spot.path)

    @property
    def setting(self) -> Json:
        """What the call ran with: its own value, or else the default of an option."""
        return self.value if self.given else self.spot.schema.get("default", False)


def places(builder: Builder, arguments: JsonObject) -> tuple[list[Place], Incomplete | None]:
    """The root first, then outer places before inner ones. A list stands for its first item."""
    walk = _walk(builder, arguments)
    found = [place for place in islice(walk, MAX_PLACES) if place]
    if list(islice(walk, 1)):
        return found, Incomplete(f"its parameters past the first {MAX_PLACES}")
    return found, None


def _walk(builder: Builder, arguments: JsonObject) -> Iterator[Place | None]:
    """None stands for a place that could not be filled."""
    reader = builder.reader
    flat = reader.alternative_for(reader.root, arguments) or {"type": "object"}
    queue = deque([Place(Spot((), flat), arguments, arguments, given=True)])
    yield queue[0]
    while queue:
        place = queue.popleft()
        for key, node in _children(place):
            yield (child := _child(builder, place, key, node))
            if child and (child.given or child.ancestry != place.ancestry):
                queue.append(child)


def _children(place: Place) -> list[tuple[str | int, Json]]:
    flat = place.spot.schema
    if isinstance(place.value, dict):
        names = dict.fromkeys((*place.value, *flat.get("properties", {})))
        return [(name, property_schema(flat, name)) for name in names]
    if isinstance(place.value, list):
        count = min(len(flat.get("prefixItems", [])), len(place.value)) + 1
        return [(index, item_schema(flat, index)) for index in range(count)]
    return []


def _child(builder: Builder, parent: Place, key: str | int, node: Json) -> Place | None:
    path = (*parent.spot.path, key)
    pointer = to_pointer(path)
    about = parent.spot.schema.get("description", parent.spot.about) if type(key) is int else ""
    base, given = parent.base, parent.given
    try:
        value = get_at(base, pointer)
    except LookupError:
        value = None
    if value is None:
        try:
            value = builder.build(node, path, about=about)
            base, given = with_value(base, pointer, value), False
            if isinstance(key, str):
                whole = builder.completed(parent.spot, get_at(base, parent.pointer))
                base = with_value(base, parent.pointer, whole)
        except NoValue:
            return None
        if not builder.reader.fits(builder.reader.root, base):
            return None
    flat = builder.reader.alternative_for(node, value) or {"type": type_of(value), "untyped": True}
    ancestry = parent.ancestry | {canonical(node)}
    return Place(Spot(path, flat, about), value, base, given, ancestry, node)
