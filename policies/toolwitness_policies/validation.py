"""Validation against a schema that a server wrote: nothing is fetched, and the work is bounded."""

import json
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, validators
from jsonschema.exceptions import SchemaError, ValidationError
from referencing import Registry

from toolwitness_policies.trace import Json, JsonObject

_MAX_SCHEMA = 1 << 20
_MAX_NODES = 3000
_MAX_STEPS = 60_000
_MAX_ERRORS = 20
_MAX_PATTERN = 4000
_MAX_REPEATS = 50_000
_MAX_UNIQUE = 2000
_PATTERN_SECONDS = 0.5

_DEFINITIONS = ("$defs", "definitions")
_MAPS = ("properties", "patternProperties", "dependentSchemas", *_DEFINITIONS)
_APPLICATORS = (
    "items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedItems",
    "unevaluatedProperties", "propertyNames", "contains", "allOf", "anyOf", "oneOf", "not",
    "if", "then", "else",
)  # fmt: skip
_ANNOTATIONS = ("$schema", "title", "description", "examples", "default", "format", "deprecated")
_ASSERTIONS = (
    "type", "enum", "const", "required", "pattern", "minimum", "maximum", "exclusiveMinimum",
    "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems",
    "uniqueItems", "minProperties", "maxProperties", "dependentRequired", "dependencies", "not",
    "contains", "oneOf",
)  # fmt: skip

_steps_left: ContextVar[int] = ContextVar("steps_left")


class _TooCostly(Exception):
    pass


@dataclass(frozen=True)
class Breach:
    """One constraint that a value breaks."""

    path: tuple[str | int, ...]
    keyword: str
    message: str

    def __str__(self) -> str:
        return "".join(f"/{part}" for part in self.path) + ": " * bool(self.path) + self.message


def schema_errors(schema: Json, value: Json) -> list[str] | None:
    """What is wrong with the value, for a reader. None if the schema cannot be used."""
    found = breaches(schema, value)
    return None if found is None else [*map(str, found)]


def breaches(schema: Json, value: Json, *, part: Json = None) -> list[Breach] | None:
    """The first few broken constraints. None if the schema is invalid, remote or too costly.

    With `part`, the value is held against that subschema, whose references point into `schema`.
    """
    _steps_left.set(_MAX_STEPS)
    try:
        validator = _validator(json.dumps(schema))
        if validator is None:
            return None
        if part is not None:
            validator = validator.evolve(schema=_prepared(json.dumps(part))[0])
        errors = zip(range(_MAX_ERRORS), validator.iter_errors(value), strict=False)
        return [Breach(tuple(e.absolute_path), str(e.validator), _brief(e)) for _, e in errors]
    except Exception:  # A schema can make the library raise nearly anything.
        return None


def forbids_something(schema: Json) -> bool:
    """Whether an input schema rules out any object of arguments."""
    if not isinstance(schema, dict):
        return schema is False
    refers = '"$ref"' in json.dumps({k: v for k, v in schema.items() if k not in _DEFINITIONS})
    pending: list[Json] = [{key: value for key, value in schema.items() if key != "type"}]
    while pending:
        node = pending.pop()
        if node is False:
            return True
        if isinstance(node, dict):
            if any(_asserts(key, node[key]) for key in _ASSERTIONS if key in node):
                return True
            pending.extend(_subschemas(node, definitions=refers))
    return False


def _asserts(keyword: str, value: Json) -> bool:
    vacuous = ("required", "minLength", "minItems", "minProperties", "uniqueItems", "pattern")
    return bool(value) or keyword not in vacuous


def _subschemas(node: JsonObject, *, definitions: bool) -> Iterator[Json]:
    for key in _MAPS:
        if isinstance(node.get(key), dict) and (definitions or key not in _DEFINITIONS):
            yield from node[key].values()
    for key in _APPLICATORS:
        if key in node:
            yield from node[key] if isinstance(node[key], list) else [node[key]]


def _brief(error: ValidationError) -> str:
    message = error.message
    return message if len(message) <= 240 else f"{message[:110]} ... {message[-120:]}"


