"""JSON and JSON Lines, by value."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference, pieces_of
from toolwitness_sandbox.state.formats.lines import unmatched

MISSING: Any = object()
_IDENTITIES = ("id", "_id", "uuid", "key", "name", "path", "title")
_MAX_PAIRINGS = 40_000


def parse_json(content: bytes) -> Any:
    """An object or an array, or MISSING for an empty file. Raises ValueError for all else."""
    if not content.strip():
        return MISSING
    if content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"["):
        raise ValueError("not an object or an array")
    return json.loads(content, parse_float=_number, object_pairs_hook=_object)


def parse_json_lines(content: bytes) -> list[Any]:
    return [parse_json(line) for line in content.split(b"\n", limits.RECORDS) if line.strip()]


def _number(text: str) -> float | int:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a repeated key would hide a value")
    return value


def shown(value: Any) -> str | None:
    if value is MISSING:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def compare_documents(before: Any, after: Any) -> Iterator[Difference]:
    """A document that is new or gone is told record by record."""
    if before is MISSING and after is not MISSING and after:
        before = type(after)()
    elif after is MISSING and before is not MISSING and before:
        after = type(before)()
    return compare_values(before, after, "")


def compare_values(before: Any, after: Any, where: str, key: str = "") -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in {**before, **after}:
            pointer = f"{where}/{name.replace('~', '~0').replace('/', '~1')}"
            old, new = before.get(name, MISSING), after.get(name, MISSING)
            yield from compare_values(old, new, pointer, name)
    elif isinstance(before, list) and isinstance(after, list):
        yield from compare_lists(before, after, lambda position: f"{where}/{position}")
    elif type(before) is not type(after) or (before != after and repr(before) != repr(after)):
        is_field = after is not MISSING and not isinstance(after, dict | list)
        pieces = () if before is MISSING else pieces_of(before)
        yield Difference(where or "/", shown(before), shown(after), key * is_field, pieces)


def compare_lists(
    before: list[Any], after: list[Any], place: Callable[[int], str]
) -> Iterator[Difference]:
    old, new = list(map(_canonical, before)), list(map(_canonical, after))
    if old == new:
        return
    removed, added = unmatched(old, new), unmatched(new, old)
    if not removed and not added:
        first = next(position for position, item in enumerate(old) if item != new[position])
        yield Difference(f"{place(first)} (order)", shown(before[first]), shown(after[first]))
        return
    pairs = pair_records({at: before[at] for at in removed}, {at: after[at] for at in added})
    remaining = set(new)
    for at in removed:
        if at in pairs:
            yield from compare_values(before[at], after[pairs[at]], place(pairs[at]))
        else:
            pieces = () if old[at] in remaining else pieces_of(before[at])
            yield Difference(place(at), shown(before[at]), None, pieces=pieces)
    for at in sorted(set(added) - set(pairs.values())):
        yield Difference(place(at), None, shown(after[at]))


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def pair_records(removed: dict[int, Any], added: dict[int, Any]) -> dict[int, int]:
    """Which new record each old one became: one with its identity, else one mostly like it."""
    old = {at: record for at, record in removed.items() if isinstance(record, dict)}
    new = {at: record for at, record in added.items() if isinstance(record, dict)}
    by_identity = {_identity(record): at for at, record in new.items()}
    pairs = {}
    for at, record in old.items():
        if (identity := _identity(record)) and identity in by_identity:
            pairs[at] = by_identity.pop(identity)
            del new[pairs[at]]
    if (len(old) - len(pairs)) * len(new) <= _MAX_PAIRINGS:
        for at, record in old.items():
            if at in pairs or not new:
                continue
            likeness, best = max((_likeness(record, other), -to) for to, other in new.items())
            if likeness >= 0.5:
                pairs[at] = -best
                del new[-best]
    return pairs


def _identity(record: dict[str, Any]) -> str:
    return next((f"{key}={record[key]!r}" for key in _IDENTITIES if key in record), "")


def _likeness(record: dict[str, Any], other: dict[str, Any]) -> float:
    same = sum(other.get(key, MISSING) == value for key, value in record.items())
    return same / max(len(record), 1)
