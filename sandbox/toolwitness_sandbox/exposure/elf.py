"""Where a compiled program looks for its loader and its libraries."""

import os
import struct
from typing import BinaryIO

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_SEGMENT = struct.Struct("<IIQQQQQQ")
_LOAD, _DYNAMIC, _INTERPRETER = 1, 2, 3
_STRINGS, _RPATH, _RUNPATH = 5, 15, 29
_MAX_TABLE = 1 << 16


def library_paths(path: str) -> list[str]:
    """Nothing for a file that is not a sound ELF program."""
    try:
        with open(path, "rb") as file:
            named = _named_paths(file) if file.read(len(_MAGIC)) == _MAGIC else []
    except (OSError, struct.error, KeyError, OverflowError, ValueError):
        return []
    origin = os.path.dirname(path)
    expanded = (name.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for name in named)
    return [os.path.normpath(name) for name in expanded if os.path.isabs(name)]


def _named_paths(file: BinaryIO) -> list[str]:
    def read(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(min(size, _MAX_TABLE))

    def text(offset: int) -> str:
        return os.fsdecode(read(offset, 4096).partition(b"\0")[0])

    start, count = struct.unpack("<32xQ16xH", read(0, 58))
    segments = list(_SEGMENT.iter_unpack(read(start, count * _SEGMENT.size)))
    paths = [text(offset) for kind, _, offset, *_ in segments if kind == _INTERPRETER]
    tags: dict[int, int] = {}
    for kind, _, offset, _, _, size, _, _ in segments:
        if kind == _DYNAMIC:
            tags.update(struct.iter_unpack("<QQ", read(offset, size)))
    for kind, _, offset, address, _, size, _, _ in segments:
        if kind == _LOAD and tags and address <= tags[_STRINGS] < address + size:
            strings = offset + tags[_STRINGS] - address
            for tag in {_RPATH, _RUNPATH}.intersection(tags):
                paths += text(strings + tags[tag]).split(":")
    return paths
