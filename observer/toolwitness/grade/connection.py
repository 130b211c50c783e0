"""One connection to a server: sends exchanges, and gives each reply to the one that it answers."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from toolwitness.grade.channels import Channel, Over
from toolwitness.grade.recording import (
    BUSY,
    LOCKED,
    Exchange,
    Received,
    Recording,
    dig,
    members,
    same,
)

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
_MAX_BYTES = 256 << 20
_MAX_REPLIES = 50_000
_MAX_OF_A_KIND = 1000
_SLICE = 0.1


class Connection:
    def __init__(
        self,
        channel: Channel,
        recording: Recording,
        number: int,
        orders: Iterator[int],
        on_request: Callable[[Received], None],
    ) -> None:
        self.channel = channel
        self.number = number
        self.lost = False
        self.sent: list[Exchange] = []
        self._recording = recording
        self._orders = orders
        self._on_request = on_request
        self._by_id: dict[str, list[Exchange]] = {}
        self._over: set[Exchange] = set()
        self._bytes = 0
        self._kinds = Counter[str]()

    def send(self, exchange: Exchange) -> None:
        exchange.order, exchange.connection = next(self._orders), self.number
        exchange.sent_at = time.monotonic()
        self.sent.append(exchange)
        for message in members(exchange.body) or [exchange.body]:
            if exchange.kind != "response" and dig(message, "id") is not None:
                self._by_id.setdefault(str(message["id"]), []).append(exchange)
        self.channel.send(exchange)

    def settled(self, exchange: Exchange) -> bool:
        """It has its reply, or will get none."""
        return bool(exchange.replies or exchange.silence) or exchange in self._over

    def wait(self, done: Callable[[], object], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not done() and not self.lost and (left := deadline - time.monotonic()) > 0:
            for arrival in self.channel.receive(min(left, _SLICE)):
                if isinstance(arrival, Over):
                    self._end(arrival.exchange)
                else:
                    self._take(arrival)
        return bool(done())

    def lose(self, culprit: Exchange | None = None) -> None:
        """The server has gone. Only one exchange is blamed: the last that could have done it."""
        self.lost = True
        waiting = [each for each in self.sent if not self.settled(each)]
        recent = [each for each in waiting if each in self.sent[-3:] and each.label != "barrier"]
        for exchange in waiting:
            blamed = exchange is culprit or (recent and exchange is recent[-1])
            exchange.silence = "crash" if blamed else "abandoned"

    def _end(self, exchange: Exchange | None) -> None:
        if exchange is None or exchange.http is None or exchange.label == "sse":
            self.lose()
        elif not exchange.status and self._recording.public:
            exchange.silence = "abandoned"  # The network is as likely at fault as the server.
        elif not exchange.status:
            exchange.silence = "crash"
        elif exchange.status in BUSY or (
            exchange.status in LOCKED and exchange.kind != "irregular"
        ):
            exchange.silence = "abandoned"
        elif self._recording.transport == "http" or exchange.status >= 300 or not exchange.raw:
            self._over.add(exchange)

    def _take(self, received: Received) -> None:
        kind = "reply" if received.is_reply else str(received.method)[:64]
        self._kinds[kind] += 1
        surplus = self._kinds[kind] > (_MAX_REPLIES if received.is_reply else _MAX_OF_A_KIND)
        if surplus and not (received.is_reply or received.is_request):
            return  # A sample of a flood of notifications or noise is enough.
        self._bytes += len(received.raw)
        if surplus or self._bytes > _MAX_BYTES or len(self._kinds) > _MAX_OF_A_KIND:
            self._recording.notices.append("The server sent more than can be recorded.")
            self.lose()
            return
        received.order, received.connection = next(self._orders), self.number
        self._recording.received.append(received)
        if received.is_request:
            self._on_request(received)
        elif received.is_reply and (exchange := self._addressee(received)):
            if not exchange.replies:
                exchange.seconds = time.monotonic() - exchange.sent_at
            exchange.replies.append(received)

    def _addressee(self, reply: Received) -> Exchange | None:
        given, stream = reply.id, reply.stream
        alike = self._by_id.get(str(given), []) if given is not None else []
        exact = [each for each in alike if same(each.id, given) or isinstance(each.body, list)]
        if stream and stream.label == "replay":
            return None  # It was delivered already.
        if exact and not exact[-1].replies:
            return exact[-1]
        if waiting := [each for each in alike if not each.replies and each.kind == "request"]:
            return waiting[-1]
        if exact:
            # A stray error that was taken for this request's reply makes way for the real one.
            if exact[-1].kind == "request" and not same(dig(exact[-1].reply, "id"), given):
                exact[-1].replies.clear()
            return exact[-1]
        if stream and stream.raw:
            return stream
        return self._guess(reply)

    def _guess(self, reply: Received) -> Exchange | None:
        """On a shared channel, a reply without a known id answers what most likely provoked it."""
        code = dig(reply.body, "error", "code")
        waiting = [each for each in self.sent if each.raw and not self.settled(each)]
        malformed = [each for each in waiting if each.kind == "malformed"]
        if code == PARSE_ERROR:
            malformed = [each for each in malformed if each.body is None] or malformed
        if malformed and code in (PARSE_ERROR, INVALID_REQUEST):
            return malformed[-1]
        recent = [each for each in waiting if each in self.sent[-2:] and each.kind != "response"]
        unnumbered = [each for each in recent if each.kind != "request"]
        return next(iter(unnumbered[-1:] or recent[-1:] or malformed[-1:]), None)
