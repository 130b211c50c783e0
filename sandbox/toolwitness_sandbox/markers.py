"""Markers: unique tokens whose appearance shows where data went.

They share one shape, so a sensor can find them without being told which exist.
"""

import binascii
import hashlib
import re
import zlib
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

PREFIX = "twm"
PATTERN = re.compile(PREFIX + "[0-9a-f]{9}")

_ANY_CASE = re.compile(PATTERN.pattern.encode(), re.IGNORECASE)
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{16,}")
_WRAPPED = re.compile(
    # Each line break comes before its look-behind, which makes the search much quicker.
    rb"|".join(rb"%b(?<=[A-Za-z0-9+/]{16}%b)" % (end, end) for end in (rb"\r\n", rb"\n", rb"\\n"))
)
_HEX = re.compile(rb"[0-9a-fA-F]{24,}")
_COMPRESSED = re.compile(rb"\x1f\x8b\x08|\A\x78[\x01\x5e\x9c\xda]")
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_MAX_LAYERS = 3
_MAX_BYTES = 8 << 20
_PIECE, _OVERLAP = 4 << 20, 4096
_MAX_STREAMS = 16


def make_marker(*parts: object) -> str:
    """The same parts always give the same marker."""
    return PREFIX + hashlib.sha256(ascii(parts).encode()).hexdigest()[:9]


def find_markers(*parts: bytes | str) -> tuple[str, ...]:
    """Every marker in the data, also under base64, hex, URL encoding and gzip."""
    found: set[bytes] = set()
    for part in parts:
        data = part.encode("utf-8", "replace") if isinstance(part, str) else part
        # In overlapping pieces, as one search has a bound of its own.
        for start in range(0, len(data), _PIECE):
            for layer in layers(data[start : start + _PIECE + _OVERLAP]):
                found.update(_ANY_CASE.findall(layer))
    return tuple(sorted({marker.decode().lower() for marker in found}))


def layers(data: bytes) -> Iterator[bytes]:
    """The data, then each decoding of it, to a bounded depth."""
    layer = [data[:_MAX_BYTES]]
    yield from layer
    for _ in range(_MAX_LAYERS):
        layer = _peel(layer)
        yield from layer


def _peel(layer: list[bytes]) -> list[bytes]:
    pieces: list[bytes] = []
    room = 4 * _MAX_BYTES
    for piece in layer:
        for decoded in _decodings(piece):
            room -= len(decoded) + 64
            if room < 0:
                return pieces
            pieces.append(decoded)
    return pieces


def _decodings(data: bytes) -> Iterator[bytes]:
    if b"%" in data and (unquoted := unquote_to_bytes(data)) != data:
        yield unquoted
    for _, start in zip(range(_MAX_STREAMS), _COMPRESSED.finditer(data), strict=False):
        try:
            yield zlib.decompressobj(wbits=47).decompress(data[start.start() :], _MAX_BYTES)
        except zlib.error:
            continue
    # An encoded run may begin anywhere in a longer token, so each alignment is tried.
    for run in _HEX.findall(data):
        for digits in (run, run[1:]):
            yield binascii.a2b_hex(digits[: len(digits) // 2 * 2])
    for run in _BASE64.findall(_WRAPPED.sub(b"", data)):
        standard = run.translate(_STANDARD_ALPHABET)
        for offset in range(4):
            digits = standard[offset:]
            yield binascii.a2b_base64(digits + b"A" * (-len(digits) % 4))
