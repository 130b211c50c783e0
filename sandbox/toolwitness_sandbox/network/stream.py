"""One TCP connection from a cell, and what its first bytes speak."""

import asyncio
import re
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from toolwitness_sandbox.network.context import CellContext

CHUNK = 1 << 16
REPLY_PATIENCE = 0.5
"""Seconds of silence after which a client of an unknown protocol is told that no reply comes."""

_REQUEST_LINE = re.compile(rb"[A-Za-z-]{3,20} \S+ HTTP/[12]\.\d\r?\n")
_REQUEST_START = re.compile(rb"[A-Z-]{1,20}( [/*h][^\n]*| )?")


Speech = Literal["tls", "http", "other"]


def recognise(data: bytes) -> Speech | None:
    """None while the first bytes could still become more than one thing."""
    if data.startswith(b"\x16\x03"):
        return "tls"
    if _REQUEST_LINE.match(data):
        return "http"
    if data in (b"", b"\x16") or (len(data) < CHUNK and _REQUEST_START.fullmatch(data)):
        return None
    return "other"


@dataclass
class Stream:
    """An accepted connection, and where its client believes that it leads."""

    cell: CellContext
    host: str
    port: int
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    unread: bytes = b""

    async def read(self, size: int = CHUNK) -> bytes:
        """Empty at the end, and once the cell has sent more than the tap can examine."""
        if self.unread:
            data, self.unread = self.unread, b""
            return data
        try:
            data = await self.reader.read(size)
        except OSError:
            return b""
        return data if self.cell.recorder.admit(len(data)) else b""

    def reset(self) -> None:
        with suppress(OSError):
            channel = self.writer.get_extra_info("socket")
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.writer.transport.abort()

    def end_replies(self) -> None:
        self.cell.recorder.touch()
        with suppress(OSError):
            self.writer.write_eof()
