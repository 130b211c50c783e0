"""Lifecycle: the handshake, discovery, and what a server says of itself."""

from collections.abc import Iterator

from toolwitness.client.revisions import META
from toolwitness.grade.recording import Exchange, Received, Recording, dig, members, pairs
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import got, served, yields
from toolwitness.grade.rules.messages import META_KEY
from toolwitness.grade.rules.shapes import all_of, array_of, having, one_of
from toolwitness.grade.rules.sources import (
    HELLO,
    HELLO_RESULT,
    NO_ANSWER,
    PROMPTS,
    REQUESTS,
    RESOURCES,
    STATELESS_ONLY,
    TEMPLATES,
    TOOLS,
    field,
    seen,
    sent,
    show,
)
from toolwitness.grade.rules.table import (
    ALL,
    HANDSHAKE,
    R2511,
    R2607,
    STATELESS,
    Item,
    Source,
    each,
    given,
    in_context,
    may,
    must,
    should,
    since,
)
from toolwitness.grade.scenarios import REVISION, UNKNOWN_VERSION
from toolwitness_policies.trace import Json

_VERSIONS = "basic/lifecycle#version-negotiation"
_OLD_CLIENTS = "basic/versioning#backward-compatibility-with-initialization-based-versions"
_LISTING = having(listChanged=s.BOOLEAN, subscribe=s.BOOLEAN)
_CAPABILITIES = having(
    tools=_LISTING, resources=_LISTING, prompts=_LISTING, logging=s.OBJECT, completions=s.OBJECT,
    experimental=s.OBJECT, extensions=s.OBJECT, tasks=s.OBJECT,
)  # fmt: skip
_ICON = having(
    {"src": s.STRING}, mimeType=s.STRING, sizes=array_of(s.STRING), theme=one_of("light", "dark")
)


def _offered(offer: Exchange) -> Json:
    return offer.params["protocolVersion"]


def _agreed(offer: Exchange) -> Json:
    return dig(offer.result, "protocolVersion")


def _offers(recording: Recording) -> Iterator[Item]:
    for offer in recording.offers:
        if offer.silence != "abandoned":
            yield Item(offer, offer, f"an offer of {_offered(offer)}")


OFFERS = Source(_offers, NO_ANSWER)
ODD_OFFER = OFFERS.where(lambda offer: _offered(offer) == UNKNOWN_VERSION, NO_ANSWER)
RESULTS = REQUESTS.into(
    lambda e: [e.result] * isinstance(e.result, dict), "the result of {}", "No request was served."
)
CAPABILITIES = field(HELLO_RESULT, "capabilities")
IDENTITIES = field(HELLO_RESULT, "serverInfo") + field(field(RESULTS, "_meta"), META + "serverInfo")
ICONS = field(IDENTITIES + TOOLS + RESOURCES + TEMPLATES + PROMPTS, "icons")
EXTENSIONS = field(CAPABILITIES, "extensions").into(
    lambda found: [name for name, _ in pairs(found)], "{}", "The server advertises no extension."
)
LATER_PAGES = sent("a later page of {}", "list").where(
    lambda page: page.finished and "cursor" in page.params, "No listing has a second page."
)


def _echoed(offer: Exchange, recording: Recording) -> object:
    if _offered(offer) not in map(_agreed, recording.offers):
        return None
    return _agreed(offer) == _offered(offer) or (
        f"got {show(_agreed(offer)) if offer.finished else a.answer_of(offer)}, "
        "though the server proposes that version itself"
    )


def _countered(offer: Exchange) -> object:
    if not offer.finished:
        return offer.code == a.INVALID_PARAMS or got(offer, "a counter-offer")
    if _agreed(offer) == UNKNOWN_VERSION:
        return "was accepted"
    return (
        REVISION.fullmatch(str(_agreed(offer)))
        or f"got {show(_agreed(offer))}, which is no revision"
    )


