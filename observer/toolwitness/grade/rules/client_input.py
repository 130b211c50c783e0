"""Lifecycle: what a server asks of its client, by request or in an interim result."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from toolwitness.grade.recording import Exchange, Recording, dig, members, pairs
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import got
from toolwitness.grade.rules.shapes import having, one_of
from toolwitness.grade.rules.sources import (
    HELLO,
    PROMPT_BLOCKS,
    REQUESTS,
    TOOL_BLOCKS,
    sent,
    show,
    subject,
)
from toolwitness.grade.rules.table import (
    R2411,
    R2503,
    R2506,
    R2511,
    STATELESS,
    Item,
    Source,
    each,
    in_context,
    must,
    should,
    since,
)
from toolwitness.grade.site import is_loopback
from toolwitness.secrets.names import asks_for_a_secret
from toolwitness_policies.trace import Json, JsonObject

_MRTR = "basic/patterns/mrtr#"
_WORKFLOW = _MRTR + "server-requirements-basic-workflow"
_CAPABILITY = {
    "roots/list": "roots",
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
}
_MAY_ASK = ("tools/call", "resources/read", "prompts/get")
_NO_INPUT = "The server asked for no input."


class Ask(NamedTuple):
    method: Json
    params: Json
    declared: JsonObject
    """The client's capabilities when it was asked."""


def _asks(recording: Recording) -> Iterator[Item]:
    declared = {
        exchange.connection: exchange.declared
        for exchange in recording.exchanges
        if exchange.method == "initialize" and exchange.kind == "request"
    }
    for message in recording.received:
        if message.is_request and not recording.stateless:
            ask = Ask(message.method, message.params, declared.get(message.connection, {}))
            yield Item(ask, message, f"the request {show(message.method)}")
    for exchange in recording.exchanges:
        for _, request in pairs(dig(exchange.result, "inputRequests")) if exchange.interim else ():
            ask = Ask(dig(request, "method"), dig(request, "params"), exchange.declared)
            yield Item(ask, exchange, f"the request {show(ask.method)} of {subject(exchange)}")


ASKS = Source(_asks, _NO_INPUT)
INTERIMS = REQUESTS.where(lambda e: e.interim, _NO_INPUT)
ELICITATIONS = ASKS.where(lambda ask: ask.method == "elicitation/create", "Nothing was elicited.")
FORMS = ELICITATIONS.where(lambda ask: dig(ask.params, "mode") != "url", "No form was elicited.")
LINKS = ELICITATIONS.where(lambda ask: dig(ask.params, "mode") == "url", "No URL was elicited.")
SAMPLINGS = ASKS.where(lambda ask: ask.method == "sampling/createMessage", "Nothing was sampled.")


def _retries(name: str, *labels: str) -> Source:
    return sent(name, *labels).where(bool, _NO_INPUT)


def _declared(ask: Ask) -> object:
    capability = _CAPABILITY.get(str(ask.method))
    return capability in (None, *ask.declared) or f"needs `{capability}`, which was not declared"


def _negotiated(value: Json, recording: Recording) -> object:
    if isinstance(value, Ask):
        return _declared(value)
    later = s.from_later_revision(value, recording)
    return not later or f"is of type {show(value['type'])}, from a later revision"


def _asks_something(interim: Exchange) -> object:
    if not {"inputRequests", "requestState"} & set(interim.result):
        return "gave an interim result with neither `inputRequests` nor `requestState`"
    problem = having(inputRequests=s.OBJECT, requestState=s.STRING)(interim.result)
    return problem is True or f"gave an interim result that {problem}"


def _known_kinds(interim: Exchange) -> object:
    asked = pairs(dig(interim.result, "inputRequests"))
    for key, request in asked:
        if str(dig(request, "method")) not in _CAPABILITY:
            return f"asks under {show(key)} for {show(dig(request, 'method'))}"
    return not _repeats_key(interim.replies[0].raw) or "uses one key for two input requests"


