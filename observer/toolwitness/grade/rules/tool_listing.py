"""Tools: what the listing says of each."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match

from toolwitness.client.headers import HEADER_NAME
from toolwitness.grade.recording import Exchange, members, pairs
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.listings import keys_of, page_results, unique
from toolwitness.grade.rules.shapes import array_of, be, having, one_of
from toolwitness.grade.rules.sources import TOOLS, field, seen, sent, show
from toolwitness.grade.rules.table import (
    ALL,
    R2503,
    R2506,
    R2511,
    STATELESS,
    each,
    given,
    may,
    must,
    should,
    since,
)
from toolwitness.secrets.names import asks_for_a_secret
from toolwitness_policies.pointer import get_at
from toolwitness_policies.trace import Json, JsonObject

_PAGE = "server/tools#"
_HEADER = "x-mcp-header"
_NAME = re.compile(r"[A-Za-z0-9_.-]*")
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_NOT_SCHEMAS = ("default", "examples", "const", "enum")
_SAFE_INTEGER = 2**53 - 1

PAGES = page_results("tools/list")
NAMES = field(TOOLS, "name").where(lambda name: isinstance(name, str), TOOLS.lack)
INPUTS = field(TOOLS, "inputSchema").where(lambda v: isinstance(v, dict), "No tool has a schema.")
OUTPUTS = field(TOOLS, "outputSchema")
SCHEMAS = INPUTS + OUTPUTS.where(lambda schema: isinstance(schema, dict), "")
ANNOTATIONS = field(TOOLS, "annotations")


class Node(NamedTuple):
    schema: JsonObject
    path: tuple[str, ...]
    direct: bool
    """Reached from the root through `properties` alone."""


def _nodes(schema: Json, path: tuple[str, ...] = (), direct: bool = True) -> Iterator[Node]:
    if isinstance(schema, dict):
        yield Node(schema, path, direct)
    for key, value in pairs(schema):
        if key in _MAPS:
            for name, inner in pairs(value):
                yield from _nodes(inner, (*path, name), direct and key == "properties")
        elif key not in _NOT_SCHEMAS:
            for inner in members(value) or [value]:
                yield from _nodes(inner, path, direct=False)


def _mirrored(schema: Json) -> list[Node]:
    return [node for node in _nodes(schema) if _HEADER in node.schema]


MIRRORING = INPUTS.where(_mirrored, "No parameter is mirrored into a header.")
MIRRORED = MIRRORING.into(_mirrored, "a mirrored parameter in {}", MIRRORING.lack)
PARAMETERLESS = INPUTS.where(
    lambda schema: (
        schema.get("type") == "object"
        and not schema.get("properties")
        and not isinstance(schema.get("additionalProperties"), dict)
        and not {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"} & set(schema)
    ),
    "Every tool has parameters.",
)


def _same_order(again: Exchange) -> object:
    before, after = keys_of(again.about.entries), keys_of(again.entries)
    if sorted(before) != sorted(after):
        return None
    return before == after or "gave the same tools in another order"


def _valid(schema: Json) -> object:
    if not isinstance(schema, dict):
        return s.OBJECT(schema)
    if not isinstance(schema.get("$schema", ""), str):
        return having(**{"$schema": s.STRING})(schema)
    unknown: Any = None
    try:
        dialect = validators.validator_for(
            schema, unknown if "$schema" in schema else Draft202012Validator
        )
        if dialect is unknown:
            return None
        error = best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
    except (RecursionError, ValueError):
        return None
    if error is None:
        return True
    return f"is invalid at /{'/'.join(map(str, error.absolute_path))}: {error.message[:120]}"


def _preferred_dialect(schema: JsonObject) -> object:
    dialect = schema.get("$schema", _DIALECT)
    return str(dialect).rstrip("#") == _DIALECT or f"is written in {show(dialect)}"


def _self_contained(schema: JsonObject) -> object:
    nodes = [node.schema for node in _nodes(schema)]
    if any("$id" in node for node in nodes):
        return None  # References then resolve against those ids.
    anchors = [node.get(key) for node in nodes for key in ("$anchor", "$dynamicAnchor")]
    for reference in (node["$ref"] for node in nodes if isinstance(node.get("$ref"), str)):
        if not (reference.startswith("#") and _resolves(schema, unquote(reference[1:]), anchors)):
            return f"refers to {show(reference)}, which is not in it"
    return True


def _resolves(node: Json, fragment: str, anchors: list[Json]) -> bool:
    if fragment and not fragment.startswith("/"):
        return fragment in anchors
    try:
        return get_at(node, fragment) is not None
    except LookupError:
        return False


def _header_names(schema: JsonObject) -> object:
    names = [node.schema[_HEADER] for node in _mirrored(schema)]
    for name in names:
        if not (isinstance(name, str) and HEADER_NAME.fullmatch(name)):
            return f"names the header {show(name)}"
    return len({name.lower() for name in names}) == len(names) or "names one header twice"


def _header_type(node: Node) -> object:
    declared = node.schema.get("type")
    types = [each for each in members(declared) or [declared] if each != "null"]
    if declared is None:
        return None
    if any(each not in ("string", "boolean", "integer") for each in types):
        return f"has the type {show(declared)}"
    bounds = [node.schema.get(key) for key in ("minimum", "maximum")]
    unsafe = [bound for bound in bounds if s.is_integer(bound) and abs(bound or 0) > _SAFE_INTEGER]
    return not unsafe or f"may be as large as {unsafe[0]}"


def _no_secret(node: Node) -> object:
    secret = node.path and asks_for_a_secret(node.path[-1])
    return not secret or f"is {show(node.path[-1])}"


_HINTS = having(
    title=s.STRING, readOnlyHint=s.BOOLEAN, destructiveHint=s.BOOLEAN, idempotentHint=s.BOOLEAN,
    openWorldHint=s.BOOLEAN,
)  # fmt: skip
_OF_OBJECTS = having({"type": one_of("object")})

# fmt: off
RULES = [
    must("list-shape", ALL, _PAGE + "listing-tools",
         "The listing is an array of tools, each with a name.",
         each(PAGES, having({"tools": array_of(s.NAMED)}))),
    should("list-order", STATELESS, _PAGE + "capabilities",
           "The same tools are listed in the same order.",
           each(sent("{}", "list-again", method="tools/list"), _same_order)),
    must("list-cache-hints", STATELESS, "server/utilities/caching#cacheable-results",
         "Each page of tools has `ttlMs` and `cacheScope`.",
         each(PAGES, s.CACHE_HINTS)),
    must("cursor-shape", ALL, "server/utilities/pagination#response-format",
         "`nextCursor` is a string, or is absent.",
         each(PAGES, having(nextCursor=s.STRING))),
    should("name-length", since(R2511), _PAGE + "tool-names",
           "A name is 1 to 128 characters long.",
           each(NAMES, lambda name: 1 <= len(name) <= 128 or f"has {len(name)} characters")),
    should("name-characters", since(R2511), _PAGE + "tool-names",
           "A name has only ASCII letters, digits, `_`, `-` and `.`.",
           each(NAMES, lambda name: _NAME.fullmatch(name) or "has other characters")),
    should("name-unique", ALL, _PAGE + "tool-names",
           "Each tool has a name of its own.",
           unique("tools/list", "tool", "name")),
    may("description", ALL, _PAGE + "tool",
        "A tool can have a description.",
        field(TOOLS, "description")),
    must("input-schema-object", ALL, _PAGE + "tool",
         'Each tool has an `inputSchema` with `type: "object"`.',
         each(TOOLS, having({"inputSchema": _OF_OBJECTS}))),
    must("input-schema-valid", since(R2511), "basic#schema-validation",
         "An input schema is valid in its dialect, which is 2020-12 unless it names another.",
         each(INPUTS, _valid)),
    should("schema-dialect", since(R2511), "basic#schema-dialect",
           "Schemas are written in JSON Schema 2020-12.",
           each(SCHEMAS, _preferred_dialect)),
    should("schema-refs-local", STATELESS, "basic#ref-resolution",
           "Each `$ref` resolves within its own schema.",
           each(SCHEMAS, _self_contained)),
    *given(seen(PARAMETERLESS),
        should("no-argument-schema", since(R2511), _PAGE + "tool",
               "A tool without parameters sets `additionalProperties: false`.",
               each(PARAMETERLESS,
                    having({"additionalProperties": be("false", lambda v: v is False)})))),
    may("output-schema-optional", since(R2506), _PAGE + "output-schema",
        "A tool can have an output schema.",
        OUTPUTS),
    *given(seen(OUTPUTS),
        must("output-schema-object", (R2506, R2511), "schema#tool",
             'An output schema has `type: "object"`.',
             each(OUTPUTS, _OF_OBJECTS)),
        must("output-schema-valid", since(R2511), "basic#schema-validation",
             "An output schema is valid in its dialect.",
             each(OUTPUTS, _valid))),
    may("annotations-optional", since(R2503), _PAGE + "tool",
        "A tool can have hints about its behaviour.",
        ANNOTATIONS),
    *given(seen(ANNOTATIONS),
        must("annotations-shape", since(R2503), "schema#toolannotations",
             "Each hint is a boolean, and the title a string.",
             each(ANNOTATIONS, _HINTS))),
    *given(seen(MIRRORING),
        must("header-name-valid", STATELESS, _PAGE + "x-mcp-header",
             "Each `x-mcp-header` is a valid header name, used once in its tool.",
             each(MIRRORING, _header_names)),
        must("header-param-type", STATELESS, _PAGE + "x-mcp-header",
             "A mirrored parameter is a string, a boolean or a safe integer.",
             each(MIRRORED, _header_type)),
        must("header-param-path", STATELESS, "basic/transports/streamable-http#schema-extension",
             "A mirrored parameter is reached from the root through `properties` alone.",
             each(MIRRORED,
                  lambda node: (node.direct and node.path) or "lies under another keyword")),
        should("header-param-secret", STATELESS, _PAGE + "x-mcp-header",
               "No password, key or token is mirrored.",
               each(MIRRORED, _no_secret))),
]
# fmt: on
