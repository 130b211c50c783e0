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


def untouched_roots(old: bytes, new: bytes, roots: Iterable[int]) -> set[int]:
    """`roots` are the first pages of all the tables and indexes in `old`."""
    size = int.from_bytes(old[16:18])
    size = 65536 if size == 1 else size
    if size < 512 or any(old[part] != new[part] for part in _LAYOUT):
        return set()
    try:
        owners = _owners(old, size, (1, *roots))
    except (ValueError, IndexError, struct.error):
        return set()
    touched = {owners.get(page) for page in _changed_pages(old, new, size)}
    # A page outside the trees may hold the rest of any table's long row.
    return set() if None in touched else set(owners.values()) - touched


def _changed_pages(old: bytes, new: bytes, size: int) -> Iterator[int]:
    for number, start in enumerate(range(0, len(old), size), 1):
        if not new.startswith(old[start : start + size], start):
            yield number


def _owners(image: bytes, size: int, roots: Iterable[int]) -> dict[int, int]:
    """The root of the tree that each page is in."""
    owners: dict[int, int] = {}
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
