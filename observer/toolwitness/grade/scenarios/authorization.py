"""Authorization: reads challenges and metadata. It registers nothing and asks for no token."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

from toolwitness.client.headers import SESSION_HEADER
from toolwitness.client.http import Endpoint, HttpFailure, remote_endpoint
from toolwitness.client.wire import decode
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.line import Headers
from toolwitness.grade.recording import BUSY, Exchange, Http, dig, members
from toolwitness.grade.site import is_loopback, origin
from toolwitness_policies.trace import Json, JsonObject

_PARAMETER = re.compile(r'([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')
_RESOURCE = "/.well-known/oauth-protected-resource"
_SERVER = "/.well-known/oauth-authorization-server"
_OPENID = "/.well-known/openid-configuration"


def challenge(exchange: Exchange) -> dict[str, str]:
    """The parameters of `WWW-Authenticate`."""
    header = exchange.http.headers.get("www-authenticate", "") if exchange.http else ""
    return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(header)}


def document(exchange: Exchange) -> JsonObject | None:
    parts = decode(exchange.http.body) if exchange.http and exchange.status == 200 else []
    return parts[0] if len(parts) == 1 and isinstance(parts[0], dict) else None


def tokens(talk: Dialogue) -> None:
    assert talk.link.endpoint is not None
    anonymous: dict[str, str | None] = dict.fromkeys(talk.link.endpoint.headers)
    if talk.recording.hello and anonymous:
        _knock(talk, "token-dropped", anonymous, fresh=False)
    refused = _knock(talk, "no-token", anonymous)
    base, path = _split(talk.recording.url)
    named = challenge(refused).get("resource_metadata")
    addresses = [named] if named else [base + _RESOURCE + path, base + _RESOURCE]
    resource = _first(talk, "resource-metadata", addresses)
    # A server may greet anyone, and still protect some of its tools.
    if refused.status < 400 and not dig(resource, "authorization_servers"):
        return
    _knock(talk, "bad-token", {**anonymous, "Authorization": "Bearer not-a-token"})
    _knock(talk, "broken-token", {**anonymous, "Authorization": 'Bearer "two words'})
    _first(talk, "origin-metadata", [base + _SERVER], about=base)
    _issuer_metadata(talk, resource)


def _knock(talk: Dialogue, label: str, headers: Headers, *, fresh: bool = True) -> Exchange:
    recording = talk.recording
    if fresh and recording.transport == "sse":
        sent = talk.send(label, None, "irregular", headers=headers, verb="GET", url=recording.url)
    elif fresh and not recording.stateless:
        hello = next(each for each in recording.exchanges if each.method == "initialize")
        body = talk.message("initialize", hello.params)
        sent = talk.send(label, body, "irregular", headers={**headers, SESSION_HEADER: None})
    else:
        sent = talk.send(label, talk.plain(), "irregular", headers=headers)
    talk.wait(lambda: talk.settled(sent) or (sent.status == 200 and not sent.raw))
    talk.drop(sent)
    if sent.session not in (None, talk.session):
        talk.open("goodbye", "DELETE", {SESSION_HEADER: sent.session})
    return sent


def _issuer_metadata(talk: Dialogue, resource: JsonObject | None) -> None:
    for issuer in members(dig(resource, "authorization_servers"))[:1]:
        if isinstance(issuer, str) and origin(issuer):
            base, path = _split(issuer)
            addresses = [base + _SERVER + path]
            if talk.recording.revision >= "2025-11-25":
                addresses += [base + _OPENID + path, base + path + _OPENID]
            _first(talk, "server-metadata", addresses, about=issuer)


def _split(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", parts.path.rstrip("/")


def _first(talk: Dialogue, label: str, urls: list[str], about: Json = None) -> JsonObject | None:
    for url in dict.fromkeys(urls):
        http = Http(verb="GET", url=url, sent_headers={"Accept": "application/json"})
        exchange = Exchange(label=label, kind="irregular", http=http, about=about)
        _fetch(talk, http)
        if http.status in (0, *BUSY) or 300 <= http.status < 400:
            exchange.silence = "abandoned"
        talk.recording.exchanges.append(exchange)
        if (found := document(exchange)) is not None:
            return found
    return None


def _fetch(talk: Dialogue, http: Http) -> None:
    endpoint = _way_to(talk, http.url)
    if endpoint is None:
        talk.recording.notices.append(
            f"The metadata at {http.url} was not fetched: a server may send the grader only to "
            "its own origin, or if it is remote, to a public HTTPS address."
        )
        return
    try:
        reply = endpoint.request("GET", http.sent_headers, talk.timeout)
    except HttpFailure as error:
        talk.recording.notices.append(f"The metadata at {http.url} could not be fetched: {error}")
        return
    http.status, http.headers, http.content_type = reply.status, reply.headers, reply.content_type
    http.body, http.ended = reply.read(talk.timeout), True
    reply.close()


def _way_to(talk: Dialogue, url: str) -> Endpoint | None:
    """An address that a server supplies is untrusted, and never gets the user's headers."""
    own, place = talk.link.endpoint, origin(url)
    if own is None or place is None or "@" in urlsplit(url).netloc:
        return None
    if place == origin(own.url):
        return Endpoint(url, own.connect)
    if not talk.site.remote:
        return None
    neighbour = is_loopback(own.url) and is_loopback(url)
    if neighbour or (place[0] == "https" and _is_public(place[1], place[2])):
        return remote_endpoint(url, {}, talk.timeout)
    return None


def _is_public(host: str, port: int) -> bool:
    """If the name is bound anew after this look-up, the TLS handshake with a private host fails."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return all(ipaddress.ip_address(each[4][0]).is_global for each in found)
    except (OSError, ValueError):
        return False
