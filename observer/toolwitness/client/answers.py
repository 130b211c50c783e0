"""Answers to what a server asks of its client, so that no call hangs."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from urllib.parse import quote

from toolwitness.values.reader import Reader
from toolwitness.values.values import Advisor, Builder, NoValue, Spot
from toolwitness_policies.trace import Json, JsonObject


def answer(method: Json, params: Json, roots: Sequence[str] = ()) -> JsonObject | None:
    """The result for a server's request, or None if the method is not a client's."""
    params = params if isinstance(params, dict) else {}
    if method == "ping":
        return {}
    if method == "roots/list":
        return {"roots": [_root(path) for path in roots]}
    if method == "sampling/createMessage":
        content = {"type": "text", "text": "Done."}
        return {"role": "assistant", "content": content, "model": "none", "stopReason": "endTurn"}
    if method != "elicitation/create":
        return None
    if params.get("mode") == "url":
        return {"action": "accept"}
    return {"action": "accept", "content": filled_in(params.get("requestedSchema"))}


def response(request_id: Json, result: JsonObject | None) -> JsonObject:
    """The message that carries an `answer`."""
    refusal = {"error": {"code": -32601, "message": "Method not found"}}
    return {
        "jsonrpc": "2.0",
        "id": request_id,
        **(refusal if result is None else {"result": result}),
    }


def _root(path: str) -> JsonObject:
    return {"uri": "file://" + quote(path, errors="replace"), "name": PurePosixPath(path).name}


def filled_in(schema: Json) -> JsonObject:
    """A form with every field filled. Empty if no values fit it."""
    try:
        return Builder(Reader(schema), _User()).arguments()
    except NoValue:
        return {}


class _User(Advisor):
    """Takes the first choice, and says yes: a tool mostly does no work unless it is confirmed."""

    def marker(self) -> str:
        return "example"

    def values(self, spot: Spot) -> Iterable[Json]:
        if "enum" in spot.schema or "const" in spot.schema:
            return []
        return [True] if spot.schema["type"] == "boolean" else super().values(spot)

    def wants(self, spot: Spot) -> bool:
        return True
