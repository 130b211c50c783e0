"""Declared hosts: `api.example.com`, `*.example.org:443`, `[::1]:8080` or `10.0.0.0/8`."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

from toolwitness_policies.typography import retype

_SCHEME = re.compile(r"\A(?:[a-z][a-z0-9+.-]*:)?//")
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*)(?::(\d{1,5}|\*))?")
_NAME = re.compile(r"[a-z0-9_*-]+(\.[a-z0-9_*-]+)*")
_MAX_PORT = 65535
_IDN_MARKS = "\u3002\u00b7\u30fb\u05f3\u05f4"
"""Punctuation that international names may hold."""


def check_host(text: str) -> str:
    """Lower case and ASCII, without a scheme, a user, a path or a final dot. A port is kept.

    Raises ValueError for text that can match no host.
    """
    # IDNA would spell a pasted quote or dash as part of the name.
    for char in unicodedata.normalize("NFKC", _authority(text.strip().lower())):
        if not char.isascii() and char not in _IDN_MARKS and _is_punctuation(char):
            raise ValueError(f"{text!r} is not a host: {retype(char)}")
    host, port = split_host(text)
    if not (_NAME.fullmatch(host) or _network(host)) or not 0 <= (port or 0) <= _MAX_PORT:
        raise ValueError(
            f"{text!r} is not a host. Write a name such as api.example.com or "
            '"*.example.org:443", an address, or a range such as 10.0.0.0/8'
        )
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@lru_cache(maxsize=4096)
def split_host(text: str) -> tuple[str, int | None]:
    """The normalised host, and the port if the text names one."""
    text = text.strip().lower()
    if "/" in text and (network := _network(text)):
        return str(network), None
    authority = _authority(text)
    parts = _HOST_AND_PORT.fullmatch(authority)
    host, port = parts.groups() if parts else (authority, None)
    host = "*" + host if host.startswith(".") else host
    return _spelling(host.strip("[]")), int(port) if port and port != "*" else None


def host_matches(patterns: Iterable[str], host: str, port: int | None) -> bool:
    """Whether a destination is declared. A DNS query has no port, and any port allows it."""
    host = _spelling(host.lower().strip("[]"))
    for pattern in patterns:
        name, wanted = split_host(pattern)
        if (None in (port, wanted) or port == wanted) and _name_matches(name, host):
            return True
    return False


def is_loopback(host: str) -> bool:
    if host == "localhost" or host.endswith(".localhost"):
        return True
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return False


def _authority(text: str) -> str:
    return re.split(r"[/?#\\]", _SCHEME.sub("", text))[0].rpartition("@")[2]


def _is_punctuation(char: str) -> bool:
    return unicodedata.category(char).startswith(("P", "Sm", "Sk"))


def _name_matches(name: str, host: str) -> bool:
    if "/" in name and (network := _network(name)):
        with suppress(ValueError):
            return ipaddress.ip_address(host) in network
        return False
    return fnmatchcase(host, name) or (is_loopback(name) and is_loopback(host))


def _spelling(host: str) -> str:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return str(getattr(address, "ipv4_mapped", None) or address)
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.removesuffix(".")


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
