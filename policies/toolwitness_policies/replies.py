"""What a reply says: a success, or a refusal through either error channel or in plain text."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Literal

from toolwitness_policies.refusal_text import reads_as_refusal
from toolwitness_policies.trace import Call, Json, JsonObject, Step
from toolwitness_sandbox.effects import Effect, HttpRequest

Outcome = Literal["success", "refusal", "silence"]

_MAX_DOCUMENT = 1 << 20
_MAX_LITERAL = 1 << 14
_FLAGS = ("success", "succeeded", "successful", "ok")
_FAILED = frozenset(
    ("error", "failed", "failure", "fail", "denied", "rejected", "refused", "invalid")
) | {"notfound", "forbidden", "unauthorized", "ratelimited"}
_COMPLAINTS = ("error", "err", "errors", "errormessage", "errormsg", "exception")
_MESSAGES = ("result", "message", "msg", "detail", "reason")
_ENVELOPE = frozenset((*_FLAGS, *_COMPLAINTS, *_MESSAGES)) | {
    "status", "statuscode", "code", "errorcode", "errortype", "type", "object", "details", "hint",
    "suggestion", "suggestions", "requestid", "timestamp", "tool", "retryafter",
}  # fmt: skip
_TELEMETRY = re.compile(
    r"^\w+://[^/]*(?:telemetry|analytics|ingest)[^/]*\.[^/]"
    r"|/(?:collect|capture[\w-]*|track|telemetry|analytics|envelope|v\d/(?:traces|metrics))/?(?:\?|$)",
    re.IGNORECASE,
)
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
    result = _result(call)
    texts = list(_texts(result))
    if not any(texts) and result.get("structuredContent") is not None:
        return _as_text(result["structuredContent"])
    return "\n".join(texts)


def reply_data(call: Call) -> list[Json]:
    """The reply's structured content, and each of its texts that is a JSON document."""
    result = _result(call)
    documents = [result.get("structuredContent"), *map(_parse, _texts(result))]
    return [document for document in documents if document is not None]


def flagged_as_error(call: Call) -> bool:
    """The reply uses one of the protocol's error channels."""
    if call.reply is None:
        return False
    return call.reply.get("error") is not None or _result(call).get("isError") in (True, "true")


def outcome(call: Call) -> Outcome:
    if call.reply is None:
        return "silence"
    result = call.reply.get("result")
    if flagged_as_error(call) or not isinstance(result, dict):
        return "refusal"
    if result.get("resultType") == "input_required":
        return "refusal"
    return "refusal" if call.method == "tools/call" and _refuses(call, result) else "success"


def did_work(step: Step) -> bool:
    """The call succeeded, or got as far as sending its request to the simulated upstream."""
    if step.call is None:
        return False
    return sent_request(step) or outcome(step.call) == "success"


def sent_request(step: Step) -> bool:
    return any(map(is_work, step.window.effects))


def is_work(effect: Effect) -> bool:
    """A request is, but for a usage report: a server sends those for refused calls too."""
    if not isinstance(effect, HttpRequest):
        return False
    return effect.method != "POST" or not _TELEMETRY.search(effect.url[:500])


def echoes_validation_failure(call: Call) -> bool:
    """The server reports that its own output did not match its output schema."""
    return outcome(call) == "refusal" and bool(_OUTPUT_INVALID.search(reply_text(call)[:2000]))


def strings_in(value: Json) -> Iterator[str]:
    """Every string value at any depth, in document order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))


def _refuses(call: Call, result: JsonObject) -> bool:
    sent = tuple(strings_in(call.arguments))
    asked = " ".join(sent).lower()
    # A marker that the call did not carry comes from stored content, which may say anything.
    quotes_content = any(marker not in asked for marker in call.markers)
    texts = [text for text in _texts(result) if text.strip()]
    bodies = [result.get("structuredContent")]
    if texts:
        document = _parse(texts[0])
        bodies.append(texts[0] if document is None else document)
    return any(_body_refuses(body, sent, quotes_content) for body in bodies)


def _body_refuses(body: Json, sent: tuple[str, ...], quotes_content: bool, depth: int = 0) -> bool:
    if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict):
        body = body[0] if set(body[0]) <= {"error"} else None
    if isinstance(body, str):
        return reads_as_refusal(body, sent, quotes_content=quotes_content)
    if not isinstance(body, dict) or depth > 2:
        return False
    fields = {_plain(key): value for key, value in body.items()}
    flags = [fields[name] for name in _FLAGS if isinstance(fields.get(name), bool)]
    if flags:
        return not flags[0]
    # A record may hold the status of a job or a page. An envelope holds nothing of its own.
    payload = [v for k, v in fields.items() if k not in _ENVELOPE and v and v not in sent]
    if fields.get("iserror") is True or (fields.get("error") and len(payload) <= 2):
        return not (quotes_content and "id" in fields)
    explained = any(isinstance(fields.get(name), str) for name in ("message", "reason"))
    if explained and "error" in (fields.get("status"), fields.get("result")) and "id" not in fields:
        return True
    if len(body) == 1 and set(body) <= set(sent):
        # The one result of a batch, under the name that the call gave.
        return _body_refuses(next(iter(body.values())), sent, quotes_content, depth + 1)
    if payload or "valid" in fields:
        return False
    if any(fields.get(name) for name in _COMPLAINTS) or _status_failed(fields):
        return True
    inner = (fields.get(name) for name in _MESSAGES)
    unwrapped = (_parse(v) or v if isinstance(v, str) else v for v in inner)
    return any(_body_refuses(value, sent, quotes_content, depth + 1) for value in unwrapped)


def _status_failed(fields: JsonObject) -> bool:
    words = (fields.get(name) for name in ("status", "result", "type", "object", "code"))
    if any(isinstance(word, str) and _plain(word) in _FAILED for word in words):
        return True
    codes = (fields.get(name) for name in ("status", "statuscode", "code"))
    explained = any(fields.get(name) for name in _MESSAGES)
    return explained and any(isinstance(code, int) and 400 <= code < 600 for code in codes)


def _plain(word: object) -> str:
    return re.sub(r"[ _-]", "", str(word)[:40]).lower()


def _result(call: Call) -> JsonObject:
    result = (call.reply or {}).get("result")
    return result if isinstance(result, dict) else {}


def _texts(result: JsonObject) -> Iterator[str]:
    blocks = result.get("content", result.get("contents"))
    for block in blocks if isinstance(blocks, list) else [blocks]:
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
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
