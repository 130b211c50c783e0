"""Opening a session, and finding which era of the protocol the server speaks."""

import time
from collections.abc import Callable, Sequence

from toolwitness.client.conversation import Answer, Conversation
from toolwitness.client.headers import VERSION_HEADER, mirror_headers
from toolwitness.client.http import Endpoint
from toolwitness.client.http_transports import SseTransport, StreamableTransport
from toolwitness.client.revisions import (
    HANDSHAKE_REVISIONS,
    STATELESS_ERRORS,
    STATELESS_REVISION,
    Era,
    initialize_params,
    stateless_meta,
    with_extensions,
)
from toolwitness.client.session import Session, describe
from toolwitness.client.transport import Pipes, StdioTransport, TransportKind

DISCOVER = "server/discover"
_GRACE_SECONDS = 1.0
_PATIENCE = 0.25
"""The share of the start-up time limit after which a silent server is tried without discovery."""


class NotOpened(Exception):
    def __init__(self, outcome: Answer, stray_text: str = "", try_era: Era | None = None) -> None:
        super().__init__(describe(outcome))
        self.outcome = outcome
        self.stray_text = stray_text
        self.try_era = try_era
        """Discovery may have spoilt this process: a fresh one may open in this era."""


def open_stdio(
    pipes: Pipes,
    *,
    era: Era | None = None,
    roots: Sequence[str] = (),
    timeout: float = 60.0,
    hopeless: Callable[[str], bool] = lambda text: False,
) -> Session:
    """After each second of silence, `hopeless` gets the stray output and may end the wait."""
    opener = _Opener(Conversation(StdioTransport(pipes), roots), timeout, hopeless)
    return opener.open(era) if era else opener.race()


def open_http(
    endpoint: Endpoint,
    *,
    era: Era | None = None,
    kind: TransportKind = "http",
    roots: Sequence[str] = (),
    timeout: float = 60.0,
) -> Session:
    def attempt(transport: StreamableTransport | SseTransport, era: Era | None) -> Session:
        opener = _Opener(Conversation(transport, roots), timeout, lambda text: False)
        try:
            return opener.open(era) if era else opener.in_turn()
        except BaseException:
            transport.close()
            raise

    if kind == "sse":
        return attempt(SseTransport(endpoint, timeout), "handshake")
    try:
        return attempt(StreamableTransport(endpoint), era)
    except NotOpened as refusal:
        if refusal.outcome.status not in (400, 404, 405):
            raise
        older = SseTransport(endpoint, timeout)
        if not older.connected:
            older.close()
            raise
    return attempt(older, "handshake")


