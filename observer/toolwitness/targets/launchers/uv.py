"""uv, which resolves and installs Python packages. What it would build is built in a cell."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from toolwitness.errors import CannotRun
from toolwitness.targets.launchers import sources
from toolwitness.targets.launchers.lock import Lock
from toolwitness.targets.launchers.workshop import Installation, Outcome, Workshop
from toolwitness_sandbox.spec import WORKSPACE, Program

_MAX_BUILD_DEPTH = 3
_MAX_ROUNDS = 25
_SITE = "lib/python*/site-packages"
_BUILD = """
import functools, importlib, os, sys
source, wheels, backend, *path = sys.argv[1:]
os.chdir(source)
os.mkdir(wheels)
sys.path[:0] = map(os.path.abspath, path)
module, _, inner = backend.partition(":")
hooks = functools.reduce(getattr, filter(None, inner.split(".")), importlib.import_module(module))
hooks.build_wheel(wheels)
"""


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the user's command tells uv, besides the packages."""

    python: str
    directory: Path
    project: Path = Path("/")
    """Where uv looks for settings, besides the user's own."""
    flags: tuple[str, ...] = ()
    """For resolving and installing alike."""
    builds: tuple[str, ...] = ()
    """Which packages must, or must not, come as wheels, in the words of `uv pip`."""
    build_limits: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    reads: tuple[str, ...] = ()
    """Local paths that uv will need, and that no argument names."""


def site_packages(environment: Path) -> Path:
    return next(environment.glob(_SITE))


def python_of(environment: Path) -> str:
    return site_packages(environment).parent.name.removeprefix("python").rstrip("t")


@contextmanager
def open_uv(terms: Terms, workshop: Workshop, depth: int = 0) -> Iterator["Uv"]:
    with workshop.scratch() as scratch:
        yield Uv(terms, workshop, scratch, depth)


