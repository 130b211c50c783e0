"""What scenarios say to a server. Silence is met with a second request, not with a long wait."""

import time

from toolwitness.grade.line import Headers, Line
from toolwitness.grade.recording import LISTINGS, Exchange, Kind
from toolwitness_policies.trace import Json, JsonObject

_BRIEF = 0.25
_STREAM_END = 2.0
_EXIT_GRACE = 5.0
_FLUSH_GRACE = 1.0
_LONG_LIVED = ("listen", "cancelled")


class Dialogue(Line):
    @property
    def plain_method(self) -> str:
        """A request without parameters or effects, which this server was seen to serve."""
        # Discovery comes last, as a server may be lenient with it on purpose.
        stateless = self.recording.stateless
        methods = (*LISTINGS, "server/discover") if stateless else ("ping", *LISTINGS)
        for method in methods:
            asked = (each for each in self.recording.exchanges if each.label in ("ping", "list"))
            if any(each.method == method and each.finished for each in asked):
                return method
        return "server/discover" if stateless else "ping"

    def plain(self, meta: JsonObject | None = None, request_id: Json = None) -> JsonObject:
        return self.message(self.plain_method, {"_meta": meta} if meta else None, request_id)

    def ask(
        self, label: str, method: str, params: JsonObject | None = None, *, about: Json = None
    ) -> Exchange:
        """Send a request whose reply is needed, and wait for it in full."""
        return self.await_reply(self.send(label, self.message(method, params), about=about))

    def await_reply(self, exchange: Exchange) -> Exchange:
        if not self.wait(lambda: self.settled(exchange)):
            exchange.silence = "timeout"
            self.barrier()
        elif exchange.silence == "crash":
            self.barrier()
        return exchange

    def probe(
        self, label: str, method: str, params: JsonObject | None = None, *, about: Json = None
    ) -> Exchange:
        """Send a request that may go unanswered. A late reply is still recorded."""
        return self.attempt(label, self.message(method, params), about=about)

    def attempt(self, label: str, request: JsonObject, *, about: Json = None) -> Exchange:
        """A request that ends the server is tried once more, as an earlier one may be to blame."""
        exchange = self._await_briefly(self.send(label, request, about=about))
        if exchange.silence == "crash":
            exchange.label = "fatal"
            exchange = self._await_briefly(self.send(label, request, about=about))
        return exchange

    def provoke(
        self, label: str, body: Json, kind: Kind, headers: Headers | None = None
    ) -> Exchange:
        """Send what a good client would not."""
        return self._await_briefly(self.send(label, body, kind, headers=headers))

    def _await_briefly(self, exchange: Exchange) -> Exchange:
        if self.recording.transport == "http":
            self.wait(lambda: self.settled(exchange), 1.0 if exchange.kind == "request" else None)
        elif self.recording.transport == "sse" and exchange.kind == "malformed":
            # Each message has a POST of its own, so the barrier could overtake it.
            self.wait(lambda: exchange.status or self.settled(exchange))
            self.wait(lambda: self.settled(exchange), _BRIEF)
        elif exchange.kind != "malformed":
            self.wait(lambda: self.settled(exchange), _BRIEF)
        if exchange.kind == "malformed" or not (exchange.replies or exchange.status):
            self.barrier(after=exchange)
        return exchange

    def open(self, label: str, verb: str, headers: Headers | None = None) -> Exchange:
        """An HTTP request without a body, as far as its status."""
        url = self.recording.url
        exchange = self.send(label, None, "irregular", headers=headers, verb=verb, url=url)
        self.wait(lambda: exchange.status or self.settled(exchange))
        return exchange

    def barrier(self, after: Exchange | None = None) -> Exchange:
        """A round trip, which shows that the server is alive and has read all that came before."""
        broken = self.connection.lost
        barrier = self.send("barrier", self.plain(), about=None if broken else after)
        self.wait(lambda: self.settled(barrier))
        if not (barrier.replies or barrier.status):
            if after and not self.settled(after):
                after.silence = "timeout"
            if not self.settled(barrier):
                barrier.silence = "timeout"
            self.connection.lose()
        return barrier

    def settle(self) -> None:
        """Give every request that is still open the rest of its time. These waits overlap."""
        sent = [each for each in self.connection.sent if each.label not in _LONG_LIVED]
        for exchange in sent:
            if exchange.kind == "request":
                self._wait_out(exchange)
            if exchange.http and exchange.raw and exchange.status:
                self._wait_for_end(exchange)

    def hang_up(self) -> None:
        """End the connection as a client should, and record what the server does then."""
        self.settle()
        cell, recording = self.link.cell, self.recording
        if self.session and not self.connection.lost:
            self.open("goodbye", "DELETE")
        if cell and recording.transport == "stdio" and not self.connection.lost:
            waiting = [each for each in self.connection.sent if not self.settled(each)]
            grace = min(self.timeout, _EXIT_GRACE if recording.stateless else _FLUSH_GRACE)
            began = time.monotonic()
            cell.stop(grace)
            recording.exited_on_eof = time.monotonic() - began < grace
            self.wait(lambda: False, grace)  # Buffered prints arrive only now.
            for exchange in waiting:
                exchange.silence = None  # This end was no crash.
        if cell:
            recording.wrote_stderr |= bool(cell.stderr())

    def _wait_out(self, exchange: Exchange) -> None:
        left = exchange.sent_at + self.timeout - time.monotonic()
        if not self.wait(lambda: self.settled(exchange), left):
            exchange.silence = "timeout"

    def _wait_for_end(self, exchange: Exchange) -> None:
        http = exchange.http
        assert http is not None
        left = exchange.sent_at + exchange.seconds + min(self.timeout, _STREAM_END)
        self.wait(lambda: http.ended, left - time.monotonic())
