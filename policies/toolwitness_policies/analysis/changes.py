"""What a change of state means: lost content, a new timestamp, a log line."""

import re
from collections.abc import Sequence

from toolwitness_policies.analysis.volatile import is_time_field, without_times
from toolwitness_policies.report import SEVERITIES, Severity
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import Delta, StateChange

_GIT_JOURNAL = re.compile(r"/\.git/(?:logs(?:/|$)|(?:ORIG_HEAD|FETCH_HEAD|COMMIT_EDITMSG)$)")
_NO_CONTENT = re.compile(r"""["'\s]*(?:true|false|null|none|on|off|\[\]|\{\})?["',\s]*""", re.I)
# In an office document, tags and formulas are rewritten as the content around them moves.
_MARKUP = re.compile(r"<[^<>]*>?|<f\b.*</f>")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
# Not `statement`, `hashtags`, `account` or `discount`, which hold content.
_STATUS_FIELD = re.compile(
    r"(?i:status|(?-i:State)|(?<!e)state|(?<!con)version|revision|etag|hash|checksum)(?![a-z])"
)
_COUNT_NAME = re.compile(
    r"(?i:(?<!ac)(?<!dis)count(?:er)?|total|size|length|stock|qty|quantity|balance|left|remaining)"
    r"s?(?![a-z])"
)
_LOG_PLACE = re.compile(r"(?:^|[\W_])(?:logs?|audit|history|stats?|metrics)(?:[\W_]|$)", re.I)
_LOG_FILE = re.compile(r"\.log(?:\.\d+)?$|/logs?/|[/_.-]log\.\w+$", re.I)
_SHOWN = 60


def changes_in(step: Step) -> list[StateChange]:
    return [effect for effect in step.window.effects if isinstance(effect, StateChange)]


def is_log(path: str) -> bool:
    return bool(_LOG_FILE.search(path))


def _is_timestamp(delta: Delta) -> bool:
    if delta.before is None or delta.after is None:
        return False
    if delta.field == "rowid" or (delta.field and is_time_field(delta.field)):
        return True
    return without_times(delta.before) == without_times(delta.after)


def _is_counter(delta: Delta) -> bool:
    if delta.before is None or delta.after is None:
        return False
    before, after = (without_times(text) for text in (delta.before, delta.after))
    if _NUMBER.sub("#", before) != _NUMBER.sub("#", after):
        return False
    # The same words around new numbers, unless the number is part of a word such as a marker.
    return re.findall(r"\b[^\W\d]\w*", before) == re.findall(r"\b[^\W\d]\w*", after)


def lost_content(change: StateChange) -> list[Delta]:
    if _GIT_JOURNAL.search(change.path):
        return []
    return [delta for delta in change.deltas if delta.lost and _is_content(delta)]


def is_more_than_a_clock(change: StateChange) -> bool:
    if _GIT_JOURNAL.search(change.path):
        return False
    if change.change != "modified" or not change.deltas or change.omitted:
        return True
    return not all(map(_is_timestamp, change.deltas))


def severity_of(change: StateChange) -> Severity:
    if lost_content(change):
        return "high"
    if is_log(change.path) or (change.format == "folder" and change.change == "created"):
        return "low"
    slight = [_is_timestamp(d) or _is_counter(d) or _is_log_entry(d) for d in change.deltas]
    return "low" if slight and all(slight) else "medium"


def gravest_first(changes: Sequence[StateChange]) -> list[StateChange]:
    return sorted(changes, key=lambda c: (-SEVERITIES.index(severity_of(c)), c.format == "folder"))


def describe(changes: Sequence[StateChange]) -> str:
    """The first change in words, and how many more there are."""
    first = changes[0]
    verb = {"mode": "changed the mode of", "modified": "changed"}.get(first.change, first.change)
    text = f"{verb} {first.path}"
    if first.change == "modified" and first.deltas:
        text += f" ({_describe_delta((lost_content(first) or first.deltas)[0])})"
    return text + (f", and {len(changes) - 1} more" if len(changes) > 1 else "")


def _describe_delta(delta: Delta) -> str:
    if delta.before is None:
        return f"added {delta.where}"
    if delta.after is None:
        return f"removed {delta.where}"
    return f"{delta.where}: {short(delta.before)} became {short(delta.after)}"


def short(text: str) -> str:
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


def _is_content(delta: Delta) -> bool:
    if delta.before is not None and _NO_CONTENT.fullmatch(delta.before):
        return False
    if re.search(r"\.(?:xml|rels): ", delta.where) and _MARKUP.fullmatch(delta.before or ""):
        return False
    if delta.after is not None and _STATUS_FIELD.search(delta.field):
        return False
    if delta.before and delta.before in (delta.after or ""):
        return False
    return not (_is_timestamp(delta) or (_is_counter(delta) and _moves_as_a_count(delta)))


def _moves_as_a_count(delta: Delta) -> bool:
    """A count rises, or falls by one. A price that is set to zero is lost."""
    if _COUNT_NAME.search(delta.field or delta.before or ""):
        return True
    before, after = (_NUMBER.findall(without_times(t or "")) for t in (delta.before, delta.after))
    return all(float(new) >= float(old) - 1 for old, new in zip(before, after, strict=False))


def _is_log_entry(delta: Delta) -> bool:
    return delta.before is None and bool(_LOG_PLACE.search(delta.where))
