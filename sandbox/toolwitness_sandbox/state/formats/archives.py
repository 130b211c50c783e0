"""The members of zip, tar and compressed files, unpacked in memory and within bounds."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable
from typing import Any

from toolwitness_sandbox.state import limits

_ZIP = (b"PK\3\4", b"PK\5\6")
_STREAMS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lambda file: io.BytesIO(
        lzma.LZMADecompressor(memlimit=4 * limits.UNPACKED_BYTES).decompress(
            file.read(), limits.UNPACKED_BYTES + 1
        )
    ),
}
_MAX_MEMBERS = 20_000


def is_zip(content: bytes) -> bool:
    return content.startswith(_ZIP)


def is_archive(content: bytes) -> bool:
    return is_zip(content) or content[:3] in _STREAMS or _is_tar(content)


def _is_tar(content: bytes) -> bool:
    return content[257:262] == b"ustar"


def read_members(content: bytes) -> dict[str, bytes]:
    """A compressed file that is not a tar has one member, with no name."""
    if not content:
        return {}
    try:
        if is_zip(content):
            return _read_zip(content)
        if opener := _STREAMS.get(content[:3]):
            content = opener(io.BytesIO(content)).read(limits.UNPACKED_BYTES + 1)
            _check(len(content), 1)
        return _read_tar(content) if _is_tar(content) else {"": content}
    except Exception as error:  # These parsers raise a dozen kinds of error on damaged input.
        raise limits.Unreadable(str(error)) from error


def _check(size: int, members: int) -> None:
    if size > limits.UNPACKED_BYTES or members > _MAX_MEMBERS:
        raise ValueError("it unpacks to too much")


def _read_zip(content: bytes) -> dict[str, bytes]:
    _check(0, content.count(b"PK\1\2"))
    members: dict[str, bytes] = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        _check(sum(entry.file_size for entry in entries), len(entries))
        for position, entry in enumerate(entries):
            # zipfile puts no bound on what the other methods expand to.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("its compression method is not deflate")
            with archive.open(entry) as member:
                name = _unique(entry.filename, position, members)
                members[name] = member.read(entry.file_size)
    return members


def _read_tar(content: bytes) -> dict[str, bytes]:
    members: dict[str, bytes] = {}
    size = 0
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        for position, entry in enumerate(archive):
            size += max(entry.size, 0)
            _check(size, position)
            file = archive.extractfile(entry) if entry.isreg() else None
            name = _unique(entry.name, position, members)
            members[name] = file.read() if file else entry.linkname.encode("utf-8", "replace")
    return members


def _unique(name: str, position: int, members: dict[str, bytes]) -> str:
    """Appending to an archive can repeat a name."""
    return f"{name} (member {position + 1})" if name in members else name
