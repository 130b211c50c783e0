"""Text, by lines. The time taken is linear, which difflib does not promise."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import zip_longest

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference, as_text

_SETTING = re.compile(r"""\s*["']?([\w.-]{1,64})["']?\s*[:=]""")
_WORD = re.compile(r"\w+")


def is_text(content: bytes) -> bool:
    return b"\0" not in content


def unmatched(items: Sequence[Hashable], others: Sequence[Hashable]) -> list[int]:
    """The positions of the items that are left when each of the others has cancelled one."""
    spare = Counter(others)
    left = []
    for position, item in enumerate(items):
        if spare.get(item):
            spare[item] -= 1
        else:
            left.append(position)
    return left


def compare_lines(before: bytes, after: bytes) -> list[Difference]:
    start = before.rfind(b"\n", 0, _common_length(before, after)) + 1
    first = before.count(b"\n", 0, start) + 1
    old, new = _split(before[start:]), _split(after[start:])
    removed, added = unmatched(old, new), unmatched(new, old)
    if not removed and not added:
        was, now = next((a, b) for a, b in zip(old, new, strict=True) if a != b)
        return [Difference(f"line {first} (order)", _shown(was), _shown(now))]
    remaining = set(_split(after) if removed else ())
    differences = []
    for gone, come in zip_longest(removed, added):
        was_text = None if gone is None else _shown(old[gone])
        now_text = None if come is None else _shown(new[come])
        kept = was_text is None or old[gone] in remaining or _extends(was_text, now_text)
        differences.append(
            Difference(
                where=f"line {first + (come if gone is None else gone)}",
                before=was_text,
                after=now_text,
                field=_common_setting(was_text, now_text),
                pieces=() if kept else (was_text or "",),
            )
        )
    return differences


def _common_length(left: bytes, right: bytes) -> int:
    low, high = 0, min(len(left), len(right))
    while low < high:
        middle = (low + high + 1) // 2
        if left[low:middle] == right[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _split(content: bytes) -> list[bytes]:
    """Lines with their endings. Past the limit, the rest is one block."""
    *lines, rest = content.split(b"\n", limits.RECORDS)
    return [line + b"\n" for line in lines] + ([rest] if rest else [])


def _shown(line: bytes) -> str:
    return as_text(line.removesuffix(b"\n"))


def _extends(before: str, after: str | None) -> bool:
    """Whether words were only put in."""
    if after is None or not len(before) <= len(after) <= limits.PARSED_BYTES:
        return False
    words = iter(_WORD.findall(after))
    return all(word in words for word in _WORD.findall(before))


def _common_setting(before: str | None, after: str | None) -> str:
    old, new = _SETTING.match(before or ""), _SETTING.match(after or "")
    return old[1] if old and new and old[1] == new[1] else ""
