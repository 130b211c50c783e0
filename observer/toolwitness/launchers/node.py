"""`npx`, and the scripts of an author's own package.json."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from toolwitness.errors import CannotRun, UsageError
from toolwitness.launchers.npm_install import find_node, install_packages, read_manifest
from toolwitness.launchers.options import read_options, split_value
from toolwitness.launchers.workshop import Fetched, Workshop
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import Program

_NPX_OPTIONS = (
    "--registry", "--prefix", "--cache", "--userconfig", "--loglevel", "--node-options",
    "--before", "--dir", "--cwd",
)  # fmt: skip
_NPX_ALIASES = {"-p": "--package", "-c": "--call", "-C": "--prefix", "-w": "--workspace"}
_PASSED_ON = ("--registry", "--userconfig", "--before", "--legacy-peer-deps")
_FROM_REGISTRY = re.compile(r"((?:@[\w.~-]+/)?\w[\w.~-]*)(?:@([^:/]*))?")
_EXACT = re.compile(r"@v?\d+\.\d+\.\d+\S*$")
_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?()~\n]|^\s*\w+=")


def fetch_npx(program: Program, workshop: Workshop) -> Fetched:
    """`program.command` is what follows `npx`."""
    options = read_options("npx", program.command, _NPX_OPTIONS, _NPX_ALIASES)
    words = split_value("--call", options.last("--call") or "") or options.rest
    if not words:
        raise UsageError("npx was given no package.", "Name one: npx -y PACKAGE [ARG...]")
    start = Path(program.directory, options.last("--prefix", "--dir", "--cwd") or "").resolve()
    packages = options.all("--package")
    if not packages and (local := _local_bin(words[0], start)):
        return Fetched(replace(program, command=(str(local), *words[1:])))
    specs = [_checked(spec, start) for spec in packages or words[:1]]
    flags = [f"{name}={value or 'true'}" for name, value in options.given if name in _PASSED_ON]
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
    pinned = all(_EXACT.search(spec) or os.path.isabs(spec) for spec in specs)
    return Fetched(fetched, installed.packages, installed.notices(pinned=pinned))


def run_script(name: str, program: Program, workshop: Workshop) -> Fetched:
    """The script runs without npm, whose logs and update check would be put down to the server."""
    words = program.command
    own = words[: words.index("--")] if "--" in words else words
    options = read_options("npm", own, ("--prefix", "--dir", "--cwd", "--loglevel"), _NPX_ALIASES)
    extra = (*options.rest, *words[len(own) + 1 :])
    start = Path(program.directory, options.last("--prefix", "--dir", "--cwd") or "").resolve()
    start /= options.last("--workspace") or ""
    project = next((f for f in (start, *start.parents) if (f / "package.json").is_file()), None)
    if project is None:
        raise CannotRun(
            f"There is no package.json in {start}.", "Run this in the server's project."
        )
    scripts = _scripts(project)
    if name not in scripts:
        remedy = f"Its scripts are: {', '.join(scripts) or 'none'}."
        raise CannotRun(f"{project / 'package.json'} has no script {name}.", remedy)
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


def _local_bin(spec: str, start: Path) -> Path | None:
    """As npx does, prefer what the project has to what the registry has."""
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
    for folder in (start, *start.parents):
        package = folder / "node_modules" / name
        manifest = read_manifest(package)
        if _bins(manifest) and version in (None, manifest.get("version")):
            return _bin_file(package)
    return None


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
