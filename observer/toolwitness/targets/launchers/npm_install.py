"""Installing npm packages: fetched with scripts off, and the scripts then run in a cell."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toolwitness.errors import CannotRun
from toolwitness.targets.launchers.copying_back import keep_changes
from toolwitness.targets.launchers.workshop import Installation, Outcome, Workshop
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import Program

# A survey shows only the last line, which should be the cause.
_ADVICE = re.compile(r"(?:\nnpm \S+ (?:404|404 Note that.*|404 tarball.*|A complete log.*))+\Z")
# Some npm versions run a git dependency's `prepare` script despite ignore-scripts.
_RUN_NOTHING = {
    "npm_config_ignore_scripts": "true",
    "npm_config_script_shell": "false",
    "npm_config_git": "false",
    "npm_config_allow_git": "none",
}
_QUIET = ("--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
_JSON = re.compile(r"^[\[{]$.*?^[\]}]$", re.MULTILINE | re.DOTALL)
_EXACT = re.compile(r"[^:]+@v?\d+\.\d+\.\d+[\w.+-]*")
_CHOOSES = re.compile(r"npm_config_(.*registry|before|userconfig)", re.IGNORECASE)
_WORTH_RECORDING = re.compile(r"@modelcontextprotocol/.*|fastmcp|zod")


def read_manifest(folder: Path, name: str = "package.json") -> JsonObject:
    """Empty if there is none."""
    try:
        manifest = json.loads((folder / name).read_bytes())
    except OSError:
        return {}
    except ValueError as error:
        raise CannotRun(f"{folder / name} is not JSON: {error}.", "Mend that file.") from error
    return manifest if isinstance(manifest, dict) else {}


@dataclass(frozen=True)
class Node:
    version: str
    prefix: Path

    @property
    def installation(self) -> tuple[str, ...]:
        """Every cell has the system's folders already."""
        is_system = self.prefix == Path("/") or self.prefix.is_relative_to("/usr")
        return () if is_system else (str(self.prefix),)


def find_node(workshop: Workshop) -> Node:
    """Asked of Node.js itself, since what is on PATH may be a version manager's shim."""
    code = "process.version + ' ' + process.execPath"
    outcome = workshop.online([_tool("node", workshop), "-p", code], "/")
    if not outcome.ok or not (found := re.search(r"^(v\S+) (/.+)$", outcome.output, re.M)):
        raise CannotRun("The node on PATH does not run.", "Install Node.js.", outcome.tail)
    return Node(found[1], Path(found[2]).parent.parent)


def install_packages(
    specs: Sequence[str], flags: Sequence[str], directory: Path, workshop: Workshop
) -> Installation:
    folders = (directory, *directory.parents)
    settings = next((f for f in folders if (f / "package.json").is_file()), directory) / ".npmrc"
    chosen = [_resolve(spec, flags, settings, workshop) for spec in specs]
    specs = [spec for spec, _ in chosen]
    files = [Path(spec) for spec in specs if os.path.isabs(spec)]
    files += [settings, Path(os.path.expanduser("~/.npmrc"))]
    files += [Path(flag.partition("=")[2]) for flag in flags if flag.startswith("--userconfig=")]
    contents = [hashlib.sha256(f.read_bytes()).hexdigest() for f in files if os.path.isfile(f)]
    variables = sorted(pair for pair in os.environ.items() if _CHOOSES.fullmatch(pair[0]))
    # Compiled addons belong to one version of Node.js.
    key = ("npm", chosen, flags, contents, variables, find_node(workshop).version)
    fill = partial(_fill, specs, flags, settings, workshop)
    return workshop.install(Path(specs[0]).name, key, fill)


def release_day(
    name: str, version: str, flags: Sequence[str], directory: Path, workshop: Workshop
) -> str:
    with suppress(CannotRun), workshop.scratch() as folder:
        words = ["view", "--json", *flags]
        times = _npm(words, [f"{name}@{version}", "time"], directory / ".npmrc", workshop, folder)
        if found := re.search(rf'"{re.escape(version)}": "(\d{{4}}-\d\d-\d\d)', times):
            return found[1]
    return ""


def has_package(spec: str, project: Path, workshop: Workshop) -> bool:
    """Whether the installed version is in the range. A tag is in none."""
    argv = [_tool("npm", workshop), "ls", f"--prefix={project}", "--parseable", "--depth=0"]
    outcome = workshop.online([*argv, *_QUIET, "--", spec], "/", _RUN_NOTHING)
    return f"/node_modules/{spec.rpartition('@')[0]}\n" in outcome.output


