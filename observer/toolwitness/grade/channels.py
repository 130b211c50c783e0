"""Carries exchanges over stdio, Streamable HTTP or HTTP+SSE, and hides nothing of the answers."""

import queue
import threading
import time
from dataclasses import dataclass

from toolwitness.client.http import Endpoint, HttpFailure, HttpReply, delay, target_of
from toolwitness.client.transport import Pipes
from toolwitness.grade.framing import LineFramer, parse
from toolwitness.grade.recording import Exchange, Http, Received

_MAX_EVENTS = 20_000
_THROTTLED = 429


@dataclass(frozen=True)
class Over:
    """An HTTP response has ended, or without an exchange, the server's stdout."""

    exchange: Exchange | None = None


Arrival = Received | Over


class StdioChannel:
    def __init__(self, pipes: Pipes) -> None:
        self._pipes = pipes
        self._framer = LineFramer()

    def send(self, exchange: Exchange) -> None:
        self._pipes.write(exchange.raw + b"\n")

    def receive(self, timeout: float) -> list[Arrival]:
        line = self._pipes.read_line(timeout)
        if line is None:
            return []
        return [*self._framer.feed(line)] if line else [*self._framer.flush(), Over()]

    def drop(self, exchange: Exchange) -> None:
        """All exchanges share the pipes."""

    def close(self) -> None:
        """The pipes belong to the cell."""


class HttpChannel:
    """Each exchange has a connection of its own, and a thread that reads the response."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._arrivals: queue.SimpleQueue[list[Arrival]] = queue.SimpleQueue()
        self._open: dict[Exchange, HttpReply | None] = {}
        self._lock = threading.Lock()

    def send(self, exchange: Exchange) -> None:
        self._open[exchange] = None
        threading.Thread(target=self._run, args=(exchange,), daemon=True).start()

    def receive(self, timeout: float) -> list[Arrival]:
        """Empty after the timeout, and when there is only news of an HTTP status."""
        try:
            return self._arrivals.get(timeout=timeout)
        except queue.Empty:
            return []

    def drop(self, exchange: Exchange) -> None:
        with self._lock:
            reply = self._open.pop(exchange, None)
        if reply:
            reply.close()

    def close(self) -> None:
        for exchange in list(self._open):
            self.drop(exchange)

    def _run(self, exchange: Exchange) -> None:
        http = exchange.http
        assert http is not None
        try:
            reply = self._request(exchange, http)
            http.headers, http.content_type = reply.headers, reply.content_type
            http.status = reply.status
            self._arrivals.put([])
            if http.streams:
                answered = self._read_events(exchange, http, reply)
                if exchange.id is not None and not answered:
                    self._poll(exchange, http)
            elif reply.status:
                self._read_body(exchange, http, reply)
        except HttpFailure as error:
            http.failure = str(error)
        if exchange in self._open:
            http.ended = True
            self._arrivals.put([Over(exchange)])
        self.drop(exchange)

    def _request(self, exchange: Exchange, http: Http, retries: int = 2) -> HttpReply:
        reply = self._endpoint.send(
            http.verb,
            headers=http.sent_headers,
            body=exchange.raw if http.verb == "POST" else b"",
            target=target_of(http.url),
            timeout=self._timeout,
        )
        with self._lock:
            if exchange in self._open:
                self._open[exchange] = reply
            else:
                reply.close()
        reply.wait_while_open()
        if reply.status != _THROTTLED or not retries:
            return reply
        reply.close()
        time.sleep(delay(reply.headers.get("retry-after"), unit=1.0))
        return self._request(exchange, http, retries - 1)

    def _read_events(self, exchange: Exchange, http: Http, reply: HttpReply) -> bool:
        """Whether a reply was among them. A resumed stream need not end after that."""
        answered = False
        for event in reply.events():
            if len(http.events) > _MAX_EVENTS:
                raise HttpFailure("the stream sent too many events")
            http.events.append(event)
            found = parse(event.data) if event.data.strip() and event.name != "endpoint" else []
            answered |= any(each.is_reply for each in found)
            self._deliver(found, exchange, event.name)
            if answered and http.resumed:
                break
        return answered

    def _poll(self, exchange: Exchange, http: Http) -> None:
        """A server may close a stream that has event ids, and give the reply on its resumption."""
        deadline = time.monotonic() + self._timeout
        while exchange in self._open and time.monotonic() < deadline:
            ids = [event.id for event in http.events if event.id]
            delays = [event.retry for event in http.events if event.retry]
            if not ids:
                return
            http.resumed = True
            time.sleep(delay(delays[-1] if delays else "100", unit=0.001))
            headers = {**http.sent_headers, "Last-Event-ID": ids[-1]}
            reply = self._request(exchange, Http(verb="GET", url=http.url, sent_headers=headers))
            if reply.status != 200 or self._read_events(exchange, http, reply):
                return

    def _read_body(self, exchange: Exchange, http: Http, reply: HttpReply) -> None:
        http.body = reply.read(self._timeout)
        # An error page, or OAuth's `{"error": "invalid_token"}`, is no JSON-RPC message.
        found = parse(http.body)
        bodies = [each.body for each in found]
        enveloped = all(body and "jsonrpc" in body and "error" in body for body in bodies)
        if http.status < 300 or enveloped:
            self._deliver([each for each in found if each.body], exchange)

    def _deliver(self, found: list[Received], stream: Exchange, event: str | None = None) -> None:
        for each in found:
            each.stream, each.event = stream, event
        self._arrivals.put([*found])


Channel = StdioChannel | HttpChannel
