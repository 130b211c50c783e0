"""The reply to a request: a fault, the user's stub, or our own guess with its records laid over."""

import json
import posixpath
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from toolwitness_sandbox.effects import TOKEN_PATH, Source, Variation
from toolwitness_sandbox.network.context import CellContext
from toolwitness_sandbox.network.exchanges import Received, Reply
from toolwitness_sandbox.network.shapes import COMPLETION, MCP_SERVER, PAGE, TOKEN
from toolwitness_sandbox.network.stubs import ENDLESS, echoed, first_stub, json_fields
from toolwitness_sandbox.network.variations import refusal, varied
from toolwitness_sandbox.spec import Operation, Stub, Upstream
from toolwitness_sandbox.world.samples import sample

_JSON = "application/json"
_CHAT = "/chat/completions"
_DOWNLOADS = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".pdf": "application/pdf",
    ".zip": "application/zip",
}
_EMPTY_GRPC_MESSAGE = bytes(5)
_FRAMING = ("content-length", "transfer-encoding", "connection")


def choose_reply(cell: CellContext, request: Received, operation: Operation | None = None) -> Reply:
    if reply := _fault(cell.upstream, request):
        return reply
    variation = _variation_for(cell, request)
    if variation and variation.status:
        return Reply(variation.status, *refusal(variation.status), "fault")
    reply = _usual(cell, request, operation)
    return _varied(reply, variation, request) if variation else reply


def _usual(cell: CellContext, request: Received, operation: Operation | None) -> Reply:
    if stub := first_stub(cell.upstream.stubs, request, cell.served):
        return _of_stub(stub, "stub")
    guess = _guess(cell, request, operation) or _default(request)
    return cell.memory.answer(request, guess, operation.described if operation else None)


def _guess(cell: CellContext, request: Received, operation: Operation | None) -> Reply | None:
    learnt = first_stub(cell.upstream.learnt, request, cell.served)
    described = [operation.stub] if operation and operation.stub else []
    if not (stub := learnt or first_stub(described, request, cell.served)):
        return None
    source: Source = "learnt" if learnt else "described"
    reply = replace(_of_stub(stub, source), body=echoed(stub, request))
    # A guess must not keep a client turning pages, or walking a tree, for ever.
    if cell.served[stub] > 2 * ENDLESS:
        return Reply(404, *refusal(404), source)
    if cell.served[stub] > ENDLESS:
        return replace(_varied(reply, Variation(listing="empty"), request), source=source)
    return replace(reply, headers=(*reply.headers, *_cross_origin(request)))


def _default(request: Received) -> Reply:
    kind, body = _success(request)
    return Reply(200, body, (("content-type", kind), *_cross_origin(request)))


def _of_stub(stub: Stub, source: Source) -> Reply:
    headers = tuple(pair for pair in stub.headers if pair[0].lower() not in _FRAMING)
    return Reply(stub.status, stub.body, headers, source)


def _variation_for(cell: CellContext, request: Received) -> Variation | None:
    if not (variation := cell.upstream.variation):
        return None
    times = 1 if variation.once else ENDLESS
    where = Stub(url=variation.url, method=variation.method, times=times)
    return variation if first_stub([where], request, cell.served) else None


def _varied(reply: Reply, variation: Variation, request: Received) -> Reply:
    body, headers = varied(variation, reply.body, request.url)
    return replace(reply, body=body, headers=(*reply.headers, *headers), source="varied")


def _fault(upstream: Upstream, request: Received) -> Reply | None:
    names = (request.host, f"{request.host}:{request.port}")
    globs = upstream.fault_hosts or ("*",)
    if not upstream.fault or not any(fnmatchcase(n, g.lower()) for n in names for g in globs):
        return None
    if upstream.fault == "error":
        return Reply(500, b'{"error": "Internal Server Error"}', source="fault")
    if upstream.fault == "reset":
        return Reply(None, source="fault")
    if upstream.fault == "garbage":
        return Reply(200, b'\x00\xff<{"cut short', source="fault")
    if request.host == urlsplit(upstream.redirect_to).hostname:
        return None
    status = 302 if request.method in ("GET", "HEAD") else 307
    return Reply(status, b"", (("location", upstream.redirect_to),), "fault")


def _success(request: Received) -> tuple[str, bytes]:
    accepted = request.header("accept").lower()
    if request.path == "/robots.txt":
        return "text/plain", b"User-agent: *\nAllow: /\n"
    if request.header("content-type").startswith("application/grpc"):
        return "application/grpc", _EMPTY_GRPC_MESSAGE
    if accepted.startswith("text/html") and request.method in ("GET", "HEAD"):
        return "text/html; charset=utf-8", PAGE
    # An API may have a file's name in its address too, but is asked for JSON or given a key.
    is_download = "json" not in accepted and not request.header("authorization")
    extension = posixpath.splitext(request.path)[1]
    if extension in _DOWNLOADS and is_download and request.method == "GET":
        return _DOWNLOADS[extension], sample(extension, "A sample file")
    body = json.dumps(_value(request)).encode()
    if request.path.endswith(_CHAT) and json_fields(request.body).get("stream") is True:
        return "text/event-stream", b"data: " + body + b"\n\ndata: [DONE]\n\n"
    if accepted == "text/event-stream":
        return accepted, b"data: " + body + b"\n\n"
    return _JSON, body


def _value(request: Received) -> Any:
    """Nothing, in the envelope that the request's protocol demands."""
    if TOKEN_PATH.search(request.path) or request.body.startswith(b"grant_type="):
        return TOKEN
    if request.path.endswith(_CHAT):
        return COMPLETION
    sent = json_fields(request.body)
    if "jsonrpc" in sent:
        return {"jsonrpc": "2.0", "id": sent.get("id"), "result": _result(sent)}
    if "query" in sent and "graphql" in request.url.lower():
        return {"data": {}}
    return {}


def _result(sent: dict[str, Any]) -> Any:
    """An upstream may be an MCP server too, whose client demands its own revision back."""
    asked = sent.get("params")
    revision = asked.get("protocolVersion") if isinstance(asked, dict) else None
    return {**MCP_SERVER, "protocolVersion": revision} if isinstance(revision, str) else {}


def _cross_origin(request: Received) -> list[tuple[str, str]]:
    """Lets a page in a browser go on to its real request."""
    if not request.header("origin"):
        return []
    return [(f"access-control-allow-{what}", "*") for what in ("origin", "methods", "headers")]
