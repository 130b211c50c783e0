"""Authorization: challenges and metadata."""

from collections.abc import Callable
from urllib.parse import urlsplit

from toolwitness.grade.recording import Exchange, Recording, members, pairs
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import has_status
from toolwitness.grade.rules.shapes import all_of, array_of, be, having
from toolwitness.grade.rules.sources import ON_HTTP, field, seen, sent, show
from toolwitness.grade.rules.table import (
    ALL,
    R2503,
    R2506,
    R2511,
    STATELESS,
    Need,
    Source,
    Test,
    each,
    given,
    in_context,
    may,
    must,
    only,
    should,
    since,
)
from toolwitness.grade.scenarios.authorization import challenge, document
from toolwitness.grade.site import is_loopback, origin
from toolwitness_policies.trace import Json, JsonObject

_PAGE = "basic/authorization#"
_DISCOVERY = "basic/authorization/authorization-server-discovery#"
_SECURITY = "basic/authorization/security-considerations#"
_TRUE = be("true", lambda value: value is True)


def _documents(name: str, *labels: str) -> Source:
    lack = f"{name.capitalize()} could not be read."
    return sent(name, *labels).into(lambda e: filter(None, [document(e)]), name, lack)


ANONYMOUS = sent("a request without a token", "no-token").where(
    lambda e: e.status, "The request got no response."
)
REFUSALS = ANONYMOUS.where(lambda e: e.status >= 400, "The server serves anyone.")
CHALLENGES = ANONYMOUS.where(lambda e: e.status == 401, "No request got 401.")
RESOURCE = _documents("the resource's metadata", "resource-metadata")
SERVER = _documents("the authorization server's metadata", "server-metadata")
AT_ORIGIN = _documents("the authorization server's metadata", "origin-metadata")
ANY_SERVER = Source(
    lambda r: list(SERVER.find(r)) or AT_ORIGIN.where(lambda d: "issuer" in d, "").find(r),
    SERVER.lack,
)
# A bare `Bearer` challenge is also how servers with a scheme of their own ask for a key.
SIGNS_OF_OAUTH = (
    ANONYMOUS.where(
        lambda e: {"resource_metadata", "scope"} & set(challenge(e)),
        "The server does not use MCP's OAuth profile.",
    )
    + RESOURCE.where(lambda found: {"resource", "authorization_servers"} & set(found), "")
    + ANY_SERVER
)
PUBLIC = Need(lambda r: r.public, "The server is in a cell, or on this machine.")


def _found(label: str) -> Callable[[Json, Recording], object]:
    def test(_: Json, recording: Recording) -> object:
        tried = [each for each in recording.exchanges if each.label == label]
        if any(map(document, tried)):
            return True
        if not tried or any(each.silence for each in tried):
            return None
        return f"led to no metadata at {' or '.join(each.http.url for each in tried if each.http)}"

    return test


def _names(parameter: str) -> Test:
    return lambda e: bool(challenge(e).get(parameter)) or f"got a challenge without `{parameter}`"


def _no_offline_scope(value: Json) -> object:
    if isinstance(value, Exchange):
        scopes = challenge(value).get("scope", "").split()
    else:
        scopes = members(value.get("scopes_supported"))
    return "offline_access" not in scopes or "names the scope `offline_access`"


def _this_resource(metadata: JsonObject, recording: Recording) -> object:
    resource = metadata.get("resource")
    if (problem := having({"resource": s.URI})(metadata)) is not True or "#" in str(resource):
        return f"has a fragment in {show(resource)}" if problem is True else problem
    local = is_loopback(recording.url)  # It may then stand behind a proxy with another name.
    ours, named = (
        urlsplit(url).path.rstrip("/") + "/" if origin(url) else ""
        for url in (recording.url, str(resource))
    )
    fits = origin(str(resource)) == origin(recording.url) and ours.startswith(named)
    return fits or (None if local else f"names {show(resource)}, not this server")


def _same_issuer(fetch: Exchange) -> object:
    if (metadata := document(fetch)) is None:
        return None
    issuer = metadata.get("issuer")
    return issuer == fetch.about or f"names the issuer {show(issuer)}, not {show(fetch.about)}"


def _still_refused(exchange: Exchange, recording: Recording) -> object:
    is_locked = any(True for _ in REFUSALS.find(recording))
    return (not exchange.finished or "was served") if is_locked else None


def _secure(metadata: JsonObject) -> object:
    urls = [(key, url) for key, url in pairs(metadata) if key.endswith("_endpoint")]
    urls += [("authorization_servers", u) for u in members(metadata.get("authorization_servers"))]
    for key, url in urls:
        if isinstance(url, str) and not (url.lower().startswith("https:") or is_loopback(url)):
            return f"has `{key}` at {show(url)}"
    return True


