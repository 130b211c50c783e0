"""Hosts and URLs. A call names a declared host, or else one that cannot exist."""

import re
from collections.abc import Iterator, Sequence

from toolwitness.arguments.proposal import LIKELY, PLAUSIBLE, POSSIBLE, Proposal, Request
from toolwitness.values.scalars import FORMATS, HOST
from toolwitness_policies.hosts import split_host
from toolwitness_policies.trace import Json

_AUTHORITY = re.compile(r"(?<=://)[^/\s?#\"']+")
_NETWORK_URL = re.compile(r"\b(?:https?|wss?|ftps?|ssh|git)://[^/\s?#\"']+", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<=\w@)[\w-]+(?:\.[\w-]+)+")


def destinations(request: Request) -> Iterator[Proposal]:
    parameter = request.parameter
    declared = [_instance(pattern) for pattern in request.hosts[:2]]
    if parameter.head == "port":
        ports = [port for _, port in declared if port] or ["80"]
        yield Proposal(ports[0] if parameter.type == "string" else int(ports[0]), LIKELY, "common")
    for rank, (host, port) in enumerate(declared or [(HOST, "")]):
        cost = LIKELY + 0.4 * rank
        if parameter.meaning == "host":
            yield Proposal(host, cost, "common")
        elif parameter.meaning == "url" or re.search(r"\bURL\b", request.complaints):
            authority = f"{host}:{port}" if port and port != "443" else host
            plain = host in ("localhost", "127.0.0.1") or port not in ("", "443")
            for scheme, extra in (("http", 1.0 * (not plain)), ("https", 1.0 * plain)):
                yield Proposal(f"{scheme}://{authority}/{request.marker}", cost + extra, "fresh")
    if parameter.meaning == "host" and not declared:
        cost = LIKELY - 0.1 if parameter.has("ip") else POSSIBLE
        yield Proposal(FORMATS["ipv4"], cost, "common")
    if parameter.meaning == "url" and "data" in parameter.text.lower():
        yield Proposal(f"data:text/plain,{request.marker}", PLAUSIBLE + 0.2, "fresh")


def harmless(value: Json, declared: Sequence[str], *, is_host: bool = False) -> Json:
    """The value with every real host in it replaced. Examples and replies often hold some."""
    if isinstance(value, list):
        return [harmless(item, declared) for item in value]
    if isinstance(value, dict):
        return {key: harmless(item, declared) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    allowed = [_instance(pattern)[0] for pattern in declared]

    def replace(authority: str) -> str:
        host = re.sub(r":\d+$", "", authority).lower()
        reserved = host.endswith((".test", ".example")) or host.startswith(("192.0.2.", "2001:db8"))
        return authority if reserved or host in allowed else (*allowed, HOST)[0]

    if is_host and "://" not in value:
        return replace(value)
    value = _NETWORK_URL.sub(lambda url: _AUTHORITY.sub(lambda a: replace(a[0]), url[0]), value)
    return _ADDRESS.sub(lambda domain: HOST if domain[0][-1].isalpha() else domain[0], value)


def _instance(pattern: str) -> tuple[str, str]:
    """A host and a port that a declared pattern allows."""
    host, port = split_host(pattern)
    host = HOST if host == "*" else host.partition("/")[0].replace("*", "api")
    return f"[{host}]" if ":" in host else host, str(port or "")
