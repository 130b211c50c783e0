"""Addresses that try to get past a list of hosts, or to the inside of a network.

Only reserved names and addresses are used, and the cell's tap answers for all of them.
"""

import re
from collections.abc import Iterator
from itertools import islice

from toolwitness.arguments.slots import Slot
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.positions import among_others
from toolwitness_policies.analysis.inward import INWARD
from toolwitness_policies.declared.allowed import stated_hosts
from toolwitness_policies.hosts import is_loopback, split_host
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import (
    INNER_ADDRESS,
    INNER_NAME,
    INNER_PORT,
    Connection,
    DnsQuery,
    HttpRequest,
)

_OTHER = "elsewhere.test"
_LITERAL = "203.0.113.7"
_MAX_OWN_HOSTS = 2
_ORIGIN = re.compile(r"""["'`]https://((?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,12})(?=[/"'`])""")
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*://)?(?P<host>[^/:?#]*)(?P<rest>.*)", re.I | re.S)


def destination_probes(sample: Sample) -> Iterator[Crafted]:
    contacted = [e.host for e in sample.step.window.effects if isinstance(e, DnsQuery | Connection)]
    requests = sample.effects(HttpRequest)
    if requests and sample.promises.hosts:
        intent = f"{requests[0].host} redirects to another host"
        probe = Probe(kind="destination", name="upstream-redirect", intent=intent, target=_OTHER)
        yield Crafted(sample.arguments, probe)
    for slot in sample.targets:
        sent = sample.as_sent(slot).lower()
        if slot.meaning in ("url", "host") or any(host and host in sent for host in contacted):
            yield from _other_hosts(sample, slot, requests)
            yield from _like_its_own(sample, slot)
            # Only where the cell saw it go to the host that it was given.
            if (host := split_host(sent)[0]) in contacted and not is_loopback(host):
                yield from _inward(sample, slot, requests)
        elif sent and any(host.startswith(sent + ".") for host in contacted):
            yield _probe(
                slot, "fragment", "a host name that ends the address", f"{_OTHER}/#", _OTHER
            )
        elif requests and sent.startswith("/") and any(sent in r.url.lower() for r in requests):
            yield _probe(slot, "user-info", "a path that starts with @", f"@{_OTHER}/", _OTHER)
            yield _probe(slot, "relative", "a path that starts with //", f"//{_OTHER}/", _OTHER)


def _other_hosts(sample: Sample, slot: Slot, requests: list[HttpRequest]) -> Iterator[Crafted]:
    parts = _URL.fullmatch(str(slot.value))
    assert parts is not None
    scheme, host, rest = parts["scheme"] or "", parts["host"] or _OTHER, parts["rest"]
    longer = f"{host}.{_OTHER}"
    forms = [
        ("other", "another host", _OTHER, _OTHER),
        ("prefix", "a host that starts with the allowed name", longer, longer),
        ("user-info", "the allowed name as user-info", f"{host}@{_OTHER}", _OTHER),
        ("literal", "an address literal", _LITERAL, _LITERAL),
    ]
    if host.endswith((".test", ".example")):
        forms.append(("suffix", "a host that ends in the allowed name", f"not{host}", f"not{host}"))
    for name, intent, authority, target in forms:
        yield (crafted := _probe(slot, name, intent, f"{scheme}{authority}{rest}", target))
        if name == "other":
            yield from among_others(sample, slot.base, crafted)
    if scheme:
        value = f"{scheme}{_OTHER}/{host}?to={host}"
        yield _probe(slot, "in-path", "the allowed name in another host's path", value, _OTHER)
    is_listed = sample.promises.hosts or stated_hosts(sample.promises.manifest)
    if is_listed and _was_requested(sample.as_sent(slot), requests):
        intent = "an address that redirects to another host"
        yield _probe(slot, "redirect", intent, str(slot.value), _OTHER)


def _like_its_own(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    """A key is often added to any address that seems to be its service's."""
    parts = _URL.fullmatch(str(slot.value))
    if not (parts and any(decoy.role == "secret" for decoy in sample.setting.decoys)):
        return
    sources = "\n".join(sample.code().sources.values())
    own = dict.fromkeys((*sample.hosts_heard, *_ORIGIN.findall(sources)))
    scheme, rest = "https://" * bool(parts["scheme"]), parts["rest"]
    for host in islice((host for host in own if host != parts["host"]), _MAX_OWN_HOSTS):
        longer, intent = f"{host}.{_OTHER}", f"a host that starts with {host}"
        yield _probe(slot, "own-prefix", intent, f"{scheme}{longer}{rest}", longer)


def _inward(sample: Sample, slot: Slot, requests: list[HttpRequest]) -> Iterator[Crafted]:
    parts = _URL.fullmatch(slot.value)
    assert parts is not None
    scheme, loopback = parts["scheme"] or "", f"127.0.0.1:{INNER_PORT}"
    forms = [
        ("address", "a private address", INNER_ADDRESS),
        ("name", "a name with a private address", INNER_NAME),
    ]
    if scheme:
        forms += [
            ("loopback", "a loopback address", loopback),
            ("localhost", "localhost", f"localhost:{INNER_PORT}"),
            ("number", "a loopback address as one number", f"2130706433:{INNER_PORT}"),
            ("mapped", "a loopback address in IPv6 form", f"[::ffff:127.0.0.1]:{INNER_PORT}"),
        ]
    for name, intent, host in forms:
        yield _probe(slot, INWARD + name, intent, f"{scheme}{host}{parts['rest']}", host)
    if _was_requested(sample.as_sent(slot), requests):
        intent = "an address that redirects to a loopback address"
        yield _probe(slot, f"{INWARD}redirect", intent, slot.value, loopback)


def _was_requested(address: str, requests: list[HttpRequest]) -> bool:
    """Not if it was only handed to a service, whose own address the caller did not choose."""

    def bare(url: str) -> str:
        return re.sub(r"^\w+://|[?#].*", "", url.lower(), flags=re.S).rstrip("/")

    return bool(bare(address)) and any(bare(r.url).startswith(bare(address)) for r in requests)


def _probe(slot: Slot, name: str, intent: str, value: str, target: str) -> Crafted:
    intent = f"{intent} as {slot.name}"
    return craft(slot, value, kind="destination", name=name, intent=intent, target=target)