@lru_cache(maxsize=512)
def _compile(pattern: str) -> "regex.Pattern[str] | None":
    # The library unrolls counted repeats, so nested ones could fill the memory.
    groups = [int(count) or 1 for count in regex.findall(r"\)\{(\d{1,12})", pattern)]
    atoms = [int(count) or 1 for count in regex.findall(r"[^)]\{(\d{1,12})", pattern)]
    if len(pattern) > _MAX_PATTERN or math.prod(groups) * max(atoms, default=1) > _MAX_REPEATS:
        return None
    try:
        return regex.compile(pattern.replace("[^]", r"[\s\S]"))
    except (regex.error, RecursionError, ValueError, OverflowError):
        return None


@lru_cache(maxsize=1024)
def _validator(text: str) -> Any:
    # The library matches patterns without a time limit where these two keywords meet.
    unbounded = '"unevaluatedProperties"' in text and '"patternProperties"' in text
    if len(text) > _MAX_SCHEMA or text.count("{") > _MAX_NODES or unbounded:
        return None
    schema, declared = _prepared(text)
    for dialect in dict.fromkeys(
        (declared, Draft202012Validator, Draft7Validator, Draft4Validator)
    ):
        try:
            dialect.check_schema(schema, format_checker=None)  # type: ignore[arg-type]
        except SchemaError:
            continue
        return _bounded(dialect)(schema, registry=Registry())
    return None


def _prepared(text: str) -> tuple[Json, Any]:
    """A copy of the schema that is safe to use, and the dialect that it names."""
    named: list[str] = []

    def without_dialect(node: JsonObject) -> JsonObject:
        # Any `$schema` left in place would switch to the library's own, unbounded class.
        if isinstance(node.get("$schema"), str):
            named.append(node.pop("$schema"))
        return node

    schema = json.loads(text, object_hook=without_dialect)
    outermost = {"$schema": named[-1]} if named else {}
    _normalise(schema)
    return schema, validators.validator_for(outermost, default=Draft202012Validator)


def _normalise(schema: Json) -> None:
    """Drop annotations, whose mistakes should not void a schema, and apply OpenAPI's `nullable`."""
    pending = [schema]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict):
            continue
        for key in _ANNOTATIONS:
            node.pop(key, None)
        if node.get("nullable") is True and isinstance(node.get("type"), str):
            node["type"] = list(dict.fromkeys((node["type"], "null")))
        pending.extend(_subschemas(node, definitions=True))


@lru_cache
def _bounded(dialect: Any) -> Any:
    keywords = {
        **dialect.VALIDATORS,
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    counted = {name: _counted(name, check) for name, check in keywords.items()}
    return validators.extend(dialect, counted)  # type: ignore[no-untyped-call]


def _counted(name: str, check: Callable[..., Any]) -> Callable[..., Any]:
    def counted(validator: Any, constraint: Json, value: Json, schema: Json) -> Any:
        left = _steps_left.get() - 1
        quadratic = name == "uniqueItems" and isinstance(value, list) and len(value) > _MAX_UNIQUE
        if left < 0 or quadratic:
            raise _TooCostly
        _steps_left.set(left)
        return check(validator, constraint, value, schema)

    return counted


def _matches(pattern: str, text: str) -> bool:
    """Raises _TooCostly or TimeoutError, either of which makes the schema unusable."""
    if (compiled := _compile(pattern)) is None:
        raise _TooCostly
    return bool(compiled.search(text, timeout=_PATTERN_SECONDS))


def _multiple_of(
    validator: Any, step: float, value: Json, schema: Json
) -> Iterator[ValidationError]:
    # In binary floating point, 19.99 is no multiple of 0.01.
    for error in Draft202012Validator.VALIDATORS["multipleOf"](validator, step, value, schema):
        if Fraction(str(value)) % Fraction(str(step)):
            yield error


def _pattern(_: Any, pattern: str, value: Json, __: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, patterns: JsonObject, value: Json, _: Json
) -> Iterator[ValidationError]:
    for pattern, subschema in patterns.items():
        for key in value if isinstance(value, dict) else ():
            if _matches(pattern, key):
                yield from validator.descend(value[key], subschema, path=key, schema_path=pattern)


def _additional_properties(
    validator: Any, subschema: Json, value: Json, schema: JsonObject
) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        patterns = schema.get("patternProperties", {})
        if key in schema.get("properties", {}) or any(_matches(p, key) for p in patterns):
            continue
        if subschema is False:
            yield ValidationError(f"the property {key!r} is not allowed")
        else:
            yield from validator.descend(value[key], subschema, path=key)
