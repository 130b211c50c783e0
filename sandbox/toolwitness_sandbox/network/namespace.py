"""A network namespace in which every address is local, and nothing leads out."""

import fcntl
import os
import socket
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from toolwitness_sandbox import linux, remedies
from toolwitness_sandbox.errors import SandboxError, SandboxUnavailable
from toolwitness_sandbox.network import redirect
from toolwitness_sandbox.network.addresses import plain_address

T = TypeVar("T")

_SIOCGIFFLAGS = 0x8913
_IFF_UP = 1
_LISTENING = "0A"


def refuse_any_way_out() -> None:
    """A route needs an interface that is up, so only `lo` may be."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            answer = fcntl.ioctl(probe, _SIOCGIFFLAGS, struct.pack("16s24x", os.fsencode(name)))
            if name != "lo" and struct.unpack_from("H", answer, 16)[0] & _IFF_UP:
                raise SandboxError(
                    f"The tap's network namespace has a way out, through {name}.",
                    "Start the tap in a network namespace of its own.",
                )


class Namespace:
    def __init__(self, tap_port: int) -> None:
        self.fd = -1
        self.families: tuple[socket.AddressFamily, ...] = ()
        self._netfilter: socket.socket | None = None
        try:
            _in_new_thread(lambda: self._create(tap_port))
        except BaseException:
            self.close()
            raise

    def _create(self, tap_port: int) -> None:
        try:
            linux.unshare(linux.CLONE_NEWNET)
            self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            self._route()
        except OSError as error:
            raise SandboxUnavailable(
                f"A network namespace could not be made: {error.strerror}.",
                "Raise the sysctl user.max_net_namespaces.",
            ) from error
        refuse_any_way_out()
        try:
            # Kept open: closing it straight after a change waits for the kernel's clean-up.
            self._netfilter = _netlink(linux.NETLINK_NETFILTER)
            redirect.redirect_tcp(self._netfilter, self.families, tap_port)
        except OSError as error:
            raise remedies.no_nftables(error) from error

    def _route(self) -> None:
        with _netlink(socket.NETLINK_ROUTE) as routing:
            redirect.make_all_local(routing, socket.AF_INET)
            self.families = (socket.AF_INET,)
            with suppress(OSError):  # A kernel without IPv6 gives the cell none either.
                redirect.make_all_local(routing, socket.AF_INET6)
                self.families += (socket.AF_INET6,)

    def run(self, work: Callable[[], T]) -> T:
        """Call a function in the namespace. Sockets that it opens stay there."""

        def inside() -> T:
            linux.setns(self.fd, linux.CLONE_NEWNET)
            return work()

        return _in_new_thread(inside)

    def is_bound(self, protocol: str, address: str, port: int) -> bool:
        """Whether a TCP listener or a UDP socket would take traffic for a local address."""
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        takers = (address, "::") if ":" in address else (address, "::", "0.0.0.0")
        for row in self._rows(protocol, protocol + "6"):
            bound, _, bound_port = row[1].partition(":")
            ready = protocol == "udp" or row[3] == _LISTENING
            if ready and int(bound_port, 16) == port and _from_hex(bound) in takers:
                return True
        return False

    def unix_names(self) -> list[str]:
        """The names that Unix sockets are bound to, as they were given to `bind`."""
        return [row[7] for row in self._rows("unix", columns=8) if len(row) == 8]

    def _rows(self, *tables: str, columns: int = 5) -> list[list[str]]:
        def read() -> list[list[str]]:
            lines: list[bytes] = []
            for table in tables:
                with suppress(FileNotFoundError), open(f"/proc/thread-self/net/{table}", "rb") as f:
                    lines += f.read().splitlines()[1:]
            return [os.fsdecode(line).split(None, columns - 1) for line in lines]

        return self.run(read)

    def close(self) -> None:
        if self._netfilter is not None:
            self._netfilter.close()
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1


def _netlink(protocol: int) -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)


def _from_hex(text: str) -> str:
    packed = b"".join(struct.pack("=I", int(text[i : i + 8], 16)) for i in range(0, len(text), 8))
    family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
    return plain_address(socket.inet_ntop(family, packed))


def _in_new_thread(work: Callable[[], T]) -> T:
    # A namespace belongs to a thread. This one ends, so no other code finds itself moved.
    with ThreadPoolExecutor(1, "tap-namespace") as thread:
        return thread.submit(work).result()
