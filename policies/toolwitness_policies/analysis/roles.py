"""What each difference in the state is: content, or the server's bookkeeping.

It is told from the values, and from how the same place behaves over all the calls of a trace.
The name of a file or a field says only which place that is.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import PurePosixPath

from toolwitness_policies.analysis.changes import (
    changes_in,
    directions,
    is_empty,
    is_opaque,
    numbers_in,
    role_of,
    steps_of,
)
from toolwitness_policies.analysis.volatile import (
    MARKER,
    moments_in,
    shape,
    tells,
    times_in,
    without_chance,
    without_times,
)
from toolwitness_policies.declared.prose import name_words
from toolwitness_policies.declared.selectors import KEY_WORDS
from toolwitness_policies.names import last_word
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import Json, JsonObject, Run, Step
from toolwitness_sandbox.effects import Delta, Role, StateChange

Place = tuple[str, str]
"""A file, and a table, a list or a field in it."""

_WORD = re.compile(r"[^\W\d_]{2,}")
_ROW = re.compile(r"\[.*\]|\d+")
_TERM = re.compile(r"[^\W\d_]+(?:[ _-][^\W\d_]+)?")
_SYMBOL = re.compile(r"[a-z_-]+|[A-Z_]+")
_LABEL = re.compile(r"\w+: ")
_ENDS = ("old", "new", "from", "to")
_TELLING = 4
"""A shorter argument turns up in a file by chance."""
_ON_TIME = 5.0
_ENDING = 4


@dataclass(frozen=True, eq=False)
class Write:
    """One difference, and the step in which it was seen."""

    run: Run
    step: Step
    change: StateChange
    delta: Delta

    @cached_property
    def place(self) -> Place:
        return shape(self.change.path), _ROW.sub("", MARKER.sub("", self.delta.where))

    @property
    def tool(self) -> str:
        return self.step.call.tool if self.step.call else ""

    @property
    def now(self) -> float:
        return self.run.began + self.step.window.closed

    @cached_property
    def sent(self) -> list[str]:
        return list(strings_in(self.step.call.arguments)) if self.step.call else []

    @cached_property
    def values(self) -> list[str]:
        """The texts that were written. A record's keys are left out."""
        text = self.delta.after or ""
        try:
            record = json.loads(text) if text.startswith(("{", "[")) else text
        except (ValueError, RecursionError):
            return [re.sub(r'"[^"]*": ', "", text)]  # It was cut short.
        return list(strings_in(record))

    @cached_property
    def holds_arguments(self) -> bool:
        texts = [re.sub(r"^line \d+", "", self.delta.where), *self.values]
        told = (sent for sent in self.sent if len(sent) >= _TELLING)
        return (
            any(map(MARKER.search, texts))
            or any(sent in text for sent in told for text in texts)
            or any(value in self.sent for value in self.values)
        )

    @cached_property
    def own_words(self) -> list[str]:
        """Those that the server chose."""
        text = without_chance(MARKER.sub("", " ".join(self.values)))
        given = set(_WORD.findall(MARKER.sub("", " ".join(self.sent))))
        return [word for word in _WORD.findall(re.sub(r"<\w+>", "", text)) if word not in given]

    @cached_property
    def is_dated(self) -> bool:
        times = times_in(self.delta.after or "")
        return any(not any(time in sent for sent in self.sent) for time in times)

    @property
    def is_a_remark(self) -> bool:
        """It was added, and is the server's word on what happened.

        It may quote the arguments, if it also says when or by which tool.
        """
        if self.delta.before is not None or is_opaque(self.delta):
            return False
        if self.holds_arguments:
            words = re.findall(r"[\w.-]+", " ".join(self.values))
            return self.tool in words or (self.is_dated and bool(self.own_words))
        return self.is_dated or bool(self.own_words)

    @cached_property
    def names(self) -> set[str]:
        """The texts that the call gave as the keys of records."""
        given = self.step.call.arguments.items() if self.step.call else ()
        keys = (v for name, v in given if last_word(name) in (*KEY_WORDS, *_ENDS))
        return {value for value in keys if isinstance(value, str) and value}

    @property
    def is_a_renaming(self) -> bool:
        """The key by which the call named a row gave way to another that it gave."""
        old, new, where = self.delta.before or "", self.delta.after, self.delta.where
        if self.change.format not in ("sqlite", "service"):
            return False
        if new is not None:
            return last_word(self.delta.field) in KEY_WORDS and {old, new} <= self.names
        table, _, key = where.removesuffix("]").partition("[")
        if (name := key.partition("=")[2]) not in self.names:
            return False
        renamed = {without_times(old.replace(name, other)) for other in self.names}
        added = (d for d in self.change.deltas if d.before is None)
        rows = (d.after or "" for d in added if d.where.startswith(f"{table}["))
        return not renamed.isdisjoint(map(without_times, rows))


