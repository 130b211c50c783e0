"""Where well-known kinds of API put the name of the operation."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolwitness_policies.names import words_of
from toolwitness_policies.requests.message import Message
from toolwitness_policies.verbs import (
    READING_ENDPOINTS,
    READING_METHODS,
    READING_PREFIXES,
    Suggestion,
    commanded_by,
    strongest,
    suggested_by,
    suggested_by_sql,
)

_DOTTED_METHOD = re.compile(r"[a-z][A-Za-z]*(\.[a-z][A-Za-z0-9]*)+")
_RPC_SERVICE = re.compile(r"(\w+\.)+[A-Z]\w*")
_STATEMENT_FIELDS = ("query", "q", "sql", "statement", "Statement")
_OPERATION_FIELD = re.compile(r"_?(?:action|method|op|operation|cmd|command|do)", re.I)


class Guess(NamedTuple):
    suggestion: Suggestion | None
    basis: str
    certain: bool = False
    creates: bool = False


def rpc_guess(message: Message) -> Guess | None:
    """None if the request follows no convention that names an operation."""
    action = message.headers.get("x-amz-target", "").rpartition(".")[2]
    if not action and "Version" in message.fields:
        action = str(message.fields.get("Action", ""))
    if action:
        return Guess(suggested_by(action), f"the AWS action {action}")
    calls = message.json if isinstance(message.json, list) else [message.json]
    if calls and all(isinstance(c, dict) and {"jsonrpc", "method"} <= c.keys() for c in calls):
        methods = [str(call["method"]) for call in calls]
        suggestions = [_method(name) for name in methods]
        return Guess(strongest(suggestions), f"the JSON-RPC method {', '.join(methods[:3])}")
    parent, last = ("", "", *message.segments)[-2:]
    is_grpc = message.content_type.startswith("application/grpc")
    if is_grpc or (_RPC_SERVICE.fullmatch(parent) and last[:1].isupper()):
        return Guess(suggested_by(last), f"the RPC method {last}")
    if parent in ("api", "xrpc", "method") and _DOTTED_METHOD.fullmatch(last):
        return Guess(_method(last), f"the RPC method {last}")
    return None


def endpoint_guess(message: Message) -> Guess | None:
    """What the end of a POST's path suggests."""
    last = ("", *message.segments)[-1]
    name = last.rpartition(":")[2].removesuffix(".json")
    words = words_of(name)
    suggestion = suggested_by(name)
    if not words or suggestion is None:
        return None
    reads = words[-1] in READING_ENDPOINTS or (len(words) > 1 and words[0] in READING_PREFIXES)
    if suggestion == "read" and not (reads or ":" in last):
        return None
    return Guess(suggestion, f"the endpoint's name, {name}")


def action_guess(message: Message, given: Iterable[str]) -> Guess | None:
    """A change that a GET asks for by name. The words of `given` texts are the caller's."""
    if (suggestion := suggested_by(message.override)) not in (None, "read"):
        return Guess(suggestion, f"the method override {message.override}")
    actions = [(name, suggestion) for name, suggestion in _actions(message) if suggestion]
    passed_on = {word for text in given for word in words_of(text)} if actions else set()
    for name, suggestion in actions:
        if any(suggested_by(w) == suggestion and w not in passed_on for w in words_of(name)):
            return Guess(suggestion, f"the action in its address, {name}")
    return None


def _actions(message: Message) -> Iterator[tuple[str, Suggestion | None]]:
    for number, segment in enumerate(message.segments, 1):
        name = segment.rpartition(":")[2]
        yield name, commanded_by(name, expected=number == len(message.segments))
    for key, value in message.parameters:
        if _OPERATION_FIELD.fullmatch(key):
            suggestion = suggested_by(value)
            yield value, None if suggestion == "read" else suggestion
        # Longer names, such as `update_time`, are mostly those of fields to sort or filter by.
        for name in (key, value) if value.lower() not in ("false", "0") else ():
            suggestion = commanded_by(name, expected=False)
            if len(words_of(name)) == 1 or suggestion == "delete":
                yield name, suggestion


def statement_guess(message: Message) -> Guess | None:
    """A `/query` endpoint may be handed SQL that writes."""
    texts = [message.request.body, *(message.fields.get(key) for key in _STATEMENT_FIELDS)]
    changes = [suggested_by_sql(text) for text in texts if isinstance(text, str)]
    suggestion = strongest([change for change in changes if change])
    return Guess(suggestion, "an SQL statement in the request") if suggestion else None


def _method(name: str) -> Suggestion | None:
    last = re.split(r"[./]", name)[-1]
    reads = name == "eth_call" or last.rpartition("_")[2] in READING_METHODS
    return suggested_by(last) or ("read" if reads else None)
