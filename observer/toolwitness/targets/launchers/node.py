"""`npx`, and the scripts of an author's own package.json."""

import os
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from toolwitness.errors import CannotRun, UsageError
from toolwitness.targets.launchers.grammars import NPM_PASSED_ON
from toolwitness.targets.launchers.npm_install import (
    find_node,
    has_package,
    install_packages,
    read_manifest,
    release_day,
)
from toolwitness.targets.launchers.options import Options, split_value
from toolwitness.targets.launchers.workshop import Fetched, Workshop
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import Program

_FILES = ("--userconfig", "--cafile")
_FROM_REGISTRY = re.compile(r"((?:@[\w.~-]+/)?\w[\w.~-]*)(?:@([^:/]*))?")
_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?()~\n]|^\s*\w+=")


def fetch_npx(
    options: Options, program: Program, workshop: Workshop, *, local: bool, as_npm: bool
) -> Fetched:
    """With `local`, what the project has comes first. npm then looks among global packages."""
    words = split_value("--call", options.last("--call") or "") or options.rest
    if not words:
        raise UsageError("npx was given no package.", "Name one: npx -y PACKAGE [ARG...]")
    program, start = _with_node_options(options, program), _start(options, program)
    packages = options.all("--package")
    found = _local_program(words[0], packages, start, workshop) if local else None
    if as_npm and not (found or packages or options.all("--prefix")):
        found = _global_program(words[0], _npm_flags(options, program), workshop)
    if found:
        return Fetched(replace(program, command=(str(found), *words[1:])), _owner(found))
    if options.all("--no"):
        cause = f"{words[0]} is not installed in {start}, and this command would not fetch it."
        raise CannotRun(cause, "Install the project's dependencies first.")
    specs = [_checked(spec, start) for spec in packages or words[:1]]
    flags = _npm_flags(options, program)
    installed = install_packages(specs, flags, start, workshop)
    modules = installed.folder / "node_modules"
    name = next(iter(installed.packages))
    bin_name = words[0] if packages else _default_bin(name, read_manifest(modules / name))
    executable = modules / ".bin" / bin_name
    fetched = replace(
        program,
        command=(str(executable) if executable.exists() else bin_name, *words[1:]),
        installation=(*program.installation, str(installed.folder)),
    )
    released = partial(release_day, name, installed.packages[name], flags, start, workshop)
    return Fetched(fetched, installed.packages, released)


def run_script(options: Options, program: Program, workshop: Workshop) -> Fetched:
    """The script runs without npm, whose logs and update check would be put down to the server."""
    name, *extra = options.rest
    program, start = _with_node_options(options, program), _start(options, program)
    project = next((f for f in (start, *start.parents) if (f / "package.json").is_file()), None)
    if project is None:
        raise CannotRun(
            f"There is no package.json in {start}.", "Run this in the server's project."
        )
    scripts = _scripts(project)
    if name not in scripts:
        remedy = f"Its scripts are: {', '.join(scripts) or 'none'}."
        raise CannotRun(f"{project / 'package.json'} has no script {name}.", remedy)
    if options.all("--ignore-scripts"):
        scripts.pop(f"pre{name}", None)
    line = _shell_line(name, scripts) + "".join(f" {shlex.quote(word)}" for word in extra)
    modules = [f / "node_modules" for f in (project, *project.parents)]
    modules = [folder for folder in modules if folder.is_dir()]
    node = find_node(workshop)
    path = [*(str(folder / ".bin") for folder in modules), str(node.prefix / "bin")]
    return Fetched(
        replace(
            program,
            command=("sh", "-c", line) if _NEEDS_A_SHELL.search(line) else _plain(line, project),
            directory=str(project),
            workdir=str(project),
            env={"PATH": ":".join(path), "npm_config_update_notifier": "false", **program.env},
            installation=(
                *program.installation,
                str(project),
                *map(str, modules),
                *node.installation,
            ),
        )
    )


def _start(options: Options, program: Program) -> Path:
    start = Path(program.directory, os.path.expanduser(options.last("--prefix") or "")).resolve()
    if not (workspace := options.last("--workspace")):
        return start
    if not (start / workspace / "package.json").is_file():
        raise UsageError(f"{workspace} is not a workspace's folder.", "Name it by its path.")
    return start / workspace


def _with_node_options(options: Options, program: Program) -> Program:
    given = options.last("--node-options")
    return replace(program, env={**program.env, "NODE_OPTIONS": given}) if given else program


def _npm_flags(options: Options, program: Program) -> list[str]:
    """npm also takes each option from a variable, which the command line outranks."""
    settings = [
        (f"--{name[11:].lower().replace('_', '-')}", value)
        for name, value in program.env.items()
        if name.lower().startswith("npm_config_")
    ]
    given = tuple(
        (name, str(Path(program.directory, value)) if name in _FILES else value)
        for name, value in (*settings, *options.given)
    )
    return Options(given, ()).words(NPM_PASSED_ON)