def _newest(offer: Exchange, recording: Recording) -> object:
    echoed = [_offered(each) for each in recording.offers if _agreed(each) == _offered(each)]
    if not isinstance(_agreed(offer), str) or _agreed(offer) == UNKNOWN_VERSION or not echoed:
        return None
    return _agreed(offer) >= max(echoed) or f"got {show(_agreed(offer))}, not {max(echoed)}"


def _early_requests(recording: Recording) -> Iterator[Item]:
    for confirmation in recording.labelled("initialized"):
        early = [
            message
            for message in recording.received
            if message.connection == confirmation.connection and message.order < confirmation.order
            if message.is_request and message.method != "ping"
        ]
        yield Item(early[0] if early else False, early[0] if early else None, "the server")


def _patient(early: Received | bool) -> object:
    return isinstance(early, bool) or f"sent {show(early.method)} before it was confirmed"


def _empty(ping: Exchange) -> object:
    if not ping.finished:
        return got(ping)
    return set(ping.result) <= {"_meta"} or f"got {show(ping.result)}, not an empty result"


def _demands_meta(exchange: Exchange, recording: Recording) -> object:
    if exchange.label == "no-version" and recording.shakes_hands:
        return None
    header_differs = exchange.label == "no-version" and exchange.code == a.HEADER_MISMATCH
    return header_differs or yields(a.INVALID_PARAMS)(exchange)


def _names_versions(exchange: Exchange) -> object:
    detail = having({"supported": array_of(s.STRING), "requested": one_of(UNKNOWN_VERSION)})
    if exchange.code != a.UNSUPPORTED_VERSION:
        return got(exchange, f"error {a.UNSUPPORTED_VERSION}")
    problem = having({"data": detail})(exchange.error)
    return problem is True or f"got an error that {problem}"


def _known_result_type(result: Json, recording: Recording) -> object:
    extended = recording.advertises("extensions")
    return having({"resultType": s.STRING if extended else one_of("complete", "input_required")})(
        result
    )


def _same_scope(page: Exchange, recording: Recording) -> object:
    first, this = (
        dig(p.result, "cacheScope")
        for p in (recording.labelled("list", method=page.method)[0], page)
    )
    return this == first or f"has the cache scope {show(this)}, and the first {show(first)}"


def _safe_icons(icons: Json) -> object:
    sources = [src for icon in members(icons) if isinstance(src := dig(icon, "src"), str)]
    unsafe = [src for src in sources if not src.lower().startswith(("https:", "data:"))]
    return not unsafe or f"include {show(unsafe[0])}"


def _prefixed(name: str) -> object:
    return ("/" in name and META_KEY.fullmatch(name)) or f"has the name {show(name)}"


