"""JSON-RPC over any transport: ids, replies, the server's own requests, and the record."""

import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolwitness.client.answers import answer, response
from toolwitness.client.transport import Closed, Lost, Received, Transport
from toolwitness.client.wire import encode
from toolwitness_policies.trace import Json, JsonObject, Message

MAX_KEPT_MESSAGES = 10_000
MAX_KEPT_BYTES = 16 << 20
_MAX_ANSWER_BYTES = 16 << 20
_MAX_METHODS = 256
_MAX_FORMS = 4
_MAX_DRAIN_SECONDS = 0.2
_LIST_CHANGES = {f"notifications/{kind}/list_changed" for kind in ("tools", "resources", "prompts")}

Conduct = Literal["accept", "decline", "cancel", "leave"]
"""To leave is never to send a call again that was answered with `input_required`."""


@dataclass(frozen=True)
class Answer:
    reply: JsonObject | None = None
    """The raw JSON-RPC response."""
    silence: Literal["timeout", "crash"] | None = None
    status: int = 0
    """The HTTP status, if it was a failure."""
    reason: str = ""
    """What happened in place of a reply."""
    forms: tuple[JsonObject, ...] = ()
    """What the server asked its user during the call."""
    retries: int = 0
    """How often the call was sent again after `input_required`."""

    @property
    def result(self) -> JsonObject | None:
        result = self.reply.get("result") if self.reply else None
        return result if isinstance(result, dict) else None

    @property
    def error(self) -> JsonObject:
        """Empty if there is none."""
        error = self.reply.get("error") if self.reply else None
        return error if isinstance(error, dict) else {}


