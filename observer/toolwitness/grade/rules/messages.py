"""Lifecycle: JSON-RPC messages and their errors."""

import re
from collections.abc import Iterator

from toolwitness.grade.recording import (
    BUSY,
    Exchange,
    Received,
    Recording,
    dig,
    members,
    pairs,
    same,
)
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules.answers import got, yields
from toolwitness.grade.rules.shapes import INTEGER, OBJECT, STRING, having, is_integer, one_of
from toolwitness.grade.rules.sources import (
    ERRORS,
    MESSAGES,
    REQUESTS,
    exchanges,
    field,
    received,
    sent,
    show,
)
from toolwitness.grade.rules.table import (
    ALL,
    HANDSHAKE,
    R2503,
    R2506,
    STATELESS,
    each,
    in_context,
    may,
    must,
    only,
    should,
    since,
)
from toolwitness_policies.trace import Json

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
META_KEY = re.compile(
    rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)?", re.A
)
_SERVER_DATA = ("inputSchema", "outputSchema", "structuredContent", "requestedSchema", "data")
_OPEN_ENDED = ("tools/call", "tasks/result", "resources/read", "prompts/get")
_STANDARD = (-32700, -32600, -32601, -32602, -32603)

REPLIES = received(lambda m: m.is_reply, "a reply", "The server sent no reply.")
ANSWERED = REQUESTS.where(lambda e: e.replies, "No request was answered.")
FAILED = exchanges(lambda e: is_integer(e.code), ERRORS.lack)
NOTIFICATIONS = received(
    lambda m: str(m.method).startswith("notifications/"),
    "a notification",
    "The server sent no notification.",
)
SERVER_REQUESTS = received(lambda m: m.is_request, "a request", "The server made no request.")


def _answered_once(exchange: Exchange, recording: Recording) -> object:
    if len(exchange.replies) > 1:
        return f"got {len(exchange.replies)} replies"
    if exchange.replies:
        return True
    may_take_long = exchange.method in _OPEN_ENDED and exchange.silence == "timeout"
    if may_take_long or exchange.label in ("barrier", "listen", "cancelled"):
        return None
    # A stream that ends without the reply has a rule of its own in the handshake era.
    dropped = exchange.http and exchange.http.streams and not exchange.silence
    return None if dropped and not recording.stateless else got(exchange)


def _echoes_id(exchange: Exchange) -> object:
    echoed = dig(exchange.reply, "id")
    return same(echoed, exchange.id) or f"had id {show(exchange.id)}, and its reply {show(echoed)}"


def _one_outcome(reply: Received) -> object:
    count = len({"result", "error"} & set(reply.body or ()))
    return count == 1 or f"has {'both' if count else 'neither'} of `result` and `error`"


def _unanswered(exchange: Exchange) -> object:
    return not exchange.replies or exchange.status >= 400 or "was answered"


def _outlived(exchange: Exchange, recording: Recording) -> object:
    barrier = next((b for b in recording.exchanges if b.about is exchange), None)
    if barrier and barrier.status in BUSY:
        return None
    if exchange.silence == "crash" or (barrier and not barrier.replies):
        return "left the server unable to answer the next request"
    return True if barrier else None


def _batch_answered(batch: Exchange) -> object:
    answered = [reply.id for reply in batch.replies if "result" in (reply.body or ())]
    missed = [member for member in batch.body if member["id"] not in answered]
    return not missed or ("was answered only in part" if answered else got(batch))


def _fresh_id(request: Received, recording: Recording) -> object:
    given = request.id
    if not (isinstance(given, str) or is_integer(given)):
        return f"from the server has the id {show(given)}"
    repeats = any(
        other.is_request and same(other.id, given)
        for other in recording.received
        if other.connection == request.connection and other.order < request.order
    )
    return not repeats or f"from the server uses the id {show(given)} again"


def _meta_keys(value: Json) -> Iterator[str]:
    for key, inner in pairs(value):
        if key == "_meta":
            yield from (name for name, _ in pairs(inner))
        elif key not in _SERVER_DATA:
            yield from _meta_keys(inner)
    for inner in members(value):
        yield from _meta_keys(inner)


def _proper_code(exchange: Exchange) -> object:
    purposes = {
        a.HEADER_MISMATCH: exchange.http is not None,
        a.MISSING_CAPABILITY: exchange.label != "unknown-method",
        a.UNSUPPORTED_VERSION: "version" in exchange.label or exchange.kind != "request",
    }
    fits = not -32099 <= exchange.code <= -32020 or purposes.get(exchange.code)
    return fits or f"got the reserved error {exchange.code}"


def _modern_code(exchange: Exchange) -> object:
    code = exchange.code
    if exchange.label == "no-version" or (exchange.http and exchange.kind != "request"):
        return None  # It may have been taken for traffic of the handshake era.
    fine = not -32768 <= code <= -32000 or code in (*_STANDARD, -32002) or -32099 <= code <= -32020
    return fine or f"got error {code}, in a range that is closed to new codes"