# fmt: off
RULES = [
    must("initialize-result", HANDSHAKE, "basic/lifecycle#initialization",
         "The result of `initialize` has `protocolVersion`, `capabilities` and `serverInfo`.",
         each(HELLO_RESULT, having({"protocolVersion": s.STRING, "capabilities": s.OBJECT,
                                    "serverInfo": s.OBJECT}, instructions=s.STRING))),
    must("server-info", ALL, "schema#implementation",
         "The server's `name` and `version` are strings.",
         each(IDENTITIES, having({"name": s.STRING, "version": s.STRING}))),
    must("version-echo", HANDSHAKE, _VERSIONS,
         "An offer of a version that the server supports is accepted as it stands.",
         in_context(OFFERS, _echoed)),
    must("version-counteroffer", HANDSHAKE, _VERSIONS,
         "An offer of an unknown version is met with a supported one.",
         each(ODD_OFFER, _countered)),
    should("version-counteroffer-newest", HANDSHAKE, _VERSIONS,
           "That counter-offer is the newest version that the server supports.",
           in_context(ODD_OFFER, _newest)),
    should("quiet-before-initialized", HANDSHAKE, "basic/lifecycle#initialization",
           "The server makes no request but `ping` before the client confirms the handshake.",
           each(Source(_early_requests, HELLO.lack), _patient)),
    must("capabilities-shape", ALL, "schema#servercapabilities",
         "Each known capability is an object, and its flags are booleans.",
         each(CAPABILITIES, _CAPABILITIES)),
    may("instructions", ALL, "schema#discoverresult",
        "The server can give instructions for its use.",
        field(HELLO_RESULT, "instructions")),
    must("ping", HANDSHAKE, "basic/utilities/ping#behavior-requirements",
         "`ping` gets an empty result.",
         each(sent("{}", "ping"), _empty)),
    must("discover", STATELESS, "server/discover#response",
         "`server/discover` gives the supported versions and the capabilities.",
         each(HELLO, all_of(served, lambda e: having({"supportedVersions": array_of(s.STRING),
                                                      "capabilities": s.OBJECT})(e.result)))),
    must("discover-truthful", STATELESS, "server/discover#discoverresult",
         "Each stateless version that discovery names is served.",
         each(sent("{} in an advertised version", "advertised-version"), served)),
    must("no-handshake-needed", STATELESS, "basic#statelessness",
         "A request is served with no other before it.",
         each(sent("{} as the first message", "first-message"), served)),
    must("per-request-context", STATELESS, "basic#statelessness",
         "The version is read from each request, not remembered from an earlier one.",
         each(sent("{} in an unknown version", "unknown-version"), a.refused)),
    should("connection-independent", STATELESS, "basic#statelessness",
           "What one connection began, another can go on with.",
           each(sent("{} with a cursor from another connection", "cursor-elsewhere"), served)),
    must("meta-required", STATELESS, "basic#meta",
         "A request without the version or the capabilities in `_meta` gets error -32602.",
         in_context(sent("{} with incomplete `_meta`", "no-capabilities", "no-version"),
                    _demands_meta)),
    must("client-info-optional", STATELESS, "basic#meta",
         "A request without the client's identity is served.",
         each(sent("{} without `clientInfo`", "no-client-info"), served)),
    must("unsupported-version", STATELESS, "basic/versioning#protocol-version-negotiation",
         "An unknown version gets error -32022, with the supported and the requested versions.",
         each(sent("an unknown version", "unknown-version").where(
                  lambda e: not e.finished, "It was served, which `per-request-context` judges."),
              _names_versions)),
    *given(STATELESS_ONLY,
        should("initialize-diagnostic", STATELESS, _OLD_CLIENTS,
               "A server without the handshake names its versions when it refuses `initialize`.",
               each(OFFERS, lambda e: R2607 in str(e.error) or f"{got(e)}, naming no version"))),
    may("dual-era", STATELESS, _OLD_CLIENTS,
        "A stateless server can offer the handshake too.",
        OFFERS.where(lambda e: e.finished, "The server does not offer the handshake.")),
    must("result-type", STATELESS, "basic#resulttype",
         "Each result has a known `resultType`.",
         in_context(RESULTS, _known_result_type)),
    should("result-server-info", STATELESS, "basic#meta",
           "Each result names the server in `_meta`.",
           each(RESULTS, having({"_meta": having({META + "serverInfo": s.ANYTHING})}))),
    *given(seen(EXTENSIONS),
        must("extension-ids", STATELESS, "basic/versioning#extension-negotiation",
             "An extension's name is a `_meta` key with a prefix.",
             each(EXTENSIONS, _prefixed))),
    must("discover-cache-hints", STATELESS, "server/utilities/caching#cacheable-results",
         "The result of discovery has `ttlMs` and `cacheScope`.",
         each(HELLO_RESULT, s.CACHE_HINTS)),
    *given(seen(LATER_PAGES),
        must("cache-scope-pages", STATELESS, "server/utilities/caching#interaction-with-pagination",
             "The pages of a listing have one cache scope.",
             in_context(LATER_PAGES, _same_scope))),
    *given(seen(ICONS),
        must("icons-shape", since(R2511), "basic#icons",
             "An icon has a `src`, and its other fields have the right types.",
             each(ICONS, array_of(_ICON))),
        should("icons-scheme", since(R2511), "basic#icons",
               "Icons are `https:` or `data:` addresses.",
               each(ICONS, _safe_icons))),
]
# fmt: on
