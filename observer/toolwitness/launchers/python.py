"""`uvx` and `pipx run`."""

import os
import re
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolwitness.errors import CannotRun, UsageError
from toolwitness.launchers.environment import Wish, install_environment, site_packages
from toolwitness.launchers.options import Options, read_options, split_value
from toolwitness.launchers.sources import as_source
from toolwitness.launchers.workshop import Fetched, Workshop
from toolwitness_sandbox.spec import Program

UV_OPTIONS = (
    "--from", "--with-editable", "--with-requirements", "--directory", "--project", "--index",
    "--default-index", "--extra-index-url", "--index-strategy", "--prerelease", "--env-file",
    "--extra", "--group", "--package", "--constraint", "--overrides", "--resolution", "--color",
    "--exclude-newer", "--cache-dir", "--config-file", "--link-mode", "--python-preference",
    "--refresh-package", "--reinstall-package", "--upgrade-package", "--keyring-provider",
    "--no-group", "--only-group", "--allow-insecure-host", "--python-platform", "--torch-backend",
)  # fmt: skip
UV_ALIASES = {
    "-w": "--with", "-p": "--python", "-i": "--index-url", "-f": "--find-links",
    "-c": "--constraints", "-P": "--upgrade-package",
}  # fmt: skip
_WHO_ARE_YOU = (
    "import os, sys; print('%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"
)
_INDEX_OPTIONS = {
    "--index-url": "--index-url", "--default-index": "--index-url", "--index": "--extra-index-url",
    "--extra-index-url": "--extra-index-url", "--find-links": "--find-links",
}  # fmt: skip


def fetch_uvx(program: Program, workshop: Workshop) -> Fetched:
    """`program.command` is what follows `uvx`."""
    options = read_options("uvx", program.command, UV_OPTIONS, UV_ALIASES)
    directory = Path(program.directory, options.last("--directory") or "").resolve()
    return _fetch(
        "uvx", options, options.last("--from"), replace(program, directory=str(directory)), workshop
    )


def fetch_pipx(program: Program, workshop: Workshop) -> Fetched:
    """`program.command` is what follows `pipx run`."""
    with_value = ("--spec", "--python", "--pip-args", "--with", "--backend")
    options = read_options("pipx", program.command, with_value, {"-i": "--index-url"})
    pip_words = split_value("--pip-args", " ".join(options.all("--pip-args")))
    for_pip = read_options("pip", pip_words, UV_OPTIONS, UV_ALIASES)
    more = (*for_pip.given, *(("--with", word) for word in for_pip.rest))
    options = Options((*options.given, *more), options.rest)
    return _fetch("pipx run", options, options.last("--spec"), program, workshop)


def wish_from(
    options: Options, directory: Path, workshop: Workshop
) -> tuple[Wish, tuple[str, ...]]:
    """What the options add to an environment, and notices about them."""
    python, notices = _interpreter(options.last("--python"), workshop)
    extra = [
        part.strip()
        for value in options.all("--with", "--with-editable")
        for part in re.split(r",(?=\s*[A-Za-z])(?![^\[]*\])", value)
    ]
    extra += _lines(options.all("--with-requirements"), directory)
    flags = [
        f"{_INDEX_OPTIONS[name]}={_location(value, directory)}"
        for name, value in options.given
        if name in _INDEX_OPTIONS
    ]
    flags += ["--no-index"] if options.all("--no-index") else []
    flags += ["--pre"] if options.all("--pre") or options.last("--prerelease") == "allow" else []
    wish = Wish(
        python=python,
        requirements=tuple(requirement(text, directory) for text in extra),
        constraints=tuple(_lines(options.all("--constraints", "--constraint"), directory)),
        flags=tuple(flags),
        directory=directory,
    )
    return wish, notices


def requirement(text: str, directory: Path) -> str:
    """A requirement that pip reads, or the absolute place of a project or an archive."""
    if source := as_source(text, directory):
        return str(source)
    text = re.sub(r"@(?=v?\d)", "==", text.removesuffix("@latest"))
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        remedy = "Write NAME, NAME==VERSION, NAME@VERSION, a git+ URL or a path that exists."
        raise UsageError(f"{text} does not name a Python package.", remedy) from None


def _fetch(
    launcher: str, options: Options, origin: str | None, program: Program, workshop: Workshop
) -> Fetched:
    if not options.rest:
        raise UsageError(f"{launcher} was given no package.", f"Name one: {launcher} PACKAGE")
    directory = Path(program.directory)
    wish, notices = wish_from(options, directory, workshop)
    first, *arguments = options.rest
    main = [] if first == "python" and not origin else [requirement(origin or first, directory)]
    wish = replace(wish, requirements=(*main, *wish.requirements), prefer_uv=launcher == "uvx")
    installed = install_environment(wish, workshop)
    named = first if origin or not main else None
    executable = _executable(installed.folder, next(iter(installed.packages), ""), named)
    fetched = replace(
        program,
        command=(str(executable), *arguments),
        installation=(*program.installation, str(installed.folder)),
    )
    pinned = all("==" in text or os.path.isabs(text) for text in main)
    return Fetched(fetched, installed.packages, (*notices, *installed.notices(pinned=pinned)))


def _executable(environment: Path, package: str, named: str | None) -> Path:
    programs = environment / "bin"
    if named and os.path.lexists(programs / named):
        return programs / named
    own = [
        file.name
        for found in distributions(name=package, path=[str(site_packages(environment))])
        for file in found.files or ()
        if file.parts[0] == ".." and file.parent.name == "bin"
    ]
    matching = [name for name in own if canonicalize_name(name) == package]
    if not named and len(matching or own) == 1:
        return programs / (matching or own)[0]
    if own:
        remedy = f"Choose one of {', '.join(own)}: uvx --from {package} PROGRAM"
    else:
        remedy = f"If it runs as a module: uvx --from {package} python -m MODULE"
    raise CannotRun(f"{package} has no program called {named or package}.", remedy)


def _interpreter(wanted: str | None, workshop: Workshop) -> tuple[str, tuple[str, ...]]:
    """Only a version is heeded. None is downloaded, and a path could name a project's own code."""
    if not wanted:
        return workshop.python, ()
    if version := re.search(r"3\.\d+", wanted):
        for candidate in filter(None, (workshop.python, workshop.which(f"python{version[0]}"))):
            # A version manager's shim is on PATH even when it leads nowhere.
            outcome = workshop.online([candidate, "-I", "-S", "-c", _WHO_ARE_YOU], "/")
            found, _, path = outcome.output.strip().partition(" ")
            if outcome.ok and found == version[0]:
                return path, ()
    return workshop.python, (f"Python {wanted} is not on PATH, so toolwitness's own was used.",)


def _location(value: str, directory: Path) -> str:
    value = re.sub(r"^[\w-]+=(?=\w+://)", "", value)
    return value if "://" in value else str((directory / value).resolve())


def _lines(files: list[str], directory: Path) -> list[str]:
    lines = []
    for name in files:
        try:
            text = (directory / name).read_text("utf-8-sig").replace("\\\n", " ")
        except (OSError, ValueError) as error:
            raise UsageError(f"{name} cannot be read: {error}", "Check that path.") from error
        lines += [re.sub(r"(^|\s)(#|--hash).*", "", line).strip() for line in text.splitlines()]
    return [line for line in lines if line and not line.startswith("--")]
