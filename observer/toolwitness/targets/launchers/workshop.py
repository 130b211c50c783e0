"""Where packages are fetched, built and kept.

The launchers reach the machine only through a Workshop. A backend whose cells have another root
filesystem gives them one that runs `online` there, over a cache that both sides see.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from toolwitness.errors import CannotRun
from toolwitness_sandbox.cache import CACHE_VARIABLE, cache_folder
from toolwitness_sandbox.effects import Window
from toolwitness_sandbox.interface import Cell, Sandbox
from toolwitness_sandbox.spec import WORKSPACE, Contents, Entry, Limits, Program, Upstream

_RECEIPT = "toolwitness-receipt.json"
_RECEIPT_FORMAT = "toolwitness.receipt/1"
_FETCH_SECONDS = 900
_CACHE_REMEDY = f"Set {CACHE_VARIABLE} to a folder that you can write to."


@dataclass(frozen=True)
class Fetched:
    """A program that needs no launcher any more."""

    program: Program
    packages: dict[str, str] = field(default_factory=dict)
    released: Callable[[], str] = str
    """Asks on which day its own package was published. Empty if that is not known."""
    is_package: bool = True
    """False for a script, whose packages are all its dependencies."""

    @property
    def own(self) -> tuple[str, ...]:
        """The name and version of the package that is the server."""
        return next(iter(self.packages.items()), ()) if self.is_package else ()


@dataclass(frozen=True)
class Installation:
    folder: Path
    packages: dict[str, str]
    """Resolved versions, those that were asked for first."""


@dataclass(frozen=True)
class Outcome:
    ok: bool
    output: str

    @property
    def tail(self) -> str:
        return "\n".join(line[:400] for line in self.output.strip().splitlines()[-15:])


class Workshop:
    def __init__(self, sandbox: Sandbox, progress: Callable[[str], None]) -> None:
        self.progress = progress
        self.python = os.path.realpath(sys.executable)
        self._sandbox = sandbox
        self._packages = cache_folder() / "packages"

    def which(self, name: str) -> str | None:
        return shutil.which(name)

    def user_has(self, name: str) -> bool:
        return shutil.which(name) is not None

    def npm_prefix(self, flags: Sequence[str]) -> Path | None:
        """Where `npm install --global` puts packages on the user's machine, on any backend."""
        asked = Workshop.online(self, ["npm", "prefix", "--global", *flags], "/")
        found = re.search(r"^/.*", asked.output, re.M) if asked.ok else None
        return Path(found[0]) if found else None

    def uv(self) -> str:
        return find_uv_bin()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that both `online` and a cell can be given."""
        try:
            self._packages.mkdir(parents=True, exist_ok=True)
            made = tempfile.TemporaryDirectory(dir=self._packages.resolve(), prefix="work-")
        except OSError as error:
            raise CannotRun(f"The cache cannot be used: {error}", _CACHE_REMEDY) from error
        with made as folder:
            yield Path(folder)

    def install(
        self, name: str, key: Sequence[object], fill: Callable[[Path], dict[str, str]]
    ) -> Installation:
        """The cached folder for a key. `fill` makes it, once, however many runs ask at a time."""
        digest = hashlib.sha256(ascii((*key, platform.machine())).encode()).hexdigest()[:12]
        readable = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[-50:]
        folder = self._packages / f"{readable}-{digest}"
        try:
            if found := _read_receipt(folder):
                return found
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_name(folder.name + ".lock")):
                return _read_receipt(folder) or self._fill(name, folder, fill)
        except OSError as error:
            cause = f"{name} could not be kept in the cache: {error}"
            raise CannotRun(cause, _CACHE_REMEDY) from error

    def online(
        self,
        argv: Sequence[str],
        directory: str | Path,
        env: Mapping[str, str] | None = None,
        reads: Sequence[str] = (),
    ) -> Outcome:
        """Run a package manager with the user's settings. It must run no package's code.

        `reads` are the local paths that it needs, besides those in `argv`.
        """
        try:
            done = subprocess.run(
                argv,
                cwd=directory,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_FETCH_SECONDS,
                umask=0o022,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Outcome(False, str(error))
        return Outcome(done.returncode == 0, done.stdout.decode("utf-8", "replace"))

    @contextmanager
    def offline(
        self, program: Program, copies: tuple[tuple[str, str], ...] = ()
    ) -> Iterator[tuple[Outcome, Cell, Window]]:
        """Run a package's own code to its end, in a cell where every request fails."""
        contents = Contents(entries=(Entry(path=WORKSPACE, kind="folder"),), copies=copies)
        limits = Limits()
        template = self._sandbox.prepare(self._sandbox.resolve(program), contents, limits)
        with closing(template.start(Upstream(fault="reset"))) as cell:
            output = b""
            while line := cell.read_line(limits.seconds):
                output = (output + line.rstrip(b"\n") + b"\n")[-8000:]
            window = cell.stop(grace=10.0)
            text = output.decode("utf-8", "replace") + cell.stderr()
            yield Outcome(window.exit_code == 0, text), cell, window

    def _fill(
        self, name: str, folder: Path, fill: Callable[[Path], dict[str, str]]
    ) -> Installation:
        self.progress(f"Fetching {name}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            packages = fill(folder)
            _make_readable(folder)
            receipt = folder / _RECEIPT
            receipt.write_text(json.dumps({"format": _RECEIPT_FORMAT, "packages": packages}))
            receipt.chmod(0o644)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return Installation(folder, packages)


def _read_receipt(folder: Path) -> Installation | None:
    """Written last, so a folder without a whole one is what an interrupted run left."""
    try:
        receipt = json.loads((folder / _RECEIPT).read_bytes())
        if receipt["format"] == _RECEIPT_FORMAT:
            return Installation(folder, dict(receipt["packages"]))
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _make_readable(folder: Path) -> None:
    """The cell may run under another uid, and the user's umask may shut that out."""
    for path in (folder, *folder.rglob("*")):
        mode = path.lstat().st_mode
        wanted = 0o755 if mode & 0o100 else 0o644
        if not path.is_symlink() and mode & 0o7777 != wanted:
            path.chmod(wanted)
