"""Gathers a program's own files: its interpreter, its packages and its sources."""

import os
import re
import shlex
from glob import escape, glob

from toolwitness_sandbox.exposure import elf, node, python
from toolwitness_sandbox.exposure.credentials import lies_among_credentials
from toolwitness_sandbox.exposure.lookup import find_program, is_executable
from toolwitness_sandbox.exposure.places import SYSTEM_PATH, is_system, is_too_wide, read_start
from toolwitness_sandbox.paths import innermost
from toolwitness_sandbox.spec import Program

# What marks the folder above `bin` as one runtime's own.
_RUNTIME_SIGNS = (
    "lib/python3*/os.py",
    "lib/node_modules",
    "include/node",
    "lib/*.jar",
    "lib/*.so*",
)
_RUNTIME_NAMES = re.compile(r"node|bun|deno|uvx?")
# pip writes this where an interpreter's path is too long for a first line.
_EXEC_LINE = re.compile(r"""^'''exec' ["']?(/[^"'\n]+?)["']? "\$0\"""", re.MULTILINE)
_SIBLING_SUFFIXES = (".py", *node.SUFFIXES)
_IMPORTED = re.compile(r"""(?:^\s*(?:from|import)\s+\.?|["']\./)([\w.-]+)""", re.MULTILINE)