def _resolve(
    spec: str, flags: Sequence[str], settings: Path, workshop: Workshop
) -> tuple[str, str]:
    """What a tag, a range or a URL stands for now, and the digest of that."""
    if _EXACT.fullmatch(spec) or os.path.isabs(spec):
        return spec, ""
    workshop.progress(f"Resolving {spec}")
    with workshop.scratch() as folder:
        # With its usual cache, npm gives an old answer when the registry gives none.
        may_be_old = {"--offline", "--prefer-offline"}.intersection(flags)
        cache = [] if may_be_old else [f"--cache={folder / 'cache'}"]
        words = ["pack", "--dry-run", "--json", *cache, *flags]
        output = _npm(words, [spec], settings, workshop, folder)
    try:
        packed = json.loads("".join(_JSON.findall(output)))
        (found,) = packed.values() if isinstance(packed, dict) else packed
        return spec if "://" in spec else f"{found['name']}@{found['version']}", found["integrity"]
    except (ValueError, KeyError) as error:
        cause = f"npm did not say which version {spec} is."
        raise CannotRun(cause, "Name an exact version.", output[-1000:]) from error


def _npm(
    words: Sequence[str], specs: Sequence[str], settings: Path, workshop: Workshop, folder: Path
) -> str:
    (folder / "package.json").write_text('{"private": true}\n')
    if settings.is_file():
        shutil.copyfile(settings, folder / ".npmrc")
    argv = [_tool("npm", workshop), *words, f"--prefix={folder}", *_QUIET, "--ignore-scripts"]
    outcome = workshop.online([*argv, "--", *specs], folder, _RUN_NOTHING)
    if not outcome.ok:
        remedy = (
            "Check the name, the version and npm's registry settings. If npm names another "
            "package, that is a dependency. One from a git repository must be installed "
            "somewhere you trust, and the server audited from there."
        )
        said = Outcome(False, _JSON.sub("", outcome.output)).tail
        raise CannotRun(f"npm could not fetch {' '.join(specs)}.", remedy, _ADVICE.sub("", said))
    return outcome.output


def _tool(name: str, workshop: Workshop) -> str:
    if found := workshop.which(name):
        return found
    raise CannotRun(f"This command needs {name}, which is not on PATH.", "Install Node.js and npm.")


def _fill(
    specs: Sequence[str], flags: Sequence[str], settings: Path, workshop: Workshop, folder: Path
) -> dict[str, str]:
    words = ["install", *flags, "--save", "--package-lock", "--no-global", "--bin-links"]
    _npm([*words, "--prefer-online"], specs, settings, workshop, folder)
    locked = read_manifest(folder, "package-lock.json").get("packages", {})
    # The cell sees this folder, and these files may hold the registry's address and token.
    for name in (".npmrc", "package-lock.json", "node_modules/.package-lock.json"):
        (folder / name).unlink(missing_ok=True)
    present = {path: entry for path, entry in locked.items() if path and (folder / path).is_dir()}
    versions = {
        path.removeprefix("node_modules/"): str(entry.get("version", ""))
        for path, entry in present.items()
        if path.count("node_modules/") == 1
    }
    asked = sorted(
        read_manifest(folder).get("dependencies", {}),
        key=lambda name: name not in (specs[0], specs[0].rpartition("@")[0]),
    )
    scripted = [path for path, entry in present.items() if entry.get("hasInstallScript")]
    if scripted and not {"--ignore-scripts", "--ignore-scripts=true"}.intersection(flags):
        names = sorted({path.rpartition("node_modules/")[2] for path in scripted})
        _run_install_scripts(names, specs, folder, workshop)
    recorded = [*asked, *filter(_WORTH_RECORDING.fullmatch, versions)]
    return {name: versions.get(name, "") for name in recorded}


def _run_install_scripts(
    names: Sequence[str], specs: Sequence[str], folder: Path, workshop: Workshop
) -> None:
    workshop.progress(f"Running the install scripts of {', '.join(names)} offline")
    node = find_node(workshop)
    # node-gyp would download the headers that Node.js already ships.
    env = {"npm_config_nodedir": str(node.prefix), "JOBS": "max", "PUPPETEER_SKIP_DOWNLOAD": "1"}
    program = Program(
        command=(_tool("npm", workshop), "rebuild", "--offline", *_QUIET),
        directory=str(folder),
        workdir=str(folder),
        env=env,
        installation=(str(folder), *node.installation),
    )
    with workshop.offline(program) as (outcome, cell, window):
        if not outcome.ok:
            raise CannotRun(
                f"An install script failed without a network ({', '.join(names)} have one).",
                f"Run `npm install {' '.join(specs)}` somewhere you trust, "
                "then audit its program in node_modules/.bin.",
                outcome.tail,
            )
        keep_changes(cell, window, folder)
