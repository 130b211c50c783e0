"""Streamable HTTP, and the older HTTP+SSE. A thread reads each open reply."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import urljoin, urlsplit

from toolwitness.client.headers import (
    EVENT_STREAM,
    POST_HEADERS,
    SESSION_HEADER,
    VERSION_HEADER,
    header_value,
)
from toolwitness.client.http import (
    LOOPBACK_NAMES,
    Endpoint,
    HttpFailure,
    HttpReply,
    delay,
    port_of,
    target_of,
)
from toolwitness.client.transport import Arrival, Closed, Lost, Received, TransportKind
from toolwitness.client.wire import decode, encode
from toolwitness_policies.trace import Json, JsonObject

_POLL_SECONDS = 0.5
_ACCEPT_SECONDS = 5.0
_BODY_SECONDS = 600.0
_MAX_REDIRECTS = 3
_MAX_RESUMPTIONS = 50

Chore = Callable[[], None]
"""Work that a reader leaves to the session's thread, which alone makes connections."""


class _HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._target: str | None = None
        self._headers: dict[str, str] = {}
        self._inbox: queue.Queue[Arrival | Chore] = queue.Queue(maxsize=16)
        self._failures: list[Lost] = []
        self._replies: dict[HttpReply, Json] = {}
        self._closed = False

    def send(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        self._post(message, headers, _MAX_REDIRECTS)

    def receive(self, timeout: float) -> Arrival | None:
        deadline = time.monotonic() + timeout
        while not self._failures:
            try:
                item = self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return None
            if not callable(item):
                return item
            item()
        return self._failures.pop()

    def abandon(self, request_id: Json) -> None:
        for reply, owner in self._replies.copy().items():
            if owner == request_id:
                reply.close()

    def close(self) -> None:
        self._closed = True
        for reply in self._replies.copy():
            reply.close()

    def _post(self, message: JsonObject, headers: Mapping[str, str], redirects: int) -> None:
        request_id = message.get("id") if "method" in message else None
        fields = {**POST_HEADERS, **self._headers, **headers}
        reply = self._open("POST", fields, request_id, encode(message))
        if reply is None:
            return
        if request_id is None:
            # Waiting keeps a notification ahead of the request that follows it.
            with contextlib.suppress(HttpFailure), contextlib.closing(reply):
                reply.wait(_ACCEPT_SECONDS)
            return
        again = partial(self._post, message, headers, redirects - 1) if redirects else None
        self._spawn(reply, request_id, partial(self._read_reply, reply, request_id, again))

    def _open(
        self, method: str, headers: Mapping[str, str], request_id: Json, body: bytes = b""
    ) -> HttpReply | None:
        try:
            return self._endpoint.send(method, headers=headers, body=body, target=self._target)
        except HttpFailure as failure:
            if request_id is not None:
                self._failures.append(Lost(request_id, str(failure)))
            return None

    def _spawn(self, reply: HttpReply, request_id: Json, read: Chore) -> None:
        def run() -> None:
            try:
                reply.wait_while_open()
                read()
            except HttpFailure as failure:
                self._put(Lost(request_id, str(failure)))
            finally:
                reply.close()
                del self._replies[reply]

        self._replies[reply] = request_id
        threading.Thread(target=run, name="mcp-http", daemon=True).start()

    def _put(self, item: Arrival | Chore) -> None:
        while not self._closed:
            with contextlib.suppress(queue.Full):
                return self._inbox.put(item, timeout=_POLL_SECONDS)
        return None

    def _read_reply(self, reply: HttpReply, request_id: Json, again: Chore | None) -> None:
        location = self._same_server(reply.headers.get("location"))
        if reply.status in (307, 308) and location and again:
            self._target = location
            self._put(again)
        elif not 200 <= reply.status < 300:
            self._put(_refusal(reply, request_id))
        else:
            self._read_success(reply, request_id)

    def _read_success(self, reply: HttpReply, request_id: Json) -> None:
        raise NotImplementedError

    def _read_events(self, reply: HttpReply) -> tuple[str | None, float]:
        """Returns the last event id, and the seconds to wait before resuming."""
        last_id, pause = None, 0.1
        for event in reply.events():
            last_id, pause = event.id or last_id, delay(event.retry, unit=0.001, otherwise=pause)
            if event.name == "message" and event.data:
                self._deliver(event.data)
        return last_id, pause

    def _deliver(self, payload: bytes) -> None:
        self._put(Received(decode(payload), len(payload)))

    def _same_server(self, location: str | None) -> str | None:
        """The path of a URL on this server. The user's headers go to no other."""
        try:
            url = urljoin(self._endpoint.url, location) if location else ""
            here, there = urlsplit(self._endpoint.url), urlsplit(url)
            hosts = {here.hostname, there.hostname}
            same_host = len(hosts) == 1 or hosts <= set(LOOPBACK_NAMES)
            # Behind a proxy that ends TLS, a server names itself with `http://`.
            if not same_host or (there.port and port_of(url) != port_of(self._endpoint.url)):
                return None
        except ValueError:
            return None
        return target_of(url)


class StreamableTransport(_HttpTransport):
    kind: TransportKind = "http"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._unanswered: set[str] = set()
        self._agreed = False

    def send(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        if "method" in message and "id" in message:
            self._unanswered.add(str(message["id"]))
        if message.get("method") == "initialize":
            self._headers.clear()
        super().send(message, headers)

    def abandon(self, request_id: Json) -> None:
        self._unanswered.discard(str(request_id))
        super().abandon(request_id)

    def agree(self, protocol: str) -> None:
        self._agreed = True
        self._headers[VERSION_HEADER] = header_value(protocol)

    def listen(self) -> None:
        """Open the stream on which a server sends what belongs to no request."""
        if reply := self._open("GET", {"Accept": EVENT_STREAM, **self._headers}, None):
            self._spawn(reply, None, partial(self._read_stream, reply, None, 0))

    def close(self) -> None:
        if not self._closed and SESSION_HEADER in self._headers:
            with contextlib.suppress(HttpFailure):
                self._endpoint.request("DELETE", self._headers, 1.0, self._target).close()
        super().close()

    def _read_success(self, reply: HttpReply, request_id: Json) -> None:
        if not self._agreed and (session := reply.headers.get(SESSION_HEADER.lower())):
            self._headers[SESSION_HEADER] = session
        if reply.content_type == EVENT_STREAM:
            self._read_stream(reply, request_id, _MAX_RESUMPTIONS)
            return
        body = reply.read(_BODY_SECONDS)
        self._deliver(body)
        # After 202 the reply may still come on the other stream.
        if reply.status != 202 and str(request_id) in self._unanswered:
            what = reply.content_type or "a body"
            self._put(Lost(request_id, f"HTTP {reply.status} with {what}, and no reply in it"))

    def _read_stream(self, reply: HttpReply, request_id: Json, resumptions: int) -> None:
        last_id, pause = self._read_events(reply) if reply.status == 200 else (None, 0.0)
        if str(request_id) not in self._unanswered:
            return
        if last_id and resumptions and self._agreed:
            time.sleep(pause)
            self._put(partial(self._resume, request_id, last_id, resumptions - 1))
        else:
            self._put(Lost(request_id, "the event stream ended without a reply"))

    def _resume(self, request_id: Json, last_id: str, resumptions: int) -> None:
        headers = {"Accept": EVENT_STREAM, "Last-Event-ID": last_id, **self._headers}
        if reply := self._open("GET", headers, request_id):
            read = partial(self._read_stream, reply, request_id, resumptions)
            self._spawn(reply, request_id, read)

    def _deliver(self, payload: bytes) -> None:
        bodies = decode(payload)
        self._put(Received(bodies, len(payload)))
        for body in bodies:
            if isinstance(body, dict) and ("result" in body or "error" in body):
                self._unanswered.discard(str(body.get("id")))


class SseTransport(_HttpTransport):
    kind: TransportKind = "sse"

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        super().__init__(endpoint)
        self.connected = False
        try:
            stream = self._connect(timeout)
        except HttpFailure as failure:
            self._put(Closed(str(failure)))
        else:
            self.connected = True
            self._spawn(stream, None, partial(self._read_stream, stream))

    def _connect(self, timeout: float) -> HttpReply:
        get = partial(self._endpoint.request, "GET", {"Accept": EVENT_STREAM}, timeout)
        stream = get()
        if moved := self._same_server(stream.headers.get("location")):
            stream.close()
            stream = get(target=moved)
        streaming = stream.status == 200 and stream.content_type == EVENT_STREAM
        event = stream.next_event(min(timeout, 2 * _ACCEPT_SECONDS)) if streaming else None
        if event and event.name == "endpoint":
            self._target = self._same_server(event.data.decode("utf-8", "replace").strip())
        if not self._target:
            stream.close()
            raise HttpFailure(f"HTTP {stream.status}, and no endpoint on this server was named")
        return stream

    def _read_stream(self, stream: HttpReply) -> None:
        self._read_events(stream)
        self._put(Closed("the event stream ended"))

    def _read_success(self, reply: HttpReply, request_id: Json) -> None:
        """The reply comes on the event stream."""


def _refusal(reply: HttpReply, request_id: Json) -> Lost:
    body = reply.read(_ACCEPT_SECONDS)
    errors = [
        message
        for message in decode(body)
        if isinstance(message, dict) and "jsonrpc" in message and "error" in message
    ]
    moved = f" to {reply.headers['location']}" if "location" in reply.headers else ""
    text = " ".join(body[:300].decode("utf-8", "replace").split())
    reason = f"HTTP {reply.status}{moved}" + (f": {text}" if text else "")
    return Lost(request_id, reason, reply.status, errors[0] if errors else None)
