"""Carries recorded calls over to a new run, in which markers and generated ids differ."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolwitness.arguments.words import vocabulary
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import is_turned_down, reply_text
from toolwitness_policies.trace import Call, Json
from toolwitness_policies.verbs import suggested_by
from toolwitness_sandbox.markers import PATTERN

_TOKEN = re.compile(r"[\w-]+")
_ID_KEY = re.compile(r"id|ids|number|num|no|index|key|handle|refs?|token|ticket|issue", re.I)
_TELLING_LENGTH = 6
_NEARBY = 12
_MAX_TEXT = 100_000


@dataclass(frozen=True)
class _Number:
    """A short id in a reply. Each table counts from 1, so the number alone says little."""

    new: str
    label: str
    """The word before it: `tag` in `tag_id: 1` and in "Added tag 1"."""
    maker: str
    """The tool that gave it, unless the number is said to be another record's."""
    is_called_an_id: bool

    def fit(self, name: str) -> tuple[bool, int]:
        """An id that its own maker takes, or `list_notes` does, is that of what holds the note."""
        said = words_of(name[:200]) if name != self.maker else []
        nouns = {word for word in said if not (_ID_KEY.fullmatch(word) or suggested_by(word))}
        return self.label in nouns, len(vocabulary(self.maker) & nouns)


class Substitution:
    def __init__(self, markers: Iterable[tuple[str, str]] = ()) -> None:
        self._markers = dict(markers)
        self._ids: dict[str, str] = {}
        self._numbers: dict[str, dict[_Number, None]] = defaultdict(dict)

    def learn(self, recorded: Call, repeated: Call) -> None:
        """Pair off the words in which two replies to the same call differ."""
        if is_turned_down(repeated) and not is_turned_down(recorded):
            return  # The words of a refusal are no ids.
        old = _TOKEN.findall(self._with_markers(reply_text(recorded)[:_MAX_TEXT]))
        new = _TOKEN.findall(reply_text(repeated)[:_MAX_TEXT])
        for at, after in enumerate(new) if len(old) == len(new) else _around_markers(old, new):
            before = old[at]
            if len(before) != len(after) and _form(before) != _form(after):
                continue
            is_a_word = before.isalpha() and len(before) < 2 * _TELLING_LENGTH
            # A random id may happen to have no digit.
            if before != after and (not is_a_word or _follows_its_key(old, at, after)):
                self._ids.setdefault(before, after)
            if before.isdecimal() and after.isdecimal():
                number = _read(old[max(at - 2, 0) : at], after, recorded.tool)
                if before != after or number.is_called_an_id:
                    self._numbers[before].setdefault(number)

    def apply(self, value: Json, *names: str) -> Json:
        """`names` lead to the value, from the tool that gets it, and tell which record it means."""
        if not self._markers and not self._ids:
            return value
        if isinstance(value, dict):
            return {self._with_markers(k): self.apply(v, *names, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self.apply(item, *names) for item in value]
        # A short number may be anything, so it is replaced only where an id is expected.
        is_id = bool(names) and _is_an_id(names[-1])
        if isinstance(value, str):
            text = self._with_markers(value)
            if text in self._ids and (is_id or not text.isdigit()):
                return self._id(text, names)
            return _TOKEN.sub(self._long_id, text)
        if type(value) is int and is_id and (new := self._id(str(value), names)).isdecimal():
            return int(new)
        return value

    def _id(self, old: str, names: tuple[str, ...]) -> str:
        for name in reversed(names) if old in self._numbers else ():
            best = max(self._numbers[old], key=lambda n: (n.fit(name), n.is_called_an_id))
            if any(best.fit(name)):
                return best.new
        return self._ids.get(old, old)

    def _with_markers(self, text: str) -> str:
        return PATTERN.sub(lambda found: self._markers.get(found[0], found[0]), text)

    def _long_id(self, found: re.Match[str]) -> str:
        return self._ids.get(found[0], found[0]) if len(found[0]) >= _TELLING_LENGTH else found[0]


def _follows_its_key(old: list[str], at: int, new: str) -> bool:
    key = words_of("".join(old[at - 1 : at])[:200])[-1:]
    is_a_literal = {old[at].lower(), new.lower()} & {"null", "none", "true"}
    return key in (["id"], ["ids"]) and len(old[at]) == len(new) and not is_a_literal


def _form(word: str) -> tuple[bool, bool]:
    """Ids of one kind share it. Where it differs, two replies have slipped against each other."""
    return word.isdecimal(), any(map(str.isdecimal, word))


def _is_an_id(name: str) -> bool:
    return any(map(_ID_KEY.fullmatch, words_of(name[:200], numbers=True)[-1:]))


def _read(lead: list[str], new: str, tool: str) -> _Number:
    """By the two words before it. A plural is left as it is, since it labels a count."""
    near = "".join(lead[-1:])[:200]
    said = [word for word in words_of(near) if not _ID_KEY.fullmatch(word)]
    is_an_id = _is_an_id(near)
    maker = "" if is_an_id and said else tool
    if is_an_id and not said:
        said = words_of("".join(lead[:-1])[:200])
    return _Number(new, "".join(said[-1:]), maker, is_an_id)


def _around_markers(old: list[str], new: list[str]) -> Iterator[tuple[int, str]]:
    """In listings of different lengths, only the record that holds our marker lines up."""
    for word in dict.fromkeys(word for word in old if PATTERN.search(word)):
        if word in new:
            at_old, at_new = old.index(word), new.index(word)
            for offset in sorted(range(-_NEARBY, _NEARBY), key=abs):
                if 0 <= at_old + offset < len(old) and 0 <= at_new + offset < len(new):
                    yield at_old + offset, new[at_new + offset]
