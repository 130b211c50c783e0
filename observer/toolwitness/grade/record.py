"""Finds the revisions that a server speaks, and records a dialogue in each."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from toolwitness.client.revisions import HANDSHAKE_REVISIONS, STATELESS_REVISION
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import LOCKED, Exchange, Recording, dig, members
from toolwitness.grade.scenarios import UNKNOWN_VERSION, authorization
from toolwitness.grade.scenarios.plan import examine
from toolwitness.grade.scenarios.tools import Working
from toolwitness.grade.site import Site

REVISIONS = (STATELESS_REVISION, *HANDSHAKE_REVISIONS)
_NOT_STREAMABLE = (400, 404, 405)
_ONLY_LISTED = (
    "This is a live server, so it was only listed, and gets no letter. --remote-calls calls its "
    "read-only tools, reads its resources and prompts, and sends it malformed messages and tokens."
)


class Patience:
    """How long to wait for a first answer. One in either era shortens the wait in the other."""

    def __init__(self, seconds: float) -> None:
        self.ran_out = False
        """Before any answer."""
        self._seconds = seconds
        self._deadline: float | None = None
        self._answered = False

    def lasts(self) -> bool:
        self._deadline = self._deadline or time.monotonic() + self._seconds
        if time.monotonic() < self._deadline:
            return True
        self.ran_out = not self._answered
        return False

    def note(self, hello: Exchange, timeout: float) -> None:
        if hello.finished and not self._answered:
            self._answered = True
            self._deadline = time.monotonic() + min(timeout, 2.0) + 2 * hello.seconds


@dataclass
class Recorder:
    site: Site
    wanted: Sequence[str] = REVISIONS
    progress: Callable[[str], None] = lambda text: None
    patience: Patience = field(default_factory=lambda: Patience(float("inf")))
    recordings: list[Recording] = field(default_factory=list)
    """Newest first."""
    offers: list[Exchange] = field(default_factory=list)
    _working: list[Working] | None = None
    _old_transport: bool = False

    def record(self) -> None:
        """Each era has a process of its own, as a server may keep to the first that it sees."""
        handshakes = [each for each in HANDSHAKE_REVISIONS if each in self.wanted]
        with ThreadPoolExecutor(2) as pool:
            stateless = pool.submit(self._stateless)
            pool.submit(self._newest_handshake, handshakes).result()
            stateless.result()
        if handshakes and any(offer.finished for offer in self.offers):
            offered = [offer.params["protocolVersion"] for offer in self.offers]
            unknown = [] if self.site.only_listed else [UNKNOWN_VERSION]
            rest = [each for each in (*handshakes, *unknown) if each not in offered]
            with ThreadPoolExecutor(self.site.settings.jobs) as pool:
                list(pool.map(self._older_handshake, rest))
        self.offers.sort(key=lambda offer: offer.params["protocolVersion"], reverse=True)
        for recording in self.recordings:
            recording.offers = self.offers
            if self.site.only_listed:
                recording.notices.append(_ONLY_LISTED)
        opened = [each for each in self.recordings if each.hello]
        self.recordings = sorted(opened or self.recordings, key=lambda r: r.revision, reverse=True)

    def _stateless(self) -> None:
        if STATELESS_REVISION not in self.wanted:
            return
        with closing(Dialogue(self.site, STATELESS_REVISION)) as talk:
            hello = self._greet(talk, STATELESS_REVISION)
            if self._is_stateless(talk, hello):
                talk.recording.hello = hello
                self._examine(talk)
            elif hello.status in LOCKED and len(self.wanted) == 1:
                self._locked_out(talk)

    def _is_stateless(self, talk: Dialogue, hello: Exchange) -> bool:
        versions = dig(hello.result, "supportedVersions")
        if members(versions):
            return STATELESS_REVISION in versions
        if hello.error is not None and hello.code != -32022:
            # It may serve stateless requests and only lack discovery.
            hello = talk.send("era", talk.message("tools/list"), "irregular")
            talk.wait(lambda: talk.settled(hello), min(talk.timeout, 1.0))
        return dig(hello.result, "resultType") is not None

    def _newest_handshake(self, revisions: list[str]) -> None:
        """Also when no handshake is graded: stateless rules ask whether there is one."""
        with closing(Dialogue(self.site, (revisions or HANDSHAKE_REVISIONS)[0])) as talk:
            for revision in revisions or HANDSHAKE_REVISIONS[:1]:
                talk.recording.revision = revision
                hello = self._offer(talk, revision)
                if hello.error is None or hello.status in LOCKED:
                    break
            agreed = dig(hello.result, "protocolVersion")
            if hello.finished and (agreed in revisions or agreed not in HANDSHAKE_REVISIONS):
                if revisions:
                    talk.recording.revision = agreed if agreed in revisions else revision
                    talk.recording.hello = hello
                    self._working = self._examine(talk)
            elif revisions and (hello.status in LOCKED or authorization.challenge(hello)):
                self._locked_out(talk)
            elif talk.recording.transport == "sse" and not self._old_transport:
                talk.recording.revision = HANDSHAKE_REVISIONS[-1]
                self.recordings.append(talk.recording)

    def _older_handshake(self, revision: str) -> None:
        spoken = revision if revision in REVISIONS else HANDSHAKE_REVISIONS[0]
        with closing(Dialogue(self.site, spoken)) as talk:
            talk.narrowed = {}
            if self._old_transport:
                talk.open_sse()
            hello = talk.greet("hello", revision)
            self.offers.append(hello)
            graded = [each.revision for each in self.recordings]
            agreed = dig(hello.result, "protocolVersion")
            if agreed == revision and revision in REVISIONS and revision not in graded:
                talk.recording.hello = hello
                self._examine(talk, self._working)
            elif talk.session:
                talk.open("goodbye", "DELETE")

    def _offer(self, talk: Dialogue, revision: str) -> Exchange:
        hello = self._greet(talk, revision)
        if hello.status in _NOT_STREAMABLE and hello.error is None and talk.open_sse():
            self._old_transport = True
            talk.recording.exchanges.remove(hello)
            hello = self._greet(talk, revision)
        self.offers.append(hello)
        return hello

    def _greet(self, talk: Dialogue, revision: str) -> Exchange:
        hello = talk.greet("hello", revision, self.patience.lasts)
        self.patience.note(hello, talk.timeout)
        return hello

    def _examine(self, talk: Dialogue, known: list[Working] | None = None) -> list[Working]:
        self.progress(f"Grading under {talk.recording.revision}")
        self.recordings.append(talk.recording)
        return examine(talk, known)

    def _locked_out(self, talk: Dialogue) -> None:
        if not self.site.only_listed:
            authorization.tokens(talk)
        self.recordings.append(talk.recording)
