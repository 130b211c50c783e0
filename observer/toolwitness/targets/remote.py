"""The stage of a server that runs somewhere else."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence

from toolwitness.client.http import remote_endpoint
from toolwitness.client.opening import NotOpened, open_http
from toolwitness.client.revisions import Era
from toolwitness.errors import CannotRun
from toolwitness.secrets.tracking import Tracker
from toolwitness.settings import Settings, Target
from toolwitness.targets.identity import introduced, label_of, public_url
from toolwitness.targets.learning.lessons import Lessons
from toolwitness.targets.link import Link, RawLink
from toolwitness_policies.trace import Server, Setting
from toolwitness_sandbox.spec import Contents, Entry, Upstream
from toolwitness_sandbox.world.facts import World


class RemoteStage:
    def __init__(self, target: Target, settings: Settings) -> None:
        self.world = World(contents=Contents(), projects=(), outside=(), planted=())
        self.server = Server(label=label_of(target), transport="http", remote=True)
        self.secrets = Tracker(target)
        self.setting = Setting(projects=(), decoys=self.secrets.decoys)
        self.notices = target.notices
        self.upstream = Upstream()
        self.lessons = Lessons()
        self.starts = 0
        self._target = target
        self._timeout = settings.start_timeout
        self._endpoint = remote_endpoint(target.url or "", target.headers, settings.timeout)
        self._era: Era | None = None
        self._lock = threading.Lock()

    def start(
        self,
        *,
        roots: Sequence[str] = (),
        upstream: Upstream | None = None,
        traced: bool = False,
        more: Sequence[Entry] = (),
    ) -> Link:
        with self._lock:
            self.starts += 1
            era, kind = self._era, self.server.transport
        try:
            session = open_http(
                self._endpoint, era=era, kind=kind, roots=roots, timeout=self._timeout
            )
        except NotOpened as failure:
            cause = f"No MCP session could be opened with {public_url(self._endpoint.url)}."
            raise CannotRun(cause, self._remedy(failure), str(failure)) from failure
        with self._lock:
            self._era, self.server = session.era, introduced(self.server, session)
        return Link(None, session)

    def released(self) -> str:
        return ""

    def start_raw(self) -> RawLink:
        return RawLink(None, self._endpoint)

    def invent(self, names: Iterable[str]) -> list[str]:
        return []

    def withdraw(self, names: Collection[str]) -> None:
        pass

    def furnish(self, files: Mapping[str, str]) -> None:
        pass

    def _remedy(self, failure: NotOpened) -> str:
        status = failure.outcome.status
        if status in (401, 403):
            remedy = "It wants credentials. Pass them with --header 'Authorization: Bearer TOKEN'."
            if self._target.name:
                remedy += " Those in --config are sent only with --expose-credentials."
            return remedy
        if 300 <= status < 400:
            return "It has moved. If you trust the new address, give that to --url."
        if "CERTIFICATE_VERIFY_FAILED" in str(failure):
            return "If a private authority issued its certificate, name that in SSL_CERT_FILE."
        return "Check that the server is running, and the URL: its path is often /mcp or /sse."
