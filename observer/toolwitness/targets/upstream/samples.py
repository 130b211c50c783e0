"""A plausible reply from an OpenAPI schema.

Unlike arguments for a tool, a reply has every optional field: a client may read any of them.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.documents import mapping
from toolwitness.values.reader import LIMITS, Reader
from toolwitness.values.scalars import plain_values
from toolwitness_policies.pointer import get_at
from toolwitness_policies.validation import schema_errors

_MAX_DEPTH = 24
_MAX_VALUES = 2000
_MAX_ITEMS = 20
_NOTHING = object()
# A client that follows pages must come to an end.
_MORE_PAGES = re.compile(
    r"(?i)(has|is)_?(more|next|truncated).*|(@odata\.)?next(_?(page|cursor|token|link|ur[il]))*"
)


class References(Reader):
    """Follows `$ref` within one document. Nothing else is fetched or opened."""

    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        super().__init__({})  # A whole document is no schema, and often too large to validate.
        self._path = path
        self.document = document
        self._open: set[int] = set()

    def expand(self, node: Any, depth: int) -> list[dict[str, Any]]:
        """A parent may list its subtypes in `oneOf`, while each names the parent in `allOf`."""
        if id(node) in self._open:
            return [{}]
        self._open.add(id(node))
        flats = super().expand(node, depth)
        self._open.remove(id(node))
        return flats

    def follow(self, node: Any) -> dict[str, Any]:
        found = mapping(node)
        for _ in range(_MAX_DEPTH):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            beside = {key: value for key, value in found.items() if key != "$ref"}
            found = {**mapping(self.resolve(reference)), **beside}
        return {}

    def resolve(self, reference: str) -> Any:
        if not reference.startswith("#"):
            raise UsageError(
                f"{self._path} refers to another document, {reference}.",
                "Bundle the description into one file, for example with `redocly bundle`.",
            )
        try:
            return get_at(self.document, unquote(reference))
        except LookupError:
            cause = f"{self._path} has nothing at {reference}."
            raise UsageError(cause, "Mend that `$ref`.") from None


class Sampler:
    """Makes one value, within bounds on depth and size."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._room = _MAX_VALUES

    def sample(self, schema: Any) -> Any:
        value = self._value(schema, ())
        return {} if value is _NOTHING else value

    def _value(self, node: Any, trail: tuple[Any, ...]) -> Any:
        self._room -= 1
        flats = self._references.alternatives(node)
        place = mapping(node).get("$ref") or id(node)
        if not flats or len(trail) > _MAX_DEPTH or self._room < -_MAX_VALUES:
            return _NOTHING
        flat, trail = flats[0], (*trail, place)
        given = [v for v in (*flat.get("examples", []), flat.get("default")) if v is not None]
        if flat["type"] == "object":
            if place in trail[:-1]:
                return _NOTHING
            # The example may be that of only one part of an `allOf`.
            return self._object(flat, trail) | mapping(given and given[0])
        if given:
            return given[0]
        return self._array(flat, trail) if flat["type"] == "array" else _scalar(flat)

    def _array(self, flat: dict[str, Any], trail: tuple[Any, ...]) -> list[Any]:
        item = self._value(flat.get("items"), trail)
        count = min(max(int(flat.get("minItems", 1)), 1), _MAX_ITEMS)
        self._room -= (count - 1) * len(str(item))
        return [] if item is _NOTHING or self._room < -_MAX_VALUES else [item] * count

    def _object(self, flat: dict[str, Any], trail: tuple[Any, ...]) -> dict[str, Any]:
        record = {}
        for name, field in flat.get("properties", {}).items():
            required = name in flat.get("required", [])
            if mapping(field).get("writeOnly") is True or (self._room < 0 and not required):
                continue
            value = self._value(field, trail)
            if _MORE_PAGES.fullmatch(name):
                value = False if isinstance(value, bool) else _NOTHING
            if value is not _NOTHING or required:
                record[name] = None if value is _NOTHING else value
        return record


def last_page(value: Any, depth: int = 0) -> Any:
    """An example, without its promise of another page."""
    if isinstance(value, list) and depth < _MAX_DEPTH:
        return [last_page(item, depth + 1) for item in value]
    if not isinstance(value, dict) or depth >= _MAX_DEPTH:
        return value
    page = {}
    for name, item in value.items():
        if not (item and _MORE_PAGES.fullmatch(str(name))):
            page[name] = last_page(item, depth + 1)
        elif not name.endswith(("Token", "Link")):  # Services with such names leave them out.
            page[name] = False if isinstance(item, bool) else None
    return page


def _scalar(flat: dict[str, Any]) -> Any:
    if not flat.keys() & {"const", "enum"} and (flat["untyped"] or flat["type"] == "boolean"):
        return {} if flat["untyped"] else True
    limits = {key: flat[key] for key in LIMITS & flat.keys()}
    values = plain_values(flat, "sample")
    fitting = (value for value in values if not limits or schema_errors(limits, value) == [])
    return next(fitting, "sample" if flat["type"] == "string" else 1)