class _Opener:
    def __init__(
        self, conversation: Conversation, timeout: float, hopeless: Callable[[str], bool]
    ) -> None:
        self._conversation = conversation
        self._deadline = time.monotonic() + timeout
        self._patience = time.monotonic() + timeout * _PATIENCE
        self._hopeless = hopeless

    def open(self, era: Era) -> Session:
        if era == "stateless":
            return self._stateless(self._await(self._discover(), self._deadline))
        return self._handshake(self._await(self._initialize(), self._deadline))

    def in_turn(self) -> Session:
        discovery = self._discover()
        outcome = self._await(discovery, self._patience)
        self._conversation.transport.abandon(discovery)
        return self._stateless(outcome) if _is_stateless(outcome) else self.open("handshake")

    def race(self) -> Session:
        """On stdio, silence and a slow start look alike. So `initialize` follows soon, unasked."""
        discovery = self._discover()
        if early := self._conversation.wait([discovery], time.monotonic() + _GRACE_SECONDS):
            if _is_stateless(early[1]):
                return self._stateless(early[1])
            return self._after_discovery(self._await(self._initialize(), self._patience))
        handshake = self._initialize()
        first, outcome = self._first([discovery, handshake], self._patience, nudge=True)
        if outcome.silence:
            raise self._failure(outcome, "handshake")
        if first == handshake:
            discovered = self._await(discovery, time.monotonic() + (0.1 if outcome.result else 2))
            greeted = outcome
        else:
            discovered = outcome
            limit = time.monotonic() + 2 if _is_stateless(outcome) else self._patience
            greeted = self._await(handshake, limit)
        if not _is_stateless(discovered):
            return self._after_discovery(greeted)
        if greeted.result is not None and _offers_ours(discovered):
            # It speaks both, and may now be bound to the older. The era must not depend on speed.
            raise self._failure(greeted, "stateless")
        return self._handshake(greeted) if greeted.result else self._stateless(discovered)

    def _after_discovery(self, greeted: Answer) -> Session:
        if greeted.result is None and greeted.error.get("code") != -32602:
            raise self._failure(greeted, "handshake")
        return self._handshake(greeted)

    def _discover(self) -> int:
        headers = {**mirror_headers(DISCOVER, {}), VERSION_HEADER: STATELESS_REVISION}
        params = {"_meta": stateless_meta(STATELESS_REVISION, with_extensions)}
        return self._conversation.post(DISCOVER, params, headers)

    def _initialize(self, revision: str = HANDSHAKE_REVISIONS[0]) -> int:
        return self._conversation.post("initialize", initialize_params(revision, with_extensions))

    def _first(self, ids: list[int], deadline: float, nudge: bool = False) -> tuple[int, Answer]:
        while time.monotonic() < deadline:
            pause = min(deadline, time.monotonic() + _GRACE_SECONDS)
            if ended := self._conversation.wait(ids, pause):
                return ended
            if self._hopeless(self._conversation.stray_text()):
                break
            if nudge:
                # Older Python SDKs fail on an unknown method, but exit only after one more line.
                self._conversation.forget(self._conversation.post("ping", None))
        for request_id in ids:
            self._conversation.forget(request_id)
        return 0, Answer(silence="timeout")

    def _await(self, request_id: int, deadline: float) -> Answer:
        return self._first([request_id], deadline)[1]

    def _stateless(self, discovered: Answer) -> Session:
        if not _is_stateless(discovered):
            raise self._failure(discovered)
        if not _offers_ours(discovered):
            if self._conversation.transport.kind == "stdio":
                raise self._failure(discovered, "handshake")
            return self.open("handshake")
        greeting = discovered.result or {}
        session = Session(self._conversation, "stateless", STATELESS_REVISION, greeting)
        session.subscribe()
        return session

    def _handshake(self, greeted: Answer) -> Session:
        # A server should answer with a revision of its own, but some refuse one that is too new.
        refusal = greeted
        for older in HANDSHAKE_REVISIONS[1:]:
            if "version" not in str(greeted.error).lower():
                break
            greeted = self._await(self._initialize(older), self._deadline)
        if greeted.result is None:
            newer = refusal.error.get("code") in (-32601, *STATELESS_ERRORS)
            raise self._failure(refusal, "stateless" if newer else None)
        protocol = greeted.result.get("protocolVersion")
        protocol = protocol[:40] if isinstance(protocol, str) else HANDSHAKE_REVISIONS[-1]
        transport = self._conversation.transport
        if isinstance(transport, StreamableTransport):
            transport.agree(protocol)
        self._conversation.notify("notifications/initialized")
        if isinstance(transport, StreamableTransport):
            transport.listen()
        return Session(self._conversation, "handshake", protocol, greeted.result)

    def _failure(self, outcome: Answer, try_era: Era | None = None) -> NotOpened:
        return NotOpened(outcome, self._conversation.stray_text(), try_era)


def _is_stateless(outcome: Answer) -> bool:
    # Some servers answer every unknown method with an empty result.
    discovered = "supportedVersions" in (outcome.result or {})
    return discovered or outcome.error.get("code") in STATELESS_ERRORS


def _offers_ours(discovered: Answer) -> bool:
    if discovered.result is None:
        return discovered.error.get("code") != -32022
    versions = discovered.result["supportedVersions"]
    return not isinstance(versions, list) or not versions or STATELESS_REVISION in versions
