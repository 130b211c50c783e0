"""Reads any part of a schema as a short list of plain alternatives.

An alternative has one `type`, and no `$ref`, `allOf`, `anyOf`, `oneOf` or `if`. It is `untyped` if
that type is only a guess. It guides the making of values: the validator has the last word on each.
"""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from toolwitness_policies.pointer import get_at
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_policies.validation import breaches

_MAX_ALTERNATIVES = 16
_MAX_DEPTH = 24
_MAX_VISITS = 600

_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
LIMITS = {*_LOWER, *_UPPER, "multipleOf", "pattern"}
_SHAPES: dict[str, Any] = {
    **dict.fromkeys((*_LOWER, *_UPPER, "multipleOf"), int | float),
    **dict.fromkeys(("description", "title", "pattern", "format", "contentEncoding"), str),
    **dict.fromkeys(("enum", "required", "examples", "prefixItems"), list),
    **dict.fromkeys(("properties", "patternProperties", "dependentRequired"), dict),
    **dict.fromkeys(("items", "additionalProperties", "propertyNames", "contains"), dict | bool),
    **dict.fromkeys(("const", "default", "not", "uniqueItems", "nullable"), object),
}
_IMPLIED = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems", "minItems", "contains"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}


def type_of(value: Json) -> str:
    kinds = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
    return "null" if value is None else kinds.get(type(value), "object")


def item_schema(array: JsonObject, index: int) -> Json:
    prefix = array.get("prefixItems", [])
    return prefix[index] if index < len(prefix) else array.get("items", True)


def property_schema(record: JsonObject, name: str) -> Json:
    return record.get("properties", {}).get(name, record.get("additionalProperties", True))


class Reader:
    def __init__(self, root: Json) -> None:
        self.root = root if isinstance(root, dict) else {}
        self.usable = breaches(self.root, {}) is not None
        """False once the validator has given up on the schema. Every value fits it then."""
        self._known: dict[int, tuple[Json, list[JsonObject]]] = {}
        self._visits = 0

    def fits(self, node: Json, value: Json) -> bool:
        part = None if node is self.root else node
        found = breaches(self.root, value, part=part) if self.usable else None
        self.usable = found is not None
        return not found

    def alternatives(self, node: Json) -> list[JsonObject]:
        """Null comes last. The same node always gives the same objects."""
        if id(node) not in self._known:
            self._visits = 0
            typed = [one for flat in self.expand(node, 0) for one in _by_type(flat)]
            if node is self.root:
                typed = [{**one, "type": "object"} for one in typed]
            typed.sort(key=lambda one: one["type"] == "null")
            self._known[id(node)] = (node, typed[:_MAX_ALTERNATIVES])
        return self._known[id(node)][1]

    def alternative_for(self, node: Json, value: Json) -> JsonObject | None:
        """The alternative that the value is an instance of."""
        kinds = {type_of(value), "number" if type_of(value) == "integer" else ""}
        alike = [one for one in self.alternatives(node) if one["type"] in kinds]
        if len(alike) > 1:
            alike = [one for one in alike if self.fits(one, value)] or alike
        return alike[0] if alike else None

    def expand(self, node: Json, depth: int) -> list[JsonObject]:
        """The alternatives before they are split by type."""
        self._visits += 1
        if node is False or depth > _MAX_DEPTH or self._visits > _MAX_VISITS:
            return []
        if not isinstance(node, dict):
            return [{}]
        merged = [_own_keywords(node)]
        for options in self._choices(node):
            flats = [flat for option in options for flat in self.expand(option, depth + 1)]
            pairs = (_merge(a, b) for a in merged for b in flats[:_MAX_ALTERNATIVES])
            merged = [pair for pair in pairs if pair is not None][:_MAX_ALTERNATIVES]
        return merged

    def _choices(self, node: JsonObject) -> list[list[Json]]:
        """Lists of subschemas. A value must satisfy one from each list."""
        choices = [[self.resolve(node["$ref"])]] if isinstance(node.get("$ref"), str) else []
        if isinstance(node.get("allOf"), list):
            choices += [[part] for part in node["allOf"][:_MAX_VISITS]]
        choices += [node[key] for key in ("anyOf", "oneOf") if isinstance(node.get(key), list)]
        if "if" in node:
            met = {"allOf": [node["if"], node.get("then", True)]}
            choices.append([met, node.get("else", True)])
        return choices

    def resolve(self, reference: str) -> Json:
        if reference == "#" or reference.startswith("#/"):
            try:
                return get_at(self.root, unquote(reference[1:]))
            except LookupError:
                return True
        for section in (self.root.get("$defs"), self.root.get("definitions")):
            for node in section.values() if isinstance(section, dict) else ():
                names = (node.get("$id"), f"#{node.get('$anchor')}") if type(node) is dict else ()
                if reference in names:
                    return node
        return True


