"""A line to a server that is mended when it breaks: starts, handshakes and raw exchanges."""

import itertools
from collections.abc import Callable, Mapping
from urllib.parse import urljoin

from toolwitness.client.answers import answer, response
from toolwitness.client.headers import (
    EVENT_STREAM,
    POST_HEADERS,
    SESSION_HEADER,
    VERSION_HEADER,
    mirror_headers,
)
from toolwitness.client.revisions import (
    META,
    client_capabilities,
    initialize_params,
    stateless_meta,
)
from toolwitness.client.wire import encode
from toolwitness.errors import CannotRun
from toolwitness.grade.channels import Channel, HttpChannel, StdioChannel
from toolwitness.grade.connection import Connection
from toolwitness.grade.recording import Exchange, Http, Kind, Received, Recording, dig
from toolwitness.grade.site import Site, is_loopback, origin
from toolwitness.targets.link import RawLink
from toolwitness_policies.trace import Json, JsonObject

Headers = Mapping[str, str | None]

_MAX_RESTARTS = 15
_HEADERS_WAIT = 1.0


class Line:
    connection: Connection
    link: RawLink

    def __init__(self, site: Site, revision: str) -> None:
        self.site = site
        self.timeout = site.settings.timeout
        self.recording = Recording(
            revision=revision, secrets=site.secrets, only_listed=site.only_listed
        )
        self.narrowed: JsonObject | None = None
        """The client's capabilities, if they are not all that the revision has."""
        self.session: str | None = None
        self._post_url = ""
        self._orders = itertools.count(1)
        self._ids = itertools.count(100)
        self._numbers = itertools.count()
        self._restarts = 0
        self._start()

    @property
    def declared(self) -> JsonObject:
        if self.narrowed is not None:
            return self.narrowed
        everything = client_capabilities(self.recording.revision)
        if self.recording.revision >= "2025-11-25":
            everything["elicitation"] = {"form": {}, "url": {}}
        return everything

    def message(
        self, method: str, params: JsonObject | None = None, request_id: Json = None
    ) -> JsonObject:
        """A well-formed request. In the stateless era, None removes a key from its `_meta`."""
        number = next(self._ids) if request_id is None else request_id
        body: JsonObject = {"jsonrpc": "2.0", "id": number, "method": method}
        if self.recording.stateless:
            meta = {
                **stateless_meta(self.recording.revision),
                META + "clientCapabilities": self.declared,
                **(dig(params, "_meta") or {}),
            }
            kept = {key: value for key, value in meta.items() if value is not None}
            params = {**(params or {}), "_meta": kept}
        return body if params is None else {**body, "params": params}

    def send(
        self,
        label: str,
        body: Json,
        kind: Kind = "request",
        *,
        headers: Headers | None = None,
        about: Json = None,
        verb: str = "POST",
        url: str | None = None,
    ) -> Exchange:
        """Send without waiting. Bytes go as they are; None is an HTTP request without a body."""
        self.mend()
        raw = body if isinstance(body, bytes) else b"" if body is None else encode(body)
        body = None if isinstance(body, bytes) else body
        exchange = Exchange(label=label, kind=kind, body=body, raw=raw, about=about)
        stated = dig(body, "params", "_meta", META + "clientCapabilities")
        exchange.declared = (stated or {}) if self.recording.stateless else self.declared
        if self.link.endpoint:
            fields = {**self._headers(verb, body), **(headers or {})}
            exchange.http = Http(verb=verb, url=url or self._post_url, sent_headers=fields)
        self.recording.exchanges.append(exchange)
        if self.connection.lost:
            exchange.silence = "abandoned"
        else:
            self.connection.send(exchange)
        return exchange

    def wait(self, done: Callable[[], object], timeout: float | None = None) -> bool:
        return self.connection.wait(done, self.timeout if timeout is None else timeout)

    def settled(self, exchange: Exchange) -> bool:
        return self.connection.settled(exchange)

    def drop(self, exchange: Exchange) -> None:
        self.connection.channel.drop(exchange)

    def greet(
        self, label: str, revision: str, patient: Callable[[], bool] = lambda: True
    ) -> Exchange:
        """Send `initialize`, or in the stateless era `server/discover`, and wait for the reply."""
        if self.recording.stateless:
            body = self.message("server/discover")
        else:
            hello = initialize_params(revision) | {"capabilities": self.declared}
            body = self.message("initialize", hello)
        exchange = self.send(label, body)
        self.wait(lambda: self.settled(exchange) or not patient(), self.site.settings.start_timeout)
        if not self.settled(exchange):
            exchange.silence = "timeout"
        if exchange.http and exchange.status in (307, 308) and self._follow(exchange.http):
            self.recording.exchanges.remove(exchange)
            return self.greet(label, revision, patient)
        if exchange.finished and not self.recording.stateless:
            self.session = exchange.session
        return exchange

    def notify(self, label: str, name: str, params: JsonObject | None = None) -> Exchange:
        body: JsonObject = {"jsonrpc": "2.0", "method": f"notifications/{name}"}
        exchange = self.send(label, {**body, "params": params} if params else body, "notification")
        if exchange.http:
            self.wait(lambda: exchange.status or self.settled(exchange))
        return exchange

    def confirm(self) -> None:
        """End the handshake. Over HTTP, what the server then asks needs a stream to come on."""
        if self.recording.transport == "http":
            stream = self.send("listening", None, "irregular", verb="GET")
            self.await_stream(stream)
        self.notify("initialized", "initialized")

    def await_stream(self, stream: Exchange) -> None:
        """Some servers hold back a stream's headers until they have an event for it."""
        self.wait(lambda: stream.status or self.settled(stream), min(self.timeout, _HEADERS_WAIT))

    def open_sse(self) -> bool:
        """Try the HTTP+SSE transport. False unless the server names where to post."""
        stream = self.send("sse", None, "irregular", verb="GET", url=self.recording.url)
        http = stream.http
        assert http is not None
        self.wait(lambda: http.events or http.ended)
        if not http.streams:
            return False
        self.recording.transport = "sse"
        self.wait(lambda: any(event.name == "endpoint" for event in http.events))
        addresses = [event.data for event in http.events if event.name == "endpoint"]
        return bool(addresses) and self._post_to(addresses[0].decode("utf-8", "replace").strip())

    def reconnect(self, *, greet: bool = True) -> None:
        """A fresh process, or over HTTP a fresh session."""
        self.connection.channel.close()
        if self.link.endpoint and not self.connection.lost:
            self._connect()
        else:
            self.link.close()
            try:
                self._start()
            except CannotRun as error:
                self.recording.notices.append(f"A later start failed: {error.cause}")
                self.connection.lost = True
                return
        if greet:
            self._resume()

    def mend(self) -> None:
        if self.connection.lost and self.recording.hello and self._restarts < _MAX_RESTARTS:
            restarts, self._restarts = self._restarts + 1, _MAX_RESTARTS  # Not from within itself.
            self.reconnect()
            if not self.connection.lost and restarts < _MAX_RESTARTS:
                self._restarts = restarts
            else:
                self.recording.notices.append(
                    f"Under {self.recording.revision} the server went down too often, or did not "
                    "come back. The checks that remained are untested."
                )

    def close(self) -> None:
        self.connection.channel.close()
        self.link.close()

    def _start(self) -> None:
        self.link = self.site.start()
        if self.link.endpoint and not self.recording.url:
            self.recording.transport, self.recording.url = "http", self.link.endpoint.url
            self.recording.public = self.site.remote and not is_loopback(self.recording.url)
        self._connect()

    def _connect(self) -> None:
        channel: Channel
        if self.link.endpoint:
            channel = HttpChannel(self.link.endpoint, self.timeout)
        else:
            assert self.link.cell is not None
            channel = StdioChannel(self.link.cell)
        number = next(self._numbers)
        self.connection = Connection(channel, self.recording, number, self._orders, self._answer)
        self.session, self._post_url = None, self.recording.url

    def _resume(self) -> None:
        reachable = self.recording.transport != "sse" or self.open_sse()
        hello = reachable and self.greet("hello-again", self.recording.revision)
        if not hello or not (hello.finished or (self.recording.stateless and hello.replies)):
            self.connection.lose()
        elif not self.recording.stateless:
            self.confirm()

    def _follow(self, http: Http) -> bool:
        """Frameworks redirect `/mcp` to `/mcp/`. One such step is taken, within the origin."""
        first = self.link.endpoint and self.link.endpoint.url == self.recording.url
        moved = first and self._post_to(http.headers.get("location", ""))
        if not moved or self._post_url == self.recording.url:
            return False
        self.recording.url = self._post_url
        return True

    def _post_to(self, address: str) -> bool:
        try:
            url = urljoin(self.recording.url, address)
        except ValueError:
            return False
        if origin(url) != origin(self.recording.url):
            return False
        self._post_url = url
        return True

    def _headers(self, verb: str, body: Json) -> dict[str, str | None]:
        headers: dict[str, str | None] = {"Accept": EVENT_STREAM}
        if verb == "POST":
            headers.update(POST_HEADERS)
        method, params = dig(body, "method"), dig(body, "params") or {}
        if self.session:
            headers[SESSION_HEADER] = self.session
        if self.recording.stateless:
            version = dig(params, "_meta", META + "protocolVersion")
            headers[VERSION_HEADER] = version or self.recording.revision
            if isinstance(method, str):
                tool = self.recording.named("tools/list").get(str(params.get("name")))
                schema = dig(tool, "inputSchema") if method == "tools/call" else None
                headers.update(mirror_headers(method, params, schema))
        elif method != "initialize" and self.recording.revision >= "2025-06-18":
            headers[VERSION_HEADER] = self.recording.revision
        return headers

    def answer_to(self, method: Json, params: Json) -> JsonObject | None:
        """Nothing is confirmed to a remote server in the user's name."""
        if self.site.remote and method == "elicitation/create":
            return {"action": "decline"}
        return answer(method, params, self.site.roots)

    def _answer(self, request: Received) -> None:
        result = self.answer_to(request.method, request.params)
        self.send("answer", response(request.id, result), "response")
