"""Tests of a value's shape. Each says what is wrong in words that follow the value's name."""

import base64
import re
from collections.abc import Callable
from datetime import datetime

from toolwitness.grade.recording import Recording, dig
from toolwitness.grade.rules.sources import show
from toolwitness.grade.rules.table import R2503, R2506, Test
from toolwitness_policies.trace import Json

_URI_CHARACTER = r"(?:[\w\-.~:/?#\[\]@!$&'()*+,;=]|%[0-9A-Fa-f]{2})"
_URI = re.compile(rf"[A-Za-z][A-Za-z0-9+.-]*:{_URI_CHARACTER}*", re.ASCII)
_VARIABLE = r"(?:\w|%[0-9A-Fa-f]{2})(?:\.?(?:\w|%[0-9A-Fa-f]{2}))*(?::[1-9]\d{0,3}|\*)?"
_TEMPLATE = re.compile(
    rf"(?:{_URI_CHARACTER}|[^\x00-\x7f]|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*", re.ASCII
)
_MIME = re.compile(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+(?:\s*;.*)?", re.ASCII)
_BLOCK_SINCE = {"text": "", "image": "", "resource": "", "audio": R2503, "resource_link": R2506}


def be(wanted: str, holds: Callable[[Json], object]) -> Test:
    return lambda value: bool(holds(value)) or f"is {show(value)}, not {wanted}"


def matching(wanted: str, pattern: re.Pattern[str]) -> Test:
    return be(wanted, lambda value: isinstance(value, str) and pattern.fullmatch(value))


def one_of(*choices: Json) -> Test:
    return be(" or ".join(map(show, choices)), lambda value: value in choices)


def all_of(*tests: Test) -> Test:
    return lambda value: next((a for test in tests if isinstance(a := test(value), str)), True)


def having(required: dict[str, Test] | None = None, /, **optional: Test) -> Test:
    def test(value: Json) -> object:
        if not isinstance(value, dict):
            return OBJECT(value)
        for key, inner in {**optional, **(required or {})}.items():
            if key in value and isinstance(problem := inner(value[key]), str):
                return f"has `{key}`, which {problem}"
            if key not in value and key in (required or {}):
                return f"lacks `{key}`"
        return True

    return test


def array_of(inner: Test) -> Test:
    def test(value: Json) -> object:
        if not isinstance(value, list):
            return ARRAY(value)
        problems = (problem for item in value if isinstance(problem := inner(item), str))
        return next((f"has an entry that {problem}" for problem in problems), True)

    return test


def is_integer(value: Json) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def decoded(value: Json) -> bytes | None:
    try:
        return base64.b64decode(value, validate=True) if isinstance(value, str) else None
    except ValueError:
        return None


def _is_timestamp(value: Json) -> bool:
    try:
        return isinstance(value, str) and bool(datetime.fromisoformat(value))
    except ValueError:
        return False


ANYTHING = be("anything", lambda _: True)
STRING = be("a string", lambda value: isinstance(value, str))
BOOLEAN = be("a boolean", lambda value: isinstance(value, bool))
INTEGER = be("an integer", is_integer)
NUMBER = be("a number", lambda value: type(value) in (int, float))
OBJECT = be("an object", lambda value: isinstance(value, dict))
ARRAY = be("an array", lambda value: isinstance(value, list))
BASE64 = be("base64", lambda value: decoded(value) is not None)
TIMESTAMP = be("an ISO 8601 timestamp", _is_timestamp)
URI = matching("a URI", _URI)
URI_TEMPLATE = matching("a URI template", _TEMPLATE)
MIME_TYPE = matching("a MIME type", _MIME)
ROLE = one_of("user", "assistant")

NAMED = having({"name": STRING}, title=STRING, description=STRING)
MEDIA = having({"data": BASE64, "mimeType": MIME_TYPE})
CACHE_HINTS = having(
    {
        "ttlMs": be("an integer of 0 or more", lambda value: is_integer(value) and value >= 0),
        "cacheScope": one_of("public", "private"),
    }
)
CONTENTS = all_of(
    having({"uri": STRING}, mimeType=STRING, text=STRING, blob=STRING),
    lambda value: "text" in value or "blob" in value or "has neither `text` nor `blob`",
)


def from_later_revision(block: Json, recording: Recording) -> bool:
    return _BLOCK_SINCE.get(str(dig(block, "type")), "") > recording.revision


def known_block(block: Json, recording: Recording) -> object:
    kind = dig(block, "type")
    if from_later_revision(block, recording):
        return f"is of type {show(kind)}, which came only with {_BLOCK_SINCE[kind]}"
    fields = {"text": STRING} if kind == "text" else {}
    known = be("a content type", lambda value: isinstance(value, str) and value in _BLOCK_SINCE)
    return having({"type": known, **fields})(block)
