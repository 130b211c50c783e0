"""Messages over a byte stream: framed JSON that can hold bytes and the sandbox's dataclasses.

Reading a message builds plain data only, so neither end has to trust the other's memory.
"""

import dataclasses
import json
import struct
import threading
from collections.abc import Mapping
from typing import Any, Protocol

from toolwitness_sandbox import blueprint, effects, spec
from toolwitness_sandbox.codec import shared

_HEADER = struct.Struct(">II")
_MAX_FRAME = 1 << 30
_CHUNK = 1 << 20
_TYPES = {
    name: kind
    for module in (blueprint, effects, spec)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


class Stream(Protocol):
    """The part of a socket that a channel needs."""

    def recv(self, size: int, /) -> bytes: ...

    def sendall(self, data: bytes, /) -> None: ...


class Channel:
    """Any thread may send; one at a time may receive. Lists arrive as tuples."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._sending = threading.Lock()

    def send(self, *message: object) -> None:
        blobs = bytearray()
        text = json.dumps(_pack(message, blobs), separators=(",", ":")).encode()
        with self._sending:
            self._stream.sendall(_HEADER.pack(len(text), len(blobs)) + text + blobs)

    def receive(self) -> tuple[Any, ...]:
        """Raises EOFError once the other end has gone or talks nonsense."""
        text_size, blobs_size = _HEADER.unpack(self._read(_HEADER.size))
        if text_size + blobs_size > _MAX_FRAME:
            raise EOFError("an oversized message")
        frame = self._read(text_size + blobs_size)
        try:
            return tuple(_unpack(json.loads(frame[:text_size]), frame[text_size:]))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise EOFError("a malformed message") from error

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            try:
                chunk = self._stream.recv(min(size, _CHUNK))
            except OSError as error:
                raise EOFError(str(error)) from error
            if not chunk:
                raise EOFError("the stream has ended")
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)


def _pack(value: Any, blobs: bytearray) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_pack(item, blobs) for item in value]
    if isinstance(value, bytes):
        blobs += value
        return {"bytes": [len(blobs) - len(value), len(blobs)]}
    name, fields = ("dict", value) if isinstance(value, Mapping) else _named_fields(value)
    return {name: {key: _pack(item, blobs) for key, item in fields.items()}}


def _named_fields(value: Any) -> tuple[str, Mapping[str, Any]]:
    name = type(value).__name__
    if name not in _TYPES:
        raise TypeError(f"a {name} cannot be sent")
    return name, vars(value)


def _unpack(value: Any, blobs: bytes) -> Any:
    if isinstance(value, list):
        return tuple([_unpack(item, blobs) for item in value])
    if not isinstance(value, dict):
        return shared(value)
    ((name, content),) = value.items()
    if name == "bytes":
        return blobs[content[0] : content[1]]
    fields = {key: _unpack(item, blobs) for key, item in content.items()}
    return fields if name == "dict" else _TYPES[name](**fields)
