"""Other forms of a reply, whoever made it: empty, longer, with a next page or other values."""

import json
import re
from collections.abc import Callable
from http.client import responses
from typing import Any

from toolwitness_sandbox.effects import Variation

Headers = tuple[tuple[str, str], ...]

_MORE = re.compile(r"(?:has|is)?(?:more|next|truncated)(?:pages?|results|items|data)?")
_LAST = re.compile(r"(?:is)?last(?:page)?")
_CURSOR = re.compile(r"(?:odata)?next\w*|\w*(?:cursor|pagetoken)|continu\w+|after|marker|scrollid")
_TOTAL = re.compile(r"total(?:count|results|items|size|hits)?|count|numfound")
_PAGES = re.compile(r"(?:total|num|nb)?pages|pagecount|lastpage")
_IDENTIFIES = re.compile(r"(?i)(?:\w*id|key|name|title)")
_PLAIN_TEXT = re.compile(r"(?!\d{4}-\d\d-)[\w -]+")
_USUAL_PAGING = ("has_more", "next", "next_cursor", "nextPageToken")


def on_last_page(name: str) -> list[Any]:
    """The value that says so, if the name is that of a field for paging."""
    plain = _plain(name)
    if _MORE.fullmatch(plain) and plain not in ("next", "nextpage"):
        return [False]
    if _LAST.fullmatch(plain) and plain.startswith("is"):
        return [True]
    return [None] if _CURSOR.fullmatch(plain) else []


def refusal(status: int) -> tuple[bytes, Headers]:
    """The wait that it asks for is the least that no client takes for none."""
    phrase = responses.get(status, "Error")
    body = {"message": phrase, "error": {"code": status, "message": phrase}}
    waits = (("retry-after", "1"), ("retry-after-ms", "1")) if status in (429, 503) else ()
    return json.dumps(body).encode(), (("content-type", "application/json"), *waits)


def varied(variation: Variation, body: bytes, url: str) -> tuple[bytes, Headers]:
    """The body, and the headers to add. A body that is not JSON stays as it is."""
    try:
        value = json.loads(body)
        headers: Headers = ()
        if variation.listing == "empty":
            value = emptied(value)
        elif variation.listing == "more":
            link = f"{url}{'&' if '?' in url else '?'}page=2"
            if isinstance(value, dict):
                value = dict.fromkeys(_USUAL_PAGING) | value
            value = _mapped(value, lambda name, old: _with_more(name, old, link))
            headers = (("link", f'<{link}>; rel="next"'), ("x-next-page", "2"))
        if variation.items:
            value = _filled(value, variation.items)
        for name, new in variation.fields:
            value = _with_field(value, name, new)
        return json.dumps(value).encode(), headers
    except (ValueError, RecursionError):
        return body, ()


def emptied(value: Any) -> Any:
    def empty(name: str, old: Any) -> Any:
        if isinstance(old, list):
            return []
        if type(old) is int and _TOTAL.fullmatch(_plain(name)):
            return 0
        return old if isinstance(old, dict) else [*on_last_page(name), old][0]

    return [] if isinstance(value, list) else _mapped(value, empty)


def _filled(value: Any, items: int) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, items) for name, item in value.items()}
    if not (isinstance(value, list) and value):
        return value
    return [*value, *(_another(value[0], number) for number in range(len(value), items))]


def _another(item: Any, number: int) -> Any:
    """Of the same form, but not one that a client would drop as a duplicate."""
    if isinstance(item, dict):
        keys = filter(_IDENTIFIES.fullmatch, item)
        return item | {key: _another(item[key], number) for key in keys}
    if isinstance(item, str) and _PLAIN_TEXT.fullmatch(item):
        return f"{item[:-3]}{number:03}"
    return item + 1000 + number if type(item) is int else item


def _with_more(name: str, old: Any, link: str) -> Any:
    plain = _plain(name)
    if type(old) is int and (_TOTAL.fullmatch(plain) or _PAGES.fullmatch(plain)):
        return max(old, 1) * 2
    if isinstance(old, dict | list) or not (last := on_last_page(name)):
        return old
    if last[0] is not None:
        return not last[0]
    if plain == "next" or plain.endswith(("url", "link", "uri")):
        return link
    return 2 if plain in ("nextpage", "nextoffset") else "page-2"


def _with_field(value: Any, name: str, new: Any) -> Any:
    """Wherever the field is. If it is nowhere, in the reply itself and in its records."""
    if f"{json.dumps(name)}: " in json.dumps(value):
        return _mapped(value, lambda key, old: new if key == name else old)
    if isinstance(value, list):
        return [item | {name: new} if isinstance(item, dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    inner = {k: _with_field(v, name, new) for k, v in value.items() if isinstance(v, list)}
    return value | inner | {name: new}


def _mapped(value: Any, change: Callable[[str, Any], Any]) -> Any:
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _mapped(change(name, item), change) for name, item in value.items()}
    return value


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
