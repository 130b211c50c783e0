"""From a command on the host to one in the worker's image.

The host's runtimes may be for another system, so the image's take their place: only the server's
own code, its packages and its data are carried over.
"""

import os
import re
import tempfile
from dataclasses import replace
from glob import escape, iglob
from pathlib import Path

from toolwitness_sandbox.docker.environments import Environments, prefix_of
from toolwitness_sandbox.docker.fetcher import Fetcher
from toolwitness_sandbox.docker.images import BASE_VARIABLE, Runtimes
from toolwitness_sandbox.docker.packages import imported_modules
from toolwitness_sandbox.docker.parcel import Parcel
from toolwitness_sandbox.errors import ProgramNotFound, SandboxError
from toolwitness_sandbox.exposure import node, python
from toolwitness_sandbox.exposure.installation import interpreter_of
from toolwitness_sandbox.exposure.lookup import find_program
from toolwitness_sandbox.exposure.places import (
    SYSTEM_PATH,
    is_system,
    is_too_wide,
    read_start,
)
from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.paths import innermost, within
from toolwitness_sandbox.spec import Launch, Program

_RUNTIMES = ("node", "nodejs", "npm", "npx", "uv", "uvx", "bash", "sh", "env")
_SITE = re.compile(r"(.*/(?:site|dist)-packages)(/[^/]+)?")
_APPLE_OR_WINDOWS = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\x00")
_OWN_IMAGE = "Or pack the server into an image and use --image."


def carry(program: Program, fetcher: Fetcher) -> tuple[Launch, Parcel]:
    with tempfile.TemporaryDirectory(prefix="toolwitness-") as scratch:
        stand_ins = os.path.realpath(scratch)
        launch = _resolve_among(stand_ins, program, fetcher)
    return _Move(program, launch, fetcher, stand_ins).result()


def _resolve_among(stand_ins: str, program: Program, fetcher: Fetcher) -> Launch:
    """Resolve as on the host, where an empty file stands for each of the image's programs."""
    programs = fetcher.runtimes.programs
    Path(stand_ins, "fetched").mkdir()
    names = [name for name in programs if not python.INTERPRETER.fullmatch(name)]
    for name in (*names, "fetched/python"):
        Path(stand_ins, name).touch(0o755)
    first, *rest = program.command or ("",)
    command = [first]
    search_path = [stand_ins, program.env.get("PATH", "")]
    name = os.path.basename(first)
    if within(first, str(fetcher.folder)) and python.is_venv(prefix_of(first)):
        # Its interpreter is a link that leads somewhere only in the image.
        search_path.insert(1, os.path.dirname(first))
        if _is_python(first) or read_start(first, 2) == "#!":
            command = [f"{stand_ins}/fetched/python", *([] if _is_python(first) else command)]
    elif name in names and os.path.isabs(first) and (name in _RUNTIMES or is_system(first)):
        command = [name]
    env = {**program.env, "PATH": ":".join(filter(None, search_path))}
    launch = resolve(replace(program, command=(*command, *rest), env=env))
    if command[0] == f"{stand_ins}/fetched/python":
        return replace(launch, argv=(f"{os.path.dirname(first)}/python", *launch.argv[1:]))
    return launch


