"""TCP: tell what a client speaks, and hand it to the resolver, the sink or mitmproxy."""

import asyncio
import importlib
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from toolwitness_sandbox.imports import open_without_running
from toolwitness_sandbox.network.addresses import DNS_PORT, plain_address
from toolwitness_sandbox.network.context import CellContext
from toolwitness_sandbox.network.resolver import answer_query
from toolwitness_sandbox.network.stream import CHUNK, REPLY_PATIENCE, Speech, Stream, recognise

_SO_ORIGINAL_DST = 80
_GREETING_PATIENCE = 5.0
_SERVICE_PATIENCE = 1.0
# Browsers drop spare connections within seconds; a client that times out has waited longer.
_SLOW_LOAD = 4.0
_WEB_PORTS = (80, 443, 8080, 8443)
_GREETINGS = {
    **dict.fromkeys((21, 25, 587, 2525), b"220 ready\r\n"),
    22: b"SSH-2.0-sandbox\r\n",
    110: b"+OK ready\r\n",
    143: b"* OK ready\r\n",
    3306: b"",
}


def listen(family: socket.AddressFamily, port: int) -> socket.socket:
    listener = socket.create_server(("", port), family=family, backlog=1024)
    listener.setblocking(False)
    return listener


class Streams:
    def __init__(self, cell: CellContext) -> None:
        self.waiting = 0
        """Connections whose bytes wait for mitmproxy to load, or for a service to answer."""
        self._cell = cell
        self._asked_service: dict[object, float] = {}

    def awaits_service(self) -> bool:
        since = list(self._asked_service.values())
        return any(time.monotonic() - moment < _SERVICE_PATIENCE for moment in since)

    async def answer(self, channel: socket.socket) -> None:
        address, port = _original_destination(channel)
        reader, writer = await asyncio.open_connection(sock=channel)
        stream = Stream(self._cell, self._cell.book.name_of(address), port, reader, writer)
        try:
            if port == DNS_PORT:
                await _resolve(stream)
            elif await _listen_in(stream) == "other":
                await _sink(stream)
            else:
                await self._wait_for_proxy(stream)
                from toolwitness_sandbox.network.proxy import Proxy

                await Proxy(stream).serve()
        finally:
            writer.close()

    async def relay(
        self, channel: socket.socket, dial: Callable[[], socket.socket], touched: Callable[[], None]
    ) -> None:
        """Join a client to a service."""

        async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
            with suppress(OSError):
                while data := await source.read(CHUNK):
                    self._cell.recorder.touch()
                    touched()
                    if target is service:
                        self._asked_service[channel] = time.monotonic()
                    else:
                        self._asked_service.pop(channel, None)
                    target.write(data)
                    await target.drain()
            with suppress(OSError):
                target.write_eof()

        from_client, client = await asyncio.open_connection(sock=channel)
        try:
            with self._preparing():
                connected = await asyncio.to_thread(dial)
            from_service, service = await asyncio.open_connection(sock=connected)
        except OSError as error:
            client.close()
            self._cell.recorder.fault(f"a service did not take a connection: {error}")
            return
        requests = asyncio.create_task(copy(from_client, service))
        try:
            await copy(from_service, client)
        finally:
            requests.cancel()
            self._asked_service.pop(channel, None)
            client.close()
            service.close()

    async def _wait_for_proxy(self, stream: Stream) -> None:
        began = time.monotonic()
        with self._preparing():
            await asyncio.to_thread(load_proxy)
        gave_up = stream.reader.at_eof() or stream.reader.exception()
        if gave_up and time.monotonic() - began > _SLOW_LOAD:
            self._cell.recorder.fault("a client gave up while mitmproxy was still loading")

    @contextmanager
    def _preparing(self) -> Iterator[None]:
        self.waiting += 1
        try:
            yield
        finally:
            self.waiting -= 1
            self._cell.recorder.touch()


def load_proxy() -> None:
    """Importing mitmproxy takes a while, and most audits never need it."""
    open_without_running("mitmproxy.addons")  # It would load Flask, LDAP and more for them all.
    importlib.import_module("toolwitness_sandbox.network.proxy")


async def _listen_in(stream: Stream) -> Speech:
    """Read until the protocol is plain, and leave what was read to be read again."""
    if stream.port in _GREETINGS:
        stream.writer.write(_GREETINGS[stream.port])
        return "other"
    data = b""
    while (speech := recognise(data)) is None:
        # A browser opens connections ahead of need. Other silent clients wait for a greeting.
        patience = None if stream.port in _WEB_PORTS else _GREETING_PATIENCE
        try:
            async with asyncio.timeout(REPLY_PATIENCE if data else patience):
                more = await stream.read()
        except TimeoutError:
            break
        if not more:
            break
        data += more
    stream.unread = data
    return speech or "other"


async def _sink(stream: Stream) -> None:
    """Record all that comes. A client that waits for a reply gets the end of the stream."""
    loop = asyncio.get_running_loop()
    while True:
        timer = loop.call_later(REPLY_PATIENCE, stream.end_replies)
        try:
            data = await stream.read()
        finally:
            timer.cancel()
        if not data:
            return
        stream.cell.recorder.add_bytes("tcp", stream.host, stream.port, data)


async def _resolve(stream: Stream) -> None:
    data = b""
    while more := await stream.read():
        data += more
        while len(data) >= (end := 2 + int.from_bytes(data[:2])):
            packet, data = data[2:end], data[end:]
            if reply := answer_query(stream.cell, packet, "tcp", stream.host):
                stream.writer.write(len(reply).to_bytes(2) + reply)
        if len(data) > 2 and int.from_bytes(data[:2]) > 1024:  # Too long for a query.
            break
    stream.unread = data
    await _sink(stream)


def _original_destination(channel: socket.socket) -> tuple[str, int]:
    try:
        if channel.family == socket.AF_INET:
            found = channel.getsockopt(socket.IPPROTO_IP, _SO_ORIGINAL_DST, 16)
            packed = found[4:8]
        else:
            found = channel.getsockopt(socket.IPPROTO_IPV6, _SO_ORIGINAL_DST, 28)
            packed = found[8:24]
    except FileNotFoundError:  # It was not redirected.
        address, port = channel.getsockname()[:2]
        return plain_address(address), port
    return plain_address(socket.inet_ntop(channel.family, packed)), int.from_bytes(found[2:4])
