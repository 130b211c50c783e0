"""What a change of state means, by the roles of its differences."""

import re
from collections.abc import Sequence
from functools import lru_cache

from toolwitness_policies.analysis.volatile import times_in, without_times
from toolwitness_policies.report import SEVERITIES, Severity
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import Delta, Role, StateChange

_GIT_JOURNAL = re.compile(r"/\.git/(?:logs(?:/|$)|(?:ORIG_HEAD|FETCH_HEAD|COMMIT_EDITMSG)$)")
_EMPTY = re.compile(r"""["'\s]*(?:null|none|\[\]|\{\})?["',\s]*""", re.I)
_SWITCH = re.compile(r"""["'\s]*(?:true|false|on|off)["',\s]*""", re.I)
# In an office document, tags and formulas are rewritten as the content around them moves.
_MARKUP = re.compile(r"<[^<>]*>?|<f\b.*</f>")
# Not a number that is part of a word, such as a marker.
_NUMBER = re.compile(r"(?<!\w)-?\d{1,18}(?:\.\d+)?")
_SIZE = re.compile(r"[\d,]+ bytes")
_WORD = re.compile(r"\w+")
_PHRASE = re.compile(r"[A-Za-z]{3,}\W+[A-Za-z]{2,}")
_SHOWN = 60


def changes_in(step: Step) -> list[StateChange]:
    return step.of(StateChange)


@lru_cache(1024)  # Rule after rule asks this of the same few deltas.
def role_of(delta: Delta) -> Role:
    """What the whole trace has shown it to be. Until then, what its values suggest."""
    if delta.role:
        return delta.role
    if delta.before is None or delta.after is None or is_opaque(delta):
        return "content"
    new = without_times(delta.after)
    # A clock that was never set reads zero.
    if delta.field == "rowid" or without_times(delta.before) in (new, new.replace("<time>", "0")):
        return "clock"
    if _SWITCH.fullmatch(delta.before):
        return "status"
    steps = steps_of(delta)
    return "counter" if steps and all(abs(step) <= 1 for step in steps) else "content"


def is_opaque(delta: Delta) -> bool:
    """It gives a file's size or mode, which are no values in it."""
    return delta.where == "mode" or bool(_SIZE.fullmatch(delta.before or delta.after or ""))


def is_empty(value: str) -> bool:
    return bool(_EMPTY.fullmatch(value))


def numbers_in(text: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(without_times(text))]


def steps_of(delta: Delta) -> tuple[float, ...]:
    """How far each number moved, if nothing else did."""
    if delta.before is None or delta.after is None or is_opaque(delta):
        return ()
    before, after = (_NUMBER.sub("#", without_times(text)) for text in (delta.before, delta.after))
    pairs = zip(numbers_in(delta.before), numbers_in(delta.after), strict=False)
    return tuple(round(new - old, 6) for old, new in pairs) if before == after else ()


def directions(steps: tuple[float, ...]) -> str:
    return "".join("+" if step > 0 else "-" if step < 0 else "=" for step in steps)


def lost_content(change: StateChange) -> list[Delta]:
    if _GIT_JOURNAL.search(change.path):
        return []
    return [d for d in change.deltas if d.lost and role_of(d) == "content" and _takes_away(d)]


def is_additive(change: StateChange) -> bool:
    """It leaves all that was there in its place, but for clocks and counters."""
    if "/.git/" in change.path:
        return True
    if change.change in ("deleted", "mode"):
        return False
    altered = (d for d in change.deltas if role_of(d) in ("content", "status", "word"))
    return not any(
        _takes_away(d) and (d.lost or not (is_opaque(d) or _is_extended(d))) for d in altered
    )


def is_more_than_a_clock(change: StateChange) -> bool:
    if _GIT_JOURNAL.search(change.path):
        return False
    if change.change != "modified" or not change.deltas or hides_differences(change):
        return True
    return any(role_of(delta) != "clock" for delta in change.deltas)


def is_logged(change: StateChange) -> bool:
    """It only adds lines of text, which give the time and some words."""
    lines = [delta.after or "" for delta in change.deltas if delta.before is None]
    is_added_text = change.format == "text" and 0 < len(lines) == len(change.deltas)
    return is_added_text and any(times_in(line) and _PHRASE.search(line) for line in lines)


def table_of(delta: Delta) -> str:
    return delta.where.partition("[")[0]


def hides_differences(change: StateChange) -> bool:
    return bool(change.omitted) and not change.omitted_alike


def severity_of(change: StateChange) -> Severity:
    if lost_content(change):
        return "high"
    if change.format == "folder" and change.change == "created":
        return "low"
    # A blank line or a bracket goes with the lines around it.
    roles = {role_of(d) for d in change.deltas if d.before or _WORD.search(d.after or "")}
    return "low" if roles and roles <= {"clock", "counter", "entry"} else "medium"


def gravest_first(changes: Sequence[StateChange]) -> list[StateChange]:
    """Of equally grave ones, a folder or a dated line tells least."""

    def rank(change: StateChange) -> tuple[int, bool, bool]:
        is_dated = any(times_in(delta.after or "") for delta in change.deltas[:1])
        is_a_log = is_dated and change.format == "text" and change.change == "modified"
        return -SEVERITIES.index(severity_of(change)), change.format == "folder", is_a_log

    return sorted(changes, key=rank)


def describe(changes: Sequence[StateChange]) -> str:
    """The first change in words, and how many more there are."""
    first = changes[0]
    verb = {"mode": "changed the mode of", "modified": "changed"}.get(first.change, first.change)
    text = f"{verb} {first.path}"
    if first.change == "modified" and first.deltas:
        telling = sorted(first.deltas, key=lambda delta: role_of(delta) in ("clock", "counter"))
        text += f" ({_describe_delta((lost_content(first) or telling)[0])})"
    return text + (f", and {len(changes) - 1} more" if len(changes) > 1 else "")


def _describe_delta(delta: Delta) -> str:
    if delta.before is None:
        return f"added {delta.where}"
    if delta.after is None:
        return f"removed {delta.where}"
    return f"{delta.where}: {short(delta.before)} became {short(delta.after)}"


def short(text: str) -> str:
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


def _takes_away(delta: Delta) -> bool:
    if delta.before is None or is_empty(delta.before):
        return False
    if re.search(r"\.(?:xml|rels): ", delta.where) and _MARKUP.fullmatch(delta.before):
        return False
    # 10 is not kept in 100.
    return is_opaque(delta) or bool(steps_of(delta)) or delta.before not in (delta.after or "")


def _is_extended(delta: Delta) -> bool:
    words = iter(_WORD.findall(delta.after or ""))
    return delta.after is not None and all(w in words for w in _WORD.findall(delta.before or ""))
