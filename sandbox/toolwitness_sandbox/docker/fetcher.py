"""Runs the image's package managers, with a network and the user's registry settings.

This is another container than the worker's, and no package's own code runs in it.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from toolwitness_sandbox.cache import CACHE_VARIABLE, cache_folder
from toolwitness_sandbox.docker.container import Options, run
from toolwitness_sandbox.docker.engine import Engine
from toolwitness_sandbox.docker.images import WORKER_PYTHON, Progress, Runtimes
from toolwitness_sandbox.docker.parcel import Parcel
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.places import is_system, read_start
from toolwitness_sandbox.paths import within

_HOME = "/tmp"
_REGISTRY_VARIABLES = re.compile(
    r"(https?|all|no)_proxy|ssl_cert_file|requests_ca_bundle|node_extra_ca_certs|npm_token"
    r"|(pip|uv)_\w*(index|find_links|cert|trusted|insecure|tls|offline|timeout|newer|prerelease|resolution)\w*"
    r"|npm_config_(.*registry|.*proxy|cafile|strict.ssl|offline|tag|before|//.*)",
    re.IGNORECASE,
)
_USER_SETTINGS = (".npmrc", ".netrc", ".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml")
_PROJECT_SETTINGS = (".npmrc", "uv.toml", "pyproject.toml")
_CERTIFICATE_SETTING = re.compile(r"^(?:cafile|cert|client-cert)\s*=\s*(/.+?)\s*$", re.MULTILINE)
_LOCAL_PATH = re.compile(r"(?:--[\w-]+=)?(?:file://)?(/.*)")


class Fetcher:
    def __init__(self, engine: Engine, runtimes: Runtimes, progress: Progress) -> None:
        self.runtimes = runtimes
        self.folder = cache_folder() / "docker" / f"{runtimes.machine}-python{runtimes.version}"
        """The only host folder that a package manager can write in."""
        self._engine = engine
        self._progress = progress

    def run(
        self, argv: Sequence[str], directory: str, env: Mapping[str, str], reads: Sequence[str] = ()
    ) -> tuple[bool, str]:
        settings = {k: v for k, v in os.environ.items() if _REGISTRY_VARIABLES.fullmatch(k)}
        parcel = Parcel()
        values = " ".join({**settings, **env}.values()).replace(",", " ")
        named = [*argv[1:], *reads, *values.split()]
        named += [os.path.join(directory, name) for name in _PROJECT_SETTINGS]
        for name in _USER_SETTINGS:
            source = os.path.realpath(os.path.expanduser(f"~/{name}"))
            parcel.add(source, f"{_HOME}/{name}")
            named += _CERTIFICATE_SETTING.findall(read_start(source))
        folders = {str(self._made_folder()): True}
        paths = [path for path in self._local_paths(named) if path != "/"]
        folders |= {path: False for path in paths if os.path.isdir(path) and not is_system(path)}
        for path in filter(os.path.isfile, paths):
            if not any(within(path, folder) for folder in folders):
                parcel.add(os.path.realpath(path), path)
        # What it writes must belong to the user, who is root to a rootless engine.
        uid, gid = (0, 0) if self._engine.has("rootless") else (os.getuid(), os.getgid())
        options = Options(
            image=self.runtimes.image,
            online=True,
            user=f"{uid}:{gid}",
            directory=directory,
            env={**settings, **env, "HOME": _HOME},
            folders=folders,
        )
        with parcel.pack(uid) as files:
            return run(self._engine, options, argv, files)

    def wheels(self, pins: Sequence[str]) -> str:
        """A folder with the image's builds of these exact versions, without their dependencies."""
        digest = hashlib.sha256(" ".join(sorted(pins)).encode()).hexdigest()[:12]
        folder = self._made_folder() / f"builds-{digest}"
        if not folder.exists():
            self._progress(f"Fetching Linux builds of {', '.join(pins)}")
            draft = tempfile.mkdtemp(dir=self.folder, prefix="work-")
            try:
                self._install(pins, draft)
                with suppress(OSError):  # Another run has made it meanwhile.
                    os.rename(draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return str(folder)

    def _install(self, pins: Sequence[str], folder: str) -> None:
        pip = (WORKER_PYTHON, "-I", "-m", "pip", "install", "--disable-pip-version-check", "-q")
        options = ("--no-deps", "--only-binary=:all:", f"--target={folder}")
        ok, output = self.run((*pip, *options, "--", *pins), "/", {})
        if not ok:
            last_line = output.strip().rpartition("\n")[2][:300]
            raise SandboxError(
                f"The server's compiled packages have to be fetched for Python "
                f"{self.runtimes.version} on Linux, and that failed. {last_line}",
                "Check the engine's network, choose a base image with the server's version of "
                "Python, or pack the server into an image and use --image.",
            )

    def _made_folder(self) -> Path:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            remedy = f"Set {CACHE_VARIABLE} to a folder that you can write to."
            raise SandboxError(f"The cache cannot be used: {error}.", remedy) from error
        return self.folder

    def _local_paths(self, words: Iterable[str]) -> Iterator[str]:
        for word in words:
            if found := _LOCAL_PATH.fullmatch(word):
                path = os.path.normpath(unquote(found[1]) if "file://" in word else found[1])
                if not within(path, str(self.folder)):
                    yield path
