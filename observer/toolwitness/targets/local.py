"""The stage of a server that runs in cells."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from typing import NamedTuple

from toolwitness.client.http import port_of
from toolwitness.client.opening import NotOpened, open_http, open_stdio
from toolwitness.client.revisions import Era
from toolwitness.client.session import Session
from toolwitness.errors import CannotRun, own_errors
from toolwitness.secrets.decoys import decoy_value
from toolwitness.secrets.masking import mask_error
from toolwitness.secrets.tracking import Tracker
from toolwitness.settings import Settings, Target
from toolwitness.targets.diagnosis import Failure, diagnose
from toolwitness.targets.furnishing import lacking
from toolwitness.targets.identity import introduced, label_of
from toolwitness.targets.launchers.dating import fetch_as_of, said_plainly, with_release_day
from toolwitness.targets.launchers.workshop import Workshop
from toolwitness.targets.learning.lessons import START_UP, Lessons
from toolwitness.targets.learning.rounds import Round
from toolwitness.targets.link import Link, RawLink
from toolwitness.targets.listening import Watch, cell_endpoint, find_mcp_url, wait_until_listening
from toolwitness.targets.services import services_from, with_tables
from toolwitness.targets.upstream.library import Library
from toolwitness.targets.upstream.stubs import stubs_from
from toolwitness.targets.wanted import wanted_variables
from toolwitness.tracer import loading
from toolwitness_policies.declared.allowed import programs_in_launch
from toolwitness_policies.declared.offline import says_offline
from toolwitness_policies.declared.switches import read_only_switch
from toolwitness_policies.hosts import is_loopback, split_host
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Decoy, Server, Setting
from toolwitness_sandbox.interface import Cell, Sandbox
from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.spec import HOME, Entry, Limits, Program, Upstream
from toolwitness_sandbox.world.seed import seed_world

_MAX_CREDENTIAL_ROUNDS = 8
_MAX_FURNISHING_ROUNDS = 4


class _Visit(NamedTuple):
    roots: Sequence[str]
    traced: bool
    more: Sequence[Entry] = ()


class _NotStarted(Exception):
    def __init__(self, failure: Failure, opening: NotOpened) -> None:
        self.failure = failure
        self.try_era = None if failure.http_url else opening.try_era
        self.timed_out = opening.outcome.silence == "timeout"


class LocalStage:
    def __init__(
        self,
        target: Target,
        policy: Policy,
        settings: Settings,
        sandbox: Sandbox,
        progress: Callable[[str], None],
    ) -> None:
        self._target, self._settings, self._progress = target, settings, progress
        self._sandbox = sandbox
        services = self.services = services_from(policy)
        taken = {service.port for service in services}
        taken.add(port_of(target.http) if target.http else None)
        ports = tuple(sorted(_declared_loopback_ports(policy) - taken))
        self._library = Library(policy)
        self.upstream = Upstream(
            stubs=stubs_from(policy),
            learnt=stubs_from(policy, guesses=True),
            loopback_ports=ports,
            has_descriptions=not self._library.is_empty,
        )
        self.lessons = Lessons()
        workshop = _workshop(target, sandbox, progress)
        fetched = self._fetched = fetch_as_of(_program(target), workshop, target.as_of)
        progress("Preparing the sandbox")
        self.launch = sandbox.resolve(fetched.program)
        self.world = seed_world(self.launch, seed=settings.seed, workspace=target.workspace)
        self._prepare()
        self.server = Server(
            label=label_of(target),
            transport="http" if target.http else "stdio",
            backend=sandbox.name,
            packages=target.packages | fetched.packages,
            package=" ".join(next(iter(target.packages.items()), fetched.own)),
            older_dependencies=said_plainly(target.as_of, fetched),
        )
        self.starts = 0
        self.tracer_options: tuple[Entry, ...] = ()
        self._planted = [Decoy(**vars(planted)) for planted in self.world.planted]
        self._notices = (*target.notices, *self.launch.notices)
        self._decoys: dict[str, str] = {}
        self._drafted: dict[str, str] = {}
        self.secrets = Tracker(target)
        self._era: Era | None = None
        self._lock = threading.Lock()
        self._first_start = threading.Lock()

    @property
    def setting(self) -> Setting:
        given = {f"env:{name}": text for name, text in (self._target.env | self._decoys).items()}
        given["arguments"] = " ".join((*self._target.command, *self._target.headers.values()))
        decoys = self._planted + [
            Decoy(marker=marker, path=path, role="given")
            for path, text in given.items()
            for marker in find_markers(text)
        ]
        return Setting(
            workdir=self.launch.workdir,
            home=HOME,
            projects=tuple(project.root for project in self.world.projects),
            named_folders=self.launch.folders,
            allowed_programs=programs_in_launch(self._target.command, self._target.env),
            installation=self.launch.installation,
            decoys=(*decoys, *self.secrets.decoys),
            invented=tuple(self._decoys),
            drafted=tuple(self._drafted.items()),
            read_only_switch=read_only_switch(self._target.command, self._target.env),
            offline=says_offline(self.server.instructions),
        )

    @property
    def notices(self) -> tuple[str, ...]:
        if not self._decoys:
            return self._notices
        return (*self._notices, f"The server asked for {', '.join(self._decoys)}, and got decoys.")

    def invent(self, names: Iterable[str]) -> list[str]:
        with self._lock:
            new = {
                name: decoy_value(name, self._settings.seed)
                for name in names
                if name not in self._decoys and name not in self._target.env
            }
            self._decoys = self._decoys | new
            self.secrets = Tracker(self._target, self._decoys)
        return list(new)

    def withdraw(self, names: Collection[str]) -> None:
        with self._lock:
            self._decoys = {k: v for k, v in self._decoys.items() if k not in names}

    def furnish(self, files: Mapping[str, str]) -> None:
        if new := {path: text for path, text in files.items() if path not in self._drafted}:
            self._drafted = self._drafted | new
            self.world = self.world.with_files(new)
            self._add([Entry(path=p, content=t.encode("utf-8", "replace")) for p, t in new.items()])
            notice = (
                f"Some tools did not work on the sample files, so {', '.join(new)} was made up."
            )
            self._notices = (*self._notices, notice)

    @own_errors()
    def start(
        self,
        *,
        roots: Sequence[str] = (),
        upstream: Upstream | None = None,
        traced: bool = False,
        more: Sequence[Entry] = (),
    ) -> Link:
        visit, decoys = _Visit(roots, traced, more), self._decoys
        try:
            with self._first_start:
                if self._era is None:
                    return self._try_files(visit, upstream or self.upstream)
            return self._attempt(self._era, visit, upstream or self.upstream)
        except _NotStarted as failed:
            if traced and self._era is None:
                self._decoys = decoys  # What it complained of may have been the tracer.
            error = self._diagnose(failed.failure)
            if not traced and self._era is None:
                error = with_release_day(error, failed.failure.stderr, self._fetched)
            raise error from None

    def released(self) -> str:
        return self._fetched.released()

    def start_raw(self) -> RawLink:
        cell = self._new_cell(self.upstream)
        if not (url := self._target.http):
            return RawLink(cell, None)
        try:
            wait_until_listening(cell, url, self._settings.start_timeout, lambda stdout: False)
        except NotOpened as opening:
            error = self._diagnose(self._failure(cell, opening))
            cell.close()
            raise error from None
        return RawLink(cell, cell_endpoint(cell, url, self._target.headers))

    def _diagnose(self, failure: Failure) -> CannotRun:
        """Only the stage knows all the folders whose files the server may have printed."""
        return mask_error(diagnose(failure), self._target, self.launch.installation)

    def _prepare(self) -> None:
        """The worker prepares while the caller goes on. The next start waits for it."""
        waiter = ThreadPoolExecutor(1)
        self._template = waiter.submit(
            self._sandbox.prepare, self.launch, self.world.contents, Limits(), self.services
        )
        waiter.shutdown(wait=False)

    def _add(self, entries: Sequence[Entry]) -> None:
        old = self.world.contents
        self.world = replace(self.world, contents=replace(old, entries=(*old.entries, *entries)))
        self._prepare()

    def _try_files(self, visit: _Visit, upstream: Upstream) -> Link:
        """If made-up files do not help, the error is the one that came without them."""
        failures: list[_NotStarted] = []
        made: list[str] = []
        while len(failures) <= _MAX_FURNISHING_ROUNDS:
            try:
                link = self._find_a_way(visit, upstream)
            except _NotStarted as failed:
                failures.append(failed)
                entries = lacking(failed.failure, self.launch, self.world)
                if failed.timed_out or not entries:
                    break
                made += [entry.path for entry in entries]
                self._add(entries)
            else:
                if made:
                    notice = f"The server needed {', '.join(made)} to start, and got empty ones."
                    self._notices = (*self._notices, notice)
                return link
        raise failures[0]

    def _find_a_way(self, visit: _Visit, upstream: Upstream) -> Link:
        """The first start. What makes it work is remembered for the others."""
        self._progress("Starting the server")
        tried: list[Era | None] = [None]
        while True:
            try:
                return self._try_replies(tried[-1], visit, upstream)
            except _NotStarted as failed:
                if failed.try_era in tried:
                    raise
                tried.append(failed.try_era)

    def _try_replies(self, era: Era | None, visit: _Visit, upstream: Upstream) -> Link:
        """If no simulated reply helps, the error is the one that came without them."""
        failures: list[_NotStarted] = []
        links: list[Link] = []

        def start() -> Round:
            try:
                links.append(self._try_credentials(era, visit, upstream))
            except _NotStarted as failed:
                failures.append(failed)
                return Round(
                    accepted=failed.try_era == "stateless",
                    said=failed.failure.text,
                    requests=tuple(failed.failure.requests),
                    is_last=failed.timed_out or failed.try_era == "stateless",
                )
            return Round(accepted=True, said="", requests=(), is_last=True)

        best = self.lessons.learn(START_UP, start(), start)
        if links:
            return links[0]
        raise failures[-1 if best.accepted else 0]

    def _try_credentials(self, era: Era | None, visit: _Visit, upstream: Upstream) -> Link:
        rounds = 0
        while True:
            try:
                link = self._attempt(era, visit, upstream)
            except _NotStarted as failed:
                rounds += 1
                healthy = failed.try_era == "stateless" or failed.failure.http_url
                if healthy or rounds > _MAX_CREDENTIAL_ROUNDS:
                    raise
                if not self.invent(wanted_variables(failed.failure.text, any_kind=True)):
                    raise
                self._progress("Starting the server with decoy credentials")
            else:
                self.server = introduced(self.server, link.session)
                assert link.cell
                self.world = with_tables(self.world, self.services, link.cell)
                self._era = link.session.era
                return link

    def _attempt(self, era: Era | None, visit: _Visit, upstream: Upstream) -> Link:
        cell = self._new_cell(upstream, visit.traced, visit.more)
        watch = Watch(cell, discovering=era is None, searching=self._era is None)
        try:
            try:
                session = self._open(cell, era, visit.roots, watch)
            except NotOpened as opening:
                raise _NotStarted(self._failure(cell, opening, watch.http_url), opening) from None
        except BaseException:
            cell.close()
            raise
        return Link(cell, session)

    def _new_cell(
        self, upstream: Upstream, traced: bool = False, more: Sequence[Entry] = ()
    ) -> Cell:
        with self._lock:
            self.starts += 1
        env = self._decoys | (loading.variables(self.launch.env) if traced else {})
        upstream = self.lessons.applied(upstream)
        entries = (*loading.entries(), *self.tracer_options, *more) if traced else ()
        cell = self._template.result().start(upstream, env, entries)
        if upstream.has_descriptions:
            cell.consult(self._library.describe)
        return cell

    def _open(self, cell: Cell, era: Era | None, roots: Sequence[str], watch: Watch) -> Session:
        timeout = self._settings.start_timeout
        if not (url := self._target.http):
            return open_stdio(cell, era=era, roots=roots, timeout=timeout, hopeless=watch.hopeless)
        wait_until_listening(cell, url, timeout, watch.hopeless)
        watch.http_url = None
        endpoint = cell_endpoint(cell, url, self._target.headers)
        kind = self.server.transport
        try:
            return open_http(endpoint, era=era, kind=kind, roots=roots, timeout=timeout)
        except NotOpened as opening:
            if era is None and not opening.outcome.status:
                opening.try_era = "handshake"
            raise

    def _failure(self, cell: Cell, opening: NotOpened, http_url: str | None = None) -> Failure:
        crashed = opening.outcome.silence == "crash"
        window = cell.observe(at_least=0.1 if crashed else 0.0, at_most=1.0)
        if opening.outcome.reply:
            what = f"it refused the session ({opening})"
        else:
            what = opening.outcome.reason or "it did not answer"
        if self._target.http and not http_url and window.exit_code is None:
            found = find_mcp_url(cell, opening.stray_text)
            http_url = found if found != self._target.http else None
        return Failure(
            target=self._target,
            what=what,
            stderr=cell.stderr(),
            stdout=opening.stray_text,
            window=window,
            decoys=tuple(self._decoys),
            hidden=self.launch.hidden,
            http_url=http_url,
        )


def _workshop(target: Target, sandbox: Sandbox, progress: Callable[[str], None]) -> Workshop:
    if sandbox.name == "docker" and not target.image:
        from toolwitness.targets.launchers.image_workshop import ImageWorkshop
        from toolwitness_sandbox.docker.sandbox import DockerSandbox

        assert isinstance(sandbox, DockerSandbox)
        return ImageWorkshop(sandbox, progress)
    return Workshop(sandbox, progress)


def _program(target: Target) -> Program:
    shared = (field.name for field in fields(Program) if hasattr(target, field.name))
    return Program(**{name: getattr(target, name) for name in shared})


def _declared_loopback_ports(policy: Policy) -> set[int]:
    names = [*policy.flags.hosts, *(stub.url or "" for stub in policy.stubs)]
    for scope in (policy.scope, *(section.scope for section in policy.tools.values())):
        names += [*(scope.hosts or ()), *(scope.internal_hosts or ())]
    return {port for host, port in map(split_host, names) if port and is_loopback(host)}