def _scripts(project: Path) -> dict[str, str]:
    listed = read_manifest(project).get("scripts")
    scripts = (
        {k: v for k, v in listed.items() if isinstance(v, str)} if isinstance(listed, dict) else {}
    )
    if (project / "server.js").is_file():
        scripts.setdefault("start", "node server.js")
    return {name: line for name, line in scripts.items() if line.strip()}


def _shell_line(name: str, scripts: dict[str, str]) -> str:
    # What runs first must not read the client's messages.
    before = scripts.get(f"pre{name}")
    return f"({before}) </dev/null >&2 && {scripts[name]}" if before else scripts[name]


def _plain(line: str, project: Path) -> tuple[str, ...]:
    try:
        first, *rest = shlex.split(line)
    except ValueError:
        return ("sh", "-c", line)
    return (str(_installed_bin(first, project) or first), *rest)


def _installed_bin(name: str, start: Path) -> Path | None:
    candidates = (folder / "node_modules" / ".bin" / name for folder in (start, *start.parents))
    return None if "/" in name else next(filter(os.path.isfile, candidates), None)


def _local_program(name: str, specs: list[str], start: Path, workshop: Workshop) -> Path | None:
    if not specs:
        return _local_bin(name, start, workshop)
    has_all = all(_local_package(spec, start, workshop) for spec in specs)
    return _installed_bin(name, start) if has_all else None


def _global_program(spec: str, flags: list[str], workshop: Workshop) -> Path | None:
    named = _FROM_REGISTRY.fullmatch(spec)
    if not named or named[2] == "latest" or not (prefix := workshop.npm_prefix(flags)):
        return None
    if os.path.isfile(prefix / "bin" / spec):
        return prefix / "bin" / spec
    package = _local_package(spec, prefix / "lib", workshop)
    return _bin_file(package) if package and package.is_relative_to(prefix / "lib") else None


def _local_bin(spec: str, start: Path, workshop: Workshop) -> Path | None:
    if spec.startswith((".", "/")) and (start / spec).is_dir():
        return _bin_file((start / spec).resolve())
    if not (named := _FROM_REGISTRY.fullmatch(spec)):
        return None
    name, version = named.groups()
    if not version:
        for folder in (start, *start.parents):
            if (folder / "package.json").is_file():
                if name in _bins(read_manifest(folder)):
                    return _bin_file(folder, name)
                break
        if found := _installed_bin(name, start):
            return found
    package = _local_package(spec, start, workshop)
    return _bin_file(package) if package and _bins(read_manifest(package)) else None


def _local_package(spec: str, start: Path, workshop: Workshop) -> Path | None:
    if not (named := _FROM_REGISTRY.fullmatch(spec)):
        return None
    name, version = named.groups()
    for folder in (start, *start.parents):
        package = folder / "node_modules" / name
        if manifest := read_manifest(package):
            fits = version in (None, manifest.get("version")) or has_package(spec, folder, workshop)
            return package if fits else None
    return None


def _owner(program: Path) -> dict[str, str]:
    """The installed package that a program belongs to, with its version."""
    manifests = (read_manifest(f) for f in program.resolve().parents if "node_modules" in f.parts)
    named = next((manifest for manifest in manifests if "name" in manifest), None)
    return {str(named["name"]): str(named.get("version", ""))} if named else {}


def _bin_file(package: Path, name: str | None = None) -> Path:
    manifest = read_manifest(package)
    name = name or _default_bin(str(manifest.get("name", package)), manifest)
    return package / _bins(manifest)[name]


def _bins(manifest: JsonObject) -> dict[str, str]:
    bins = manifest.get("bin")
    if isinstance(bins, str):
        return {str(manifest.get("name")).rpartition("/")[2]: bins}
    listed = bins if isinstance(bins, dict) else {}
    return {name.rpartition("/")[2]: str(file) for name, file in listed.items()}


def _default_bin(package: str, manifest: JsonObject) -> str:
    bins = _bins(manifest)
    if (unscoped := package.rpartition("/")[2]) in bins:
        return unscoped
    if len(set(bins.values())) == 1:
        return next(iter(bins))
    if not bins:
        raise CannotRun(f"{package} has no program to run.", "Check the package's name.")
    remedy = f"Choose one of {', '.join(bins)}: npx -p {package} PROGRAM"
    raise CannotRun(f"{package} has several programs.", remedy)


def _checked(spec: str, start: Path) -> str:
    archive = start / spec.removeprefix("file:")
    if spec.endswith((".tgz", ".tar.gz")) and os.path.isfile(archive):
        return str(archive.resolve())
    if _FROM_REGISTRY.fullmatch(spec) or re.fullmatch(r"https?://\S+\.(tgz|tar\.gz)", spec):
        return spec
    raise CannotRun(
        f"{spec} is not a registry package or a packed one. "
        "To fetch a repository, npm would run its code outside the sandbox.",
        "Clone and build it somewhere you trust, then audit `node PATH/TO/server.js`.",
    )
