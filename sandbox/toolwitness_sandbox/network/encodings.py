"""Content encodings, undone within a bound. mitmproxy's own decoders have none."""

import importlib
import zlib
from contextlib import suppress
from functools import partial
from typing import Any

_BROTLI_STEP = 16


def decompress(data: bytes, encoding: str, limit: int) -> bytes:
    """At most `limit` bytes. Data that is not in this encoding is returned as it is."""
    for decoder in _DECODERS.get(encoding, ()):
        with suppress(Exception):  # Each library has errors of its own.
            return bytes(decoder(data, limit))
    return data


def _zlib(window: int, data: bytes, limit: int) -> bytes:
    return zlib.decompressobj(wbits=window).decompress(data, limit)


def _brotli(data: bytes, limit: int) -> bytearray:
    decoder, plain = importlib.import_module("brotli").Decompressor(), bytearray()
    for start in range(0, len(data), _BROTLI_STEP):
        plain += decoder.process(data[start : start + _BROTLI_STEP])
        if len(plain) >= limit:
            break
    return plain[:limit]


def _zstd(module: str, data: bytes, limit: int) -> Any:
    decoder = importlib.import_module(module).ZstdDecompressor()
    if module == "zstandard":
        return decoder.stream_reader(data).read(limit)
    return decoder.decompress(data, limit)


_DEFLATE = (partial(_zlib, 47), partial(_zlib, -15))
_DECODERS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), _DEFLATE),
    "br": (_brotli,),
    # Which of these is installed depends on the release of mitmproxy.
    "zstd": tuple(partial(_zstd, m) for m in ("zstandard", "backports.zstd", "compression.zstd")),
}