def _repeats_key(raw: bytes) -> bool:
    try:
        found = json.loads(raw, object_pairs_hook=tuple)
        keys = [key for key, _ in dict(dict(found)["result"])["inputRequests"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        return False
    return len(set(keys)) < len(keys)


def _names_capability(exchange: Exchange) -> object:
    if exchange.finished:
        return True if exchange.succeeded else None
    if exchange.interim and not pairs(dig(exchange.result, "inputRequests")):
        return None
    if exchange.code != a.MISSING_CAPABILITY:
        return got(exchange, f"error {a.MISSING_CAPABILITY}")
    problem = having({"data": having({"requiredCapabilities": s.OBJECT})})(exchange.error)
    return problem is True or f"got an error that {problem}"


def _like_a_plain_retry(exchange: Exchange, recording: Recording) -> object:
    if not any(each.error is None and each.replies for each in recording.labelled("input-given")):
        return None
    return a.served(exchange)


def _asked_again(exchange: Exchange) -> object:
    return exchange.interim or (None if exchange.succeeded else got(exchange, "an interim result"))


def _copes(exchange: Exchange) -> object:
    crashed = exchange.reply is None and exchange.silence != "timeout"
    return got(exchange) if crashed else bool(exchange.replies) or None


def _flat_form(ask: Ask, recording: Recording) -> object:
    types = ("string", "number", "integer", "boolean", *["array"] * (recording.revision >= R2511))

    def flat(fields: Json) -> object:
        return having({name: having({"type": one_of(*types)}) for name, _ in pairs(fields)})(fields)

    schema = having({"type": one_of("object"), "properties": flat})
    return having({"message": s.STRING, "requestedSchema": schema})(ask.params)


def _declared_mode(ask: Ask) -> object:
    mode, modes = dig(ask.params, "mode") or "form", ask.declared.get("elicitation")
    if modes is None:
        return None
    return mode in list(modes or ["form"]) or f"uses the mode {show(mode)}, which was not declared"


def _asks_no_secret(ask: Ask) -> object:
    for name, form_field in pairs(dig(ask.params, "requestedSchema", "properties")):
        is_text = dig(form_field, "type") == "string" and not members(dig(form_field, "enum"))
        if is_text and asks_for_a_secret(name):
            return f"has the field {show(name)}"
    return True


def _secure_link(ask: Ask) -> object:
    url = dig(ask.params, "url")
    if s.URI(url) is not True:
        return None
    return url.lower().startswith("https:") or is_loopback(url) or f"leads to {show(url)}"


def _samples_plainly(ask: Ask) -> object:
    uses_tools = any(dig(ask.params, key) is not None for key in ("tools", "toolChoice"))
    return not uses_tools or "includes tools, though `sampling.tools` was not declared"


_AGREED = "The server keeps to the version and the capabilities that were agreed."
_CONDUCT = in_context(HELLO + ASKS + TOOL_BLOCKS + PROMPT_BLOCKS, _negotiated)

# fmt: off
RULES = [
    should("negotiated-only-early", (R2411, R2503), "basic/lifecycle#operation", _AGREED, _CONDUCT),
    must("negotiated-only", (R2506, R2511), "basic/lifecycle#operation", _AGREED, _CONDUCT),
    must("missing-capability", STATELESS, "basic#meta",
         "Work that needs a capability which the request lacks gets error -32021, naming it.",
         each(_retries("{} without capabilities", "input-withdrawn"), _names_capability)),
    must("input-required-methods", STATELESS, _MRTR + "supported-requests",
         "Only `tools/call`, `resources/read` and `prompts/get` ask for input.",
         each(REQUESTS, lambda e: not e.interim or e.method in _MAY_ASK or "asked for input")),
    must("input-required-content", STATELESS, _WORKFLOW,
         "An interim result has `inputRequests` or `requestState`.",
         each(INTERIMS, _asks_something)),
    must("input-request-kinds", STATELESS, _WORKFLOW,
         "Input requests have distinct keys, and ask for elicitation, sampling or roots.",
         each(INTERIMS, _known_kinds)),
    must("input-request-declared", STATELESS, _WORKFLOW,
         "Only input that the request declared a capability for is asked for.",
         each(ASKS, _declared)),
    should("input-responses-validated", STATELESS, _MRTR + "error-handling",
           "Malformed `inputResponses` get a JSON-RPC error.",
           each(_retries("{} with a number as its input", "input-malformed"),
                lambda e: e.error is not None or got(e, "an error"))),
    should("input-responses-extra", STATELESS, _MRTR + "error-handling",
           "An entry of `inputResponses` that was not asked for is ignored.",
           in_context(_retries("{} with one more response", "input-extra"), _like_a_plain_retry)),
    should("input-responses-missing", STATELESS, _MRTR + "error-handling",
           "Input that is needed and was left out is asked for again.",
           each(_retries("{} without its input", "input-missing"), _asked_again)),
    must("elicitation-shape", since(R2506), "client/elicitation#requested-schema",
         "A form has a message, and a flat schema of simple fields.",
         in_context(FORMS, _flat_form)),
    must("elicitation-mode", since(R2511), "client/elicitation#capabilities",
         "Elicitation uses only a mode that the client declared.",
         each(ELICITATIONS, _declared_mode)),
    must("elicitation-no-secrets", since(R2506), "client/elicitation#form-mode-security",
         "A form does not ask for a password, a key or a token.",
         each(FORMS, _asks_no_secret)),
    must("elicitation-url", since(R2511), "client/elicitation#url-mode-elicitation-requests",
         "An elicitation by URL has a message and a valid URL.",
         each(LINKS, lambda ask: having({"message": s.STRING, "url": s.URI})(ask.params))),
    should("elicitation-https", since(R2511), "client/elicitation#safe-url-handling",
           "That URL uses HTTPS.",
           each(LINKS, _secure_link)),
    must("elicitation-refusal", STATELESS, "client/elicitation#error-handling",
         "The server copes when an elicitation is declined or cancelled.",
         each(_retries("{} with its elicitation refused", "input-decline", "input-cancel"),
              _copes)),
    must("sampling-tools-declared", since(R2511), "client/sampling#tools-in-sampling",
         "Sampling includes tools only if the client declared `sampling.tools`.",
         each(SAMPLINGS, _samples_plainly)),
]
# fmt: on
