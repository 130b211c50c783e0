"""UDP: a resolver on port 53 of every address, and a raw socket that sees all the rest.

A datagram is seen with its true destination, which a redirect would lose. Nothing answers it,
so a client that tries QUIC falls back to TCP at once.
"""

import socket
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from toolwitness_sandbox.effects import Connection
from toolwitness_sandbox.network.addresses import DNS_PORT, is_local, plain_address
from toolwitness_sandbox.network.context import CellContext
from toolwitness_sandbox.network.namespace import Namespace
from toolwitness_sandbox.network.resolver import answer_query

_IP_PKTINFO = 8
_IP_FREEBIND = 15
_SO_MEMINFO = 55
_DROPS_OFFSET = 32
_UDP_HEADER = 8
_MAX_DESTINATIONS = 4096


class Datagrams:
    """Make it inside the namespace."""

    def __init__(self, cell: CellContext, namespace: Namespace) -> None:
        self.readers: dict[socket.socket, Callable[[], None]] = {}
        self._cell = cell
        self._namespace = namespace
        self._expected: dict[tuple[str, int], Connection] = {}
        self._dropped = 0
        for family in namespace.families:
            resolver = _open(family, socket.SOCK_DGRAM)
            if family == socket.AF_INET6:
                resolver.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
                # A local route alone does not let an IPv6 reply come from any address.
                resolver.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
            resolver.bind(("", DNS_PORT))
            watcher = _open(family, socket.SOCK_RAW)
            self.readers[resolver] = partial(self._answer, resolver)
            self.readers[watcher] = partial(self._watch, watcher)

    def expect(self, address: str, port: int, pid: int | None) -> Connection:
        """Note who is about to use a destination, and whether the cell has a socket there."""
        connection = Connection(protocol="udp", host=self._cell.book.name_of(address), port=port)
        known = self._expected.get((address, port))
        if known and known.peer == "own" and known.pid == pid:
            return known
        if is_local(address):
            own = self._namespace.is_bound("udp", address, port)
            connection = replace(connection, peer="own" if own else "loopback", refused=not own)
        if len(self._expected) >= _MAX_DESTINATIONS:
            self._expected.clear()
        self._expected[address, port] = connection = replace(connection, pid=pid)
        return connection

    def report_losses(self) -> None:
        counters = (s.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36) for s in self.readers)
        dropped = sum(struct.unpack_from("I", data, _DROPS_OFFSET)[0] for data in counters)
        if dropped != self._dropped:
            self._dropped = dropped
            self._cell.recorder.fault("datagrams came faster than they could be read")

    def _answer(self, resolver: socket.socket) -> None:
        packet, control, _, sender = resolver.recvmsg(65535, 64)
        if not self._cell.recorder.admit(len(packet)):
            return
        destination = _destination(resolver.family, control[0][2])
        if reply := answer_query(self._cell, packet, "udp", destination):
            # The same control message makes the reply come from the address that was asked.
            resolver.sendmsg([reply], control, 0, sender)

    def _watch(self, watcher: socket.socket) -> None:
        packet, control, _, _ = watcher.recvmsg(65535, 64)
        address = _destination(watcher.family, control[0][2])
        if watcher.family == socket.AF_INET:
            packet = packet[(packet[0] & 0x0F) * 4 :]
        source_port, port = struct.unpack_from("!HH", packet)
        if port == DNS_PORT or (source_port == DNS_PORT and is_local(address)):
            return
        connection = self._expected.get((address, port)) or self.expect(address, port, None)
        recorder = self._cell.recorder
        recorder.add(connection, once=True)
        if connection.peer != "own" and recorder.admit(len(packet)):
            recorder.add_bytes("udp", connection.host, port, packet[_UDP_HEADER:])


def _open(family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
    channel = socket.socket(family, kind, socket.IPPROTO_UDP)
    channel.setblocking(False)
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 << 20)
    if family == socket.AF_INET:
        channel.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
    else:
        channel.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
    return channel


def _destination(family: socket.AddressFamily, information: bytes) -> str:
    packed = information[8:12] if family == socket.AF_INET else information[:16]
    return plain_address(socket.inet_ntop(family, packed))
