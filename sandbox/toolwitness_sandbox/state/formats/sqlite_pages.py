"""Which tables two images of a SQLite database share, told from their pages alone.

A table's rows depend only on the pages that its root leads to, so a write to one table need not
cost a reading of all the others. Whatever is in doubt counts as changed.
"""

import struct
from collections.abc import Iterable, Iterator

_HEADER_BYTES = 100
_LAYOUT = (slice(16, 18), slice(20, 24), slice(56, 60))
"""The size of a page, the room in it, and the encoding of text."""
_INTERIOR, _LEAF = (2, 5), (10, 13)
_PAGES_AT_ONCE = 16

SCHEMA_ROOT = 1
Owners = dict[int, int]
"""The root of the tree that each page is in. Empty if that is not known."""


def untouched_roots(
    old: bytes, new: bytes, roots: Iterable[int], owners: Owners
) -> tuple[set[int], Owners]:
    """`roots` are the first pages of all the tables and indexes in `old`, and `owners` is its too.

    Also gives the owners in `new`, if its trees have kept their shape.
    """
    size = int.from_bytes(old[16:18])
    size = 65536 if size == 1 else size
    if size < 512 or any(old[part] != new[part] for part in _LAYOUT):
        return set(), {}
    changed = list(_changed_pages(old, new, size))
    try:
        owners = owners or _owners(old, size, (SCHEMA_ROOT, *roots))
        # A page outside the trees may hold the rest of any table's long row.
        touched = {owners[page] for page in changed}
        starts = [(page - 1) * size for page in changed]
        is_alike = all(_children(old, start) == _children(new, start) for start in starts)
    except (ValueError, LookupError, struct.error):
        return set(), {}
    return set(owners.values()) - touched, owners if is_alike else {}


def _changed_pages(old: bytes, new: bytes, size: int) -> Iterator[int]:
    """The file's header counts writes, and is no part of the first page's tree."""
    view, stretch = memoryview(old), _PAGES_AT_ONCE * size
    for first in range(0, len(old), stretch):
        if not new.startswith(view[first : first + stretch], first):
            for start in range(first, min(first + stretch, len(old)), size):
                at = start or _HEADER_BYTES
                if not new.startswith(view[at : start + size], at):
                    yield start // size + 1


def _owners(image: bytes, size: int, roots: Iterable[int]) -> Owners:
    owners: Owners = {}
    for root in roots:
        pending = [root]
        while pending:
            page = pending.pop()
            if page in owners or page < 1:
                raise ValueError("the pages do not form trees")
            owners[page] = root
            pending += _children(image, (page - 1) * size)
    return owners


def _children(image: bytes, start: int) -> list[int]:
    header = start or _HEADER_BYTES
    if image[header] in _LEAF:
        return []
    if image[header] not in _INTERIOR:
        raise ValueError("not a page of a tree")
    cells, rightmost = struct.unpack_from(">3xH3xI", image, header)
    offsets = struct.unpack_from(f">{cells}H", image, header + 12)
    return [rightmost, *(int.from_bytes(image[start + at : start + at + 4]) for at in offsets)]
