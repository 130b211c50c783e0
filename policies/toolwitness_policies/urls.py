"""URL patterns, as `stubs` and `requests` write them. Only `*` is special."""

import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

from toolwitness_policies.hosts import check_host

_PARTS = re.compile(r"(?:([a-z*]+)://)?([^/?#]*)([^#]*)(?:#.*)?", re.IGNORECASE | re.DOTALL)
_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https", "*": "*", "http*": "*"}
_DEFAULT_PORTS = {"http": (":80",), "https": (":443",), "*": (":80", ":443")}


def normalise_url(pattern: str) -> str:
    """Spelt as the tap spells URLs. A missing scheme or host means any. Raises ValueError."""
    parts = _PARTS.fullmatch(pattern.strip())
    assert parts is not None
    scheme, host, rest = parts.groups()
    scheme = _SCHEMES.get((scheme or "*").lower())
    if scheme is None or not (host or rest):
        raise ValueError(f"{pattern!r} is not a URL such as https://api.example.com/v1/*")
    if not host.endswith(":*"):
        host = check_host(host or "*")
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    if host.endswith(_DEFAULT_PORTS[scheme]):
        host = host.rpartition(":")[0]
    if not rest.startswith("/") and (rest or not host.endswith("*")):
        rest = "/" + rest
    return f"{scheme}://{host.lower()}{rest}"


def split_match(text: str) -> tuple[str | None, str]:
    """The method, if any, and the URL pattern of `POST https://host/path`. Raises ValueError."""
    *method, url = text.split() or [""]
    if len(method) > 1 or (method and not re.fullmatch(r"[A-Za-z-]+|\*", method[0])):
        raise ValueError(f"{text!r} is not of the form 'POST https://api.example.com/v1/search'")
    return method[0].upper() if method and method != ["*"] else None, normalise_url(url)


def url_matches(pattern: str, url: str) -> bool:
    """The query is compared only if the pattern has one."""
    compared = url if "?" in pattern else url.partition("?")[0]
    literal = pattern.replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(form, literal) for form in (compared, unquote(compared)))
