"""The workshop of the Docker backend: packages are installed by the worker's image."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from toolwitness.targets.launchers.workshop import Outcome, Workshop
from toolwitness_sandbox.docker.sandbox import DockerSandbox


class ImageWorkshop(Workshop):
    def __init__(self, sandbox: DockerSandbox, progress: Callable[[str], None]) -> None:
        super().__init__(sandbox, progress)
        self._fetcher = sandbox.fetcher
        self.python = self._fetcher.runtimes.python
        self._packages = self._fetcher.folder

    def which(self, name: str) -> str | None:
        return self._fetcher.runtimes.programs.get(name)

    def uv(self) -> str:
        return self.which("uv") or "uv"

    def online(
        self,
        argv: Sequence[str],
        directory: str | Path,
        env: Mapping[str, str] | None = None,
        reads: Sequence[str] = (),
    ) -> Outcome:
        return Outcome(*self._fetcher.run(argv, str(directory), env or {}, reads))
