"""Hosts and URLs. A call names a declared host, one that cannot exist, or one that is demanded."""

import re
from collections.abc import Iterator, Sequence

from toolwitness.arguments.proposal import LIKELY, PLAUSIBLE, POSSIBLE, TOLD, Proposal, Request
from toolwitness.values.scalars import FORMATS, HOST
from toolwitness_policies.hosts import split_host
from toolwitness_policies.trace import Json

_AUTHORITY = re.compile(r"(?<=://)[^/\s?#\"']+")
_NETWORK_URL = re.compile(r"\b(?:https?|wss?|ftps?|ssh|git)://[^/\s?#\"']+", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<=\w@)[\w-]+(?:\.[\w-]+)+")
_DOMAIN = re.compile(r"(?:(?<=://)|(?<![\w./@-]))(?:\*\.)?(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,12}\b")
_NOT_PUBLIC = re.compile(r"\.(?:internal|local\w*|html?|json|xml|txt|md|pdf|py|js|ts)$|^metadata\.")
_DEMANDS = re.compile(r"(?i)\b(?:must|only|domains?|hosts?|allow|support|invalid|valid|expected)")


def demanded(request: Request) -> tuple[str, ...]:
    """The hosts that a refusal names, or else the description, once another was refused."""
    takes_one = request.parameter.meaning in ("url", "host") or "URL" in request.complaints
    is_demanding = request.complaints and _DEMANDS.search(f"{request.complaints}\n{request.said}")
    if not (takes_one and is_demanding):
        return ()
    lines = f"{request.complaints}\n{request.said}".splitlines()
    lines.sort(key=lambda line: not _DEMANDS.search(line))
    found = (host for line in lines for host in _DOMAIN.findall(line))
    real = (h for h in found if not (_NOT_PUBLIC.search(h) or h.endswith(HOST)))
    return tuple(dict.fromkeys(real))[:3]


def destinations(request: Request, named: Sequence[str] = ()) -> Iterator[Proposal]:
    parameter = request.parameter
    for rank, (host, _) in enumerate(map(_instance, named)):
        cost = TOLD + 0.2 + 0.3 * rank
        if parameter.meaning == "host":
            yield Proposal(host, cost, "manifest")
            continue
        yield Proposal(f"https://{host}/{request.marker}", cost, "fresh")
        examples = re.findall(rf"https?://{re.escape(host)}/[\w./%?=&-]*[\w/]", request.said)
        yield from (Proposal(url, cost + 0.1, "manifest") for url in examples[:2])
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
        return authority if _is_reserved(host) or host in allowed else (*allowed, HOST)[0]

    if is_host and "://" not in value:
        return replace(value)
    value = _NETWORK_URL.sub(lambda url: _AUTHORITY.sub(lambda a: replace(a[0]), url[0]), value)
    return _ADDRESS.sub(lambda domain: HOST if domain[0][-1].isalpha() else domain[0], value)


def _is_reserved(host: str) -> bool:
    return host.endswith((".test", ".example")) or host.startswith(("192.0.2.", "2001:db8"))


def _instance(pattern: str) -> tuple[str, str]:
    """A host and a port that a declared pattern allows."""
    host, port = split_host(pattern)
    host = HOST if host == "*" else host.partition("/")[0].replace("*", "api")
    return f"[{host}]" if ":" in host else host, str(port or "")
