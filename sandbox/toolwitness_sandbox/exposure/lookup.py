"""Finds the file that a command's name stands for."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator

from toolwitness_sandbox.exposure.places import read_start
from toolwitness_sandbox.paths import upwards
from toolwitness_sandbox.spec import Program

_VERSION_FILES = {"PYENV": ".python-version", "NODENV": ".node-version", "RBENV": ".ruby-version"}
_SHIM_ROOT = re.compile(r'^export (PYENV|NODENV|RBENV)_ROOT="(.+)"$', re.MULTILINE)
_ASKING_SECONDS = 20


def find_program(name: str, program: Program) -> str | None:
    """An absolute path, with links kept: a venv is known by the link to its interpreter."""
    if "/" in name:
        path = host_path(name, program)
        return _behind_shim(path, program) if os.path.isfile(path) else None
    for folder in _search_path(program):
        path = os.path.join(host_path(folder, program), name)
        if is_executable(path) and (found := _behind_shim(path, program)):
            return found
    return None


def host_path(path: str, program: Program) -> str:
    return os.path.normpath(os.path.join(program.directory, os.path.expanduser(path)))


def is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _search_path(program: Program) -> Iterator[str]:
    for path in (program.env.get("PATH", ""), os.environ.get("PATH", os.defpath)):
        yield from filter(None, path.split(os.pathsep))
    for folder in upwards(program.directory):
        yield f"{folder}/node_modules/.bin"
    yield f"{program.directory}/.venv/bin"
    yield os.path.dirname(sys.executable)


def _behind_shim(path: str, program: Program) -> str | None:
    """A version manager's shim needs the user's home, so the cell runs what it would choose."""
    folder, name = os.path.split(path)
    target = os.path.basename(os.path.realpath(path))
    if target == "volta-shim":
        return _ask("volta", name, program)
    if os.path.basename(folder) != "shims":
        return path
    if match := _SHIM_ROOT.search(read_start(path)):
        return _chosen_version(match[1], match[2], name, program)
    if target == "mise":
        return _ask("mise", name, program)
    return _ask("asdf", name, program) if "asdf" in read_start(path) else path


def _chosen_version(manager: str, root: str, name: str, program: Program) -> str | None:
    variable = f"{manager}_VERSION"
    files = [f"{folder}/{_VERSION_FILES[manager]}" for folder in upwards(program.directory)]
    chosen = program.env.get(variable) or os.environ.get(variable)
    chosen = chosen or next(filter(None, map(read_start, [*files, f"{root}/version"])), "")
    installed = os.listdir(f"{root}/versions") if os.path.isdir(f"{root}/versions") else []
    installed.sort(key=lambda text: [int(n) for n in re.findall(r"\d+", text)], reverse=True)
    for version in re.split(r"[:\s]+", chosen):
        for candidate in installed:
            path = f"{root}/versions/{candidate}/bin/{name}"
            if f"{candidate}.".startswith(f"{version}.") and is_executable(path):
                return path
    return None


def _ask(manager: str, name: str, program: Program) -> str | None:
    """Runs the user's own manager, never a file that the server's folder could supply."""
    found = shutil.which(manager)
    if found is None or not os.path.isabs(found):
        return None
    try:
        answer = subprocess.run(
            [found, "which", name],
            cwd=program.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ASKING_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    path = os.fsdecode(answer.stdout).strip()
    return path if is_executable(path) else None
