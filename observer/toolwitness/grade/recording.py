"""What was said to a server in one revision, and what came back. Rules see only this."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from toolwitness.client.headers import EVENT_STREAM, SESSION_HEADER
from toolwitness.client.http import Event
from toolwitness.client.revisions import STATELESS_REVISION
from toolwitness.client.transport import TransportKind
from toolwitness_policies.trace import Json, JsonObject

Kind = Literal["request", "notification", "response", "malformed", "irregular"]
"""`malformed` breaks JSON-RPC. `irregular` is an HTTP request that a client would not send."""
Flaw = Literal["noise", "split", "joined", "unterminated"]

BUSY = (429, 502, 503, 504)
"""Statuses that say nothing about the request which got them."""
LOCKED = (401, 403)
LISTINGS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}


def dig(value: Json, *keys: str) -> Json:
    """The value under these keys, or None, whatever shape the server gave its message."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def members(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def pairs(value: Json) -> list[tuple[str, Json]]:
    return list(value.items()) if isinstance(value, dict) else []


def same(one: Json, other: Json) -> bool:
    """Equal as JSON: 7 is neither "7" nor 7.0, and 0 is not false."""
    return type(one) is type(other) and one == other


@dataclass(eq=False, kw_only=True)
class Message:
    body: Json = None
    raw: bytes = b""
    order: int = 0
    connection: int = 0

    @property
    def method(self) -> Json:
        return dig(self.body, "method")

    @property
    def params(self) -> Json:
        return dig(self.body, "params")

    @property
    def id(self) -> Json:
        return dig(self.body, "id")


@dataclass(eq=False, kw_only=True)
class Received(Message):
    """A message from the server, or text in a message's place."""

    body: JsonObject | None = None
    flaw: Flaw | None = None
    in_array: bool = False
    stream: "Exchange | None" = None
    """The HTTP request whose response carried it."""
    event: str | None = None

    @property
    def is_reply(self) -> bool:
        return self.body is not None and "method" not in self.body

    @property
    def is_request(self) -> bool:
        if self.body is None or self.is_reply or "id" not in self.body:
            return False
        return not str(self.method).startswith("notifications/")


@dataclass(kw_only=True)
class Http:
    verb: str = "POST"
    url: str = ""
    sent_headers: dict[str, str | None] = field(default_factory=dict)
    """Beside the user's own, which are never recorded. None takes one of those away."""
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = ""
    body: bytes = b""
    events: list[Event] = field(default_factory=list)
    ended: bool = False
    """The server ended the response."""
    resumed: bool = False
    """The stream was closed before the reply, and the client came back for the rest."""
    failure: str = ""

    @property
    def streams(self) -> bool:
        return self.status == 200 and self.content_type == EVENT_STREAM


@dataclass(eq=False, kw_only=True)
class Exchange(Message):
    """One thing that was sent, and its replies."""

    label: str
    """Why it was sent. Rules find their exchanges by it."""
    kind: Kind = "request"
    about: Json = None
    """What a rule must know beside the messages, such as the marker that a read aims at."""
    http: Http | None = None
    declared: JsonObject = field(default_factory=dict)
    """The client's capabilities at the time."""
    sent_at: float = 0.0
    seconds: float = 0.0
    replies: list[Received] = field(default_factory=list)
    silence: Literal["timeout", "crash", "abandoned"] | None = None
    """`abandoned` is no fault of this exchange, and leaves it without a verdict."""

    @property
    def reply(self) -> JsonObject | None:
        return self.replies[0].body if self.replies else None

    @property
    def result(self) -> Json:
        return dig(self.reply, "result")

    @property
    def error(self) -> Json:
        return dig(self.reply, "error")

    @property
    def code(self) -> Json:
        return dig(self.error, "code")

    @property
    def status(self) -> int:
        return self.http.status if self.http else 0

    @property
    def session(self) -> str | None:
        """The session id in the response."""
        return self.http.headers.get(SESSION_HEADER.lower()) if self.http else None

    @property
    def interim(self) -> bool:
        return bool(dig(self.result, "resultType") == "input_required")

    @property
    def finished(self) -> bool:
        """It has a result, and a final one."""
        final = not self.interim and dig(self.result, "resultType") != "task"
        return isinstance(self.result, dict) and final

    @property
    def succeeded(self) -> bool:
        return self.finished and self.result.get("isError") is not True

    @property
    def entries(self) -> list[Json]:
        """What a page of a listing holds."""
        return members(dig(self.result, LISTINGS.get(self.method, "")))


@dataclass(kw_only=True)
class Recording:
    revision: str
    transport: TransportKind = "stdio"
    url: str = ""
    public: bool = False
    """Neither in a cell nor on this machine."""
    only_listed: bool = False
    secrets: tuple[str, ...] = ()
    """Credentials that the server was given."""
    hello: Exchange | None = None
    """The `initialize` or `server/discover` that opened the dialogue, if one did."""
    offers: list[Exchange] = field(default_factory=list)
    """Every `initialize` that opened a connection to this server, in any recording."""
    exchanges: list[Exchange] = field(default_factory=list)
    received: list[Received] = field(default_factory=list)
    wrote_stderr: bool = False
    exited_on_eof: bool | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def stateless(self) -> bool:
        return self.revision >= STATELESS_REVISION

    @property
    def shakes_hands(self) -> bool:
        return any(offer.finished for offer in self.offers)

    @property
    def capabilities(self) -> Json:
        return dig(self.hello.result, "capabilities") if self.hello else None

    def advertises(self, *path: str) -> bool:
        return dig(self.capabilities, *path) not in (None, False)

    def has(self, feature: str) -> bool:
        """The feature is advertised, or shows in a listing all the same."""
        return self.advertises(feature) or bool(self.listed(f"{feature}/list"))

    def labelled(self, *labels: str, method: str | None = None) -> list[Exchange]:
        return [
            exchange
            for exchange in self.exchanges
            if exchange.label in labels
            and method in (None, exchange.method)
            and exchange.silence != "abandoned"
        ]

    def listed(self, method: str, label: str = "list") -> list[Json]:
        return [entry for page in self.labelled(label, method=method) for entry in page.entries]

    def named(self, method: str, key: str = "name") -> dict[str, JsonObject]:
        """The entries of a listing that can be asked for."""
        entries = reversed(self.listed(method))
        found = {entry[key]: entry for entry in entries if isinstance(dig(entry, key), str)}
        return dict(reversed(found.items()))

    def notifications(self, name: str) -> Iterator[Received]:
        return (each for each in self.received if each.method == f"notifications/{name}")

    def calls_during(self, messages: list[Received]) -> list[Exchange]:
        """The calls that were waiting for their reply when one of these came."""
        return [
            call
            for call in self.labelled("call")
            if call.replies and any(call.order < m.order < call.replies[0].order for m in messages)
        ]

    def progress_of(self, exchange: Exchange) -> list[Received]:
        token = dig(exchange.params, "_meta", "progressToken")
        return [
            each
            for each in self.notifications("progress")
            if token is not None and same(dig(each.params, "progressToken"), token)
        ]
