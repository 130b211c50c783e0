"""`uvx` and `pipx run`."""

import os
import re
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from toolwitness.errors import CannotRun, UsageError
from toolwitness.targets.launchers import environment, grammars
from toolwitness.targets.launchers.interpreters import choose_python
from toolwitness.targets.launchers.options import Options, read_options, split_value
from toolwitness.targets.launchers.sources import requirement
from toolwitness.targets.launchers.uv import open_uv, site_packages
from toolwitness.targets.launchers.uv_project import run_with
from toolwitness.targets.launchers.workshop import Fetched, Workshop
from toolwitness_sandbox.spec import Program


def fetch_pipx(options: Options, program: Program, workshop: Workshop) -> Fetched:
    pip_words = split_value("--pip-args", " ".join(options.all("--pip-args")))
    for_pip = read_options("pip", pip_words, grammars.PIP, anywhere=True)
    more = (*for_pip.given, *(("--with", word) for word in for_pip.rest))
    options = Options((*options.given, *more), options.rest)
    first = "".join(options.rest[:1])
    is_script = os.path.isfile(Path(program.directory, first)) and first.endswith(".py")
    if options.all("--path") or is_script:
        alone = (("--script", ""), ("--no-project", ""), ("--isolated", ""))
        script = Options((*options.given, *alone), options.rest)
        return run_with(script, program, workshop, as_pip=True)
    return fetch_tool("pipx run", options, program, workshop)


def fetch_tool(launcher: str, options: Options, program: Program, workshop: Workshop) -> Fetched:
    if not options.rest:
        raise UsageError(f"{launcher} was given no package.", f"Name one: {launcher} PACKAGE")
    directory = environment.directory_of(options, program)
    first, *arguments = options.rest
    origin = options.last("--from", "--spec")
    wanted = environment.python_asked_for(options, program)
    if not origin and first.endswith(".py"):
        raise UsageError(f"{first} looks like a script, not a package.", f"Write: uv run {first}")
    if bare := re.fullmatch(r"python@?(3[\d.]*)?", first):
        first, wanted = "python", bare[1] or wanted
    main = [] if bare and not origin else [requirement(origin or first, directory)]
    added = environment.added_requirements(options, directory)
    as_pip = launcher != "uvx" or environment.follows_pip(options, program, workshop)
    python = choose_python(wanted, workshop)
    terms = environment.terms_of(options, program, directory, python, as_pip=as_pip)
    limits = options.words(grammars.UV_LIMITS)
    with open_uv(terms, workshop) as uv:
        workshop.progress(f"Resolving {first}")
        names = environment.names_in(main)
        if main and not names:
            names = [package["name"] for package in uv.resolve(main, ["--no-deps"]).packages]
        is_afresh = options.all("--isolated") or (origin or first).endswith("@latest")
        held = _installed_tool(main[0]) if launcher == "uvx" and main and not is_afresh else []
        lock = uv.resolve([*main, *held, *added], limits)
        folder = uv.install("".join(names) or "python", lock).folder
    executable = _executable(folder, "".join(names), first if origin or not main else None)
    fetched = replace(
        program,
        command=(str(executable), *arguments),
        directory=str(directory),
        installation=(*program.installation, str(folder)),
    )
    packages = environment.versions(folder, [*names, *environment.names_in(added)], lock)
    return Fetched(fetched, packages, lambda: lock.released("".join(names)), bool(main))


def _installed_tool(text: str) -> list[str]:
    """As uvx does, prefer a fitting version that `uv tool install` has put on this machine."""
    if "://" in text:
        return []
    wanted = Requirement(text)
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    tool = Path(os.environ.get("UV_TOOL_DIR") or f"{data}/uv/tools", canonicalize_name(wanted.name))
    sites = [str(site) for site in tool.glob("lib/python*/site-packages")]
    for found in distributions(name=wanted.name, path=sites):
        if wanted.specifier.contains(found.version, prereleases=True):
            return [f"{wanted.name}=={found.version}"]
    return []


def _executable(folder: Path, package: str, named: str | None) -> Path:
    programs = folder / "bin"
    if named and os.path.lexists(programs / named):
        return programs / named
    own = [
        file.name
        for found in distributions(name=package, path=[str(site_packages(folder))])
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
