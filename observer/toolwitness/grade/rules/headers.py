"""Transports: sessions, origins and the headers of Streamable HTTP."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from toolwitness.grade.recording import Exchange, Recording
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules.answers import got, has_status
from toolwitness.grade.rules.shapes import matching
from toolwitness.grade.rules.sources import (
    ON_HTTP,
    STATELESS_ONLY,
    STREAMABLE,
    exchanges,
    seen,
    sent,
)
from toolwitness.grade.rules.table import (
    ALL,
    R2506,
    R2511,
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
from toolwitness.grade.rules.tool_listing import MIRRORING
from toolwitness.grade.rules.transports import SESSION_ERA

_HTTP = "basic/transports/streamable-http#"
_SESSIONS = "basic/transports#session-management"
_VERSION = "basic/transports#protocol-version-header"
_CUSTOM = _HTTP + "server-behavior-for-custom-headers"
_SECURITY = _HTTP + "security--endpoint"
_SHORTEST_ID = 16
_FEWEST_CHANGES = 8
_MISMATCH = has_status(400, a.HEADER_MISMATCH)


def _session_ids(recording: Recording) -> Iterator[Item]:
    for hello in recording.labelled("hello", "other-session", method="initialize"):
        if hello.finished and hello.session is not None:
            yield Item(hello.session, hello, "the session id")


SESSIONS = Source(_session_ids, "The server assigns no session id.")
ORIGINS = sent("a request from a foreign origin", "foreign-origin").where(
    lambda e: e.status, "The request got no response."
)
META_ERRORS = exchanges(
    lambda e: (e.label == "no-capabilities" and e.error) or e.code == a.MISSING_CAPABILITY,
    "No request was refused for its `_meta`.",
)


def _unguessable(session: str, recording: Recording) -> object:
    if len(session) < _SHORTEST_ID:
        return f"has only {len(session)} characters"
    others = [item.value for item in _session_ids(recording)]
    others.remove(session)
    for other in others:
        if sum(ours != theirs for ours, theirs in zip_longest(session, other)) < _FEWEST_CHANGES:
            return "is the same as another, or nearly so"
    return True


def _demands_header(post: Exchange, recording: Recording) -> object:
    if post.label == "no-version-header" and recording.shakes_hands:
        return None  # It may be taken for a request of 2025-03-26.
    return _MISMATCH(post)


def _no_mismatch(post: Exchange) -> object:
    return (post.code != a.HEADER_MISMATCH or got(post)) if post.replies else got(post)


def _case(post: Exchange) -> object:
    return a.served(post) if post.label == "header-name-case" else _MISMATCH(post)


def _disregards(post: Exchange) -> object:
    return "got a session id" if post.session else a.served(post)


def _checks_origin(request: Exchange, recording: Recording) -> object:
    if request.status >= 400:
        return True
    return None if recording.public else "was served"  # A public server may allow any origin.


# fmt: off
RULES = [
    *given(STREAMABLE,
        may("session-optional", SESSION_ERA, _SESSIONS,
            "The server can assign a session id.",
            SESSIONS),
        *given(seen(SESSIONS),
            must("session-characters", SESSION_ERA, _SESSIONS,
                 "A session id has only visible ASCII characters.",
                 each(SESSIONS, matching("visible ASCII", re.compile(r"[\x21-\x7e]+")))),
            should("session-unpredictable", SESSION_ERA, _SESSIONS,
                   "Session ids are unique and hard to guess.",
                   in_context(SESSIONS, _unguessable)),
            should("session-missing", SESSION_ERA, _SESSIONS,
                   "A request without the session id that the server requires gets 400.",
                   each(sent("a request without its session id", "no-session"),
                        lambda e: None if e.finished else has_status(400)(e))),
            must("session-ended", SESSION_ERA, _SESSIONS,
                 "A request in a session that has ended gets 404.",
                 each(sent("a request in a deleted session", "ended-session"), has_status(404))),
            may("session-delete-refused", SESSION_ERA, _SESSIONS,
                "The server can refuse to delete a session, with 405.",
                sent("DELETE", "delete").where(lambda e: e.status == 405, "It deletes sessions."))),
        must("version-header-invalid", (R2506, R2511), _VERSION,
             "An unknown `MCP-Protocol-Version` gets 400.",
             each(sent("an unknown version header", "bad-version-header"), has_status(400))),
        should("version-header-absent", (R2506, R2511), _VERSION,
               "A request without `MCP-Protocol-Version` is served.",
               each(sent("a request without a version header", "no-version-header"), a.served)),
        must("version-header-match", STATELESS, _HTTP + "protocol-version-header",
             "A version header that differs from `_meta` gets 400 and error -32020.",
             each(sent("a version header that differs from `_meta`", "other-version-header"),
                  _MISMATCH)),
        must("version-unsupported-400", STATELESS, _HTTP + "protocol-version-header",
             "An unknown version gets 400 and error -32022.",
             each(sent("an unknown version", "unknown-version"),
                  has_status(400, a.UNSUPPORTED_VERSION))),
        must("unknown-method-404", STATELESS, _HTTP + "protocol-version-header",
             "An unknown method gets 404 and error -32601.",
             each(sent("an unknown method", "unknown-method"),
                  has_status(404, a.METHOD_NOT_FOUND))),
        must("meta-errors-400", STATELESS, "basic#meta",
             "An error about `_meta` or a missing capability comes with 400.",
             each(META_ERRORS, has_status(400))),
        must("headers-required", STATELESS, _HTTP + "server-validation",
             "A request without a required header gets 400 and error -32020.",
             in_context(sent("{} without a required header", "missing-header", "no-version-header"),
                        _demands_header)),
        must("headers-match", STATELESS, _HTTP + "server-validation",
             "`Mcp-Method` or `Mcp-Name` that differs from the body gets 400 and error -32020.",
             each(sent("{} with a header that differs", "wrong-header"), _MISMATCH)),
        must("header-case", STATELESS, _HTTP + "case-sensitivity",
             "Case does not matter in a header's name, and does in its value.",
             each(sent("{} with a header in another case", "header-name-case", "header-value-case"),
                  _case)),
        must("header-base64", STATELESS, _HTTP + "value-encoding",
             "A header in base64 is decoded before it is compared.",
             each(sent("{} with a header in base64", "wrapped-header"), _no_mismatch)),
        *given(seen(MIRRORING),
            must("param-header-match", STATELESS, _CUSTOM,
                 "A parameter's header that is absent or differs gets 400 and error -32020.",
                 each(sent("{} with a bad `Mcp-Param` header", "wrong-parameter-header"),
                      _MISMATCH)),
            must("param-header-absent", STATELESS, _CUSTOM,
                 "A parameter that is absent needs no header.",
                 each(sent("{} without a mirrored parameter", "absent-parameter"), _no_mismatch)),
            should("param-header-numeric", STATELESS, _HTTP + "server-validation",
                   "An integer's header is compared as a number.",
                   each(sent("{} with a header that ends in `.0`", "decimal-header"),
                        _no_mismatch))),
        *given(STATELESS_ONLY,
            should("legacy-verbs-405", STATELESS, _HTTP + "earlier-streamable-http-revisions",
                   "A server without the handshake answers GET and DELETE with 405.",
                   each(sent("{}", "old-verb"), has_status(405))),
            should("legacy-headers-ignored", STATELESS, _HTTP + "earlier-streamable-http-revisions",
                   "A server without the handshake ignores session and resumption headers.",
                   each(sent("{} with such headers", "old-headers"), _disregards)))),
    *given(ON_HTTP,
        must("origin-checked", ALL, _SECURITY,
             "A request from an origin that is not allowed is refused.",
             in_context(ORIGINS, _checks_origin,
                        "It was served, which a public server may allow.")),
        must("origin-403", since(R2511), _SECURITY,
             "That refusal has the status 403.",
             each(ORIGINS, lambda e: has_status(403)(e) if e.status >= 400 else None))),
]
# fmt: on
