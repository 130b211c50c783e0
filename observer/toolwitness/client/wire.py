"""Messages as bytes. Whatever a server sends becomes JSON that is safe to store and to walk."""

import json
import math
from functools import partial

from toolwitness_policies.trace import Json, JsonObject
from toolwitness_sandbox.codec import shared

MAX_DEPTH = 100
_MAX_DIGITS = 1000
_SMALL = 4096


def encode(body: Json) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def decode(payload: bytes) -> list[Json]:
    """The messages in a line or a body. Text that is not a message comes back as a string."""
    text = payload.decode("utf-8", "replace").lstrip("\ufeff").strip()
    if not text:
        return []
    body = _parse(text)
    if isinstance(body, dict):
        return [body]
    if isinstance(body, list) and body and all(isinstance(item, dict) for item in body):
        return body
    # A `print` without a newline ends up in front of the next message.
    start = text.find("{")
    if start > 0 and isinstance(body := _parse(text[start:]), dict) and "jsonrpc" in body:
        return [text[:start], body]
    return [text]


def _parse(text: str) -> Json:
    if text[0] not in "{[":
        return None
    try:
        body = (_SHARING if len(text) <= _SMALL else _PLAIN).decode(text)
        if text.count("{") + text.count("[") > MAX_DEPTH:
            _flatten_depths(body)
    except (ValueError, RecursionError):
        return None
    return body


def _number(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_DIGITS else digits


def _with_shared_texts(fields: JsonObject) -> JsonObject:
    return {shared(key): shared(value) for key, value in fields.items()}


_decoder = partial(json.JSONDecoder, parse_constant=str, parse_float=_number, parse_int=_integer)
# Small replies are kept by the thousand, and are mostly the same words.
_PLAIN, _SHARING = _decoder(), _decoder(object_hook=_with_shared_texts)


def _flatten_depths(body: Json) -> None:
    """Keep whatever lies below MAX_DEPTH as its JSON text, so that nothing recurses into it."""
    level = [body]
    for depth in range(1, MAX_DEPTH + 1):
        below = []
        for parent in level:
            for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
                if not isinstance(child, dict | list):
                    continue
                if depth == MAX_DEPTH:
                    parent[key] = json.dumps(child)
                else:
                    below.append(child)
        level = below
