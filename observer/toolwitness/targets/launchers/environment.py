"""What `uvx`, `pipx run` and `uv run` share: their options' meaning, and the versions to report."""

import os
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from toolwitness.errors import CannotRun
from toolwitness.targets.launchers import grammars, indexes
from toolwitness.targets.launchers.lock import Lock
from toolwitness.targets.launchers.options import Options
from toolwitness.targets.launchers.sources import requirement
from toolwitness.targets.launchers.uv import Terms, site_packages
from toolwitness.targets.launchers.workshop import Workshop
from toolwitness_sandbox.spec import Program

_WORTH_RECORDING = ("mcp", "fastmcp", "pydantic")
_PLACES = (
    "--index", "--default-index", "--index-url", "--extra-index-url", "--find-links",
    "--config-file", "--constraints", "--overrides", "--build-constraints", "--with-requirements",
)  # fmt: skip
_FOR_UV_PIP = {
    "--no-binary": "--no-binary=:all:",
    "--no-binary-package": "--no-binary={}",
    "--no-build": "--only-binary=:all:",
    "--no-build-package": "--only-binary={}",
}


def directory_of(options: Options, program: Program) -> Path:
    directory = Path(program.directory, os.path.expanduser(options.last("--directory") or ""))
    if not (directory := directory.resolve()).is_dir():
        raise CannotRun(f"{directory} is not a folder.", "Check uv's --directory.")
    return directory


def follows_pip(options: Options, program: Program, workshop: Workshop) -> bool:
    """Whoever has neither uv nor settings for it has told only pip where packages come from."""
    has_own = options.words(f"{grammars.UV_INDEXES} --config-file=")
    has_settings = indexes.has_uv_indexes({**os.environ, **program.env})
    return not (has_own or has_settings or workshop.user_has("uv"))


def terms_of(
    options: Options, program: Program, directory: Path, python: str, *, as_pip: bool
) -> Terms:
    env, flags = indexes.from_pip({**os.environ, **program.env}) if as_pip else ({}, ())
    own = options.words(f"{grammars.UV_ACCESS} {grammars.UV_VERSIONS}")
    return Terms(
        python=python,
        directory=directory,
        flags=tuple(dict.fromkeys((*flags, *own))),
        builds=tuple(_FOR_UV_PIP[n].format(v) for n, v in options.given if n in _FOR_UV_PIP),
        build_limits=tuple(f"--constraints={f}" for f in options.all("--build-constraints")),
        env=env | indexes.uv_variables(program.env),
        reads=tuple(os.path.normpath(directory / place) for place in options.all(*_PLACES)),
    )


def python_asked_for(options: Options, program: Program) -> str | None:
    return options.last("--python") or {**os.environ, **program.env}.get("UV_PYTHON")


def added_requirements(options: Options, directory: Path) -> list[str]:
    added = [
        requirement(part.strip(), directory)
        for value in options.all("--with", "--with-editable")
        for part in re.split(r",(?=\s*[A-Za-z])(?![^\[]*\])", value)
    ]
    return [*added, *(f"-r {directory / file}" for file in options.all("--with-requirements"))]


def names_in(requirements: Iterable[str]) -> list[str]:
    found = (re.match(r"\s*(\w[\w.-]*+)(?![:+])", text) for text in requirements)
    return [canonicalize_name(name[1]) for name in found if name]


def versions(environment: Path, asked: Sequence[str], lock: Lock | None) -> dict[str, str]:
    """Those that were asked for first. A repository's version is given with its commit."""
    present = distributions(path=[str(site_packages(environment))])
    found = {str(canonicalize_name(d.name)): d.version for d in present if d.name}
    for package in lock.packages if lock else ():
        if "vcs" in package and package["name"] in found:
            found[package["name"]] += f" (commit {package['vcs']['commit-id'][:12]})"
    return {name: found[name] for name in (*asked, *_WORTH_RECORDING) if name in found}
