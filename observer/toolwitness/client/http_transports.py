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
from toolwitness_sandbox.errors import SandboxError

_POLL_SECONDS = 0.5
_ACCEPT_SECONDS = 5.0
_BODY_SECONDS = 600.0
_MAX_REDIRECTS = 3
_MAX_RESUMPTIONS = 50


class _HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._target: str | None = None
        self._headers: dict[str, str] = {}
        self._inbox: queue.Queue[Arrival] = queue.Queue(maxsize=16)
        self._unsent: list[Lost] = []
        self._replies: dict[Json, HttpReply] = {}
        """Those being read, by their request's id. The stream of no request is under None."""
        self._closed = False

    def send(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        if message.get("method") == "initialize":
            self._headers.clear()
        request_id = message.get("id") if "method" in message else None
        fields = {**POST_HEADERS, **self._headers, **headers}
        post = partial(self._open, "POST", fields, encode(message))
        try:
            if request_id is not None:
                self._spawn(request_id, post(), partial(self._read_reply, request_id, post))
            else:
                # Waiting keeps a notification ahead of the request that follows it.
                with contextlib.closing(post()) as reply:
                    reply.wait(_ACCEPT_SECONDS)
        except HttpFailure as failure:
            self._unsent.append(Lost(request_id, str(failure)))

    def receive(self, timeout: float) -> Arrival | None:
        try:
            return self._unsent.pop() if self._unsent else self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None

    def abandon(self, request_id: Json) -> None:
        if reply := self._replies.pop(request_id, None):
            reply.close()

    def close(self) -> None:
        self._closed = True
        for request_id in self._replies.copy():
            self.abandon(request_id)

    def _open(self, method: str, headers: Mapping[str, str], body: bytes = b"") -> HttpReply:
        return self._endpoint.send(method, headers=headers, body=body, target=self._target)

    def _spawn(
        self, request_id: Json, reply: HttpReply, read: Callable[[HttpReply], object]
    ) -> None:
        def run() -> None:
            try:
                reply.wait_while_open()
                read(reply)
            except (HttpFailure, SandboxError) as failure:
                self._put(Lost(request_id, str(failure)))
            finally:
                self.abandon(request_id)

        self._replies[request_id] = reply
        threading.Thread(target=run, name="mcp-http", daemon=True).start()

    def _retry(self, request_id: Json, send: Callable[[], HttpReply]) -> HttpReply:
        """Another exchange takes the place of a request's last."""
        if self._closed or not (last := self._replies.get(request_id)):
            raise HttpFailure("nobody waits for the reply")
        last.close()
        reply = self._replies[request_id] = send()
        reply.wait_while_open()
        return reply

    def _put(self, arrival: Arrival) -> None:
        while not self._closed:
            with contextlib.suppress(queue.Full):
                return self._inbox.put(arrival, timeout=_POLL_SECONDS)
        return None

    def _read_reply(
        self, request_id: Json, post: Callable[[], HttpReply], reply: HttpReply
    ) -> None:
        for _ in range(_MAX_REDIRECTS):
            location = self._same_server(reply.headers.get("location"))
            if reply.status in (307, 308) and location:
                self._target = location
                reply = self._retry(request_id, post)
        if 200 <= reply.status < 300:
            self._read_success(reply, request_id)
        else:
            self._put(_refusal(reply, request_id))

    def _read_success(self, reply: HttpReply, request_id: Json) -> None:
        """Over HTTP+SSE, the reply comes on the event stream."""

    def _read_events(self, reply: HttpReply, request_id: Json = None) -> tuple[str | None, float]:
        """Returns the event id to resume from, unless the reply came, and the seconds to wait."""
        last_id, pause, answered = None, 0.1, False
        for event in reply.events() if reply.status == 200 else ():
            last_id, pause = event.id or last_id, delay(event.retry, unit=0.001, otherwise=pause)
            if event.name == "message" and event.data:
                answered |= self._deliver(event.data, request_id)
        return None if answered else last_id, pause

    def _deliver(self, payload: bytes, request_id: Json) -> bool:
        """Whether it holds the reply to this request."""
        bodies = decode(payload)
        self._put(Received(bodies, len(payload)))
        replies = (b for b in bodies if isinstance(b, dict) and ("result" in b or "error" in b))
        return any(str(reply.get("id")) == str(request_id) for reply in replies)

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

    def agree(self, protocol: str) -> None:
        self._headers[VERSION_HEADER] = header_value(protocol)

    def listen(self) -> None:
        """Open the stream on which a server sends what belongs to no request."""
        with contextlib.suppress(HttpFailure):
            stream = self._open("GET", {"Accept": EVENT_STREAM, **self._headers})
            self._spawn(None, stream, self._read_events)

    def close(self) -> None:
        if not self._closed and SESSION_HEADER in self._headers:
            with contextlib.suppress(HttpFailure):
                self._endpoint.request("DELETE", self._headers, 1.0, self._target).close()
        super().close()

    def _read_success(self, reply: HttpReply, request_id: Json) -> None:
        """Each ends with `Lost`, which means nothing to a request that has had its reply."""
        agreed = VERSION_HEADER in self._headers
        if not agreed and (session := reply.headers.get(SESSION_HEADER.lower())):
            self._headers[SESSION_HEADER] = session
        if reply.content_type == EVENT_STREAM:
            self._read_stream(reply, request_id, _MAX_RESUMPTIONS if agreed else 0)
            self._put(Lost(request_id, "the event stream ended without a reply"))
            return
        self._deliver(reply.read(_BODY_SECONDS), request_id)
        if reply.status != 202:  # After that, the reply may still come on the other stream.
            what = reply.content_type or "a body"
            self._put(Lost(request_id, f"HTTP {reply.status} with {what}, and no reply in it"))

    def _read_stream(self, reply: HttpReply, request_id: Json, resumptions: int) -> None:
        last_id, pause = self._read_events(reply, request_id)
        if last_id and resumptions:
            time.sleep(pause)
            headers = {"Accept": EVENT_STREAM, "Last-Event-ID": last_id, **self._headers}
            resumed = self._retry(request_id, partial(self._open, "GET", headers))
            self._read_stream(resumed, request_id, resumptions - 1)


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
            self._spawn(None, stream, self._read_stream)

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
