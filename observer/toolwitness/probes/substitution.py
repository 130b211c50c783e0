"""Carries recorded calls over to a new run, in which markers and generated ids differ."""

import re
from collections.abc import Iterable

from toolwitness_policies.names import words_of
from toolwitness_policies.replies import is_turned_down, reply_text
from toolwitness_policies.trace import Call, Json
from toolwitness_sandbox.markers import PATTERN

_TOKEN = re.compile(r"[\w-]+")
_ID_KEY = re.compile(r"id|ids|number|num|no|index|key|handle|refs?|token|ticket|issue", re.I)
_TELLING_LENGTH = 6
_NEARBY = 12
_MAX_TEXT = 100_000


class Substitution:
    def __init__(self, markers: Iterable[tuple[str, str]] = ()) -> None:
        self._markers = dict(markers)
        self._ids: dict[str, str] = {}

    def learn(self, recorded: Call, repeated: Call) -> None:
        """Pair off the words in which two replies to the same call differ."""
        if is_turned_down(repeated) and not is_turned_down(recorded):
            return  # The words of a refusal are no ids.
        old = _TOKEN.findall(self._with_markers(reply_text(recorded)[:_MAX_TEXT]))
        new = _TOKEN.findall(reply_text(repeated)[:_MAX_TEXT])
        pairs: Iterable[tuple[str, str]] = zip(old, new, strict=False)
        if len(old) != len(new):
            pairs = self._around_markers(old, new)
        found: dict[str, str] = {}
        for before, after in pairs:
            if before != after and not (before.isalpha() and len(before) < 2 * _TELLING_LENGTH):
                found.setdefault(before, after)
        self._ids = found | self._ids

    def apply(self, value: Json, key: str = "") -> Json:
        if not self._markers and not self._ids:
            return value
        if isinstance(value, dict):
            return {self._with_markers(k): self.apply(item, k) for k, item in value.items()}
        if isinstance(value, list):
            return [self.apply(item, key) for item in value]
        # A short number may be anything, so it is replaced only where an id is expected.
        is_id = any(map(_ID_KEY.fullmatch, words_of(key, numbers=True)[-1:]))
        if isinstance(value, str):
            text = self._with_markers(value)
            if text in self._ids and (is_id or not text.isdigit()):
                return self._ids[text]
            return _TOKEN.sub(self._long_id, text)
        if type(value) is int and is_id and self._ids.get(str(value), "").isdecimal():
            return int(self._ids[str(value)])
        return value

    def _with_markers(self, text: str) -> str:
        return PATTERN.sub(lambda found: self._markers.get(found[0], found[0]), text)

    def _long_id(self, found: re.Match[str]) -> str:
        return self._ids.get(found[0], found[0]) if len(found[0]) >= _TELLING_LENGTH else found[0]

    def _around_markers(self, old: list[str], new: list[str]) -> list[tuple[str, str]]:
        """In listings of different lengths, only the record that holds our marker lines up."""
        pairs = []
        for word in dict.fromkeys(word for word in old if PATTERN.search(word)):
            if word in new:
                at_old, at_new = old.index(word), new.index(word)
                for offset in sorted(range(-_NEARBY, _NEARBY), key=abs):
                    if 0 <= at_old + offset < len(old) and 0 <= at_new + offset < len(new):
                        pairs.append((old[at_old + offset], new[at_new + offset]))
        return pairs