MALFORMED = sent("a malformed message", "broken-json", "invalid-request", "null-id", "batch")
META_KEYS = MESSAGES.into(lambda m: _meta_keys(m.body), "{}", "The server sent no `_meta`.")

# fmt: off
RULES = [
    must("envelope-version", ALL, "basic#messages",
         'Every message has `jsonrpc: "2.0"`.',
         each(MESSAGES, lambda m: having({"jsonrpc": one_of("2.0")})(m.body))),
    must("request-answered", ALL, "basic#messages",
         "Each well-formed request gets exactly one reply.",
         in_context(REQUESTS, _answered_once)),
    must("id-echo", ALL, "basic#result-responses",
         "A reply carries its request's id, with the same value and type.",
         each(ANSWERED, _echoes_id)),
    must("result-xor-error", ALL, "basic#responses",
         "A reply has either `result` or `error`.",
         each(REPLIES, _one_outcome)),
    must("result-object", ALL, "basic#result-responses",
         "A result is a JSON object.",
         each(field(ANSWERED.into(lambda e: [e.reply] * (e.error is None), "the reply to {}", ""),
                    "result"), OBJECT)),
    must("error-shape", ALL, "basic#error-responses",
         "An error has an integer `code` and a string `message`.",
         each(ERRORS, having({"code": INTEGER, "message": STRING}))),
    may("error-data", ALL, "basic#error-responses",
        "An error can give detail in `data`.",
        field(ERRORS, "data")),
    must("notification-silent", ALL, "basic#notifications",
         "A notification is never answered.",
         each(sent("the notification {}", "unknown-notification", "initialized"), _unanswered)),
    must("notification-no-id", ALL, "basic#notifications",
         "The server's notifications have no `id`.",
         each(NOTIFICATIONS, lambda m: "id" not in m.body or "has an `id`")),
    must("unknown-method", ALL, "basic#error-codes",
         "An unknown method gets error -32601.",
         each(sent("an unknown method", "unknown-method"), yields(a.METHOD_NOT_FOUND))),
    should("parse-error", ALL, "basic#error-codes",
           "Text that is not JSON gets error -32700.",
           each(sent("broken JSON", "broken-json"), yields(a.PARSE_ERROR))),
    should("invalid-request", ALL, "basic#error-codes",
           "JSON that is not a valid request gets error -32600.",
           each(sent("an invalid request", "invalid-request"), yields(a.INVALID_REQUEST))),
    should("null-id", ALL, "basic#requests",
           "A request with a null id is not served.",
           each(sent("a request with a null id", "null-id"),
                lambda e: not e.finished or "was served")),
    should("survives-bad-input", ALL, "basic#messages",
           "The server goes on after a malformed message.",
           in_context(MALFORMED, _outlived)),
    must("batch-accepted", only(R2503), "basic#batching",
         "Each request in a batch is answered.",
         each(sent("a batch of two requests", "batch"), _batch_answered)),
    must("no-batch-output", since(R2506), "basic#messages",
         "Messages are never sent in an array.",
         each(MESSAGES, lambda m: not m.in_array or "came inside an array")),
    must("server-request-id", HANDSHAKE, "basic#requests",
         "The server's requests have string or integer ids, each used once in a session.",
         in_context(SERVER_REQUESTS, _fresh_id)),
    must("no-server-requests", STATELESS, "basic/patterns",
         "The server makes no requests of its own.",
         each(MESSAGES, lambda m: not m.is_request or f"is a request for {show(m.method)}")),
    must("meta-key-syntax", since(R2506), "basic#meta",
         "A `_meta` key is a name, after an optional dotted prefix and a slash.",
         each(META_KEYS,
              lambda key: META_KEY.fullmatch(key) or f"has the `_meta` key {show(key)}")),
    must("reserved-codes", STATELESS, "basic#error-codes",
         "Of -32020 to -32099, only the defined codes are used, and only as defined.",
         each(FAILED, _proper_code)),
    must("retired-codes", STATELESS, "basic#error-codes",
         "Errors -32002 and -32042 are no longer used.",
         each(FAILED, lambda e: e.code not in (-32002, -32042) or got(e))),
    should("legacy-code-range", STATELESS, "basic#error-codes",
           "The server's own error codes lie outside -32768 to -32000.",
           each(FAILED, _modern_code)),
    should("cancel-invalid-ignored", ALL, "basic/patterns/cancellation#error-handling",
           "A cancellation that is malformed, or names no running request, is ignored.",
           in_context(sent("an invalid cancellation", "bad-cancel"),
                      lambda e, r: _outlived(e, r) if _unanswered(e) is True else "was answered")),
]
# fmt: on