_SERVERS = all_of(array_of(s.STRING), lambda servers: bool(servers) or "is empty")
_S256 = be("a list with `S256`", lambda methods: "S256" in members(methods))

# fmt: off
RULES = given(ON_HTTP,
    *given(PUBLIC,
        should("authenticated", ALL, "basic/transports/streamable-http#security--endpoint",
               "A public server authenticates its clients.",
               each(ANONYMOUS, lambda e: e.status >= 400 or "was served"))),
    may("oauth-optional", since(R2503), _PAGE + "protocol-requirements",
        "The server can use MCP's OAuth profile.",
        SIGNS_OF_OAUTH),
    *given(seen(SIGNS_OF_OAUTH),
        must("auth-401", since(R2503), _PAGE + "error-handling",
             "A request without a token gets 401.",
             each(REFUSALS, has_status(401))),
        must("auth-invalid-token", since(R2503), _PAGE + "token-handling",
             "An invalid token gets 401.",
             each(sent("an invalid token", "bad-token"), has_status(401))),
        must("auth-every-request", since(R2503), _PAGE + "token-requirements",
             "Each request needs the token, also within a session.",
             in_context(sent("a later request without the token", "token-dropped").where(
                            bool, "It needs a valid token, given with --header."),
                        _still_refused)),
        must("auth-malformed-400", since(R2503), _PAGE + "error-handling",
             "A malformed `Authorization` header gets 400, or 401.",
             each(sent("a malformed token", "broken-token"),
                  lambda e: e.status == 401 or has_status(400)(e))),
        should("auth-scope-hint", since(R2511), _PAGE + "scope-selection-strategy",
               "The challenge of a 401 names the scopes to ask for.",
               each(CHALLENGES, _names("scope"))),
        should("auth-no-offline-scope", STATELESS, _PAGE + "refresh-tokens",
               "`offline_access` is not among the resource's scopes.",
               each(CHALLENGES + RESOURCE, _no_offline_scope)),
        must("auth-challenge-metadata", only(R2506), _PAGE + "authorization-server-location",
             "The challenge of a 401 points to the resource's metadata.",
             each(CHALLENGES, _names("resource_metadata"))),
        must("auth-metadata-discoverable", since(R2511),
             _DISCOVERY + "protected-resource-metadata-discovery-requirements",
             "The resource's metadata is where the challenge says, or at a well-known address.",
             in_context(ANONYMOUS, _found("resource-metadata"))),
        must("auth-metadata-servers", since(R2506), _DISCOVERY + "authorization-server-location",
             "The resource's metadata names an authorization server.",
             each(RESOURCE, having({"authorization_servers": _SERVERS}))),
        must("auth-metadata-resource", since(R2506), _PAGE + "canonical-server-uri",
             "Its `resource` is this server's absolute address, with no fragment.",
             in_context(RESOURCE, _this_resource)),
        should("auth-server-metadata-early", only(R2503), _PAGE + "server-metadata-discovery",
               "The server's origin has the metadata of RFC 8414.",
               in_context(ANONYMOUS, _found("origin-metadata"))),
        must("auth-server-metadata", since(R2506), _PAGE + "overview",
             "The authorization server publishes its metadata.",
             in_context(RESOURCE, _found("server-metadata"))),
        must("auth-issuer-match", since(R2506),
             _DISCOVERY + "authorization-server-metadata-discovery",
             "That metadata names the issuer under which it was found.",
             each(sent("the authorization server's metadata", "server-metadata"), _same_issuer)),
        must("auth-pkce", since(R2511), _SECURITY + "authorization-code-protection",
             "It lists `S256` among its code challenge methods.",
             each(ANY_SERVER, having({"code_challenge_methods_supported": _S256}))),
        must("auth-https", since(R2503), _SECURITY + "communication-security",
             "The authorization server's endpoints use HTTPS.",
             each(ANY_SERVER + RESOURCE, _secure)),
        should("auth-client-metadata", since(R2511), _PAGE + "overview",
               "The authorization server supports client ID metadata documents.",
               each(ANY_SERVER, having({"client_id_metadata_document_supported": _TRUE}))),
        should("auth-registration-early", (R2503, R2506), _PAGE + "dynamic-client-registration",
               "The authorization server offers dynamic client registration.",
               each(ANY_SERVER, having({"registration_endpoint": s.STRING}))),
        may("auth-registration", since(R2511), _PAGE + "overview",
            "The authorization server can offer dynamic client registration.",
            field(ANY_SERVER, "registration_endpoint")),
        should("auth-iss", STATELESS, _PAGE + "authorization-response-validation",
               "The authorization server says that its responses name their issuer.",
               each(ANY_SERVER,
                    having({"authorization_response_iss_parameter_supported": _TRUE})))),
)
# fmt: on
