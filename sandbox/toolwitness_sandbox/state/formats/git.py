"""Git's index, objects and packs, from their bytes. No configuration or hook is ever read.

dulwich is imported where it is used: it is slow to load, and most cells never need it.
"""

import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference, as_text

INDEX_MAGIC = b"DIRC\0\0\0"
_ID_BYTES = 20
_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_STAGE = 0x3000
_MAX_PACKED_IDS = 2_000_000


def object_id(content: bytes, kind: bytes = b"blob") -> str:
    digest = hashlib.sha1(b"%s %d\0" % (kind, len(content)), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def compare_indexes(before: bytes, after: bytes) -> Iterator[Difference]:
    """Times, sizes and inode numbers are a cache, which `git status` refreshes."""
    old, new = _index_entries(before), _index_entries(after)
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Difference(name, old.get(name), new.get(name))


def _index_entries(content: bytes) -> dict[str, str]:
    from dulwich.index import read_index

    entries = {}
    room = limits.UNPACKED_BYTES
    try:
        for entry in read_index(io.BytesIO(content)) if content else ():
            stage = (entry.flags & _STAGE) >> 12
            name = as_text(entry.name) + (f" (stage {stage})" if stage else "")
            entries[name] = f"{entry.mode:o} {entry.sha.decode()}"
            room -= len(name) + 100
            if room < 0:
                raise ValueError("too many entries")
    except Exception as error:  # dulwich lets many kinds of error through on damaged input.
        raise limits.Unreadable(str(error)) from error
    return entries


def read_loose(content: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(content, limits.PARSED_BYTES).partition(b"\0")[2]
    except zlib.error:
        return b""


def packed_ids(index: bytes) -> frozenset[str]:
    """The objects that a pack's index lists. None, if it is damaged."""
    from dulwich.object_format import SHA1
    from dulwich.pack import load_pack_index_file

    with suppress(Exception):
        entries = load_pack_index_file("", io.BytesIO(index), SHA1)
        count = min(len(index) // _ID_BYTES, _MAX_PACKED_IDS)
        return frozenset(name.decode() for name in islice(entries, count))
    return frozenset()


@lru_cache(maxsize=1)
def read_pack(content: bytes) -> list[bytes]:
    """The objects in a pack, up to the limit or the first damaged one."""
    objects: list[bytes] = []
    with suppress(Exception):
        objects.extend(islice(_unpack(content), limits.RECORDS))
    return objects


def _unpack(content: bytes) -> Iterator[bytes]:
    from dulwich.pack import apply_delta, read_pack_header, unpack_object

    file = io.BytesIO(content)
    known: dict[int | str, tuple[int, bytes]] = {}
    room = limits.UNPACKED_BYTES
    for _ in range(read_pack_header(file.read)[1]):
        offset = file.tell()
        # Each size is checked before dulwich allocates it.
        if _varint(content, offset, first_bits=4)[0] > room:
            return
        packed, unused = unpack_object(file.read, hashlib.sha1, zlib_bufsize=4096)
        file.seek(-len(unused), io.SEEK_CUR)
        kind, data = packed.pack_type_num, b"".join(packed.decomp_chunks)
        room -= len(data)
        if (base := packed.delta_base) is not None:
            source = known.get(offset - base if isinstance(base, int) else base.hex())
            if source is None or _varint(data, _varint(data, 0)[1])[0] > room:
                continue
            kind, data = source[0], b"".join(apply_delta(source[1], data))
            room -= len(data)
        known[offset] = known[object_id(data, _KINDS[kind])] = (kind, data)
        yield data


def _varint(data: bytes, offset: int, first_bits: int = 7) -> tuple[int, int]:
    """A size as packs write it, and the offset after it."""
    value, shift, bits = 0, 0, first_bits
    for position in range(offset, offset + 10):
        value |= (data[position] & ((1 << bits) - 1)) << shift
        if data[position] < 0x80:
            return value, position + 1
        shift, bits = shift + bits, 7
    raise ValueError("the size has no end")