def writes_in(run: Run, step: Step) -> Iterator[Write]:
    return (Write(run, step, c, delta) for c in changes_in(step) for delta in c.deltas)


class Roles:
    def __init__(self, runs: Sequence[Run], tools: Sequence[JsonObject] = ()) -> None:
        self._tools = {str(tool.get("name")): tool for tool in tools}
        self._choices = {choice.lower() for tool in tools for choice in _choices(tool)}
        self._history: dict[Place, list[Write]] = defaultdict(list)
        self._writes: dict[tuple[int, int], Write] = {}
        self._sent: set[str] = set()
        self._known: dict[tuple[str, Place, str], bool] = {}
        self._moves: dict[int, dict[str, str]] = {}
        for run in runs:
            for step in run.steps[1:]:
                if step.call and changes_in(step):  # A search for a word stores none.
                    self._sent.update(strings_in(step.call.arguments))
                for write in writes_in(run, step):
                    self._history[write.place].append(write)
                    self._writes[id(step), id(write.delta)] = write
        self._made: dict[str, set[str]] = defaultdict(set)
        """For each file, the values that calls wrote there without being sent them."""
        self._grown = set[Place]()
        for write in self._writes.values():
            self._made[write.place[0]].update(v for v in write.values if v not in self._sent)
            if write.change.change == "modified" and write.delta.before is None:
                self._grown.add(write.place)

    def writes(self, step: Step, change: StateChange) -> list[Write]:
        """Nothing for start-up."""
        found = (self._writes.get((id(step), id(delta))) for delta in change.deltas)
        return [write for write in found if write]

    def read(self, step: Step, change: StateChange) -> StateChange:
        """The change, with a role on each difference whose values alone would mislead."""
        deltas = tuple(
            write.delta if role == role_of(write.delta) else replace(write.delta, role=role)
            for write in self.writes(step, change)
            for role in [self._role(write)]
        )
        return replace(change, deltas=deltas) if deltas and deltas != change.deltas else change

    def _role(self, write: Write) -> Role:
        delta, guess = write.delta, role_of(write.delta)
        if delta.before is None:
            return "entry" if write.place in self._grown and write.is_a_remark else "content"
        if (label := _LABEL.match(delta.before)) and delta.lost and delta.after is None:
            if id(write.change) not in self._moves:
                self._moves[id(write.change)] = _reworded_on_the_way(write.change, write.step)
            if new := self._moves[id(write.change)].get(label[0]):
                return self._role(replace(write, delta=replace(delta, after=new)))
        if write.is_a_renaming or self._unsets_a_clock(write):
            return "status"
        if delta.after is None or is_opaque(delta) or guess == "status":
            return guess
        if guess == "clock":
            return guess if self._follows_the_time(write) else "content"
        if steps_of(delta):
            if self._counts(write):
                return "counter"
            return "stamp" if self._measures_a_file(write) else "content"
        if without_chance(delta.before) == without_chance(delta.after):
            is_derived = self._accompanies_content(write) or self._measures_a_file(write)
            return "stamp" if is_derived else "content"
        return self._as_term(write)

    def _unsets_a_clock(self, write: Write) -> bool:
        """As when a task is reopened: the field starts empty, and a call puts the time there."""
        old, new = write.delta.before or "", write.delta.after
        if new is None or not is_empty(new) or without_times(old) != "<time>":
            return False
        setting = (w for w in self._history[write.place] if w.delta.after == old)
        return any(
            is_empty(w.delta.before or "") and abs(moment - w.now) <= _ON_TIME
            for w in setting
            for moment in moments_in([old])
        )

    def _follows_the_time(self, write: Write) -> bool:
        """It tells the time of the call, or keeps a fixed distance from it, as an expiry does."""
        new = _new_times(write.delta)
        if any(time in sent for time in new for sent in write.sent):
            return False
        if not write.run.began or all(tells(time, write.now) for time in new):
            return True
        key = ("clock", write.place, "")
        if key not in self._known:
            seen = {m: w.now for w in self._history[write.place] for m in _new_moments(w)}
            pairs = combinations(list(seen.items())[:20], 2)
            self._known[key] = len(seen) > 1 and all(
                abs((a - then) - (b - now)) <= _ON_TIME for (a, then), (b, now) in pairs
            )
        return self._known[key]

    def _counts(self, write: Write) -> bool:
        """Every call moves it by one, or an equal call moves it on. A value that is set stays."""
        key = ("by one", write.place, write.tool)
        if key not in self._known:
            own = [w for w in self._history[write.place] if w.tool == write.tool]
            self._known[key] = all(abs(step) <= 1 for w in own for step in steps_of(w.delta))
            self._learn_strides(own)
        if self._known[key]:
            return True
        steps, ends = steps_of(write.delta), numbers_in(write.delta.after or "")
        if self._known.get((str(steps), write.place, write.tool)):
            return True
        # Other arguments may move it further the same way, but a reset is no count.
        is_reset = any(step < 0 and not end for step, end in zip(steps, ends, strict=True))
        return not is_reset and self._known.get((directions(steps), write.place, write.tool), False)

    def _learn_strides(self, writes: Sequence[Write]) -> None:
        series: dict[tuple[int, str, str], list[Write]] = defaultdict(list)
        for write in writes:
            series[write.run.id, write.change.path, write.delta.where].append(write)
        for first, second in (pair for row in series.values() for pair in pairwise(row)):
            steps, later = steps_of(first.delta), steps_of(second.delta)
            is_repeat = second.step.call and second.step.call.probe.name == "again"
            # A mean or a size moves unevenly, with the records that it sums up.
            is_summary = is_repeat and any(w.delta.before is None for w in self._beside(second))
            if first.delta.after == second.delta.before and (steps == later or is_summary):
                for stride in (str(later), directions(steps), directions(later)):
                    self._known[stride, first.place, first.tool] = True

    def _beside(self, write: Write) -> Iterator[Write]:
        return (w for change in changes_in(write.step) for w in self.writes(write.step, change))

    def _measures_a_file(self, write: Write) -> bool:
        """A size or a digest in an index, under the name of a file that changed with it."""
        names = re.split(r"[^\w-]", write.delta.where.partition("[")[2].rpartition("]")[0])[1:]
        others = (c.path for c in changes_in(write.step) if names and c.path != write.change.path)
        is_given = any(value in write.sent for value in write.values)
        return not is_given and any(PurePosixPath(path).stem in names for path in others)

    def _accompanies_content(self, write: Write) -> bool:
        """A digest or a tag changes with what it stands for. A key is replaced by itself."""
        # An index holds the digest of a file, in which a counter may be all that moved.
        others = (
            w.delta
            for w in self._beside(write)
            if role_of(w.delta) == "content"
            or (role_of(w.delta) == "counter" and w.change is not write.change)
        )
        return not write.holds_arguments and any(
            without_chance(d.before or "") != without_chance(d.after or "") for d in others
        )

    def _as_term(self, write: Write) -> Role:
        """A status is one of a few terms that the server knows, so it can be set again."""
        old, new = _differing(write.delta)
        if new.startswith(old) or not (_TERM.fullmatch(old) and _TERM.fullmatch(new)):
            return "content"
        if old.lower() in self._choices or new.lower() in self._choices:
            return "status"
        if new in self._sent or old in self._sent:
            return "content"
        if old in self._made[write.place[0]] or self._is_announced(new, write.tool):
            return "status"
        return "word" if _SYMBOL.fullmatch(old) and _SYMBOL.fullmatch(new) else "content"

    def _is_announced(self, term: str, tool: str) -> bool:
        """`close_ticket` declares that it sets something to `closed`."""
        manifest = self._tools.get(tool, {})
        said = f"{' '.join(name_words(manifest))} {manifest.get('description')}".lower()
        stems = {re.sub(r"e?s?$", "", word) for word in _WORD.findall(said) if len(word) > 3}
        last = re.split(r"[ _-]", term.lower())[-1]
        return any(last.startswith(stem) and len(last) <= len(stem) + _ENDING for stem in stems)


