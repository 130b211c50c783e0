"""The Docker backend. Each template gets containers of its own, which hold only its files."""

import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

from toolwitness_sandbox.docker import image_program, images
from toolwitness_sandbox.docker.container import OWNER, Container, Options
from toolwitness_sandbox.docker.engine import Engine
from toolwitness_sandbox.docker.fetcher import Fetcher
from toolwitness_sandbox.docker.host_program import carry
from toolwitness_sandbox.docker.parcel import Parcel
from toolwitness_sandbox.errors import ProgramNotFound, SandboxError, SandboxUnavailable
from toolwitness_sandbox.exposure.credentials import is_credential
from toolwitness_sandbox.remote.pool import JOBS_PER_WORKER, Pool, RemoteTemplate
from toolwitness_sandbox.spec import Contents, Launch, Limits, Program, Service

_WORKER_BYTES = 1 << 30
_WORKER_TASKS = 1024


@dataclass(frozen=True)
class _Plan:
    """What a launch needs in its container."""

    image: str
    parcel: Parcel


class DockerSandbox:
    name = "docker"

    def __init__(self, jobs: int, progress: images.Progress, notices: Sequence[str] = ()) -> None:
        self._jobs, self._progress, self._notices = jobs, progress, tuple(notices)
        self._plans: list[tuple[Launch, _Plan]] = []
        self._lock = threading.RLock()
        self._closed = False
        self._engine = Engine()
        with ExitStack() as resources:
            resources.callback(self._engine.close)
            self._engine.sweep()
            self._image = images.worker_image(self._engine, progress)
            self._resources = resources.pop_all()

    @cached_property
    def fetcher(self) -> Fetcher:
        _refuse_windows_paths()
        return Fetcher(self._engine, images.runtimes_of(self._engine, self._image), self._progress)

    def resolve(self, program: Program) -> Launch:
        if program.image:
            launch, plan = self._resolve_image(program, program.image)
        else:
            launch, parcel = carry(program, self.fetcher)
            plan = _Plan(self._image, parcel)
        launch = replace(launch, notices=(*self._notices, *launch.notices))
        self._plans.append((launch, plan))
        return launch

    def _resolve_image(self, program: Program, reference: str) -> tuple[Launch, _Plan]:
        if program.mounts:
            _refuse_windows_paths()
        found = images.server_image(self._engine, reference, self._progress, program.pull)
        joined = images.worker_image_with(self._engine, self._image, found["Id"], self._progress)
        files = image_program.Files(**images.survey(self._engine, joined, images.IMAGE_ROOT))
        launch = image_program.launch_of(program, found.get("Config") or {}, files)
        notices = (f"The image {reference} is {found['Id']}.", *launch.notices)
        return replace(launch, notices=notices), _Plan(joined, Parcel())

    def prepare(
        self, launch: Launch, contents: Contents, limits: Limits, services: Sequence[Service] = ()
    ) -> RemoteTemplate:
        """Takes a launch that `resolve` gave."""
        plan = next(plan for known, plan in reversed(self._plans) if known == launch)
        parcel = Parcel()
        services = [self._carry_service(service, parcel) for service in services]
        parcel.include(plan.parcel)
        if launch.system:
            launch, contents = image_program.mounts_as_contents(launch, contents)
        contents = _carry_copies(contents, parcel, launch.expose_credentials)
        cells = min(self._jobs, JOBS_PER_WORKER) + 1
        options = Options(
            image=plan.image,
            makes_cells=True,
            memory_bytes=_WORKER_BYTES + 2 * (limits.memory_bytes + limits.disk_bytes),
            tasks=_WORKER_TASKS + cells * limits.tasks,
        )
        self._progress("Starting the container")
        pool = self._open_pool(options, parcel)
        try:
            return pool.prepare(launch, contents, limits, services)
        except SandboxError as error:
            if not services:
                raise
            hint = f"With Docker, a service's programs must be in {images.BASE_VARIABLE}'s image."
            raise SandboxError(error.cause, f"{error.remedy} {hint}".strip()) from error

    def _open_pool(self, options: Options, parcel: Parcel) -> Pool:
        archive: IO[bytes] | None = None

        def start_worker() -> Container:
            nonlocal archive
            with self._lock:
                if self._closed:
                    raise SandboxError("The sandbox has been closed.")
                container = Container(self._engine, options)
                self._resources.callback(container.close)
                # Packed only now, while the worker loads.
                archive = archive or self._resources.enter_context(parcel.pack(OWNER))
            container.put(archive)
            return container

        pool = Pool(start_worker, self._jobs)
        self._resources.callback(pool.close)
        try:
            pool.first.wait_until_ready()
        except SandboxUnavailable as error:
            raise SandboxUnavailable(
                f"No cell can be made in a container of {self._engine.description}. {error.cause}",
                "The engine's machine needs Linux 5.11 or later with unprivileged user namespaces: "
                "set the sysctl user.max_user_namespaces above 0, and, where it exists, "
                "kernel.apparmor_restrict_unprivileged_userns to 0.",
            ) from error
        return pool

    def _carry_service(self, service: Service, parcel: Parcel) -> Service:
        def moved(command: tuple[str, ...]) -> tuple[str, ...]:
            with suppress(ProgramNotFound):  # The worker then says which service lacks what.
                program = Program(command=command, directory=service.directory or "/")
                launch, files = carry(program, self.fetcher)
                parcel.include(files)
                return launch.argv
            return command

        return replace(
            service,
            command=service.command and moved(service.command),
            ready=service.ready and moved(service.ready),
            snapshot=service.snapshot and moved(service.snapshot),
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._resources.close()


def _carry_copies(contents: Contents, parcel: Parcel, expose_credentials: bool) -> Contents:
    copies = []
    for number, (source, place) in enumerate(contents.copies):
        carried = f"{images.WORKER_FOLDER}/copies/{number}"
        parcel.add(os.path.realpath(source), carried, None if expose_credentials else is_credential)
        copies.append((carried, place))
    return replace(contents, copies=tuple(copies))


def _refuse_windows_paths() -> None:
    if os.name == "nt":
        raise SandboxUnavailable(
            "A command or a mount from a Windows folder cannot be given to a Linux container.",
            "Run toolwitness in WSL 2, or pack the server into an image and use --image.",
        )
