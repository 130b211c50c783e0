"""Python environments. Only wheels are installed here; a source is first built in a cell."""

import os
import re
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolwitness.errors import CannotRun
from toolwitness.launchers import sources
from toolwitness.launchers.workshop import Installation, Outcome, Workshop
from toolwitness_sandbox.spec import WORKSPACE, Program

_WORTH_RECORDING = ("mcp", "fastmcp", "pydantic")
_MAX_BUILDS = 12
_NO_WHEEL = re.compile(r"No matching distribution found for (.+)|^ +\S+ \S+ depends on (.+)", re.M)
_UV_WANTS_A_BUILD = re.compile(r"usable wheels|no wheels|building", re.I)
_UV_INDEXES = {
    "UV_DEFAULT_INDEX": "PIP_INDEX_URL",
    "UV_INDEX_URL": "PIP_INDEX_URL",
    "UV_INDEX": "PIP_EXTRA_INDEX_URL",
    "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL",
}


@dataclass(frozen=True, kw_only=True)
class Wish:
    python: str
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """Options that both pip and `uv pip` take."""
    directory: Path
    prefer_uv: bool = True
    """Whose registry settings the user's own command would have used."""


def install_environment(wish: Wish, workshop: Workshop) -> Installation:
    local = [sources.fingerprint(text, wish.directory) for text in wish.requirements]
    key = ("python", wish.python, wish.requirements, wish.constraints, wish.flags, local)
    name = Path(wish.requirements[0]).name if wish.requirements else "python"
    return workshop.install(name, key, partial(_fill, wish, workshop))


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def _fill(
    wish: Wish, workshop: Workshop, folder: Path, *, for_a_build: bool = False
) -> dict[str, str]:
    made = workshop.online([wish.python, "-I", "-m", "venv", "--without-pip", str(folder)], folder)
    if not made.ok:
        raise CannotRun(f"{wish.python} could not make an environment.", "", made.tail)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="work-") as scratch:
        installer = _Installer(wish, workshop, folder, Path(scratch))
        asked = installer.run(may_build=not for_a_build) if wish.requirements else []
    site = str(site_packages(folder))
    if not for_a_build:
        # Every cell would otherwise compile them anew. With -S, no package's .pth file runs.
        workshop.online([wish.python, "-I", "-S", "-m", "compileall", "-qq", "-j0", site], "/")
    versions = {
        str(canonicalize_name(d.name)): d.version for d in distributions(path=[site]) if d.name
    }
    return {name: versions[name] for name in (*asked, *_WORTH_RECORDING) if name in versions}


class _Installer:
    def __init__(self, wish: Wish, workshop: Workshop, folder: Path, scratch: Path) -> None:
        self._wish, self._workshop, self._scratch = wish, workshop, scratch
        self._python = str(folder / "bin" / "python")
        self._wheels = scratch / "wheels"
        self._wheels.mkdir()

    def run(self, may_build: bool) -> list[str]:
        """Returns the names that were asked for."""
        named = [self._as_wheel(text, may_build) for text in self._wish.requirements]
        constraints = self._scratch / "constraints.txt"
        constraints.write_text("\n".join(self._wish.constraints))
        arguments = ["--only-binary=:all:", f"--find-links={self._wheels}", *self._wish.flags]
        arguments += [f"--constraint={constraints}"] if self._wish.constraints else []
        arguments += ["--", *(text for _, text in named)]
        uv = self._workshop.which("uv") if self._wish.prefer_uv else None
        with_pip = partial(self._pip, "install", "--no-compile", *arguments)
        outcome = self._uv(uv, arguments) if uv else with_pip()
        if uv and not outcome.ok and _UV_WANTS_A_BUILD.search(outcome.output):
            outcome = with_pip()
        tried: set[str] = set()
        while not outcome.ok and may_build and len(tried) < _MAX_BUILDS:
            if not self._build_missing(outcome, tried):
                break
            outcome = with_pip()
        if not outcome.ok:
            raise CannotRun(
                f"{', '.join(self._wish.requirements)} could not be fetched.",
                "Check the name, the version and your registry settings. If it needs another "
                "Python, put that on PATH and add --python VERSION after uvx. Or install it "
                "somewhere you trust, and audit its program there.",
                outcome.tail,
            )
        return [name for name, _ in named]

    def _as_wheel(self, text: str, may_build: bool) -> tuple[str, str]:
        source = sources.as_source(text, self._wish.directory)
        if source is None:
            return canonicalize_name(Requirement(text).name), text
        path = sources.obtain(source, self._scratch, self._workshop)
        if path.suffix != ".whl":
            if not may_build:
                raise CannotRun(f"A build needs {text}, itself a source.", sources.TRUST_REMEDY)
            path = self._build(path)
        name = canonicalize_name(path.name.partition("-")[0])
        return name, f"{name}{source.extras} @ {path.as_uri()}"

    def _build_missing(self, failure: Outcome, tried: set[str]) -> bool:
        for groups in _NO_WHEEL.findall(failure.output):
            try:
                wanted = Requirement(re.split(r";| \(", "".join(groups))[0].replace(" and ", ","))
            except InvalidRequirement:
                continue
            if wanted.name in tried:
                continue
            tried.add(wanted.name)
            # Listing versions downloads nothing, and the log names every file that pip would take.
            listing = self._pip("index", "versions", "-vv", "--pre", *self._wish.flags, wanted.name)
            if url := sources.newest_source_only(listing.output, wanted):
                self._build(sources.download(url, self._scratch))
                return True
        return False

    def _build(self, source: Path) -> Path:
        self._workshop.progress(f"Building {source.name} offline")
        tools = sources.new_folder(self._scratch)
        needs = ("pip", *sources.build_requirements(source))
        _fill(
            replace(self._wish, requirements=needs, constraints=()),
            self._workshop,
            tools,
            for_a_build=True,
        )
        inside = f"{WORKSPACE}/source"
        target = inside if source.is_dir() else f"{inside}/{source.name}"
        pip = (str(tools / "bin/python"), "-m", "pip")
        options = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "-wdist")
        program = Program(
            command=(*pip, "wheel", *options, f"file://{target}"),
            directory=str(tools),
            installation=(str(tools),),
        )
        copies = ((str(source if source.is_dir() else source.parent), inside),)
        with self._workshop.offline(program, copies) as (outcome, cell, _):
            for entry in cell.collect(f"{WORKSPACE}/dist") if outcome.ok else ():
                if entry.kind == "file" and entry.path.endswith(".whl"):
                    wheel = self._wheels / Path(entry.path).name
                    wheel.write_bytes(entry.content)
                    return wheel
        cause = f"{source.name} has no wheel, and could not be built without a network."
        raise CannotRun(cause, sources.TRUST_REMEDY, outcome.tail)

    def _uv(self, uv: str, arguments: list[str]) -> Outcome:
        argv = [uv, "pip", "install", "--quiet", f"--python={self._python}", "--link-mode=copy"]
        # uv would compile with the environment's own interpreter, which runs .pth files.
        env = {"UV_COMPILE_BYTECODE": "0", "NO_COLOR": "1"}
        return self._workshop.online([*argv, *arguments], self._wish.directory, env)

    def _pip(self, *arguments: str) -> Outcome:
        env = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "PIP_USER": "0"}
        if self._wish.prefer_uv:
            env |= {pip: os.environ[uv] for uv, pip in _UV_INDEXES.items() if os.environ.get(uv)}
        argv = [self._python, "-I", "-B", *self._workshop.pip(), *arguments]
        return self._workshop.online(argv, self._wish.directory, env)