class _Move:
    def __init__(self, program: Program, launch: Launch, fetcher: Fetcher, stand_ins: str) -> None:
        self._program, self._launch, self._stand_ins = program, launch, stand_ins
        self._runtimes: Runtimes = fetcher.runtimes
        self._parcel = Parcel()
        self._python_parcel = Parcel()
        self._code = [path for path in launch.installation if self._is_own_code(path)]
        roots = [f"{path}{below}" for path in self._code for below in ("", "/src")]
        modules = imported_modules(launch.argv, roots)
        self._environments = Environments(self._python_parcel, fetcher, modules)
        self._shared: list[str] = []

    def result(self) -> tuple[Launch, Parcel]:
        launch = self._launch
        self._code += self._named_code()
        search_path = [self._search_folder(folder) for folder in launch.env["PATH"].split(":")]
        argv = [self._word(word) for word in self._with_interpreter()]
        self._check_runnable(argv[0])
        for path in self._code:
            self._parcel.add_in_place(path, self._is_left_behind)
        for path in launch.mounts:
            _check_mount(path)
            self._parcel.add_in_place(path, launch.hidden.__contains__)
        self._parcel.include(self._python_parcel)
        search_path = [*map(os.path.dirname, self._shared), *search_path]
        env = {name: value for name, value in launch.env.items() if name != "PYTHONUSERBASE"}
        env["PATH"] = ":".join(dict.fromkeys(filter(None, search_path)))
        moved = replace(
            launch,
            argv=tuple(argv),
            env=env,
            installation=(*self._code, *self._environments.places),
            notices=(*launch.notices, *self._environments.notices, *self._addon_notices()),
        )
        return moved, self._parcel

    def _is_own_code(self, path: str) -> bool:
        real = os.path.realpath(path)
        if within(path, self._stand_ins) or _is_python(path) or python.is_venv(path):
            return False
        if real.endswith(("/site-packages", "/dist-packages")) or _is_runtime(real):
            return False
        return not is_system(real) or node.outermost_modules(real) is not None

    def _named_code(self) -> list[str]:
        """Scripts that lie inside a runtime or an environment, which is not carried whole."""
        found = []
        for word in self._launch.argv:
            real = os.path.realpath(word)
            if not os.path.isfile(word) or _is_python(word) or innermost(real, self._code):
                continue
            installed = innermost(real, map(os.path.realpath, self._launch.installation))
            if is_system(real) and read_start(real, 2) != "#!" and word == self._launch.argv[0]:
                continue
            if installed or word == self._launch.argv[0]:
                package = _SITE.match(real)
                found += [word, *filter(None, [package[0] if package else _node_package(real)])]
        return found

    def _search_folder(self, folder: str) -> str | None:
        if within(folder, self._stand_ins):
            return None
        if python.is_venv(venv := os.path.dirname(folder)):
            self._environments.add_venv(venv)
        elif folder not in SYSTEM_PATH and os.path.isfile(interpreter := f"{folder}/python3"):
            self._word(interpreter)
        return folder

    def _with_interpreter(self) -> tuple[str, ...]:
        """A script's first line names a place on the host, so its interpreter is put before it."""
        argv = self._launch.argv
        name = interpreter_of(argv[0])
        if name and _is_python(name):
            return (find_program(name, self._program) or name, *argv)
        if name and os.path.isabs(name) and os.path.basename(name) in ("node", "nodejs"):
            return ("node", *argv)
        return argv

    def _word(self, word: str) -> str:
        if os.path.dirname(word) == self._stand_ins:
            return self._runtimes.programs[os.path.basename(word)]
        if not (os.path.isabs(word) and _is_python(word)):
            return word
        if python.is_venv(prefix_of(word)):
            self._environments.add_venv(prefix_of(word))
        elif os.path.isfile(word):
            self._shared.append(word := self._environments.add_shared(word))
        return word

    def _check_runnable(self, first: str) -> None:
        if _is_python(first) or first in ("node", *self._runtimes.programs.values()):
            return
        if is_system(first) and first not in self._code:
            raise ProgramNotFound(
                f"The worker's image has no {os.path.basename(first)}.",
                f"Name a base image that has it in {BASE_VARIABLE}. {_OWN_IMAGE}",
            )
        if _is_foreign(first):
            raise ProgramNotFound(
                f"{first} is not a Linux program, so it cannot run in a container.",
                f"Build it for Linux ({self._runtimes.machine}). {_OWN_IMAGE}",
            )

    def _is_left_behind(self, path: str) -> bool:
        """Environments are carried apart, and the image keeps its own npm."""
        if is_system(path) and path.endswith(("/lib/node_modules/npm", "/node_modules/corepack")):
            return True
        return path in self._launch.hidden or python.is_venv(path)

    def _addon_notices(self) -> list[str]:
        roots = {node.outermost_modules(path) or f"{path}/node_modules" for path in self._code}
        patterns = (f"{escape(root)}/{scope}*/" for root in sorted(roots) for scope in ("", "@*/"))
        addons = (
            addon
            for pattern in patterns
            for place in ("*.node", "build/Release/*.node", "bin/esbuild")
            for addon in iglob(pattern + place)
        )
        if (addon := next(filter(_is_foreign, addons), None)) is None:
            return []
        return [
            f"{addon} was not built for Linux. If the server needs it, run `npm pack` and audit "
            "`npx ./NAME.tgz`, which installs it in the container."
        ]


def _is_python(path: str) -> bool:
    return bool(python.INTERPRETER.fullmatch(os.path.basename(path))) and not os.path.isdir(path)


def _is_runtime(folder: str) -> bool:
    signs = ("lib/python3*/os.py", "include/node", "libpython3*")
    return any(next(iglob(f"{escape(folder)}/{sign}"), None) for sign in signs)


def _node_package(path: str) -> str | None:
    found = re.match(r".*?/node_modules/(@[^/]+/)?[^/]+", path)
    return found[0] if found else None


def _is_foreign(path: str) -> bool:
    return os.fsencode(read_start(path, 4)) in _APPLE_OR_WINDOWS


def _check_mount(path: str) -> None:
    real = os.path.realpath(path)
    if is_system(real) and os.path.isdir(real) and is_too_wide(real):
        raise SandboxError(
            f"Cannot mount {path} with Docker: it would replace the image's own.",
            "Mount the folders in it that the server needs.",
        )
