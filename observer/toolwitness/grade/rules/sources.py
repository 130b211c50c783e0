"""The items that several sections test, and the features that their rules need."""

import json
from collections.abc import Callable, Iterator

from toolwitness.grade.recording import Exchange, Received, Recording, dig, members
from toolwitness.grade.rules.table import Item, Need, Source
from toolwitness.text.escape import shorten
from toolwitness_policies.trace import Json

NO_ANSWER = "The request that tests it could not be made, or its answer showed nothing either way."
_SHOWN = 60


def show(value: Json) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), _SHOWN)


def subject(exchange: Exchange) -> str:
    """`tools/call of "search"`."""
    if not isinstance(exchange.method, str):
        return exchange.http.verb if exchange.http and not exchange.raw else "a message"
    named = dig(exchange.params, "name") or dig(exchange.params, "uri")
    return exchange.method + (f" of {show(named)}" if named else "")


def sent(name: str, *labels: str, method: str | None = None) -> Source:
    """Exchanges by label. `{}` in the name stands for the request."""
    return Source(
        lambda r: (
            Item(each, each, name.replace("{}", subject(each)))
            for each in r.labelled(*labels, method=method)
        ),
        NO_ANSWER,
    )


def exchanges(keep: Callable[[Exchange], object], lack: str) -> Source:
    return Source(
        lambda r: (
            Item(each, each, subject(each))
            for each in r.exchanges
            if each.silence != "abandoned" and keep(each)
        ),
        lack,
    )


def received(keep: Callable[[Received], object], name: str, lack: str) -> Source:
    return Source(lambda r: (Item(each, each, name) for each in r.received if keep(each)), lack)


def notified(kind: str, name: str) -> Source:
    lack = f"The server sent no notifications/{kind}."
    return received(lambda each: each.method == f"notifications/{kind}", name, lack)


def results(*methods: str) -> Source:
    """The final results of well-formed requests."""
    found = exchanges(
        lambda each: each.kind == "request" and each.method in methods and each.finished,
        f"No {methods[0]} gave a result.",
    )
    return found.into(lambda each: [each.result], "the result of {}", found.lack)


def entries(method: str, noun: str, key: str = "name") -> Source:
    return Source(
        lambda r: (
            Item(entry, page, f"{noun} {show(dig(entry, key) or entry)}")
            for page in r.labelled("list", method=method)
            for entry in page.entries
        ),
        f"No {noun} was listed.",
    )


def field(source: Source, key: str) -> Source:
    """The value under a key, wherever the key is present."""
    return source.into(
        lambda value: [value[key]] if isinstance(value, dict) and key in value else [],
        f"`{key}` of {{}}",
        f"The server gave no `{key}`.",
    )


def elements(source: Source, key: str, name: str) -> Source:
    return source.into(lambda value: members(dig(value, key)), f"{name} in {{}}", source.lack)


def of_type(blocks: Source, *types: str) -> Source:
    lack = f"No content of type {' or '.join(types)} was returned."
    return blocks.where(lambda block: dig(block, "type") in types, lack)


def whole(value: Callable[[Recording], Json], lack: str) -> Source:
    """One fact about the server, unless it is None."""

    def find(recording: Recording) -> Iterator[Item]:
        if (found := value(recording)) is not None:
            yield Item(found, None, "the server")

    return Source(find, lack)


def advertised(*path: str) -> Need:
    return Need(lambda r: r.advertises(*path), f"The server does not advertise `{'.'.join(path)}`.")


def offering(feature: str) -> Need:
    return Need(lambda r: r.has(feature) or not r.hello, f"The server has no {feature}.")


def seen(source: Source) -> Need:
    return Need(lambda r: any(True for _ in source.find(r)), source.lack)


HELLO = Source(
    lambda r: [Item(r.hello, r.hello, subject(r.hello))] if r.hello else [],
    "No session could be opened.",
)
HELLO_RESULT = HELLO.into(
    lambda each: [each.result] * each.finished, "the result of {}", HELLO.lack
)
MESSAGES = received(lambda each: each.body, "a message", "The server sent no message.")
REQUESTS = exchanges(lambda each: each.kind == "request", "No request could be made.")
ERRORS = received(
    lambda each: each.is_reply and dig(each.body, "error") is not None,
    "an error",
    "The server returned no error.",
).into(lambda each: [each.body["error"]], "{}", "The server returned no error.")

TOOLS = entries("tools/list", "tool")
RESOURCES = entries("resources/list", "resource", "uri")
TEMPLATES = entries("resources/templates/list", "template", "uriTemplate")
PROMPTS = entries("prompts/list", "prompt")

CALL_RESULTS = results("tools/call", "tasks/result").where(
    lambda result: "task" not in result, "No tool call gave a result."
)
TOOL_BLOCKS = elements(CALL_RESULTS, "content", "a block")
PROMPT_MESSAGES = elements(results("prompts/get"), "messages", "a message")
PROMPT_BLOCKS = PROMPT_MESSAGES.into(
    lambda message: [dig(message, "content")], "the content of {}", PROMPT_MESSAGES.lack
)

ON_STDIO = Need(lambda r: r.transport == "stdio", "The server was not reached over stdio.")
ON_HTTP = Need(lambda r: r.transport != "stdio", "The server was not reached over HTTP.")
STREAMABLE = Need(lambda r: r.transport == "http", "The server does not use Streamable HTTP.")
STATELESS_ONLY = Need(lambda r: not r.shakes_hands, "The server offers the handshake too.")
