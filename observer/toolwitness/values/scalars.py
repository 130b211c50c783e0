"""Plain strings and numbers for an alternative, from its keywords alone."""

import base64
import math
from collections.abc import Iterator

from toolwitness.values.patterns import strings_matching
from toolwitness_policies.trace import Json, JsonObject

MAX_LENGTH = 100_000
HOST = "site.example"
FORMATS = {
    "date": "2024-01-15",
    "date-time": "2024-01-15T10:30:00Z",
    "time": "10:30:00Z",
    "duration": "PT1S",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "ipv4": "192.0.2.10",
    "ipv6": "2001:db8::10",
    "hostname": HOST,
    "idn-hostname": HOST,
    "email": "{}@" + HOST,
    "idn-email": "{}@" + HOST,
    "json-pointer": "/{}",
    **dict.fromkeys(("uri", "url", "iri", "uri-reference"), f"https://{HOST}/{{}}"),
}
_SAFE_INTEGER = 2**53 - 1


def plain_values(flat: JsonObject, marker: str) -> Iterator[Json]:
    """Values that may fit, the likeliest first."""
    if "const" in flat:
        yield flat["const"]
    elif "enum" in flat:
        yield from sorted(flat["enum"][:200], key=lambda value: value is None)
    elif flat["type"] == "string":
        yield from _strings(flat, marker)
    elif flat["type"] in ("integer", "number"):
        yield from _numbers(flat)
    elif flat["type"] == "boolean":
        yield from (False, True)
    elif flat["type"] == "null":
        yield None


def bounds(flat: JsonObject) -> dict[str, int | float]:
    """The numeric bounds, without those that only spell out the range of a machine number."""
    keywords = ("maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum")
    return {key: flat[key] for key in keywords if key in flat and abs(flat[key]) < _SAFE_INTEGER}


def edge(flat: JsonObject, keyword: str) -> int | float:
    """The allowed number that is nearest to a bound."""
    inward = 1 if keyword.lower().endswith("minimum") else -1
    limit: int | float = flat[keyword]
    step = flat.get("multipleOf", 1 if flat["type"] == "integer" else None)
    exclusive = keyword.startswith("exclusive")
    if step is None or not abs(limit / step) < _SAFE_INTEGER:
        return limit + inward * 0.001 if exclusive else limit
    nearest: int | float = inward * math.ceil(inward * limit / step) * step
    return nearest + inward * step if exclusive and nearest == limit else nearest


def sized(text: str, flat: JsonObject) -> str:
    least = min(int(flat.get("minLength", 0)), MAX_LENGTH)
    return text.ljust(least, "x")[: int(flat.get("maxLength", MAX_LENGTH))]


def _strings(flat: JsonObject, marker: str) -> Iterator[str]:
    if flat.get("format") in FORMATS:
        yield FORMATS[flat["format"]].format(marker)
    if (
        "base64" in (flat.get("format"), flat.get("contentEncoding"))
        or flat.get("format") == "byte"
    ):
        yield base64.b64encode(marker.encode()).decode()
    yield sized(marker, flat)
    if "pattern" in flat:
        least = min(int(flat.get("minLength", 0)), MAX_LENGTH)
        for text in dict.fromkeys(strings_matching(flat["pattern"], least)):
            yield from dict.fromkeys((text.replace("aaa", marker, 1), text))
    yield from (sized(letter, flat) for letter in "abc123")


def _numbers(flat: JsonObject) -> Iterator[int | float]:
    step = flat.get("multipleOf", 1)
    yield from (step, 2 * step, 3 * step, 0)
    keywords = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
    edges = [edge(flat, keyword) for keyword in keywords if keyword in flat]
    yield from (near + n * step for n in (0, 1, -1, 2, -2) for near in edges)
    if flat["type"] == "number":
        yield from ((min(edges) + max(edges)) / 2, 0.5) if edges else (0.5,)