class Conversation:
    """Reads only while a caller waits, so it needs no thread and a flood costs no memory."""

    def __init__(self, transport: Transport, roots: Sequence[str] = ()) -> None:
        self.transport = transport
        self.messages: list[Message] = []
        """The first of them, up to MAX_KEPT_MESSAGES and MAX_KEPT_BYTES."""
        self.closed: Closed | None = None
        self.roots = roots
        self.conduct: Conduct = "accept"
        """How the user meets a request for input."""
        self.asked: list[JsonObject] = []
        """The forms that the user was shown since this was last cleared."""
        self._started = time.monotonic()
        self._last_id = 0
        self._awaited: dict[int, Answer | None] = {}
        self._backlog: deque[tuple[Json, int]] = deque()
        self._methods: set[str] = set()
        self._kept_bytes = 0
        self._answer_bytes = 0
        self._in_step = True
        """All that was sent before the latest request has had its reply."""

    def post(
        self, method: str, params: JsonObject | None, headers: Mapping[str, str] | None = None
    ) -> int:
        """Send a request, and return its id."""
        self._last_id += 1
        self._awaited[self._last_id] = None
        message: JsonObject = {"jsonrpc": "2.0", "id": self._last_id, "method": method}
        self._send(message if params is None else {**message, "params": params}, headers)
        return self._last_id

    def notify(self, method: str) -> None:
        self._in_step = False
        self._send({"jsonrpc": "2.0", "method": method}, None)

    def wait(self, ids: Collection[int], deadline: float) -> tuple[int, Answer] | None:
        """The first of these requests to end, or None at the deadline."""
        while True:
            for request_id in ids:
                found = self._awaited[request_id]
                if found is None and self.closed:
                    found = Answer(silence="crash", reason=self.closed.reason)
                if found:
                    del self._awaited[request_id]
                    return request_id, found
            if (left := deadline - time.monotonic()) <= 0:
                return None
            self._step(left)

    def forget(self, request_id: int) -> None:
        """Its reply, if one still comes, is only recorded."""
        self._in_step = False
        self._awaited.pop(request_id, None)

    def ask(
        self,
        method: str,
        params: JsonObject | None,
        deadline: float,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        return self.outcome(self.post(method, params, headers), deadline)

    def outcome(self, request_id: int, deadline: float) -> Answer:
        if ended := self.wait([request_id], deadline):
            return ended[1]
        # No cancellation is sent: what the tool goes on to do is evidence.
        self.forget(request_id)
        self.transport.abandon(request_id)
        return Answer(silence="timeout")

    def drain(self) -> None:
        """Take in what has already arrived."""
        deadline = time.monotonic() + _MAX_DRAIN_SECONDS
        while not self.closed and self._step(0) and time.monotonic() < deadline:
            pass

    def notified(self, method: str) -> bool:
        self.drain()
        return method in self._methods

    def meet(self, request: JsonObject) -> JsonObject | None:
        """The result for one of the server's requests."""
        method, params = request.get("method"), request.get("params")
        if method == "elicitation/create":
            if len(self.asked) < _MAX_FORMS:
                self.asked.append(params if isinstance(params, dict) else {})
            if self.conduct in ("decline", "cancel"):
                return {"action": self.conduct}
        return answer(method, params, self.roots)

    def stray_text(self) -> str:
        """The last lines that were not JSON-RPC."""
        lines = [message.body for message in self.messages if isinstance(message.body, str)]
        return "\n".join(line[:1000] for line in lines[-40:])

    def _send(self, message: JsonObject, headers: Mapping[str, str] | None) -> None:
        if not self.closed:
            self._keep("sent", message, len(encode(message)))
            self.transport.send(message, headers or {})

    def _keep(self, direction: Literal["sent", "received"], body: Json, size: int) -> None:
        if len(self.messages) < MAX_KEPT_MESSAGES and self._kept_bytes + size <= MAX_KEPT_BYTES:
            self._kept_bytes += size
            at = time.monotonic() - self._started
            self.messages.append(Message(direction=direction, at=at, body=body))

    def _step(self, timeout: float) -> bool:
        if not self._backlog:
            arrival = self.transport.receive(timeout)
            if arrival is None:
                return False
            if isinstance(arrival, Received):
                share = arrival.size // max(len(arrival.bodies), 1)
                self._backlog.extend((body, share) for body in arrival.bodies)
            elif isinstance(arrival, Lost):
                self._lose(arrival)
            else:
                self.closed = arrival
        if self._backlog:
            self._take(*self._backlog.popleft())
        return True

    def _lose(self, lost: Lost) -> None:
        if lost.error:
            self._keep("received", lost.error, len(encode(lost.error)))
        silence: Literal["crash"] | None = None if lost.error else "crash"
        self._settle(lost.id, Answer(lost.error, silence, lost.status, lost.reason))

    def _take(self, body: Json, size: int) -> None:
        self._keep("received", body, size)
        if not isinstance(body, dict):
            return
        method = body.get("method")
        if "result" in body or "error" in body:
            self._take_reply(body)
        elif isinstance(method, str) and body.get("id") is not None:
            self._respond(body)
        elif isinstance(method, str) and (
            len(self._methods) < _MAX_METHODS or method in _LIST_CHANGES
        ):
            self._methods.add(method[:200])

    def _take_reply(self, reply: JsonObject) -> None:
        request_id = reply.get("id")
        if request_id is None and "error" in reply:
            # An error without an id can be told to be ours only if nothing else is open.
            if self._in_step and len(self._awaited) == 1:
                self._settle(self._last_id, Answer(reply))
        elif self._settle(request_id, Answer(reply)):
            self._in_step = True

    def _settle(self, request_id: Json, outcome: Answer) -> bool:
        for awaited, known in self._awaited.items():
            if known is None and str(awaited) == str(request_id).removesuffix(".0"):
                self._awaited[awaited] = outcome
                return True
        return False

    def _respond(self, request: JsonObject) -> None:
        if self._answer_bytes > _MAX_ANSWER_BYTES:
            return
        message = response(request["id"], self.meet(request))
        self._answer_bytes += len(encode(message))
        self._in_step = False
        self._send(message, None)
