"""A plausible reply from an OpenAPI schema.

Unlike arguments for a tool, a reply has every optional field: a client may read any of them.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.documents import mapping, sequence
from toolwitness.values.reader import LIMITS, own_keywords
from toolwitness.values.scalars import plain_values
from toolwitness_policies.pointer import get_at
from toolwitness_policies.validation import schema_errors

_MAX_DEPTH = 24
_MAX_VALUES = 2000
_MAX_ITEMS = 20
_NOTHING = object()
# A client that follows pages must come to an end.
_MORE_PAGES = re.compile(
    r"(?i)(has|is)_?(more|next|truncated).*|next(_?(page|cursor|token|link|url))*"
)


class References:
    """Follows `$ref` within one document. Nothing else is fetched or opened."""

    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        self._path = path
        self._document = document

    def follow(self, node: Any) -> dict[str, Any]:
        found = mapping(node)
        for _ in range(_MAX_DEPTH):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            beside = {key: value for key, value in found.items() if key != "$ref"}
            found = {**mapping(self._target(reference)), **beside}
        return {}

    def _target(self, reference: str) -> Any:
        if not reference.startswith("#"):
            raise UsageError(
                f"{self._path} refers to another document, {reference}.",
                "Bundle the description into one file, for example with `redocly bundle`.",
            )
        try:
            return get_at(self._document, unquote(reference))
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
        reference = mapping(node).get("$ref")
        self._room -= 1
        if (
            (reference and reference in trail)
            or len(trail) > _MAX_DEPTH
            or self._room < -_MAX_VALUES
        ):
            return _NOTHING
        trail += (reference,)
        schema = self._references.follow(node)
        for key in ("example", "const", "default"):
            if key in schema:
                return schema[key]
        if given := sequence(schema.get("examples")) or sequence(schema.get("enum")):
            return next((value for value in given if value is not None), None)
        choices = sequence(schema.get("oneOf")) or sequence(schema.get("anyOf"))
        parts = sequence(schema.get("allOf"))
        parts = parts + sorted(choices, key=lambda c: mapping(c).get("type") == "null")[:1]
        values = [self._value(part, trail) for part in parts]
        if not parts or "properties" in schema:
            values.append(self._plain(schema, trail))
        return _merge([value for value in values if value is not _NOTHING])

    def _plain(self, schema: dict[str, Any], trail: tuple[Any, ...]) -> Any:
        kinds = sequence(schema.get("type")) or [schema.get("type")]
        kind = next((kind for kind in kinds if kind != "null"), "null")
        if kind == "array" or "items" in schema:
            item = self._value(schema.get("items"), trail)
            count = schema.get("minItems")
            count = min(max(count, 1), _MAX_ITEMS) if isinstance(count, int) else 1
            self._room -= (count - 1) * len(str(item))
            return [] if item is _NOTHING or self._room < -_MAX_VALUES else [item] * count
        if kind in ("string", "integer", "number"):
            return _scalar(schema, kind)
        if kind in ("boolean", "null"):
            return True if kind == "boolean" else None
        return self._object(schema, trail)

    def _object(self, schema: dict[str, Any], trail: tuple[Any, ...]) -> dict[str, Any]:
        record = {}
        for name, field in mapping(schema.get("properties")).items():
            required = name in sequence(schema.get("required"))
            if mapping(field).get("writeOnly") is True or (self._room < 0 and not required):
                continue
            value = self._value(field, trail)
            if _MORE_PAGES.fullmatch(name):
                value = False if isinstance(value, bool) else _NOTHING
            if value is not _NOTHING or required:
                record[name] = None if value is _NOTHING else value
        return record


def _scalar(schema: dict[str, Any], kind: str) -> Any:
    limits = own_keywords({key: schema[key] for key in LIMITS & schema.keys()})
    flat = {**limits, "type": kind, "format": str(schema.get("format"))}
    values = plain_values(flat, "sample")
    fitting = (value for value in values if not limits or schema_errors(flat, value) == [])
    return next(fitting, "sample" if kind == "string" else 1)


def _merge(values: list[Any]) -> Any:
    if values and all(isinstance(value, dict) for value in values):
        return {key: item for value in values for key, item in value.items()}
    return next((value for value in values if not isinstance(value, dict)), _NOTHING)
