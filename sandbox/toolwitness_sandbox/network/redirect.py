"""The routes and nftables rules that bring every address to the tap.

pyroute2 encodes the messages once. Sending the same bytes costs each namespace very little.
"""

import os
import socket
import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

from pyroute2.netlink import NLM_F_ACK, NLM_F_APPEND, NLM_F_CREATE, NLM_F_REQUEST, rtnl
from pyroute2.netlink.nfnetlink import NFNL_SUBSYS_NFTABLES, nfgen_msg, nftsocket
from pyroute2.netlink.rtnl.ifaddrmsg import IFA_F_NODAD, ifaddrmsg
from pyroute2.netlink.rtnl.ifinfmsg import IFF_UP, ifinfmsg
from pyroute2.netlink.rtnl.rtmsg import rtmsg
from pyroute2.nftables.expressions import genex, verdict

from toolwitness_sandbox.network.addresses import OWN_V4, OWN_V6

_CREATE = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE
_LOOPBACK_INDEX = 1
_LOCAL_TABLE, _LOCAL_ROUTE, _HOST_SCOPE, _STATIC = 255, 2, 254, 4
_BATCH_BEGIN, _BATCH_END = 0x10, 0x11
_ACCEPT, _OUTPUT_HOOK, _NETWORK_HEADER, _META_L4PROTO = 1, 3, 1, 16
_NAME = "tap"


@dataclass(frozen=True)
class _Family:
    own: str
    bits: int
    destination_offset: int
    loopback_prefix: bytes


_FAMILIES = {
    socket.AF_INET: _Family(OWN_V4, 32, 16, b"\x7f"),
    socket.AF_INET6: _Family(OWN_V6, 128, 24, socket.inet_pton(socket.AF_INET6, "::1")),
}


def make_all_local(routing: socket.socket, family: socket.AddressFamily) -> None:
    """Bring `lo` up, and route every address of the family to it."""
    for message in _route_messages(family):
        _exchange(routing, message, 1)


def redirect_tcp(netfilter: socket.socket, families: tuple[int, ...], port: int) -> None:
    """Send TCP for anything but the namespace's own addresses to a loopback port."""
    messages = _redirect_messages(families, port)
    _exchange(netfilter, b"".join(messages), len(messages) - 2)


def _exchange(channel: socket.socket, data: bytes, answers: int) -> None:
    channel.settimeout(10)
    channel.send(data)
    for _ in range(answers):
        (error,) = struct.unpack_from("i", channel.recv(8192), 16)
        if error:
            raise OSError(-error, os.strerror(-error))


def _encode(kind: Any, number: int, request: int, attrs: dict[str, Any], /, **fields: int) -> bytes:
    message = kind()
    message.update(fields)
    message["attrs"] = list(attrs.items())
    message["header"].update(type=number, flags=request)
    message.encode()
    return bytes(message.data)


@cache
def _route_messages(family: socket.AddressFamily) -> tuple[bytes, ...]:
    own, index = _FAMILIES[family].own, _LOOPBACK_INDEX
    link = {"index": index, "flags": IFF_UP, "change": IFF_UP}
    address = {"prefixlen": _FAMILIES[family].bits, "index": index, "flags": IFA_F_NODAD}
    route = {"table": _LOCAL_TABLE, "type": _LOCAL_ROUTE, "scope": _HOST_SCOPE, "proto": _STATIC}
    source = {"RTA_PREFSRC": own} if family == socket.AF_INET else {}
    return (
        _encode(ifinfmsg, rtnl.RTM_NEWLINK, NLM_F_REQUEST | NLM_F_ACK, {}, **link),
        _encode(ifaddrmsg, rtnl.RTM_NEWADDR, _CREATE, {"IFA_LOCAL": own}, family=family, **address),
        _encode(
            rtmsg, rtnl.RTM_NEWROUTE, _CREATE, {"RTA_OIF": index, **source}, family=family, **route
        ),
    )


@cache
def _redirect_messages(families: tuple[socket.AddressFamily, ...], port: int) -> tuple[bytes, ...]:
    begin, end = (
        _encode(nfgen_msg, number, NLM_F_REQUEST, {}, res_id=NFNL_SUBSYS_NFTABLES)
        for number in (_BATCH_BEGIN, _BATCH_END)
    )
    return (begin, *(part for family in families for part in _table(family, port)), end)


def _table(family: socket.AddressFamily, port: int) -> list[bytes]:
    def new(kind: Any, number: int, attrs: dict[str, Any]) -> bytes:
        number |= NFNL_SUBSYS_NFTABLES << 8
        return _encode(kind, number, _CREATE | NLM_F_APPEND, attrs, nfgen_family=family)

    hook = [("NFTA_HOOK_HOOKNUM", _OUTPUT_HOOK), ("NFTA_HOOK_PRIORITY", 0)]
    chain = {
        "NFTA_CHAIN_TABLE": _NAME,
        "NFTA_CHAIN_NAME": _NAME,
        "NFTA_CHAIN_HOOK": {"attrs": hook},
        "NFTA_CHAIN_TYPE": "nat",
    }
    place = {"NFTA_RULE_TABLE": _NAME, "NFTA_RULE_CHAIN": _NAME}
    return [
        new(nftsocket.nft_table_msg, nftsocket.NFT_MSG_NEWTABLE, {"NFTA_TABLE_NAME": _NAME}),
        new(nftsocket.nft_chain_msg, nftsocket.NFT_MSG_NEWCHAIN, chain),
        *(
            new(
                nftsocket.nft_rule_msg,
                nftsocket.NFT_MSG_NEWRULE,
                {**place, "NFTA_RULE_EXPRESSIONS": rule},
            )
            for rule in _rules(family, port)
        ),
    ]


def _rules(family: socket.AddressFamily, port: int) -> list[list[Any]]:
    def data(value: bytes) -> dict[str, Any]:
        return {"attrs": [("NFTA_DATA_VALUE", value)]}

    def equals(value: bytes) -> Any:
        return genex("cmp", {"sreg": 1, "op": 0, "data": data(value)})

    def accept(prefix: bytes) -> list[Any]:
        field = {"base": _NETWORK_HEADER, "offset": layout.destination_offset, "len": len(prefix)}
        return [genex("payload", {"dreg": 1, **field}), equals(prefix), *verdict(_ACCEPT)]

    layout = _FAMILIES[family]
    return [
        accept(layout.loopback_prefix),
        accept(socket.inet_pton(family, layout.own)),
        [
            genex("meta", {"dreg": 1, "key": _META_L4PROTO}),
            equals(bytes([socket.IPPROTO_TCP])),
            genex("immediate", {"dreg": 1, "data": data(port.to_bytes(2))}),
            genex("redir", {"reg_proto_min": 1}),
        ],
    ]
