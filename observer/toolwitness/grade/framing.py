"""Bytes to messages. Bad framing is noted and mended, so that it fails only its own rule."""

import json
import re

from toolwitness.client.wire import decode
from toolwitness.grade.recording import Received
from toolwitness_policies.trace import Json

_MAX_HELD_BYTES = 4 << 20
_OPENS_OBJECT = re.compile(rb'\s*\{\s*("|$)')


def parse(raw: bytes) -> list[Received]:
    """The messages in one line, body or event."""
    parts = decode(raw)
    messages = [part for part in parts if _is_message(part)]
    if not messages:
        joined = [Received(raw=raw, body=body, flaw="joined") for body in _joined(raw)]
        return joined or [Received(raw=raw, flaw="noise")]
    noise = [Received(raw=raw, flaw="noise")] if len(messages) < len(parts) else []
    in_array = not noise and raw.lstrip().startswith(b"[")
    return noise + [Received(raw=raw, body=body, in_array=in_array) for body in messages]


def _is_message(body: Json) -> bool:
    """A JSON log line is noise; a message that only lacks `jsonrpc` is still a message."""
    if not isinstance(body, dict) or not body:
        return False
    return "jsonrpc" in body or body.keys() <= {"id", "method", "params", "result", "error"}


def _joined(raw: bytes) -> list[Json]:
    text, found = raw.decode("utf-8", "replace").strip(), []
    while text.startswith("{"):
        try:
            _, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return []
        found += decode(text[:end].encode())
        text = text[end:].lstrip()
    return found if not text and all(map(_is_message, found)) else []


class LineFramer:
    """Puts a message that was spread over several lines together again."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, line: bytes) -> list[Received]:
        found = parse(line)
        if any(each.body and "jsonrpc" in each.body for each in found) or (
            found[-1].body and not self._held
        ):
            if not line.endswith(b"\n"):
                found[-1].flaw = "unterminated"
            return self.flush() + found
        if not self._held and (not _OPENS_OBJECT.match(line) or line.rstrip().endswith(b"}")):
            return found
        if line.startswith(b"{") and self._held:
            return self.flush() + self.feed(line)
        self._held += line
        if line.rstrip().endswith(b"}") and not line[:1].isspace():
            return self.flush()
        return self.flush() if len(self._held) > _MAX_HELD_BYTES else []

    def flush(self) -> list[Received]:
        held, self._held = bytes(self._held), bytearray()
        found = parse(held) if held else []
        for each in found:
            each.flaw = each.flaw or "split"
        return found
