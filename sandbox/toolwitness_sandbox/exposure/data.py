"""Finds the data folders and files that a server's arguments and environment name."""

import os
import re
import shlex

from toolwitness_sandbox.exposure.installation import Installation
from toolwitness_sandbox.exposure.lookup import host_path
from toolwitness_sandbox.exposure.places import KERNEL_FOLDERS, is_system
from toolwitness_sandbox.paths import innermost
from toolwitness_sandbox.spec import HOME, Program

# These look at the name of the option or variable, with its words joined by single spaces.
_FOLDER = re.compile(r"(dirs?|director(y|ies)|folders?|roots?|repo|repository|workspace|vault)$")
_PATH = re.compile(r"paths?$")
_FILE = re.compile(r"\b(file|db|database|sqlite|socket|executable|binary|bin)( path)?$")
_ROUTE = re.compile(r"\b(endpoint|route|url|uri|prefix|pattern|regex|(http|sse|mount) path)\b")
_HOUSEKEEPING = re.compile(r"\b(cache|te?mp|tmpdir|logs?|config|xdg|home|profile|user data)\b")
_SEARCH_PATH = re.compile(r"^(python|node |class|ld library |man)?path$|^(pwd|shell|virtual env)$")
_COMMON_ROUTES = re.compile(r"/(mcp|sse|messages?|api|v\d+|health|rpc)(/.*)?")
_FILE_SUFFIX = re.compile(r"[^/.]\.[A-Za-z][A-Za-z0-9]{0,7}$")
_FILE_URL = re.compile(r"(?:sqlite[\w+]*:///|duckdb:///|file://|file:)(.+?)(\?.*)?")
_EXPLICIT = re.compile(r"(/|~/|\.\.?/)(?!/)[^\n*?<>|]*|~|\.\.?")
_RELATIVE = re.compile(r"\w[\w./ -]*")
_MAX_PATH = 1024


class Data:
    def __init__(
        self, program: Program, installation: Installation, mounts: list[str], workdir: str
    ) -> None:
        self.mounts = mounts
        self.folders: list[str] = []
        self.stand_ins: list[str] = []
        self.empty_folders: list[str] = []
        self.notices: list[str] = []
        self._program = program
        self._installation = installation
        self._workdir = workdir

    def take_arguments(self, argv: list[str], code: set[int]) -> list[str]:
        taken = list(argv)
        for position, word in enumerate(argv):
            if position in code:
                continue
            name, equals, value = word.partition("=")
            if equals and re.fullmatch(r"[\w.-]+", name):
                taken[position] = f"{name}={self.take(name, value)}"
            elif not word.startswith("-"):
                before = argv[position - 1]
                named = before.startswith("-") and "=" not in before
                taken[position] = self.take(before if named else "", word)
        return taken

    def take(self, name: str, value: str) -> str:
        """Returns the value as the cell is to get it."""
        words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
        if _SEARCH_PATH.search(words) or len(value) > _MAX_PATH:
            return value
        if match := _FILE_URL.fullmatch(value):
            is_database = not value.startswith("file:")
            path = self._take_path("db" if is_database else words, match[1])
            return value[: match.start(1)] + path + value[match.end(1) :]
        if _ROUTE.search(words):
            return value
        parts = re.split(r"(\s*[,:;]\s*)", value)
        if len(parts) > 1 and all(map(_EXPLICIT.fullmatch, parts[::2])):
            parts[::2] = [self._take_path(words, part) for part in parts[::2]]
            return "".join(parts)
        return self._take_path(words, value)

    def _take_path(self, words: str, value: str) -> str:
        real = host_path(value, self._program)
        if not self._is_path(words, value, real):
            return value
        if innermost(real, KERNEL_FOLDERS) or is_system(real):
            return value
        # A relative path that leads to nothing the user has given means the cell's workspace.
        is_definite = value.startswith(("/", "~")) or (os.path.exists(real) and value.strip("./"))
        is_mounted = innermost(real, self.mounts) is not None
        if given := is_mounted or bool(is_definite and self._installation.holds(real)):
            path = real
        else:
            expanded = HOME + value[1:] if value.startswith("~") else value
            path = os.path.normpath(os.path.join(self._workdir, expanded))
        self._provide(words, path, real, is_folder=_is_folder(words, value, real))
        return path if value.startswith("~") or (given and not os.path.isabs(value)) else value

    def _is_path(self, words: str, value: str, real: str) -> bool:
        if _EXPLICIT.fullmatch(value):
            return not _COMMON_ROUTES.fullmatch(value) or bool(_FOLDER.search(words))
        if not _RELATIVE.fullmatch(value):
            return False
        if os.path.isfile(real):
            return "." in value or "/" in value
        if os.path.isdir(real):
            return "/" in value or bool(_FOLDER.search(words) or _PATH.search(words))
        return bool(re.search(r"(dir|directory|folder)$", words)) or (
            bool(_FILE.search(words) or _PATH.search(words)) and bool(_FILE_SUFFIX.search(value))
        )

    def _is_exposed(self, path: str) -> bool:
        return innermost(path, self.mounts) is not None or self._installation.holds(path)

    def _provide(self, words: str, path: str, real: str, *, is_folder: bool) -> None:
        present = self._is_exposed(path) and os.path.exists(path)
        if not is_folder:
            if not present:
                self.empty_folders.append(os.path.dirname(path))
            if not present and os.path.isfile(real):
                self.notices.append(
                    f"The cell does not get {real}. "
                    f"If the server needs it, add --mount {shlex.quote(real)}."
                )
        elif _HOUSEKEEPING.search(words) or path == "/":
            self.empty_folders.append(path)
        elif not (present and path in self._installation.paths and _is_launcher_option(words)):
            self.folders.append(path)
            if not present:
                self.stand_ins.append(path)
            elif innermost(path, self.mounts) is None:
                self.mounts.append(path)


def _is_launcher_option(words: str) -> bool:
    """As in `uv run --directory` and `npm --prefix`, which name the server's own project."""
    return words in ("directory", "project", "cwd", "app dir")


def _is_folder(words: str, value: str, real: str) -> bool:
    if os.path.exists(real):
        return os.path.isdir(real)
    if value.endswith("/") or _FOLDER.search(words):
        return True
    return not (_FILE.search(words) or _FILE_SUFFIX.search(value))
