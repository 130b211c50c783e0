"""Answers to what a server asks of its client, so that no call hangs."""

import math
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import quote

from toolwitness_policies.trace import Json, JsonObject

_FORMATS = {
    "email": "user@example.test",
    "uri": "https://example.test/",
    "date": "2020-01-02",
    "date-time": "2020-01-02T03:04:05Z",
}
_MAX_LENGTH = 10_000


def answer(method: Json, params: Json, roots: Sequence[str] = ()) -> JsonObject | None:
    """The result for a server's request, or None if the method is not a client's."""
    params = params if isinstance(params, dict) else {}
    if method == "ping":
        return {}
    if method == "roots/list":
        return {"roots": [_root(path) for path in roots]}
    if method == "sampling/createMessage":
        content = {"type": "text", "text": "Done."}
        return {"role": "assistant", "content": content, "model": "none", "stopReason": "endTurn"}
    if method != "elicitation/create":
        return None
    if params.get("mode") == "url":
        return {"action": "accept"}
    return {"action": "accept", "content": _form(params.get("requestedSchema"))}


def response(request_id: Json, result: JsonObject | None) -> JsonObject:
    """The message that carries an `answer`."""
    refusal = {"error": {"code": -32601, "message": "Method not found"}}
    return {
        "jsonrpc": "2.0",
        "id": request_id,
        **(refusal if result is None else {"result": result}),
    }


def _root(path: str) -> JsonObject:
    return {"uri": "file://" + quote(path, errors="replace"), "name": PurePosixPath(path).name}


def _form(schema: Json) -> JsonObject:
    fields = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(fields, dict):
        return {}
    return {name: _value(field) for name, field in fields.items() if isinstance(field, dict)}


def _value(field: JsonObject) -> Json:
    """Elicitation allows only flat fields of a few types."""
    kind = field.get("type")
    if choices := _choices(field):
        return choices[0]
    if kind == "boolean":
        return True  # Mostly a confirmation, without which the tool does no work.
    if field.get("default") is not None:
        return field["default"]
    if kind in ("integer", "number"):
        return _number(field)
    if kind == "array":
        count = min(max(_limit(field, "minItems", 1), 1), _limit(field, "maxItems", _MAX_LENGTH))
        return _choices(field.get("items"))[:count]
    if isinstance(name := field.get("format"), str) and name in _FORMATS:
        return _FORMATS[name]
    text = "example".ljust(_limit(field, "minLength", 0), "x")
    return text[: _limit(field, "maxLength", _MAX_LENGTH)]


def _choices(field: Json) -> list[Json]:
    if not isinstance(field, dict):
        return []
    if "const" in field:
        return [field["const"]]
    if isinstance(listed := field.get("enum"), list):
        return listed
    titled = field.get("oneOf") or field.get("anyOf")
    options = titled if isinstance(titled, list) else []
    return [item["const"] for item in options if isinstance(item, dict) and "const" in item]


def _number(field: JsonObject) -> float:
    low, high = field.get("minimum"), field.get("maximum")
    whole = field.get("type") == "integer"
    if isinstance(low, int | float) and low > 1:
        return math.ceil(low) if whole else low
    if isinstance(high, int | float) and high < 1:
        return math.floor(high) if whole else high
    return 1


def _limit(field: JsonObject, key: str, default: int) -> int:
    value = field.get(key)
    return min(max(value, 0), _MAX_LENGTH) if isinstance(value, int) else default