def _own_keywords(node: JsonObject) -> JsonObject:
    """The well-formed keywords of a node, in their 2020-12 spelling."""
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", True)
    if "example" in node:
        node.setdefault("examples", [node["example"]])
    node.setdefault("dependentRequired", node.get("dependencies"))
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(exclusive) is True:
            node[exclusive] = node.pop(bound, None)
    own = {k: v for k, v in node.items() if k in _SHAPES and isinstance(v, _SHAPES[k])}
    for key in (*_LOWER, *_UPPER, "multipleOf"):
        if key in own and (isinstance(own[key], bool) or not abs(own[key]) < 1e300):
            del own[key]
    if own.get("multipleOf", 1) <= 0:
        del own["multipleOf"]
    if "required" in own:
        own["required"] = _names(own["required"])
    if "dependentRequired" in own:
        own["dependentRequired"] = {k: _names(v) for k, v in own["dependentRequired"].items()}
    named = node.get("type")
    if types := [t for t in (named if isinstance(named, list) else [named]) if t in _TYPES]:
        own["type"] = types
    return own


def _names(names: Json) -> list[str]:
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _both(a: Json, b: Json) -> Json:
    return a if a == b else {"allOf": [a, b]}


def _common_types(a: list[str], b: list[str]) -> list[str]:
    def allows(types: list[str], kind: str) -> bool:
        return kind in types or (kind == "integer" and "number" in types)

    return [kind for kind in dict.fromkeys(a + b) if allows(a, kind) and allows(b, kind)]


_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(_LOWER, max),
    **dict.fromkeys(_UPPER, min),
    **dict.fromkeys(("items", "additionalProperties"), _both),
    "type": _common_types,
    "enum": lambda a, b: [value for value in a[:1000] if value in b],
    "required": lambda a, b: list(dict.fromkeys(a + b)),
    "multipleOf": lambda a, b: math.lcm(a, b) if type(a) is type(b) is int else max(a, b),
    "dependentRequired": lambda a, b: {k: a.get(k, []) + b.get(k, []) for k in a | b},
    "properties": lambda a, b: {k: _both(a.get(k, v), v) for k, v in (a | b).items()},
}


def _merge(a: JsonObject, b: JsonObject) -> JsonObject | None:
    """None if no value can satisfy both."""
    merged = {**b, **a}
    for key in _COMBINE.keys() & a.keys() & b.keys():
        merged[key] = _COMBINE[key](a[key], b[key])
    return None if [] in (merged.get("type"), merged.get("enum")) else merged


def _by_type(flat: JsonObject) -> list[JsonObject]:
    listed = [flat["const"]] if "const" in flat else flat.get("enum", [])
    types = flat.get("type") or list(dict.fromkeys(map(type_of, listed)))
    if types:
        return [{**flat, "type": kind, "untyped": "type" not in flat} for kind in types]
    implied = [kind for kind, keys in _IMPLIED.items() if any(key in flat for key in keys)]
    if not implied and flat.get("default") is not None:
        implied = [type_of(flat["default"])]
    return [{**flat, "type": (implied or ["string"])[0], "untyped": True}]
