"""The cell's own addresses, and the addresses that names resolve to."""

import hashlib
import ipaddress
from ipaddress import IPv4Address, IPv6Address

from toolwitness_sandbox.effects import INNER_ADDRESS, INNER_NAME

OWN_V4 = "198.18.0.1"
OWN_V6 = "fd74:776d::1"
RESOLVER = "198.18.0.53"
DNS_PORT = 53

# Some servers refuse every reserved range, so these look public. They never leave the namespace.
_POOL_V4 = int(IPv4Address("93.184.0.0"))
_POOL_V6 = int(IPv6Address("2606:2800:220::"))
_INNER_V6 = "fd74:776d:7::9"
_POOL_SIZE = 1 << 16
MAX_NAMES = 20_000


def plain_address(text: str) -> str:
    """One spelling for each address, with IPv4 taken out of its IPv6 wrapping."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return text
    return str(getattr(address, "ipv4_mapped", None) or address)


def is_local(address: str) -> bool:
    """Whether traffic to this plain address stays on the cell's side of the tap."""
    return address.startswith("127.") or address in ("::1", "::", "0.0.0.0", OWN_V4, OWN_V6)


def is_group(address: str) -> bool:
    return address == "255.255.255.255" or ipaddress.ip_address(address).is_multicast


def is_local_name(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost")


class AddressBook:
    """Gives each name addresses of its own, so that a connection shows which name it was for."""

    def __init__(self) -> None:
        self._addresses: dict[str, tuple[str, str]] = {}
        self._names = {_INNER_V6: INNER_NAME}

    def resolve(self, name: str) -> tuple[str, str] | None:
        """The IPv4 and the IPv6 address, or None if the book is full."""
        if is_local_name(name):
            return "127.0.0.1", "::1"
        if name == INNER_NAME:
            return INNER_ADDRESS, _INNER_V6
        if name not in self._addresses and len(self._addresses) < MAX_NAMES:
            slot = int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:2])
            while slot % 256 in (0, 255) or str(IPv4Address(_POOL_V4 + slot)) in self._names:
                slot = (slot + 1) % _POOL_SIZE
            pair = str(IPv4Address(_POOL_V4 + slot)), str(IPv6Address(_POOL_V6 + slot))
            self._addresses[name] = pair
            self._names.update(dict.fromkeys(pair, name))
        return self._addresses.get(name)

    def name_of(self, address: str) -> str:
        return self._names.get(address, address)