class Installation:
    def __init__(self, program: Program) -> None:
        self.paths: list[str] = []
        self.search_path: list[str] = []
        self.env: dict[str, str] = {}
        self.notices: list[str] = []
        self._program = program
        self._seen: set[tuple[str, str]] = set()

    def holds(self, path: str) -> bool:
        return innermost(os.path.realpath(path), map(os.path.realpath, self.paths)) is not None

    def _is_new(self, kind: str, path: str) -> bool:
        new = (kind, path) not in self._seen
        self._seen.add((kind, path))
        return new

    def _add(self, path: str) -> bool:
        if not os.path.exists(path) or (os.path.isdir(path) and is_too_wide(path)):
            return False
        # Links, path files and first lines are the server's own, and may name anything.
        if lies_among_credentials(path):
            return False
        if path not in self.paths:
            self.paths.append(path)
        return True

    def add_folder(self, folder: str) -> bool:
        """A folder of code, with whatever its environments link to. False if it is too wide."""
        if not self._add(folder):
            return False
        if self._is_new("folder", folder):
            for prefix in filter(python.is_venv, (folder, f"{folder}/.venv")):
                self._add_venv(prefix)
            if os.path.isfile(f"{folder}/package.json") or node.outermost_modules(folder):
                self._add_modules_above(os.path.realpath(folder))
        return True

    def add_program(self, path: str) -> None:
        if not self._is_new("program", path):
            return
        real = os.path.realpath(path)
        folder = os.path.dirname(path)
        if folder not in (*self.search_path, *SYSTEM_PATH):
            self.search_path.append(folder)
        if not (is_system(path) and is_system(real)):
            self._add(path)
        venv = next(filter(python.is_venv, map(_prefix_of, (path, real))), None)
        if venv:
            self.add_folder(venv)
        if python.INTERPRETER.fullmatch(os.path.basename(path)):
            self._add_python(real, venv)
        if not (venv and innermost(real, [venv])):
            self._add_home_of(real)
        self._add_interpreter_of(real)
        for library in elf.library_paths(real):
            if not is_system(library) and _is_library(library):
                self._add(library)

    def add_script(self, path: str) -> None:
        if not self._is_new("script", path):
            return
        real = os.path.realpath(path)
        self._add(path)
        if modules := node.outermost_modules(real):
            self._add_modules_above(modules)
            self._add(f"{os.path.dirname(modules)}/package.json")
            return
        if python.is_venv(_prefix_of(real)):
            self.add_folder(_prefix_of(real))
            return
        folder = os.path.dirname(real)
        is_node = real.endswith(node.SUFFIXES)
        if is_node:
            self._add_modules_above(folder)
        project = node.project_of(real) if is_node else python.project_of(real)
        if not (self.add_folder(project) or self.add_folder(folder) or is_system(real)):
            self._add_neighbours(real)

    def _add_neighbours(self, script: str) -> None:
        """From a folder that is too wide, only the modules that the script names."""
        folder = os.path.dirname(script)
        if self._is_new("notice", folder):
            self.notices.append(
                f"{folder} holds more than the server, so the cell gets only "
                f"{os.path.basename(script)} and the modules beside it that it imports. "
                "Give the server a folder of its own, or add what it needs with --mount."
            )
        for name in set(_IMPORTED.findall(read_start(script, 1 << 20))):
            stem = f"{folder}/{name.partition('.')[0]}"
            for path in filter(os.path.isfile, (stem + suffix for suffix in _SIBLING_SUFFIXES)):
                self.add_script(path)
            if os.path.isfile(f"{stem}/__init__.py"):
                self._add(stem)

    def _add_home_of(self, real: str) -> None:
        prefix = _prefix_of(real)
        if node.outermost_modules(real):
            self.add_script(real)
        elif is_system(real) or (_is_runtime(prefix) and self._add(prefix)):
            return
        elif read_start(real, 2) == "#!":
            self.add_script(real)
        elif not _RUNTIME_NAMES.fullmatch(os.path.basename(real)):
            self._add(os.path.dirname(real))

    def _add_interpreter_of(self, real: str) -> None:
        start = read_start(real, 2048)
        if not start.startswith("#!"):
            return
        if match := _EXEC_LINE.search(start):
            self.add_named(match[1])
        if name := interpreter_of(real):
            self.add_named(name)
        if "/node_modules/.bin/" in real:  # pnpm's launchers are shell scripts that call node.
            self.add_named("node")

    def add_named(self, name: str) -> None:
        if (found := find_program(name, self._program)) and is_executable(found):
            self.add_program(found)

    def _add_venv(self, venv: str) -> None:
        for site in python.site_folders(venv):
            self._add_site(site)
        for interpreter in python.base_interpreters(venv):
            self._add(interpreter)
            self._add_home_of(os.path.realpath(interpreter))

    def _add_python(self, real: str, venv: str | None) -> None:
        if venv and python.is_isolated(venv):
            return
        prefix, user_base = _prefix_of(real), python.user_base()
        prefixes = (prefix, "/usr/local") if prefix == "/usr" else (prefix,)
        user_sites = python.site_folders(user_base)
        if user_sites:
            self.env["PYTHONUSERBASE"] = user_base
        for site in (*(site for p in prefixes for site in python.site_folders(p)), *user_sites):
            self._add_site(site)

    def _add_site(self, site: str) -> None:
        if self._is_new("site", site):
            self._add(site)
            for source in python.editable_sources(site):
                self._add(source)

    def _add_modules_above(self, folder: str) -> None:
        for modules in node.modules_above(folder):
            if self._is_new("modules", modules) and self._add(modules):
                for package in node.linked_packages(modules):
                    self.add_folder(package)


def interpreter_of(path: str) -> str | None:
    """The program that a script's first line names, directly or through `env`."""
    start = read_start(path, 2048)
    line = start[2:].partition("\n")[0] if start.startswith("#!") else ""
    try:
        words = shlex.split(line)
    except ValueError:
        words = line.split()
    if words and os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return words[0] if words else None


def _is_library(path: str) -> bool:
    return read_start(path, 4) == "\x7fELF" or bool(glob(f"{escape(path)}/*.so*"))


def _is_runtime(prefix: str) -> bool:
    return any(glob(f"{escape(prefix)}/{sign}") for sign in _RUNTIME_SIGNS)


def _prefix_of(path: str) -> str:
    folder = os.path.dirname(path)
    return os.path.dirname(folder) if os.path.basename(folder) == "bin" else folder
