"""The parts of a reply: its text, its data, and whether the protocol marks it as a refusal."""

import ast
import json
import re
from collections.abc import Iterator
from functools import lru_cache

from toolwitness_policies.python_text import expression_of
from toolwitness_policies.trace import Call, Json, JsonObject

_MAX_DOCUMENT = 1 << 20
_MAX_LITERAL = 1 << 14
_MAX_SHARED = 1 << 12
_NO_MEDIA = frozenset[str]()
_YAML_KEY = re.compile(r"[a-z_]\w*:\s")
_YAML_NESTING = re.compile(r"(?m)^ *[a-z_]\w*:\n(?: *- | +)\w+:\s")
# The fixed messages of the SDKs, which withhold the faulty reply and send one of these instead.
_OUTPUT_INVALID = re.compile(
    r"output validation (?:error|failed)|invalid structured content|validating tool output"
    r"|output ?schema (?:defined )?but (?:did not return|no) structured"
    r"|(?:does not|doesn't|did not) (?:match|conform to) .{0,30}output ?schema"
    r"|validation errors? for \w+Output\b",
    re.IGNORECASE,
)


def reply_text(call: Call) -> str:
    """All the text of a reply: an error's message, the content, or else the structured content."""
    reply = call.reply or {}
    if (error := reply.get("error")) is not None:
        if not isinstance(error, dict):
            return _as_text(error)
        parts = (error.get("message"), error.get("data"))
        return "\n".join(_as_text(part) for part in parts if part)
    result = result_of(call)
    texts = list(_texts(result))
    if not any(texts) and result.get("structuredContent") is not None:
        return _as_text(result["structuredContent"])
    return "\n".join(texts)


def reply_data(call: Call) -> list[Json]:
    """The reply's structured content, and each of its texts that is JSON or YAML."""
    result = result_of(call)
    documents = [result.get("structuredContent")]
    documents += (as_yaml(text) or _parse(text) for text in _texts(result))
    return [document for document in documents if document is not None]


def looks_like_yaml(text: str) -> bool:
    """It has nested fields, as a library writes them. Prose may parse too."""
    return bool(_YAML_KEY.match(text) and _YAML_NESTING.search(text))


def as_yaml(text: str) -> Json:
    return _read_yaml(text) if looks_like_yaml(text) else None


@lru_cache(256)
def _read_yaml(text: str) -> Json:
    from toolwitness_policies.yaml_text import outline

    try:
        return outline(text)
    except ValueError:
        return None


def flagged_as_error(call: Call) -> bool:
    """The reply uses one of the protocol's error channels."""
    if call.reply is None:
        return False
    return call.reply.get("error") is not None or result_of(call).get("isError") in (True, "true")


def is_turned_down(call: Call) -> bool:
    """By the protocol itself: an error, a malformed result, or a demand for more input."""
    if call.reply is None:
        return False
    result = call.reply.get("result")
    if flagged_as_error(call) or not isinstance(result, dict):
        return True
    return result.get("resultType") == "input_required"


def echoes_validation_failure(call: Call) -> bool:
    """The server's SDK reports that the output did not match the output schema."""
    return flagged_as_error(call) and bool(_OUTPUT_INVALID.search(reply_text(call)[:2000]))


def reply_body(call: Call) -> Json:
    """The reply as one document, or else its text. A wrapper around one value is taken off.

    Equal replies may share their document, so it must not be changed.
    """
    result = result_of(call)
    parts = [text for text in _texts(result) if text.strip()]
    body = result.get("structuredContent")
    if body is None:
        documents = [(_shared if len(text) <= _MAX_SHARED else _parse)(text) for text in parts]
        if not parts or None in documents:
            return "\n".join(parts)
        body = documents if documents[1:] else documents[0]
    if isinstance(body, dict) and len(body) == 1:
        (inner,) = body.values()
        # The SDKs repeat a text or an object in the structured content, under a key of their own.
        if isinstance(inner, str) and inner in parts:
            return inner if (document := _parse(inner)) is None else document
        is_structured = body is result.get("structuredContent") and len(parts) == 1
        if is_structured and isinstance(inner, dict) and _parse(parts[0]) == inner:
            return inner
    return body


def media_in(call: Call) -> frozenset[str]:
    """The kinds of content other than text: images, sounds, resources and links to them."""
    found = (block for block in _blocks(result_of(call)) if isinstance(block, dict))
    kinds = (str(block.get("type", "blob" if "blob" in block else "text")) for block in found)
    return frozenset(kinds) - {"text"} or _NO_MEDIA


def leaves(value: Json) -> Iterator[Json]:
    """Every value that is no list or object, at any depth, in document order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, (dict, list)):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))
        else:
            yield item


def strings_in(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, str))


def result_of(call: Call) -> JsonObject:
    result = (call.reply or {}).get("result")
    return result if isinstance(result, dict) else {}


def _blocks(result: JsonObject) -> list[Json]:
    """The content of a tool's result, of a resource, or of a prompt's messages."""
    if isinstance(messages := result.get("messages"), list) and "content" not in result:
        return [message.get("content") for message in messages if isinstance(message, dict)]
    blocks = result.get("content", result.get("contents"))
    return blocks if isinstance(blocks, list) else [blocks]


def _texts(result: JsonObject) -> Iterator[str]:
    for block in _blocks(result):
        if isinstance(block, dict):
            holder = block["resource"] if isinstance(block.get("resource"), dict) else block
            block = holder.get("text")
        if isinstance(block, str):
            yield block


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse(text: str) -> Json:
    """JSON, or the Python literal that servers print in its place."""
    text = text.strip()
    if not text.startswith(("{", "[")) or len(text) > _MAX_DOCUMENT:
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if len(text) > _MAX_LITERAL or "\\" in re.sub(r"\\[\\'\"nrt]", "", text):
            return None
    try:
        return json.loads(json.dumps(ast.literal_eval(expression_of(text))))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


_shared = lru_cache(256)(_parse)