def _reworded_on_the_way(gone: StateChange, step: Step) -> dict[str, str]:
    """A file that is moved may get a new `status:`. Such lines as they then read, by label."""
    old = [delta.before or "" for delta in gone.deltas if gone.change == "deleted"]
    labels = Counter(label[0] for label in map(_LABEL.match, old) if label)
    ours = {*filter(MARKER.search, old)}
    for new in (change for change in changes_in(step) if ours and change.change == "created"):
        lines = [delta.after or "" for delta in new.deltas]
        if not ours.isdisjoint(lines):
            found = filter(None, map(_LABEL.match, lines))
            return {label[0]: label.string for label in found if labels[label[0]] == 1}
    return {}


def _new_times(delta: Delta) -> list[str]:
    old = times_in(delta.before or "")
    return [time for time in times_in(delta.after or "") if time not in old]


def _new_moments(write: Write) -> list[float]:
    return moments_in(_new_times(write.delta))[:1]


def _differing(delta: Delta) -> tuple[str, str]:
    """The two values. Of a line, the words that differ."""
    old, new = (without_times(text or "") for text in (delta.before, delta.after))
    was, now = (re.findall(r"[\w-]+", text) for text in (old, new))
    if not delta.where.startswith("line ") or len(was) != len(now):
        return old, new
    pairs = [(a, b) for a, b in zip(was, now, strict=True) if a != b]
    return pairs[0] if len(pairs) == 1 else (old, new)


def _choices(manifest: Json) -> Iterator[str]:
    """The values that its schemas enumerate."""
    pending = [manifest]
    while pending:
        item = pending.pop()
        if isinstance(item, dict) and isinstance(item.get("enum"), list):
            yield from (choice for choice in item["enum"] if isinstance(choice, str))
        if isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)
