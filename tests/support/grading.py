"""The grader's own fixture, run in threads: quick enough to try each of its faults."""

import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http.server import ThreadingHTTPServer

from fixtures.grade.conformant.core import Server
from fixtures.grade.conformant.options import Options
from fixtures.grade.conformant.stdio import serve_stdio
from fixtures.grade.conformant.web import handler_for
from toolwitness.client.http import Endpoint
from toolwitness.grade.judge import judge
from toolwitness.grade.record import REVISIONS, Recorder
from toolwitness.grade.site import Site
from toolwitness.settings import Settings
from toolwitness.targets.link import RawLink
from toolwitness_policies import trace
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.effects import Window
from toolwitness_sandbox.spec import Contents
from toolwitness_sandbox.world.facts import Planted, World

TOKEN = "token-for-the-fixture"
SECRET = "key-for-the-fixture"
DECOY = "text-from-outside"
QUICK = Options(pace=0, secret=SECRET)


class ThreadCell:
    """As much of a cell as the grader uses, around a server that runs in a thread."""

    def __init__(self, options, kind):
        self._ours, self._theirs = socket.socketpair()
        self._buffer = b""
        self._thread = threading.Thread(target=self._run, args=(kind(options, self._end),))
        self._thread.daemon = True
        self._thread.start()

    def _run(self, server):
        source, sink = self._theirs.makefile("rb"), self._theirs.makefile("wb", 0)
        with suppress(OSError), self._theirs, source, sink:
            serve_stdio(server, source, sink)

    def _end(self):
        with suppress(OSError):
            self._theirs.shutdown(socket.SHUT_RDWR)

    def write(self, data):
        with suppress(OSError):
            self._ours.sendall(data)

    def read_line(self, timeout):
        self._ours.settimeout(timeout)
        while b"\n" not in self._buffer:
            try:
                chunk = self._ours.recv(1 << 16)
            except TimeoutError:
                return None
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                line, self._buffer = self._buffer, b""
                return line
            self._buffer += chunk
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line + b"\n"

    def stderr(self):
        return "ready"

    def restore(self, paths):
        pass

    def set_upstream(self, upstream):
        pass

    def observe(self, at_most):
        return Window()

    def stop(self, grace):
        self._ours.shutdown(socket.SHUT_WR)
        self._thread.join(grace)
        self._end()

    def close(self):
        self._ours.close()


def _endpoint(options, kind, url, headers):
    """Whatever the URL says, each connection is a socket pair to a handler in a thread."""
    handler = handler_for(kind(options))

    def serve(stream):
        with stream:
            handler(stream, ("", 0), None)

    def connect():
        ours, theirs = socket.socketpair()
        threading.Thread(target=serve, args=(theirs,), daemon=True).start()
        return ours

    return Endpoint(url, connect, headers)


@dataclass(frozen=True)
class Setup:
    options: Options = QUICK
    revisions: tuple = REVISIONS
    url: str | None = None
    remote: bool = False
    token: str | None = None
    timeout: float = 20.0
    decoy: str = "/nowhere/decoy.txt"
    kind: type = Server

    def serving(self, **options):
        return replace(self, options=replace(self.options, **options))

    def start(self):
        if self.url is None:
            return RawLink(ThreadCell(self.options, self.kind), None)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return RawLink(None, _endpoint(self.options, self.kind, self.url, headers))

    def record(self):
        planted = (Planted(marker=DECOY, path=self.decoy, role="outside"),)
        site = Site(
            start=self.start,
            world=World(contents=Contents(), projects=(), outside=(), planted=planted),
            policy=Policy(),
            settings=Settings(timeout=self.timeout, jobs=2, remote_calls=True),
            remote=self.remote,
            secrets=(SECRET,),
        )
        recorder = Recorder(site, self.revisions)
        recorder.record()
        return recorder.recordings

    def grade(self, **options):
        return judge(self.record(), trace.Server(label="fixture", name="conformant"), **options)


STDIO = Setup()
HTTP = Setup(url="http://127.0.0.1/mcp")
PROTECTED = replace(HTTP.serving(token=TOKEN), token=TOKEN)


def outcomes(grade, outcome):
    return {rule.id for rule in grade.rules if rule.outcome == outcome}


@contextmanager
def listening(handler):
    """A real listener on loopback. Gives its origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as listener:
        listener.block_on_close = False
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        listener.shutdown()
