"""A template as the worker holds it."""

import itertools
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from toolwitness_sandbox.blueprint import Blueprint
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.network.tap import Tap
from toolwitness_sandbox.spec import HOME, USER, Contents, Entry, Launch, Limits
from toolwitness_sandbox.state.sensor import Shared
from toolwitness_sandbox.worker.container import Container
from toolwitness_sandbox.worker.zygote import Zygote

_BASE_ENV = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "HOME": HOME,
    "USER": USER,
    "LOGNAME": USER,
    "SHELL": "/bin/sh",
    "LANG": "C.UTF-8",
}


@dataclass(frozen=True)
class Site:
    """What all the templates of a worker share."""

    zygote: Zygote
    tap: Tap
    stage: str
    owner: int
    numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def new_folder(self) -> str:
        return f"{self.stage}/{next(self.numbers)}"


class Template:
    def __init__(
        self,
        site: Site,
        launch: Launch,
        contents: Contents,
        limits: Limits,
        unwatched: tuple[str, ...] = (),
    ) -> None:
        self.site = site
        self.launch = launch
        self.limits = limits
        self.env = {**_BASE_ENV, **site.tap.env(), **launch.env}
        trust = site.tap.files(launch.installation)
        entries = [Entry(path=path, content=content) for path, content in trust.items()]
        contents = replace(contents, entries=(*entries, *contents.entries))
        blueprint = site.zygote.run("build", site.new_folder(), site.owner, launch, contents)
        self._shared = partial(Shared, unwatched, contents.private)
        self._current: tuple[Blueprint, Shared] = blueprint, self._shared()
        self._unwarmed = threading.Lock()

    def new_container(self) -> tuple[Container, Shared]:
        blueprint, shared = self._current
        return Container(self.site.zygote, self.site.new_folder(), blueprint, self.limits), shared

    def keep_bytecode(self, container: Container) -> None:
        """Only the first cell to offer its bytecode is heard."""
        if self._unwarmed.acquire(blocking=False) and (paths := container.compiled()):
            with suppress(SandboxError):  # Later cells then compile their own.
                warmed = self.site.zygote.run("warm", self._current[0], container.folder, paths)
                self._current = warmed, self._shared()
