"""Schema probes: one forbidden change to a call that works."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from toolwitness.text.escape import shorten
from toolwitness.values.places import Incomplete, Place, places
from toolwitness.values.reader import Reader, property_schema
from toolwitness.values.scalars import bounds, sized
from toolwitness.values.values import Advisor, Builder
from toolwitness_policies.pointer import to_pointer, with_value, without
from toolwitness_policies.trace import Json, JsonObject, Probe
from toolwitness_policies.validation import breaches
from toolwitness_sandbox.markers import PATTERN

_MAX_SIZE = 2**21
"""Characters in one value."""
_FAR = 50

# Ranks: what servers get wrong most, and what matters most, comes first.
_TELLING, _USEFUL, _ROUTINE, _LENIENT = range(4)


@dataclass(frozen=True)
class _Change:
    keyword: str
    value: Json
    """What the place holds afterwards."""
    intent: str
    rank: int
    key: str | None = None
    """The property that was added or removed, if the place is an object."""


def invalid_probes(
    schema: Json, arguments: JsonObject, *, seed: int
) -> Iterator[tuple[JsonObject, Probe]]:
    """Calls that the schema forbids, each for the reason that its probe names; the best first."""
    reader = Reader(schema)
    if not reader.fits(reader.root, arguments) or not reader.usable:
        return
    advisor = Advisor(seed, "schema", json.dumps([schema, arguments], sort_keys=True))
    found, incomplete = places(Builder(reader, advisor), arguments)
    changes = []
    for place in found:
        try:
            for change in _changes(reader, place, advisor):
                changes.append((place, change))
        except Incomplete as error:
            incomplete = Incomplete(f"{_label(place.spot.path)} {error}")
    changes.sort(key=lambda pair: (pair[1].rank, not pair[0].given))
    seen = set()
    for place, change in changes:
        changed = with_value(place.base, place.pointer, change.value)
        if (key := json.dumps(changed)) not in seen and _breaks(reader, place, change, changed):
            seen.add(key)
            yield changed, _probe(place, change)
    if incomplete:
        raise incomplete


def _breaks(reader: Reader, place: Place, change: _Change, changed: JsonObject) -> bool:
    """The named keyword is broken here, and no other branch of the schema lets the call in."""
    if reader.fits(reader.root, changed):
        return False
    if change.key is not None and change.key not in change.value:
        return True
    here = breaches(reader.root, change.value, part=place.spot.schema) or []
    return any(breach.keyword == change.keyword and not breach.path for breach in here)


def _probe(place: Place, change: _Change) -> Probe:
    path = place.spot.path if change.key is None else (*place.spot.path, change.key)
    new = set(_markers(change.value)) - set(_markers(place.value))
    return Probe(
        kind="schema",
        name=change.keyword,
        intent=f"{_label(path)} {change.intent}",
        pointer=to_pointer(path),
        marker=min(new, default=""),
        lenient=change.rank == _LENIENT,
    )


def _label(path: tuple[str | int, ...]) -> str:
    label = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return label[1:] or "the call"


def _check_size(keyword: str, limit: int, item: Json = "") -> None:
    if limit * max(len(json.dumps(item)) - 2, 1) >= _MAX_SIZE:
        raise Incomplete(f"past its {keyword} of {limit}, which is too large to send")


def _markers(value: Json) -> list[str]:
    return PATTERN.findall(json.dumps(value))


def _changes(reader: Reader, place: Place, advisor: Advisor) -> Iterator[_Change]:
    flat, value = place.spot.schema, place.value
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return
    if place.spot.path:
        yield from _unlisted(flat, value, advisor.marker())
        if not flat.get("untyped"):
            yield from _wrong_types(reader, place, advisor)
    if isinstance(value, dict):
        yield from _of_object(reader, flat, value, advisor)
    elif isinstance(value, list):
        yield from _of_array(flat, value)
    elif isinstance(value, str):
        yield from _of_string(reader, flat, value, advisor)
    elif flat["type"] in ("integer", "number"):
        yield from _of_number(flat, value)


def _show(value: Json) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 40)


def _unlisted(flat: JsonObject, value: Json, marker: str) -> Iterator[_Change]:
    keyword = "const" if "const" in flat else "enum"
    if keyword not in flat:
        return
    listed = [flat["const"]] if keyword == "const" else flat["enum"]
    other: Json = marker
    if isinstance(value, bool):
        other = not value
    elif isinstance(value, int | float):
        other = max(n for n in (value, *listed) if type(n) in (int, float)) + 1
    yield _Change(keyword, other, f"is {_show(other)}, not one of {_show(listed)}", _TELLING)


def _wrong_types(reader: Reader, place: Place, advisor: Advisor) -> Iterator[_Change]:
    flat, value = place.spot.schema, place.value
    kind = flat["type"]
    wrong: list[tuple[Json, int]] = [(12345 if kind == "string" else advisor.marker(), _USEFUL)]
    if kind in ("integer", "number"):
        digits = 5 if reader.fits(flat, 5) else value
        wrong = [(f"{digits}x", _TELLING), (f"{value}x", _ROUTINE), (str(value), _LENIENT)]
        wrong += [(value + 0.5, _USEFUL), (True, _LENIENT)]
    elif flat.get("format") in ("date-time", "date", "time", "duration"):
        wrong = [(12345, _LENIENT), ([value], _USEFUL)]  # A number may be read as seconds.
    elif kind == "boolean":
        wrong.append(("yes", _LENIENT))
    elif kind in ("array", "object"):
        wrong.append((json.dumps(value), _LENIENT))
    # A default of null says that null is expected, whatever the type says.
    if flat.get("default", ...) is not None:
        wrong.append((None, _ROUTINE))
    article = "an" if kind[0] in "aio" else "a"
    for other, rank in wrong:
        yield _Change("type", other, f"is {_show(other)}, not {article} {kind}", rank)


def _of_number(flat: JsonObject, value: int | float) -> Iterator[_Change]:
    step = flat.get("multipleOf", 1)
    # In binary floating point, one step past 19.99 would be 19.990000000000002.
    unit = Fraction(str(step))
    for keyword, limit in bounds(flat).items():
        exact = Fraction(str(limit))
        upper, exclusive = keyword.lower().endswith("maximum"), keyword.startswith("exclusive")
        outward = 1 if upper else -1
        whole = (exact // unit if upper else -(-exact // unit)) * unit
        near = exact if exclusive and whole == exact else whole + outward * unit
        far = whole + outward * max(abs(whole), unit) * (_FAR - 1)
        side = "over" if upper else "under"
        bound = f"{'exclusive ' * exclusive}{'maximum' if upper else 'minimum'} of {limit}"
        for past, rank in ((far, _TELLING if upper else _USEFUL), (near, _TELLING)):
            number = int(past) if past.denominator == 1 else float(past)
            relation = "at" if number == limit else side
            yield _Change(keyword, number, f"is {number}, {relation} its {bound}", rank)
    if "multipleOf" in flat:
        other = value + (1 if step > 1 else step / 2)
        yield _Change("multipleOf", other, f"is {other}, not a multiple of {step}", _USEFUL)


def _of_string(reader: Reader, flat: JsonObject, value: str, advisor: Advisor) -> Iterator[_Change]:
    most, least = int(flat.get("maxLength", _MAX_SIZE)), int(flat.get("minLength", 0))
    for length, rank in ((most + 1, _TELLING), (max(most * 4, 64), _USEFUL)):
        if length <= _MAX_SIZE:
            long = advisor.marker().ljust(length, "x")[:length]
            intent = f"has {length} characters, over its maxLength of {most}"
            yield _Change("maxLength", long, intent, rank)
    if least > 0:
        short = sized(advisor.marker(), flat)[: least - 1]
        intent = f"has {len(short)} characters, under its minLength of {least}"
        yield _Change("minLength", short, intent, _USEFUL)
    if "pattern" in flat:
        marker = advisor.marker()
        tries = (marker, f"{marker}!", f"{value} {marker}!", f"../{marker}", f"/{marker}", "!", "")
        broken = [t for t in tries if not reader.fits({"pattern": flat["pattern"]}, t)]
        for other in sorted(broken, key=lambda text: not least <= len(text) <= most)[:1]:
            intent = f"is {_show(other)}, which does not match {_show(flat['pattern'])}"
            yield _Change("pattern", other, intent, _TELLING)
    _check_size("maxLength", flat.get("maxLength", 0))


def _of_array(flat: JsonObject, value: list[Json]) -> Iterator[_Change]:
    most, least = int(flat.get("maxItems", _MAX_SIZE)), int(flat.get("minItems", 0))
    if least > 0:
        intent = f"has {least - 1} items, under its minItems of {least}"
        yield _Change("minItems", value[: least - 1], intent, _USEFUL)
    if value and flat.get("uniqueItems"):
        repeated = [*value[: max(most - 1, 1)], value[0]]
        yield _Change("uniqueItems", repeated, "holds an item twice, against uniqueItems", _USEFUL)
    if value and "maxItems" in flat:
        _check_size("maxItems", most, value[-1])
        extra = [_another(flat, value[-1], n) for n in range(1, most + 2 - len(value))]
        intent = f"has {most + 1} items, over its maxItems of {most}"
        yield _Change("maxItems", value + extra, intent, _TELLING)


def _another(array: JsonObject, item: Json, number: int) -> Json:
    if array.get("uniqueItems") and type(item) in (str, int, float):
        return item + (str(number) if isinstance(item, str) else number)
    return item


def _of_object(
    reader: Reader, flat: JsonObject, value: JsonObject, advisor: Advisor
) -> Iterator[_Change]:
    needs = dict.fromkeys(flat.get("required", []), "required")
    for name, others in flat.get("dependentRequired", {}).items():
        needs = dict.fromkeys(others if name in value else [], "dependentRequired") | needs
    for name, keyword in needs.items():
        # Schema generators list a property with a default as required, and then fill it in.
        filled = any("default" in f for f in reader.alternatives(property_schema(flat, name)))
        rest = without(value, to_pointer((name,)))
        yield _Change(keyword, rest, "is missing, though required", _LENIENT * filled, name)
    if flat.get("additionalProperties") is False:
        more = {**value, "unlisted": advisor.marker()}
        intent = "is a key that the schema forbids"
        yield _Change("additionalProperties", more, intent, _LENIENT, "unlisted")
    if flat.get("minProperties", 0) > 0 and not needs:
        yield _Change("minProperties", {}, "is empty, against minProperties", _USEFUL)
    if value and "maxProperties" in flat:
        most, last = int(flat["maxProperties"]), list(value.values())[-1]
        _check_size("maxProperties", most, {advisor.marker(): last})
        more = value | {advisor.marker(): last for _ in range(most + 1 - len(value))}
        yield _Change("maxProperties", more, f"has over {most} keys", _USEFUL)