class Uv:
    def __init__(self, terms: Terms, workshop: Workshop, scratch: Path, depth: int) -> None:
        self.terms, self.scratch = terms, scratch
        self.mirror = scratch / "mirror"
        """Stands for the root folder, where uv would otherwise write in a project."""
        self._workshop, self._depth = workshop, depth
        self._empty, self._orders = scratch / "empty", scratch / "builds"
        self._orders.mkdir()
        self._make_environment(self._empty)

    def resolve(
        self, requirements: Sequence[str], flags: Sequence[str] = (), prefer: Lock | None = None
    ) -> Lock:
        """The versions that the index gives now."""
        wanted, file = self.scratch / "wanted.in", self._lock_file(prefer)
        wanted.write_text("\n".join(requirements))
        # A fixed package is let off asking the index again, as uvx lets it.
        is_fixed = all(re.search(r"==[^*]*$", text) for text in requirements)
        refresh = [] if is_fixed or self._is_offline else ["--refresh"]
        arguments = ["pip", "compile", str(wanted), f"--output-file={file}", *refresh, *flags]
        outcome = self._run([*arguments, *self.terms.builds], reads=sources.local(requirements))
        _check(outcome, f"{', '.join(requirements)} could not be fetched.")
        return Lock.read(file, self.mirror)

    def export(self, arguments: Sequence[str], reads: Sequence[str]) -> Lock:
        """What `uv run` would install. The arguments name a project or script in the mirror."""
        file = self._lock_file()
        options = ["export", "--format=pylock.toml", f"--output-file={file}", *arguments]
        outcome = self._run(options, reads=reads, in_mirror=True)
        if not outcome.ok:
            detail = outcome.tail.replace(str(self.mirror), "")
            remedy = "Mend what uv reports. `uv sync --dry-run` should show the same."
            raise CannotRun("uv could not resolve the project's dependencies.", remedy, detail)
        return Lock.read(file, self.mirror)

    def is_installed(self, lock: Lock, environment: Path, flags: Sequence[str]) -> bool:
        """Judged by its files: to start its Python would run the .pth files of its packages."""
        site, prefix = site_packages(environment), self.scratch / "present"
        link = prefix / site_packages(self._empty).relative_to(self._empty)
        link.parent.mkdir(parents=True)
        link.symlink_to(site)
        version = f"--python-version={python_of(environment)}"
        arguments = ["pip", "install", "--check", f"--prefix={prefix}", version, *flags]
        arguments.append(f"--requirements={self._lock_file(lock)}")
        return self._run(arguments, reads=[str(site), *lock.paths]).ok

    def can_use(self, environment: Path) -> bool:
        return python_of(environment) == python_of(self._empty)

    def install(self, name: str, lock: Lock, behind: Path | None = None) -> Installation:
        """One is used again only for the very same files. It can import from `behind`."""
        contents = [sources.fingerprint(Path(path)) for path in lock.paths]
        terms = self.terms
        key = ("uv", terms.python, lock.text, contents, terms.builds, terms.build_limits, behind)
        return self._workshop.install(name, key, partial(self._fill, name, lock, behind))

    @property
    def _is_offline(self) -> bool:
        setting = {**os.environ, **self.terms.env}.get("UV_OFFLINE", "")
        return "--offline" in self.terms.flags or setting.lower() in ("1", "true", "yes", "on")

    def _fill(self, name: str, lock: Lock, behind: Path | None, folder: Path) -> dict[str, str]:
        stand_in = self._make_environment(folder)
        # The packages land elsewhere, and are moved in only when uv no longer starts this Python.
        staged = Path(tempfile.mkdtemp(dir=self.scratch))
        arguments = ["pip", "install", f"--requirements={self._lock_file(lock)}"]
        arguments += [f"--prefix={staged}", "--link-mode=copy", "--no-compile-bytecode"]
        arguments += [f"--reinstall-package={local}" for local in lock.local_names]
        outcome = self._run([*arguments, *self.terms.builds], environment=folder, reads=lock.paths)
        _check(outcome, f"{name} could not be fetched.")
        site = stand_in.parent
        stand_in.unlink()
        shutil.copytree(staged, folder, copy_function=os.replace, dirs_exist_ok=True)
        if behind:
            (site / "~behind.pth").write_text(f"{site_packages(behind)}\n")
        if not self._depth:
            # Every cell would otherwise compile them anew. With -S, no package's .pth file runs.
            compile_all = ("-I", "-S", "-m", "compileall", "-qq", "-j0", str(site))
            self._workshop.online([self.terms.python, *compile_all], "/")
        return {}

    def _lock_file(self, lock: Lock | None = None) -> Path:
        file = Path(tempfile.mkdtemp(dir=self.scratch), "pylock.toml")
        if lock:
            file.write_text(lock.text)
        return file

    def _make_environment(self, folder: Path) -> Path:
        """An empty one, whose Python builds nothing. Returns the file that sees to that."""
        python = self.terms.python
        made = self._workshop.online(
            [python, "-I", "-m", "venv", "--without-pip", str(folder)], "/"
        )
        if not made.ok:
            raise CannotRun(f"{python} could not make an environment.", "", made.tail)
        source = Path(__file__).with_name("build_stand_in.py").read_text()
        # Python would report an error in a .pth file, and go on to the build.
        code = f"try: exec({source!r}, {{'__name__': '__main__'}})\nfinally: os._exit(1)"
        stand_in = site_packages(folder) / "stand-in.pth"
        stand_in.write_text(f"import os, sys; sys.flags.isolated or exec({code!r})\n")
        return stand_in

    def _run(
        self,
        arguments: Sequence[str],
        *,
        reads: Sequence[str],
        environment: Path | None = None,
        in_mirror: bool = False,
    ) -> Outcome:
        terms, environment = self.terms, environment or self._empty
        root = self.mirror if in_mirror else Path("/")
        flags = [*terms.flags, f"--project={root / terms.project.relative_to('/')}"]
        # Without isolation, every build is a start of this Python.
        flags += ["--no-build-isolation", f"--python={environment}/bin/python", "--quiet"]
        env = terms.env | {
            "UV_CACHE_DIR": str(self.scratch.parent / "uv-cache"),
            "UV_NO_CACHE": "0",
            "UV_PROJECT_ENVIRONMENT": str(environment),
            "UV_PYTHON_DOWNLOADS": "never",
            "TOOLWITNESS_BUILDS": str(self._orders),
            "GIT_TERMINAL_PROMPT": "0",
            "NO_COLOR": "1",
        }
        if "install" in arguments[:2]:  # The lock has taken them in, and uv refuses both at once.
            env |= {"UV_CONSTRAINT": "", "UV_OVERRIDE": ""}
        argv = [self._workshop.uv(), *arguments, *flags]
        directory = root / terms.directory.relative_to("/")
        for _ in range(_MAX_ROUNDS):
            outcome = self._workshop.online(argv, directory, env, [*reads, *terms.reads])
            requests = sorted(self._orders.glob("*.wanted"))
            if outcome.ok or not requests:
                return outcome
            for request in requests:
                source = os.fsdecode(request.read_bytes()).removeprefix(str(self.mirror))
                request.unlink()
                built = self._build(Path(source), request.stem)
                request.with_suffix("").symlink_to(built.folder / "wheel")
        raise CannotRun("Too many of the packages have to be built.", sources.TRUST_REMEDY)

    def _build(self, source: Path, identity: str) -> Installation:
        name = _name_of(source)
        if self._depth >= _MAX_BUILD_DEPTH:
            cause = f"To build {name} takes too many other builds."
            raise CannotRun(cause, sources.TRUST_REMEDY)
        content = identity if identity.startswith("archive-") else sources.fingerprint(source)
        key = ("wheel", self.terms.python, content, self.terms.build_limits)
        fill = partial(self._build_in_cell, name, source)
        # With the depth in the key, a package that needs itself cannot wait for its own lock.
        return self._workshop.install(name, (*key, self._depth), fill)

    def _build_in_cell(self, name: str, source: Path, folder: Path) -> dict[str, str]:
        requires, backend = sources.build_system(source)
        with open_uv(replace(self.terms, builds=()), self._workshop, self._depth + 1) as uv:
            lock = uv.resolve(requires, self.terms.build_limits)
            tools = uv.install("build-tools", lock).folder
            self._workshop.progress(f"Building {name} offline")
            inside, wheels = f"{WORKSPACE}/source", f"{WORKSPACE}/dist"
            words = ("-I", "-c", _BUILD, "source", "../dist", *backend)
            program = Program(
                command=(str(tools / "bin/python"), *words),
                directory=str(tools),
                installation=(str(tools),),
            )
            copies = ((str(sources.copy(source, uv.scratch / "source")), inside),)
            with self._workshop.offline(program, copies) as (outcome, cell, _):
                for entry in cell.collect(wheels) if outcome.ok else ():
                    if entry.kind == "file" and entry.path.endswith(".whl"):
                        (folder / "wheel").mkdir()
                        (folder / "wheel" / Path(entry.path).name).write_bytes(entry.content)
                        return {}
        cause = f"{name} has no wheel, and could not be built without a network."
        raise CannotRun(cause, sources.TRUST_REMEDY, outcome.tail)


def _name_of(source: Path) -> str:
    """uv unpacks a package from an index at NAME/VERSION/ID/src."""
    return (
        source.parents[2].name if re.search(r"/sdists-v\d+/.*/src$", str(source)) else source.name
    )


def _check(outcome: Outcome, cause: str) -> None:
    if not outcome.ok:
        remedy = (
            "Check the name, the version and your registry settings. If it needs another "
            "Python, put that on PATH and add --python VERSION after uvx. Or install it "
            "somewhere you trust, and audit its program there."
        )
        raise CannotRun(cause, remedy, outcome.tail)
