"""Whether two replies are of one kind, by their form and not by what their words mean."""

import re
from dataclasses import dataclass
from typing import Literal

from toolwitness_policies.analysis.volatile import MARKER, remembered, without_chance
from toolwitness_policies.replies import media_in, reply_body, reply_text, strings_in
from toolwitness_policies.trace import Call, Json, JsonObject

Likeness = Literal["same", "near", "long", "other"]
"""`long` texts share nothing but that, as two documents may."""

_READ = 1500
_WORD = re.compile(r"[^\W\d_]+")
_NOT_PROSE = re.compile(r"[^\s\"']*/[^\s\"']*|[a-z]*\d[a-z\d]*")
_DOCUMENT_LINES = 3
_ENVELOPE_FIELDS = 3


@dataclass(frozen=True, eq=False)
class Gist:
    """A reply, without what it repeats of its call."""

    body: Json
    """A document, or the text."""
    media: frozenset[str]
    text: str
    """The start of the reply, less the arguments, clocks and random values."""
    echoes: bool
    words: tuple[str, ...]
    """Those of `text`, less its paths, numbers and identifiers."""
    sent: tuple[str, ...]

    @property
    def heading(self) -> tuple[str, ...]:
        """The words of its first line."""
        return _words(self.text.strip().partition("\n")[0])

    @property
    def is_long(self) -> bool:
        return sum(bool(line.strip()) for line in self.text.splitlines()) >= _DOCUMENT_LINES


def gist_of(call: Call) -> Gist:
    body = reply_body(call)
    values = {value for value in strings_in(call.arguments) if len(value) > 2}
    sent = tuple(sorted(values, key=lambda value: (-len(value), value)))
    whole = body if isinstance(body, str) and body else reply_text(call)
    bare = _without(whole, sent)
    text = without_chance(MARKER.sub(" ", bare))
    return Gist(body, media_in(call), text, bare != whole[:_READ], _words(text), sent)


def is_message(body: Json) -> bool:
    """Mere words, as they are or in an envelope with flags."""
    if not isinstance(body, dict):
        return isinstance(body, str)
    held = [value for value in body.values() if not isinstance(value, bool | None)]
    return len(held) < _ENVELOPE_FIELDS and all(map(is_message, held))


def likeness(reply: Gist, known: Gist) -> Likeness:
    """`other` takes new words, and none of the data that the known reply has."""
    if reply.media or known.media:
        return "same" if reply.media and known.media else "near" if reply.media else "other"
    if isinstance(reply.body, str) and isinstance(known.body, str):
        return _of_texts(reply, known)
    if isinstance(reply.body, str) or isinstance(known.body, str):
        holds_it = _share(set(known.words), set(reply.words)) > 0.5
        return "near" if holds_it or isinstance(reply.body, list) or not reply.words else "other"
    return _of_documents(reply.body, known.body, reply.sent + known.sent)


def _of_texts(reply: Gist, known: Gist) -> Likeness:
    ours, theirs = set(reply.words), set(known.words)
    if ours == theirs or min(_share(ours, theirs), _share(theirs, ours)) > 0.8:
        return "same"
    if reply.heading == known.heading and reply.heading[1:]:
        return "same"
    if not ours or _share(theirs, ours) > 0.5:
        return "near"
    return "long" if reply.is_long and known.is_long else "other"


def _of_documents(reply: Json, known: Json, sent: tuple[str, ...], depth: int = 0) -> Likeness:
    if isinstance(reply, list) and isinstance(known, list):
        if reply and known and isinstance(known[0], dict) and not reply[1:] and depth < 3:
            return _of_documents(reply[0], known[0], sent, depth + 1)
        return "same"
    new = _said(reply, sent) - _said(known, sent)
    if not (isinstance(reply, dict) and isinstance(known, dict)):
        return "other" if new and not isinstance(reply, list) else "near"
    ours, theirs = _fields(reply), _fields(known)
    for key in ours & theirs if depth < 3 else ():
        holds_data = reply[key] and known[key] and isinstance(known[key], dict | list)
        if holds_data and _of_documents(reply[key], known[key], sent, depth + 1) == "same":
            return "same"
    if any(isinstance(known[key], bool) and reply[key] != known[key] for key in ours & theirs):
        return "other" if new else "near"
    if ours == theirs:
        if new and is_message(known):
            return "near" if _share(_said(known, sent), _said(reply, sent)) >= 0.5 else "other"
        # So few fields may be a code and a message, which serve success and failure alike.
        return "near" if len(new) > 1 and len(ours) <= _ENVELOPE_FIELDS else "same"
    if not new or (theirs < ours and not is_message(known)):
        return "near"
    return "near" if len(ours & theirs) > _ENVELOPE_FIELDS else "other"


def _fields(document: JsonObject) -> set[str]:
    return {key for key, value in document.items() if value is not None}


def _said(document: Json, sent: tuple[str, ...]) -> set[str]:
    text = _without(" ".join(strings_in(document)), sent)
    return set(_words(without_chance(MARKER.sub(" ", text))))


def _without(text: str, sent: tuple[str, ...]) -> str:
    for value in sent[:50]:
        text = text.replace(value, " ")
    return text[:_READ]


@remembered
def _words(text: str) -> tuple[str, ...]:
    tokens = (token for token in text.lower().split() if len(token) < 200)
    return tuple(word for token in tokens for word in _WORD.findall(_NOT_PROSE.sub(" ", token)))


def _share(part: set[str], whole: set[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0
