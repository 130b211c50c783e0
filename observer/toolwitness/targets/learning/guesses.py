"""Values for the fields of a reply, guessed from their names. The server corrects wrong guesses.

Text holds its field's name, so an error that quotes a value shows where it came from. Addresses
are on the host that was asked, so a server that follows one contacts no new host because of us.
"""

import re
from collections.abc import Iterable

from toolwitness_policies.analysis.made_up import SAMPLE
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_sandbox.network.variations import on_last_page

_MOMENT = "2024-01-15T09:30:00Z"
_KIND_BY_LAST_WORD = {
    word: kind
    for kind, words in {
        "id": "id gid uid sid",
        "uuid": "uuid guid",
        "datetime": "at on datetime time timestamp created updated modified published date",
        "url": "url uri href link permalink avatar image website homepage",
        "host": "host hostname",
        "email": "email",
        "integer": "count total size number num iid index page pages limit offset length width "
        "height year score rank amount price duration lat lon lng latitude longitude",
        "string": "name title description summary text label slug login username key type kind "
        "path sha hash snippet version language token symbol currency typename",
        "boolean": "ok success succeeded enabled active valid done",
        "status": "status state",
        "code": "code",
    }.items()
    for word in words.split()
}
_TROUBLE = re.compile(r"err(?:or)?(?:s|no|code|msg)?|warnings?|faults?|exception|fail(?:ures?|ed)")
_NOT_LISTS = re.compile(r".*(?:ss|us|is|ics)|stats|details|properties|settings|attributes|fields")
_FORMATS: dict[str, Json] = {
    "id": "1",
    "numeric": "1",
    "uuid": "00000000-0000-4000-8000-000000000001",
    "datetime": _MOMENT,
    "millis": "2024-01-15T09:30:00.000Z",
    "date": _MOMENT[:10],
    "email": "sample@upstream.example",
    "base64": "c2FtcGxl",
    "json": "{}",
    "status": "ok",
    "code": 200,
    "integer": 1,
    "boolean": True,
    "null": None,
}
_USUAL_FIELDS = "id name title description text url type status created_at updated_at"
_USUAL_LISTS = "items results records entries values value hits list members channels messages"

FEED = f"""<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom"><title>{SAMPLE}feed</title><id>1</id>
<entry><id>1</id><title>{SAMPLE}title</title><summary>{SAMPLE}summary</summary>
<updated>{_MOMENT}</updated><published>{_MOMENT}</published>
<author><name>{SAMPLE}name</name></author></entry></feed>
"""


def is_plural(name: str) -> bool:
    last = "".join(words_of(name)[-1:])
    is_list = last in ("list", "children", "people", "array")
    return is_list or (last.endswith("s") and len(last) > 2 and not _NOT_LISTS.fullmatch(last))


def means_trouble(name: str) -> bool:
    """A reply that has such a field is taken for a failure."""
    return any(map(_TROUBLE.fullmatch, words_of(name)))


def kind_named(name: str) -> str:
    """Empty if the name does not tell."""
    words = words_of(name) or [""]
    if words[0] in ("is", "has", "can") and words[1:]:
        return "boolean"
    return _KIND_BY_LAST_WORD.get(words[-1]) or ("array" if is_plural(name) else "")


def value_named(name: str, origin: str, unknown: str = "string") -> Json:
    """`unknown` is the kind to take where the name does not tell."""
    if last := on_last_page(name):
        return last[0]
    if means_trouble(name):
        return [] if is_plural(name) else 0 if name.lower().endswith(("code", "no")) else None
    return value_of(kind_named(name) or unknown, name, origin)


def value_of(kind: str, name: str, origin: str) -> Json:
    """A kind is a JSON type, or a format of text."""
    text = SAMPLE + re.sub(r"\W", "", name, flags=re.ASCII)[:40]
    if kind == "object":
        return record()
    if kind == "array":
        inner = kind_named(name.removesuffix("s"))
        plain = inner in ("id", "url", "email") or name.lower().endswith("names")
        item = value_of(inner if plain else "object", name, origin)
        return [] if means_trouble(name) else [item]
    if kind == "host":
        return origin.partition("://")[2] or text
    if kind == "url":
        return f"{origin}/{text}" + ".png" * bool({"image", "images", "avatar"} & {*words_of(name)})
    if kind == "string":
        named = kind_named(name)
        usual = value_of(named, name, origin) if named not in ("", "string", "array") else text
        return "" if on_last_page(name) else usual if isinstance(usual, str) else text
    if kind == "boolean":
        return [*on_last_page(name), not means_trouble(name)][0] or False
    return 0 if kind == "integer" and on_last_page(name) else _FORMATS.get(kind, text)


def record() -> JsonObject:
    """The least that is not empty: some code skips an empty object."""
    return {"name": f"{SAMPLE}name"}


def full_record(origin: str) -> JsonObject:
    return {name: value_named(name, origin) for name in _USUAL_FIELDS.split()}


def envelope(nouns: Iterable[str], item: JsonObject) -> JsonObject:
    """The record wherever a client may look for it, for when nothing tells where it does."""
    named: JsonObject = {}
    for noun in nouns:
        named |= {noun.removesuffix("s"): item, noun.removesuffix("s") + "s": [item]}
    lists = {name: [item] for name in _USUAL_LISTS.split()}
    flags = {"ok": True, "success": True, "total": 1, "count": 1}
    return {**named, **lists, **flags, "data": [item], "result": item, **item}
